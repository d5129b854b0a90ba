"""The one rule for a cell that holds several labels, whether it comes from a file, a frame or a list."""

import contextlib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

import numpy as np

from pyaan.data.columns import (
    NO_SOFT_LABELS,
    SEVERAL,
    Cells,
    Column,
    ColumnEncoder,
    as_column,
    plain,
    runs_from,
    spelling,
)
from pyaan.data.names import Name, literal
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted

_WORDS_FOR_SCORES = {"true": 1, "yes": 1, "false": 0, "no": 0}

# A list as Python, NumPy, R or JSON prints it. NumPy leaves out the commas, so no parser takes them all.
_NUMBER = r"-?\d+(?:\.\d*)?(?:e[-+]?\d+)?"
_STRING = r"""[bu]?(?:'[^'\\]*(?:\\.[^'\\]*)*'|"[^"\\]*(?:\\.[^"\\]*)*")"""
_VALUE = rf"{_STRING}|{_NUMBER}|[Tt]rue|[Ff]alse|None|null|nan|NaN"
_ITEM = re.compile(rf"{_VALUE}|np\.\w+\((?:{_VALUE})\)")
_ITEMS = rf"\s*(?:(?:{_ITEM.pattern})(?:\s*,\s*|\s+|(?=[\])}}])))*"
_LIST = re.compile(rf"\[{_ITEMS}\]|\{{{_ITEMS}\}}|c?\((?=.*,|\)){_ITEMS}\)|(?:frozen)?set\(\)")
_WRAPPED = re.compile(r"(?s)(?:array|tensor|list|frozenset)\(([\[{].*[\]}])(?:,\s*dtype=[^,]*)?\)")
_ENCLOSED = re.compile(r"^[\[{]([^\[\]{}]*)[\]}]$")


@dataclass(eq=False)
class LabelEncoder:
    """Codes one pass over a column of labels. What a list of numbers means is settled by the whole column."""

    encoder: ColumnEncoder
    field_prefix: str  # the column's name and a dot, for messages
    separator: str | None
    known: Collection[str]  # the spellings of a model's classes, which are never taken apart
    look_ahead: Callable[[], Iterable[Cells]]  # at least all the chunks that are still to come

    def __post_init__(self) -> None:
        # Of several columns: each word with the column that had it first, and the count of each kind of cell.
        self._words: dict[object, Name] = {}
        self._seen: Counter[str] = Counter()

    def encode(self, cells: Cells, *, whole: bool = False) -> Column:
        """With `whole`, only the separator takes a cell apart."""
        coded = as_column(cells)
        self._current = coded.values
        values = list(map(self._split if whole else self._labels_in, coded.values))
        if not whole and any(map(_is_filled, values)) and self._has_indicators:
            values = [self._marked(cell) if _is_filled(cell) else () for cell in values]
        return self.encoder.encode(replace(coded, values=values))

    def encode_columns(self, columns: Sequence[tuple[Name, Cells]]) -> Column:
        """Each column says whether the label of its name applies, or else each holds the name of a label."""
        labels: list[Any] = []
        parts = []
        for name, cells in columns:
            column = ColumnEncoder(f"column {name!r} of {self.encoder.name}", in_file=True).encode(cells)
            parts.append(Column(column.offsets, column.codes + np.int32(len(labels)), labels))
            for value in column.values:
                if _number(value) is None:
                    self._words.setdefault(value, name)
                    items = None if value in self.known else _written_out(value)
                    labels.append(items if isinstance(items, list) else self._split(value))
                elif len(dict(columns)) < len(columns):
                    problem = f"there are {len(columns)} columns called {name!r}"
                    raise DataError(f"{self.encoder.name}: {problem}; rename all but one")
                else:
                    self._seen["scores"] += 1
                    labels.append(name if self._applies(name, value) else None)
        filled = _side_by_side(parts)
        found = self.encoder.encode(filled)
        self._seen.update(filled=len(filled.codes), repeats=len(filled.codes) - len(found.codes))
        return found

    def finish(self) -> None:
        """Words are answers, and no names of labels, if there are only two or rows often repeat them."""
        is_mixed = self._seen["scores"] or self._seen["repeats"] > self._seen["filled"] / 20
        for word, name in self._words.items():
            if is_mixed or (len(self._words) < 3 and word != name and word not in self.known):
                raise self._no_score(name, word)

    def _whole_column(self) -> Iterator[Any]:
        """It reads ahead only once the current cells have left the question open."""
        yield from self._current
        for cells in self.look_ahead():
            yield from as_column(cells).values

    @cached_property
    def _has_bins(self) -> bool:
        """Whether the lists that are written out are bins, as "[0, 10]" and "[10, 20]" are."""
        bins = set()
        for pair in filter(None, map(_written_out, self._whole_column())):
            if len(pair) != 2 or not set(map(type, pair)) <= {int, float}:
                return False
            bins.add(tuple(pair))
        widths, gaps = {high - low for low, high in bins}, {b[0] - a[1] for a, b in pairwise(sorted(bins))}
        return len(bins) > 1 and min(widths) > 0 and widths != {1} and gaps <= {0, 1}

    @cached_property
    def _has_indicators(self) -> bool:
        """Whether all are lists of one length with only scores from 0 to 1: a place for each label."""
        examples, has_repeats = {}, False
        for cell in filter(_is_filled, map(self._labels_in, self._whole_column())):
            if not _has_scores(cell):
                return False
            examples[len(cell)], has_repeats = cell, has_repeats or len({*cell}) < len(cell)
        if len(examples) > 1 and max(examples) > 2:
            width, *_, other = examples
            problem = f"lists of {width} zeros and ones, but holds {quoted(examples[other])}"
            raise DataError(f"{self.encoder.name} has {problem}")
        # To a model with more labels than places, [0, 1] is the labels 0 and 1.
        return len(examples) == 1 and max(examples) > 1 and (has_repeats or len(self.known) <= max(examples))

    def _labels_in(self, cell: Any) -> Any:
        if isinstance(cell, list):
            return cell
        if (items := _written_out(cell)) is not None:
            is_one_label = spelling(cell) in self.known if self.known else self._has_bins
            if not is_one_label:
                return self._labels_in(items)
        if not isinstance(cell, Mapping):
            return self._split(cell)
        if len(cell) == 1 and isinstance(only := next(iter(cell.values())), SEVERAL):
            return only
        return [label for label, score in cell.items() if self._applies(label, score)]

    def _split(self, cell: Any) -> Any:
        if not self.separator or not isinstance(cell, str):
            return cell
        return [label.strip() for label in _ENCLOSED.sub(r"\1", cell.strip()).split(self.separator)]

    def _applies(self, label: object, score: object) -> bool:
        if (number := _number(score)) is None or not 0 <= number <= 1:
            raise self._no_score(label, score)
        if 0 < number < 1:
            raise self._soft(f"{quoted(score)} under {quoted(label)}")
        return number == 1

    def _marked(self, cell: Any) -> Any:
        scores = np.array(cell, float)
        places = np.flatnonzero(scores)
        if (scores[places] < 1).any():
            raise self._soft(quoted(cell))
        return places

    def _soft(self, found: str) -> DataError:
        return DataError(f"{self.encoder.name} has {found}, but {NO_SOFT_LABELS}")

    def _no_score(self, label: object, score: object) -> DataError:
        return DataError(
            f"{self.encoder.name} has {quoted(score)} under {quoted(label)}. With a column or a field for each "
            "label, expected 0 or 1. If that one holds the labels, name it alone, "
            f"as in '{self.field_prefix}{label}'"
        )


