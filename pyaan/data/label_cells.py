"""The one rule for a cell that holds several labels, whether it comes from a file, a frame or a list."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data.columns import SEVERAL, Cells, Column, ColumnEncoder, offsets_of, plain, spelling
from pyaan.data.names import Name, literal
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


@dataclass(eq=False)
class LabelEncoder:
    """Codes one pass over a column of labels. What a list of numbers means is settled by the whole column."""

    name: str
    column: Name | None
    in_file: bool
    separator: str | None
    known: Collection[Any]  # a model's classes, which are never taken apart
    look_ahead: Callable[[], Iterable[Cells]]  # at least all the chunks that are still to come

    def __post_init__(self) -> None:
        self._encoder = ColumnEncoder(self.name, in_file=self.in_file)
        self._known = {spelling(label) for label in self.known}
        self._are_ranges: bool | None = None
        self._are_indicators: bool | None = None
        self._seen: Counter[str] = Counter()  # in several columns
        self._errors: dict[str, DataError] = {}

    def encode(self, cells: Cells, *, whole: bool = False) -> Column:
        """With `whole`, only the separator takes a cell apart."""
        coded = _coded(cells)
        values = self._unpacked(coded.values, whole)
        if not whole and self._are_indicators is None and any(True for _ in _filled(values)):
            self._are_indicators = self._has_indicators(_filled(self._whole_column(values, self._unpacked)))
        if self._are_indicators and not whole:
            values = [
                np.flatnonzero(np.array(c, float) >= _APPLIES_FROM).tolist() if isinstance(c, SEVERAL) else c
                for c in values
            ]
        return self._encoder.encode(replace(coded, values=values))

    def encode_columns(self, columns: Sequence[tuple[Name, Cells]]) -> Column:
        """Each column says whether the label of its name applies, or else each holds the name of a label."""
        labels: list[Any] = []
        codes = []
        is_repeated = len(dict(columns)) < len(columns)
        for name, cells in columns:
            column = ColumnEncoder(f"column {name!r} of {self.name}", in_file=True).encode(cells)
            for value in column.values:
                is_word = _number(value) is None
                if is_repeated and not is_word:
                    raise DataError(
                        f"{self.name}: there are {len(columns)} columns called {name!r}; rename all but one"
                    )
                self._seen["words" if is_word else "scores"] += 1
                if is_word:
                    self._errors.setdefault("word", self._no_score(name, value))
                labels.append(self._split(value) if is_word else name if self._applies(name, value) else None)
            codes.append(np.where(column.first() < 0, -1, column.first() + len(labels) - len(column.values)))
        matrix = np.column_stack(codes)
        cells = Column(offsets_of((matrix >= 0).sum(1)), matrix[matrix >= 0].astype(np.int32), labels)
        found = self._encoder.encode(cells)
        self._seen.update(cells=len(cells.codes), labels=len(found.codes))
        if self._seen["words"] and self._seen["scores"]:
            raise self._errors["word"]
        return found

    def finish(self) -> None:
        """Words that a row often repeats, such as "present", are answers rather than the names of labels."""
        if self._seen["words"] and self._seen["labels"] < 0.9 * self._seen["cells"]:
            raise self._errors["word"]

    def _unpacked(self, cells: list[Any], whole: bool = False) -> list[Any]:
        """The cells with a list for each that holds several labels."""
        if not any(issubclass(kind, str | Mapping) for kind in set(map(type, cells))):
            return cells
        written = {} if whole else _written_out(cells)
        if self._known:
            written = {cell: items for cell, items in written.items() if spelling(cell) not in self._known}
        elif written:
            if self._are_ranges is None:
                lists = self._whole_column(list(written.values()), lambda more: _written_out(more).values())
                self._are_ranges = _are_ranges(lists)
            written = {} if self._are_ranges else written
        return [self._labels_in(written.get(cell, cell) if isinstance(cell, str) else cell) for cell in cells]

    def _whole_column(self, current: list[Any], take: Callable[[list[Any]], Iterable[Any]]) -> Iterator[Any]:
        """It reads ahead only once the current cells have left the question open."""
        yield from current
        for cells in self.look_ahead():
            yield from take(_coded(cells).values)

    def _has_indicators(self, cells: Iterator[Any]) -> bool:
        """Whether all are lists of one length with only scores from 0 to 1: a place for each label."""
        examples, has_repeats = {}, False
        for cell in cells:
            if not isinstance(cell, SEVERAL) or not _has_scores(cell):
                return False
            examples[len(cell)], has_repeats = cell, has_repeats or len({*cell}) < len(cell)
        if len(examples) > 1 and max(examples) > 2:
            width, *_, other = examples
            raise DataError(
                f"{self.name} has lists of {width} zeros and ones, but holds {quoted(examples[other])}"
            )
        # To a model with more labels than places, [0, 1] is the labels 0 and 1.
        return len(examples) == 1 and max(examples) > 1 and (has_repeats or len(self.known) <= max(examples))

    def _labels_in(self, cell: Any) -> Any:
        if not isinstance(cell, dict | Mapping):
            return self._split(cell)
        if len(cell) == 1 and isinstance(only := next(iter(cell.values())), SEVERAL):
            return only
        return [label for label, score in cell.items() if self._applies(label, score)]

    def _split(self, cell: Any) -> Any:
        if not self.separator or not isinstance(cell, str):
            return cell
        enclosed = _ENCLOSED.fullmatch(cell.strip())
        return [label.strip() for label in (enclosed[1] if enclosed else cell).split(self.separator)]

    def _applies(self, label: object, score: object) -> bool:
        if (number := _number(score)) is None or not 0 <= number <= 1:
            raise self._no_score(label, score)
        return number >= _APPLIES_FROM

    def _no_score(self, label: object, score: object) -> DataError:
        field = f"{self.column}.{label}" if self.column else label
        return DataError(
            f"{self.name} has {quoted(score)} under {quoted(label)}. With a column or a field for each label, "
            f"expected 0, 1 or a probability. If that one holds the labels, name it alone, as in {field!r}"
        )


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
    return _has_scores(cell) and len(cell) == width > 1


def _has_scores(cell: Any) -> bool:
    try:
        return isinstance(cell, list | tuple | np.ndarray) and all(
            x in ("0", "1") or 0 <= x <= 1 for x in {*cell}
        )
    except TypeError:  # of lists or of words
        return False


def _number(score: object) -> float | None:
    value = plain(score)
    with contextlib.suppress(ValueError, OverflowError):
        return float(_WORDS_FOR_SCORES.get(str(value).strip().lower(), value or 0))
    return None


def _filled(cells: Iterable[Any]) -> Iterator[Any]:
    return (cell for cell in cells if (len(cell) if isinstance(cell, SEVERAL) else plain(cell) is not None))


def _coded(cells: Cells) -> Column:
    """Strings as codes, so that each is looked at once."""
    if isinstance(cells, Column | _core.Texts):
        return cells if isinstance(cells, Column) else Column.of_codes(*_core.distinct(cells))
    if not set(map(type, cells)) <= {str, type(None)}:
        return Column.of_codes(np.arange(len(cells), dtype=np.int32), list(cells))
    codes = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    return Column.of_codes(np.fromiter(map(codes.__getitem__, cells), np.int32, len(cells)), list(codes))


def _written_out(cells: list[Any]) -> dict[str, Any]:
    strings = {cell for cell in cells if isinstance(cell, str)}
    return {cell: items for cell in strings if (items := _parsed(cell.strip())) is not None}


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


def _are_ranges(lists: Iterable[Any]) -> bool:
    """Whether the cells are bins, as "[0, 10]" and "[10, 20]" are."""
    bins = set()
    for pair in lists:
        if not isinstance(pair, list) or len(pair) != 2 or not set(map(type, pair)) <= {int, float}:
            return False
        bins.add(tuple(pair))
    widths, gaps = {high - low for low, high in bins}, {b[0] - a[1] for a, b in pairwise(sorted(bins))}
    return len(bins) > 1 and min(widths) > 0 and widths != {1} and gaps <= {0, 1}
