"""The one rule for a cell that holds several labels, whether it comes from a file, a frame or a list."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from pyaan.data.columns import SEVERAL, Column, ColumnEncoder, offsets_of, plain, runs_from, spelling
from pyaan.data.names import Name, literal
from pyaan.data.request import Cells
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted

_APPLIES_FROM = 0.5
_WORDS_FOR_SCORES = {"true": 1, "yes": 1, "false": 0, "no": 0}

# A list as Python, NumPy, R or JSON prints it. NumPy leaves out the commas, so no parser takes them all.
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_NOTHING = ("None", "null", "nan", "NaN")
_VALUE = rf"""[bu]?'(?:[^'\\]|\\.)*'|[bu]?"(?:[^"\\]|\\.)*"|{_NUMBER}|[Tt]rue|[Ff]alse|{"|".join(_NOTHING)}"""
_ITEM = re.compile(rf"np\.\w+\(({_VALUE})\)|({_VALUE})")
_ITEMS = rf"\s*(?:(?:{_ITEM.pattern})(?:\s*,\s*|\s+|(?=[\])}}])))*"
_LIST = re.compile(rf"\[{_ITEMS}\]|\{{{_ITEMS}\}}|c?\((?=.*,|\)){_ITEMS}\)|(?:frozen)?set\(\)")
_WRAPPED = re.compile(r"(?s)(?:array|tensor|list|frozenset)\(([\[{].*[\]}])(?:,\s*dtype=[^,]*)?\)")
_ENCLOSED = re.compile(r"[\[{]([^\[\]{}]*)[\]}]")