def _side_by_side(columns: Sequence[Column]) -> Column:
    """Each row with all that it holds in these columns, which share their values."""
    offsets = sum((column.offsets for column in columns[1:]), columns[0].offsets)
    codes, free = np.empty(offsets[-1], np.int32), offsets[:-1].copy()
    for column in columns:
        lengths = np.diff(column.offsets)
        codes[runs_from(free, lengths)] = column.codes
        free += lengths
    return Column(offsets, codes, columns[0].values)


def is_indicator(cell: Any, width: int) -> bool:
    return _has_scores(cell) and len(cell) == width > 1


def _has_scores(cell: Any) -> bool:
    with contextlib.suppress(TypeError):  # of lists or of words
        is_ordered = isinstance(cell, list | tuple | np.ndarray)
        return is_ordered and all(x in ("0", "1") or 0 <= x <= 1 for x in {*cell})
    return False


def _number(score: object) -> float | None:
    value = plain(score)
    with contextlib.suppress(ValueError, OverflowError):
        return float(_WORDS_FOR_SCORES.get(str(value).strip().lower(), value or 0))
    return None


def _is_filled(cell: Any) -> bool:
    return len(cell) > 0 if isinstance(cell, SEVERAL) else plain(cell) is not None


def _written_out(cell: object) -> Any:
    """The list or the object that a cell spells out, or None."""
    if not isinstance(cell, str) or not cell.rstrip().endswith(("]", ")", "}")):
        return None
    cell = wrapped[1] if (wrapped := _WRAPPED.fullmatch(cell.strip())) else cell.strip()
    if _LIST.fullmatch(cell):
        return [item for item in map(_item, _ITEM.findall(cell)) if item is not None]
    scores = literal(cell, None) if cell.startswith(("{'", '{"')) else None
    return scores if isinstance(scores, dict) else None


@lru_cache(1 << 16)
def _item(text: str) -> Any:
    value = text.partition("(")[2][:-1] if text.startswith("np.") else text
    return None if value.lower() == "nan" else literal(value, value.strip("'\""))
