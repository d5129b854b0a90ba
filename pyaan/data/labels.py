"""A label column made ready for training, and matching of labels by spelling."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.data.columns import MISSING, Column, plain, spelling
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, listed, quoted, warn

MAX_LABELS = 1_000_000
_EMPTY_ADVICE = ". If no label applies to the rows without one, pass allow_empty=True"
_JOINT = re.compile(r"(?<=\S)(?:\s*[,;|#/&+:^~，、；]+\s*|\s|_+|-+)(?=\S)")
_PARTS_OF_NAMES = (" ", "_", "-", "/", "&", ":")
_PARTS_OF_LISTS = (" ", ",", ";", "|", "#")
_BRACKETED = re.compile(r"(?s)\[.*\]|\{.*\}")
MISSING_MARKERS = {"NA", "N/A", "n/a", "<NA>", "NaN", "nan", "NULL", "null", "\\N", "?"}
_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of every row read, unlabelled rows included."""

    classes: list[Any]  # sorted
    offsets: NDArray[np.int64]  # [rows + 1]
    codes: NDArray[np.int32]  # indices into classes
    counts: NDArray[np.int64]  # rows per class
    multilabel: bool  # whether any row has several labels, or none is an answer
    allow_empty: bool = False

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return self.offsets[1:] > self.offsets[:-1]

    @property
    def first(self) -> NDArray[np.int32]:
        """Each row's first label, or -1 if it has none."""
        return Column(self.offsets, self.codes, self.classes).first()


def gather_labels(
    columns: Sequence[Column],
    *,
    name: object = "label",
    where: str,
    report_skipped: bool = True,
    allow_empty: bool | None = None,
) -> Labels:
    """Joins one column's chunks, and refuses or flags labels that cannot be what was meant.

    `name` is the column's and `where` the data's, for messages. Pass `report_skipped=False` when
    training has a use for rows without a label, and `allow_empty` if it has that setting.
    """
    column = Column.concatenate(columns).sorted()
    classes, lengths = column.values, np.diff(column.offsets)
    labelled = int(np.count_nonzero(lengths))
    if not len(column):
        raise DataError(f"{where} is empty: there is nothing to train on")
    if not labelled:
        raise DataError(f"{where} has no labels: {name!r} is empty in all {len(column):,} rows")
    has_empty = labelled < len(column)
    advice = _EMPTY_ADVICE * (has_empty and allow_empty is False)
    if len(classes) == 1 and not (allow_empty and has_empty):
        raise DataError(
            f"{where} has a single class in {name!r}, {quoted(classes[0])}; a classifier needs at least two{advice}"
        )
    if len(classes) > MAX_LABELS:
        raise DataError(
            f"{where} has {len(classes):,} different labels in {name!r}, above the limit of "
            f"{MAX_LABELS:,}; is it the right column?"
        )
    counts = np.bincount(column.codes, minlength=len(classes))
    if labelled >= 20 and np.count_nonzero(counts) > 0.9 * len(column.codes):
        warn(
            f"{name!r} is probably the wrong column for labels: {where} has {len(classes):,} "
            f"different values in {labelled:,} rows ({listed(classes, 3)})"
        )
    _warn_of_joined(classes, name, where)
    _warn_of_twins(classes, name, where)
    _warn_of_strays(column, counts, f"{name!r} in {where}")
    if report_skipped and has_empty and not allow_empty:
        warn(
            f"skipped {counted(len(column) - labelled, 'row')} of {len(column):,} in {where} "
            f"with no label (the first is row {lengths.argmin() + 1:,}){advice}"
        )
    multilabel = bool(allow_empty) or len(column.codes) > labelled
    return Labels(classes, column.offsets, column.codes, counts, multilabel, bool(allow_empty))


class LabelMatcher:
    """Finds labels among a model's classes by spelling, so that 1, 1.0, "1" and "1.0" agree."""

    def __init__(self, classes: Iterable[Any]) -> None:
        self._exact = {spelling(label): code for code, label in enumerate(classes)}
        self._loose = {_as_exported(key): code for key, code in self._exact.items()}

    def __call__(self, values: Iterable[Any]) -> NDArray[np.int32]:
        """Each value's index in the classes, or -1."""
        return np.fromiter(map(self._find, values), np.int32)

    def _find(self, value: object) -> int:
        label = plain(value)
        if label is None:
            return MISSING
        key = spelling(label)
        if key in self._exact:
            return self._exact[key]
        return self._loose.get(_as_exported(key), MISSING)


