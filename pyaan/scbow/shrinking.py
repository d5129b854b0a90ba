"""Small model files: 8-bit weights, and only as many of them as fit."""

import bisect
import dataclasses
import numbers
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyaan.data.columns import offsets_of
from pyaan.errors import SettingsError
from pyaan.scbow.csr_index import CsrIndex
from pyaan.scbow.weights import NO_ROW, Weights

_UNITS = {"": 1, "K": 10**3, "M": 10**6, "G": 10**9}


@dataclass(frozen=True)
class Saved:
    """What `save` wrote. The accuracies are None unless it was given data."""

    size: int  # bytes
    rows: int
    rows_before: int
    accuracy: float | None = None
    accuracy_before: float | None = None

    def __str__(self) -> str:
        summary = f"{self.size / 1e6:.2f} MB, {self.rows:,} of {self.rows_before:,} rows"
        if self.accuracy is None or self.accuracy_before is None:
            return summary
        return f"{summary}, accuracy {self.accuracy:.2%} (before: {self.accuracy_before:.2%})"


def parse_size(size: object) -> int:
    if isinstance(size, numbers.Real) and not isinstance(size, bool) and 0 < float(size) < 1e18:
        return int(float(size))
    if isinstance(size, str) and (
        found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMG]?)B?", size.strip().upper())
    ):
        return int(float(found[1]) * _UNITS[found[2]])
    raise SettingsError(f'max_size must be a number of bytes or a size such as "2MB", not {size!r}')


def shrink(weights: Weights, max_size: int | None, size_of: Callable[[Weights], int]) -> Weights:
    """The weights as they will be after loading, so that what is measured is what was saved."""
    weights = dataclasses.replace(weights, eight_bit=True)
    if max_size is not None and size_of(weights) > max_size:
        strength = _strength_of_entries(weights) if weights.csr_index else _strength_of_rows(weights)
        keeping, least_bytes = (_with_entries, 2) if weights.csr_index else (_with_rows, weights.width)
        order, most = np.argsort(-strength, kind="stable"), max_size // least_bytes
        counts = range(1, min(len(order), most) + 1, max(1, most // 5000))
        fitting = bisect.bisect_right(
            counts, max_size, key=lambda count: size_of(keeping(weights, order[:count]))
        )
        if not fitting:
            least = size_of(keeping(weights, order[:1]))
            raise SettingsError(f"max_size is {max_size:,} bytes, but this model needs at least {least:,}")
        weights = _as_sure_as(weights, keeping(weights, np.sort(order[: counts[fitting - 1]])))
    return Weights.from_state(*weights.state())


def _as_sure_as(whole: Weights, pruned: Weights) -> Weights:
    """Texts have unit length, so the features that stay would count for more, and make the model too sure.

    They also stand in for part of those that went, the more so the more labels there are. The two numbers were
    fitted to what held-out texts showed.
    """
    if whole.features.pooling != "idf":
        return pruned
    before, after = (float(weights.text_shares() @ weights.idf_squared) for weights in (whole, pruned))
    factor = (after / before) ** (0.28 + 0.22 / max(whole.classes, 2))
    return dataclasses.replace(pruned, table=pruned.table * np.float32(factor))


def _strength_of_rows(weights: Weights) -> NDArray[np.float32]:
    """The squared length of each row's logits, without forming them: there can be thousands of labels.

    Under idf pooling the rarity is divided out twice, since a rare feature's weight also serves fewer texts.
    """
    vectors, output = weights.vectors, weights.output
    strength: NDArray[np.float32] = np.einsum(
        "rd,rd->r", vectors if output is None else vectors @ (output.T @ output), vectors
    )
    return strength / weights.idf_squared**2 if weights.features.pooling == "idf" else strength


def _strength_of_entries(weights: Weights) -> NDArray[np.floating]:
    assert weights.csr_index
    return np.abs(weights.table) / np.repeat(weights.idf_squared, weights.csr_index.sizes)


def _with_entries(weights: Weights, entries: NDArray[np.int64]) -> Weights:
    """A row that is left with none goes too."""
    assert weights.csr_index
    kept = np.zeros(len(weights.table), bool)
    kept[entries] = True
    entries = np.flatnonzero(kept)
    sizes = np.diff(np.searchsorted(entries, weights.csr_index.starts))
    rows = np.flatnonzero(sizes)
    csr_index = CsrIndex.of_sizes(sizes[rows], weights.csr_index.labels[entries])
    return dataclasses.replace(_with_keys(weights, rows), table=weights.table[entries], csr_index=csr_index)


def _with_rows(weights: Weights, rows: NDArray[np.int64]) -> Weights:
    return dataclasses.replace(_with_keys(weights, rows), table=weights.table[rows])


def _with_keys(weights: Weights, rows: NDArray[np.int64]) -> Weights:
    """Renumbers the rows everywhere but in the table."""
    renumbered = np.full(weights.rows + 1, NO_ROW, np.int32)  # NO_ROW, as an index, finds the last.
    renumbered[rows] = np.arange(len(rows))
    row_of_ngram, row_of_word = np.split(renumbered[weights.row_of_key], [weights.features.buckets])
    used, sizes = row_of_word != NO_ROW, np.diff(weights.word_offsets)
    return dataclasses.replace(
        weights,
        word_bytes=weights.word_bytes[np.repeat(used, sizes)],
        word_offsets=offsets_of(sizes[used]),
        row_of_key=np.concatenate([row_of_ngram, row_of_word[used]]),
        texts_of_word=None if weights.texts_of_word is None else weights.texts_of_word[used],
        idf_squared=weights.idf_squared[rows] if len(weights.idf_squared) else weights.idf_squared,
    )