class LabelEncoder:
    """Codes one pass over a column of labels. `known`, a model's classes, are never taken apart."""

    def __init__(
        self, name: str, column: Name | None, *, in_file: bool, separator: str | None, known: Collection[Any]
    ) -> None:
        self._name, self._column, self._separator, self._known = name, column, separator, known
        self._encoder = ColumnEncoder(name, in_file=in_file)
        # What the first labels show of the whole column.
        self._are_ranges: bool | None = None
        self._width: int | None = None  # of its lists of 0 and 1, or 0 if it has none

    def encode(self, cells: Cells, *, whole: bool = False) -> Column:
        """With `whole`, only the separator takes a cell apart."""
        if not isinstance(cells, Column):
            cells = _distinct(cells)
        values = cells.values if isinstance(cells, Column) else cells
        unpacked = self._unpacked(values, whole)
        if unpacked is None:
            return self._encoder.encode(cells)
        if not isinstance(cells, Column):
            return self._encoder.encode(unpacked)
        return self._encoder.encode(_substituted(cells, self._encoder.encode(unpacked)))

    def encode_columns(self, columns: Mapping[Name, Cells]) -> Column:
        """Each column says whether the label of its name applies."""
        flags = []
        for name, cells in columns.items():
            column = ColumnEncoder(f"column {name!r} of {self._name}", in_file=True).encode(cells)
            flags.append(
                np.array([*(self._applies(name, value) for value in column.values), False])[column.first()]
            )
        matrix = np.column_stack(flags)
        used, codes = np.unique(np.nonzero(matrix)[1], return_inverse=True)
        names = list(columns)
        return self._encoder.encode(
            Column(offsets_of(matrix.sum(1)), codes.astype(np.int32), [names[i] for i in used])
        )

    def _unpacked(self, cells: Sequence[Any], whole: bool) -> Sequence[Any] | None:
        """The cells with a list for each that holds several labels. None if none does."""
        kinds = set(map(type, cells))
        has_strings, has_objects, has_lists = (
            any(issubclass(kind, wanted) for kind in kinds) for wanted in (str, Mapping, SEVERAL)
        )
        strings = {cell for cell in cells if isinstance(cell, str)} if has_strings and not whole else set()
        written = self._written_out(strings)
        if written or has_objects or (has_strings and self._separator):
            cells = [self._labels_in(written.get(c, c) if isinstance(c, str) else c) for c in cells]
        elif not has_lists:
            return None
        return cells if whole else self._from_indicators(cells)

    def _labels_in(self, cell: Any) -> Any:
        if isinstance(cell, str):
            return self._split(cell)
        if isinstance(cell, dict | Mapping):
            return [label for label, score in cell.items() if self._applies(label, score)]
        return cell

    def _written_out(self, cells: set[str]) -> dict[str, Any]:
        found = {cell: items for cell in cells if (items := _parsed(cell.strip())) is not None}
        if found and (known := {spelling(label) for label in self._known}):
            return {cell: items for cell, items in found.items() if spelling(cell) not in known}
        if found and self._are_ranges is None:
            self._are_ranges = _are_ranges(list(found.values()))
        return {} if self._are_ranges else found

    def _split(self, cell: str) -> str | list[str]:
        if not self._separator:
            return cell
        enclosed = _ENCLOSED.fullmatch(cell.strip())
        return [label.strip() for label in (enclosed[1] if enclosed else cell).split(self._separator)]

    def _applies(self, label: object, score: object) -> bool:
        value = plain(score)
        with contextlib.suppress(ValueError, OverflowError):
            number = float(_WORDS_FOR_SCORES.get(str(value).strip().lower(), value or 0))
            if 0 <= number <= 1:
                return number >= _APPLIES_FROM
        raise DataError(
            f"{self._name} has {quoted(score)} under {quoted(label)}. With a column or a field for each label, "
            f"expected 0, 1 or a probability. If that one holds the labels, name it alone, as in {self._field(label)!r}"
        )

    def _field(self, label: object) -> object:
        return f"{self._column}.{label}" if self._column else label

    def _from_indicators(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Lists of one length with only scores from 0 to 1 have a place for each label, known by its number."""
        if self._width == 0:
            return cells

        def filled() -> Iterator[Any]:
            return (c for c in cells if (len(c) if isinstance(c, SEVERAL) else plain(c) is not None))

        if (first := next(filled(), None)) is None:
            return cells
        width = self._width or (len(first) if isinstance(first, SEVERAL) else 0)
        odd = next((cell for cell in filled() if not is_indicator(cell, width)), None)
        if self._width and odd is not None:
            raise DataError(
                f"{self._name} starts with lists of {width} zeros and ones, but holds {quoted(odd)}"
            )
        # To a model with more labels than places, [0, 1] is the labels 0 and 1.
        are_labels = odd is None and len(self._known) > width and all(len({*c}) == width for c in filled())
        self._width = 0 if odd is not None or (are_labels and not self._width) else width
        if not self._width:
            return cells
        return [
            [i for i, on in enumerate(c) if float(on) >= _APPLIES_FROM] if isinstance(c, SEVERAL) else c
            for c in cells
        ]


def rows_of_matrix(matrix: Any, name: str) -> list[set[Any]]:
    """The labels in each row of an array, a sparse matrix or a frame that has a 0/1 column for each."""
    if hasattr(matrix, "tocsr"):
        matrix = matrix.tocsr()
        cells, (rows, columns) = matrix.data, matrix.nonzero()
    else:
        cells = np.asarray(matrix)
        rows, columns = np.nonzero(cells == 1)
    if not ((cells == 0) | (cells == 1)).all():
        raise DataError(
            f"{name} has the shape {tuple(matrix.shape)}, so it must hold only 0 and 1, with a column per "
            "label; otherwise give a label, or a list of labels, for each text"
        )
    names = list(getattr(matrix, "columns", range(matrix.shape[1])))
    found: list[set[Any]] = [set() for _ in range(matrix.shape[0])]
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        found[row].add(names[column])
    return found


def is_indicator(cell: Any, width: int) -> bool:
    try:
        is_list = isinstance(cell, list | tuple | np.ndarray)
        return is_list and len(cell) == width > 1 and all(x in ("0", "1") or 0 <= x <= 1 for x in {*cell})
    except TypeError:  # of lists or of words
        return False


def _distinct(cells: Sequence[Any]) -> Cells:
    """A column of strings as codes, so that each is looked at once."""
    if not set(map(type, cells)) <= {str, type(None)}:
        return cells
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    coded = np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells))
    return Column(np.arange(len(cells) + 1, dtype=np.int64), coded, list(codes))


def _substituted(column: Column, lists: Column) -> Column:
    """`column`, with row i of `lists` in place of each code i."""
    lengths = np.diff(lists.offsets)[column.codes]
    items = runs_from(lists.offsets[column.codes], lengths)
    return Column(offsets_of(lengths)[column.offsets], lists.codes[items], list(lists.values))


def _parsed(cell: str) -> Any:
    """The list or the object that a cell spells out, or None."""
    if not cell.endswith(("]", ")", "}")):
        return None
    if wrapped := _WRAPPED.fullmatch(cell):
        cell = wrapped[1]
    if _LIST.fullmatch(cell):
        values = ("".join(item) for item in _ITEM.findall(cell))
        return [literal(value, value.strip("'\"")) for value in values if value not in _NOTHING]
    scores = literal(cell, None) if cell.startswith(("{'", '{"')) else None
    return scores if isinstance(scores, dict) else None


def _are_ranges(lists: list[Any]) -> bool:
    """Whether the cells are bins, as "[0, 10]" and "[10, 20]" are."""
    if not all(isinstance(pair, list) and len(pair) == 2 for pair in lists) or len(lists) < 2:
        return False
    if not all(isinstance(end, int | float) for end in chain.from_iterable(lists)):
        return False
    widths, gaps = {high - low for low, high in lists}, {b[0] - a[1] for a, b in pairwise(sorted(lists))}
    return min(widths) > 0 and widths != {1} and gaps <= {0, 1}
