"""The labels for which each row of a sparse table has a weight. The table lists those weights end to end."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.base.model_file import Tensors
from pyaan.data.columns import offsets_of, runs_from

_LARGEST_HALF = float(np.finfo(np.float16).max)


class CsrIndex(NamedTuple):
    starts: NDArray[np.uint32]  # [rows + 1]: row r has the entries from starts[r] to starts[r + 1]
    labels: NDArray[np.int32]  # [entries], rising within a row

    @staticmethod
    def of_sizes(sizes: NDArray[Any], labels: NDArray[Any]) -> CsrIndex:
        return CsrIndex(offsets_of(sizes).astype(np.uint32), labels.astype(np.int32))

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts).astype(np.int64)

    def entries_of(self, rows: Any) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """For each entry of the rows in turn, its row's place in `rows`, and its own in the table."""
        rows = np.asarray(rows, np.intp)
        starts = self.starts[rows].astype(np.int64)
        sizes = self.starts[rows + 1] - starts
        return np.repeat(np.arange(len(rows)), sizes), runs_from(starts, sizes)

    def including(
        self, rows: NDArray[np.integer], labels: NDArray[np.integer]
    ) -> tuple[CsrIndex, NDArray[np.intp]]:
        """The index with these entries too, and their places in it."""
        count = len(self.starts) - 1
        given = rows.astype(np.int64) << 32 | labels
        entries = np.sort(np.append(np.repeat(np.arange(count) << 32, self.sizes) | self.labels, given))
        entries = entries[np.diff(entries, prepend=-1) > 0]
        csr_index = CsrIndex.of_sizes(np.bincount(entries >> 32, minlength=count), entries & 0xFFFFFFFF)
        return csr_index, np.searchsorted(entries, given)


def as_halves(table: NDArray[np.float32]) -> NDArray[np.float16]:
    rounded = table.clip(-_LARGEST_HALF, _LARGEST_HALF)
    # This rounds to the halves' finest step. NumPy is ten times as slow on a value that underflows.
    rounded += 0.75
    rounded -= 0.75
    return rounded.astype(np.float16)


def idf_of_entries(csr_index: CsrIndex, idf_squared: NDArray[np.float32]) -> NDArray[np.float32]:
    """A weight is its feature's idf times what was learned, and only the latter compares across rows."""
    return np.repeat(np.sqrt(idf_squared), csr_index.sizes)


def pack(
    csr_index: CsrIndex, table: NDArray[np.float32], idf_squared: NDArray[np.float32], eight_bit: bool
) -> Tensors:
    tensors = {"row_sizes": _narrowed(csr_index.sizes), "entry_labels": _narrowed(csr_index.labels)}
    if not eight_bit:
        return tensors | {"entry_weights": as_halves(table)}
    # Rows are too short for a scale each. Levels that stand for their squares serve small and large alike.
    roots = np.sqrt(np.abs(table) / idf_of_entries(csr_index, idf_squared))
    step = roots.max(initial=1e-12, keepdims=True) / np.float32(127)
    return tensors | {"entry_levels": np.copysign(np.rint(roots / step), table).astype(np.int8), "step": step}


def unpack(tensors: Tensors) -> tuple[CsrIndex, NDArray[np.float32]]:
    sizes, labels = tensors["row_sizes"], tensors["entry_labels"]
    if sizes.dtype.kind != "u" or sizes.sum() != len(labels):
        raise ValueError("the sparse table's rows do not fit its entries")
    csr_index = CsrIndex.of_sizes(sizes.astype(np.int64), labels)
    if "entry_weights" in tensors:
        return csr_index, tensors["entry_weights"].astype(np.float32)
    roots = tensors["entry_levels"] * tensors["step"]
    return csr_index, roots * np.abs(roots) * idf_of_entries(csr_index, tensors["gain"])


def _narrowed(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.min_scalar_type(int(values.max(initial=0))))
