"""Columns of labels, sources and the like, as integer codes into their distinct values."""

from __future__ import annotations

import enum
import functools
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted

Label = str | int | float | bool
SEVERAL = (list, tuple, set, frozenset, np.ndarray)
MISSING = -1
ABSENT: Any = type("Absent", (), {})()  # in place of a field that a record lacks
FIELD_ADVICE = ". Name one of its fields, as in 'column.field'"
_SPREADSHEET_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[code]` for each code in `codes[offsets[i] : offsets[i + 1]]`."""

    offsets: NDArray[np.int64]
    codes: NDArray[np.int32]
    values: list[Any]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @staticmethod
    def of_codes(codes: NDArray[np.int32], values: list[Any]) -> Column:
        """With one value in each row."""
        return Column(np.arange(len(codes) + 1, dtype=np.int64), codes, values)

    @staticmethod
    def concatenate(columns: Sequence[Column]) -> Column:
        """Joins the chunks of one pass over one column."""
        if len(columns) == 1:
            return columns[0]
        if not columns:
            return Column(np.zeros(1, np.int64), np.zeros(0, np.int32), [])
        lengths = np.concatenate([np.diff(column.offsets) for column in columns])
        codes = np.concatenate([column.codes for column in columns])
        return Column(offsets_of(lengths), codes, columns[-1].values)

    def take(self, rows: NDArray[np.intp]) -> Column:
        """These rows, which must be in rising order."""
        if len(rows) == len(self):
            return self
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        return Column(offsets_of(lengths), self.codes[runs_from(starts, lengths)], self.values)

    def first(self) -> NDArray[np.int32]:
        """Each row's first code, or -1 for an empty row."""
        filled = self.offsets[1:] > self.offsets[:-1]
        first = np.full(len(self), MISSING, np.int32)
        first[filled] = self.codes[self.offsets[:-1][filled]]
        return first

    def sorted(self) -> Column:
        """The same rows, coded by the sorted values (numbers before strings)."""
        values = self.values
        order = sorted(range(len(values)), key=lambda i: (isinstance(values[i], str), values[i]))
        rank = np.argsort(order).astype(np.int32)
        return Column(self.offsets, rank[self.codes], [values[i] for i in order])

    def numbers(self, name: str, rows_before: int = 0) -> NDArray[np.float32]:
        """One finite number per row, as for weights."""
        wrong = np.flatnonzero(np.diff(self.offsets) != 1)
        if wrong.size:
            raise DataError(f"{name} needs one number in each row; see row {rows_before + wrong[0] + 1:,}")
        numbers = np.empty(len(self.values), np.float32)
        for code, value in enumerate(self.values):
            try:
                if not abs(float(value)) < float(np.finfo(np.float32).max):
                    raise ValueError
            except (ValueError, OverflowError):
                raise DataError(f"{name} holds {quoted(value)}, not a finite number") from None
            numbers[code] = float(value)
        return numbers[self.codes]

    def tolist(self) -> list[Any]:
        """One cell per row: None, a value, or a list of several."""
        values = [self.values[code] for code in self.codes.tolist()]
        bounds = self.offsets.tolist()
        return [
            None if start == end else values[start] if end == start + 1 else values[start:end]
            for start, end in pairwise(bounds)
        ]


Cells = Sequence[Any] | Column | _core.Texts


class ColumnEncoder(dict[Any, int]):
    """Gives each distinct value of a column a code that lasts for a whole pass.

    It is a dict from cell to code so that a chunk is coded by `map`, without Python per row.
    """

    def __init__(self, name: str, *, in_file: bool = False) -> None:
        self._name = name
        self._in_file = in_file
        self._values: list[Label] = []
        self._codes: dict[str, int] = {}

    def __missing__(self, cell: object) -> int:
        code = self._code(cell)
        # NaN != NaN, so as a key it would only pile up.
        if code != MISSING or isinstance(cell, str | None):
            self[cell] = code
        return code

    def encode(self, cells: Cells) -> Column:
        if isinstance(cells, _core.Texts):
            cells = Column.of_codes(*_core.distinct(cells))
        if isinstance(cells, Column):  # Each of its values may be a list.
            lists = self.encode(cells.values)
            lengths = np.diff(lists.offsets)[cells.codes]
            codes = lists.codes[runs_from(lists.offsets[cells.codes], lengths)]
            return self._without_missing(offsets_of(lengths)[cells.offsets], codes)
        kinds = set(map(type, cells))
        if not any(issubclass(kind, SEVERAL) for kind in kinds):
            offsets = np.arange(len(cells) + 1, dtype=np.int64)
            return self._without_missing(offsets, self._encode_flat(cells))
        rows = [cell if isinstance(cell, SEVERAL) else (cell,) for cell in cells]
        if set in kinds or frozenset in kinds:  # A set's order changes from run to run.
            rows = [sorted(row, key=str) if isinstance(row, set | frozenset) else row for row in rows]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        codes = self._encode_flat(list(chain.from_iterable(rows)))
        return self._without_missing(offsets_of(lengths), codes)

    def _encode_flat(self, cells: Sequence[Any]) -> NDArray[np.int32]:
        lookup: Any = self.__getitem__
        kinds = set(map(type, cells))
        if bool in kinds or np.bool_ in kinds:  # In a dict, True would be found under 1.
            lookup = functools.lru_cache(maxsize=None, typed=True)(self._code)
        if any(kind.__hash__ is None for kind in kinds):
            lookup = self._code
        return np.fromiter(map(lookup, cells), np.int32, len(cells))

    def _code(self, cell: object) -> int:
        if not isinstance(cell, str) and isinstance(cell, (*SEVERAL, Mapping)):
            raise DataError(
                f"{self._name} holds {quoted(cell)}; expected a string or a number, or a flat list of them"
                + FIELD_ADVICE * isinstance(cell, Mapping)
            )
        value = plain(cell)
        if value is None or (self._in_file and value in _SPREADSHEET_ERRORS):
            return MISSING
        key = spelling(value)
        if key not in self._codes:
            self._codes[key] = len(self._values)
            # How a file spells its accents is up to the program that saved it.
            self._values.append(key if self._in_file and isinstance(value, str) else value)
        return self._codes[key]

    def _without_missing(self, offsets: NDArray[np.int64], codes: NDArray[np.int32]) -> Column:
        """Drops empty cells, and repeats of a value within a row."""
        keep = codes != MISSING
        lengths = np.diff(offsets)
        if lengths.max(initial=0) > 1:
            pairs = np.repeat(np.arange(len(lengths)) << 32, lengths) + codes
            order = np.argsort(pairs, kind="stable")
            keep[order[1:][np.diff(pairs[order]) == 0]] = False
        if not keep.all():
            offsets, codes = offsets_of(keep)[offsets], codes[keep]
        return Column(offsets, codes, self._values)


def cell_list(cells: Cells) -> Sequence[Any]:
    return cells.tolist() if isinstance(cells, Column | _core.Texts) else cells


def plain(cell: object) -> Label | None:
    """A cell as a built-in value that JSON can store, or None if it is empty."""
    if type(cell) is str:
        return cell if cell.strip() else None
    if isinstance(cell, enum.Enum):
        cell = cell.value
    if isinstance(cell, np.floating):
        cell = float(str(cell))  # float32's 0.1 stays 0.1
    elif getattr(cell, "ndim", None) == 0:  # NumPy's and torch's scalars
        cell = cast(Any, cell).item()
    if isinstance(cell, bytes):
        cell = cell.decode(errors="replace")
    if is_missing(cell):
        return None
    if isinstance(cell, int | float):
        return cell
    return str(cell) if str(cell).strip() else None


def is_missing(cell: object) -> bool:
    if cell is None or cell is ABSENT or (isinstance(cell, float | np.floating) and cell != cell):
        return True
    pandas = sys.modules.get("pandas")
    return pandas is not None and (cell is pandas.NA or cell is pandas.NaT)


def spelling(value: Label) -> str:
    """What identifies a label: 1, 1.0 and "1" are one label, and "01" and True are two others."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value))


def offsets_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def runs_from(starts: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """The positions of all these runs, end to end."""
    offsets = offsets_of(lengths)
    positions: NDArray[np.int64] = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)
    return positions


def is_among(keys: NDArray[np.int64], known: NDArray[np.int64]) -> NDArray[np.bool_]:
    """`np.isin`, whose import of numpy.ma would be a tenth of a small training."""
    ordered = np.append(np.sort(known), np.iinfo(np.int64).max)
    found: NDArray[np.bool_] = ordered[np.searchsorted(ordered, keys)] == keys
    return found