class TruthCoder:
    """Recodes a data set's labels as the model's classes, followed by those that the model lacks."""

    def __init__(self, classes: list[Any]) -> None:
        self.labels = list(classes)
        self._match = LabelMatcher(classes)
        self._codes = np.zeros(0, np.int32)

    def recode(self, column: Column) -> Column:
        fresh = column.values[len(self._codes) :]
        codes = self._match(fresh)
        unseen = np.flatnonzero(codes < 0)
        codes[unseen] = len(self.labels) + np.arange(len(unseen))
        self.labels += [fresh[i] for i in unseen]
        self._codes = np.concatenate([self._codes, codes])
        return Column(column.offsets, self._codes[column.codes], self.labels)


def match_labels(values: Iterable[Any], classes: Iterable[Any]) -> NDArray[np.int32]:
    """Each value's index in `classes` by spelling, or -1."""
    return LabelMatcher(classes)(values)


def _as_exported(key: str) -> str:
    """Undoes what exporting to text does to numbers and booleans: "1.0", "TRUE"."""
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return whole[1]
    return key.lower() if key.lower() in ("true", "false") else key


def _warn_of_joined(classes: list[Any], name: object, where: str) -> None:
    """Labels are joined when they are in brackets, or their parts are numbers, stand alone or change places."""
    labels = [label for label in classes if isinstance(label, str)]
    alone, labels = {label.strip("[]{}") for label in labels}, labels[:: len(labels) // 1000 + 1]
    for mark, _ in Counter(chain.from_iterable(set(_JOINT.findall(s)) for s in labels)).most_common(4):
        separator = mark.strip() or mark
        lists = {s: [p.strip() for p in s.strip("[]{}").split(separator) if p.strip()] for s in labels}
        joined = {label: parts for label, parts in lists.items() if len(parts) > 1}
        if separator[0] in _PARTS_OF_NAMES:
            signs = [label for label, parts in joined.items() if alone.issuperset(parts)]
        else:
            later = {part for parts in joined.values() for part in parts[1:]}
            moving = later.intersection(parts[0] for parts in lists.values() if parts)
            signs = [label for label, parts in joined.items() if not moving.isdisjoint(parts)]
        if separator in _PARTS_OF_LISTS and all(
            _BRACKETED.fullmatch(s) or "".join(lists[s]).isdigit() for s in labels
        ):
            signs = list(joined)
        if signs and len(signs) >= len(joined) / 2:
            warn(
                f"{name!r} in {where} has values such as {quoted(signs[0])}, each of which counts "
                f"as one class. If they are several labels, give Files(..., label_separator={separator!r}) or "
                "--label-separator, or in memory a list for each text"
            )
            return


def _warn_of_twins(classes: list[Any], name: object, where: str) -> None:
    groups: dict[str, list[Any]] = {}
    for label in classes:
        key = "".join(unicodedata.normalize("NFKC", str(label)).casefold().split())
        groups.setdefault(re.sub(r"(?<=.)(\.0|[.,;])$", "", key), []).append(label)
    twins = [" and ".join(map(quoted, group)) for group in groups.values() if len(group) > 1]
    if twins:
        more = f"; and {len(twins) - 5:,} more" if len(twins) > 5 else ""
        warn(
            f"{name!r} in {where} has labels that differ only by case, spaces or a final mark, and they "
            f"count as different classes: {'; '.join(twins[:5])}{more}"
        )


def _warn_of_strays(column: Column, counts: NDArray[np.int64], name: str) -> None:
    """Of classes that are more likely a missing value, or part of a header."""
    if markers := [label for label in column.values if label in MISSING_MARKERS]:
        warn(f"{name} has {listed(markers)} as a class. If that means no label, leave those cells empty")
    if open_ended := [label for label in column.values if isinstance(label, str) and label[1:].endswith(",")]:
        warn(f"{name} has {quoted(open_ended[0])}. If commas part the labels, give label_separator=','")
    single = np.flatnonzero(counts == 1)
    if 0 < len(single) < 3 and set(single) == set(column.codes[: len(single)]) and np.median(counts) >= 10:
        first = listed(column.values[code] for code in single)
        warn(f"{name} has {first} only at the very top, as a class. If that is a header, delete its row")
