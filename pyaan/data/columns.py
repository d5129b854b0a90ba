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
NO_SOFT_LABELS = (
    "soft labels cannot be learned. Round them to 0 and 1, or train on one column of scores, which become "
    "grades (graded=True or --graded)"
)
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
        if not columns:
            return Column(np.zeros(1, np.int64), np.zeros(0, np.int32), [])
        lengths = np.concatenate([np.diff(column.offsets) for column in columns])
        codes = np.concatenate([column.codes for column in columns])
        return Column(offsets_of(lengths), codes, columns[-1].values)

    def take(self, rows: NDArray[np.intp]) -> Column:
        """These rows, which must be in rising order."""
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
        rows = (values[start:end] for start, end in pairwise(self.offsets.tolist()))
        return [row if len(row) > 1 else row[0] if row else None for row in rows]


Cells = Sequence[Any] | Column | _core.Texts


class ColumnEncoder:
    """Gives each distinct value of a column a code that lasts for a whole pass."""

    def __init__(self, name: str, *, in_file: bool = False) -> None:
        self.name, self._in_file = name, in_file
        self._values: list[Label] = []
        self._codes: dict[str, int] = {}

    def encode(self, cells: Cells) -> Column:
        coded = as_column(cells)
        lists = [cell if type(cell) is list else _as_list(cell) for cell in coded.values]
        items = list(chain.from_iterable(lists))
        is_hashable = all(kind.__hash__ is not None for kind in set(map(type, items)))
        lookup = functools.lru_cache(None, typed=True)(self._code) if is_hashable else self._code
        codes = np.fromiter(map(lookup, items), np.int32, len(items))
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        starts, lengths = offsets_of(lengths)[coded.codes], lengths[coded.codes]
        return self._without_missing(offsets_of(lengths)[coded.offsets], codes[runs_from(starts, lengths)])

    def _code(self, cell: object) -> int:
        if not isinstance(cell, str) and isinstance(cell, (*SEVERAL, Mapping)):
            raise DataError(
                f"{self.name} holds {quoted(cell)}; expected a string or a number, or a flat list of them"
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
        return Column(offsets_of(keep)[offsets], codes[keep], self._values)


def as_column(cells: Cells) -> Column:
    """Where it can, with each distinct cell once among the values, so that it is looked at once."""
    if isinstance(cells, Column | _core.Texts):
        return cells if isinstance(cells, Column) else Column.of_codes(*_core.distinct(cells))
    kinds = set(map(type, cells)) - {type(None)}
    if kinds != {bool} and not kinds <= {str, int, float}:  # In a dict, True would be found under 1.
        return Column.of_codes(np.arange(len(cells), dtype=np.int32), list(cells))
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Column.of_codes(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))


def _as_list(cell: Any) -> Any:
    if not isinstance(cell, SEVERAL):
        return (cell,)
    return sorted(cell, key=str) if isinstance(cell, set | frozenset) else cell  # A set's order varies.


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
