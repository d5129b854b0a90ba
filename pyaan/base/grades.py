"""Labels that are numbers on a scale. A model learns them as a few bins, and answers with the expected value."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Column
from pyaan.data.columns import offsets_of
from pyaan.data.labels import MISSING_MARKERS
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted

MOST_CLASSES = 10  # Up to so many different values each stay a class.
_BINS = 8
_MOST_PAIRS = 1 << 20

Floats = NDArray[np.float64]


def numbers_of(labels: Iterable[Any]) -> Floats:
    """NaN for a label that is no finite number, nor spells one."""

    def number(label: Any) -> float:
        try:
            return math.nan if isinstance(label, bool) or math.isinf(float(label)) else float(label)
        except (ValueError, OverflowError):
            return math.nan

    return np.fromiter(map(number, labels), np.float64)


def numbers_in(column: Column) -> Floats:
    """One for each of its codes. A chunk has few of the values that its pass has met."""
    used, places = np.unique(column.codes, return_inverse=True)
    return numbers_of(column.values[code] for code in used.tolist())[places]


def look_like_scores(labels: Sequence[Any]) -> bool:
    """Whether there are many, nearly all numbers, and not all whole: those may name classes, even as floats."""
    numbers = numbers_of(labels if len(labels) > MOST_CLASSES else ())
    return bool(np.isnan(numbers).sum() < len(labels) / 10 and (numbers % 1 > 0).any())


def are_grades(labels: Sequence[Any], graded: bool | None) -> bool:
    """Text such as "250.01" may be a code, so that takes `graded`."""
    if graded is not None:
        return graded
    return look_like_scores([label for label in labels if not isinstance(label, str)])


def without_missing(column: Column) -> Column:
    """Among grades, the "NA" and the like that R and others write can only mean that there is none."""
    used, places = np.unique(column.codes, return_inverse=True)
    kept = np.array([column.values[code] not in MISSING_MARKERS for code in used.tolist()], bool)[places]
    return Column(offsets_of(kept)[column.offsets], column.codes[kept], column.values)


def grades_of(column: Column, name: str) -> Floats:
    """As `numbers_in`, checked."""
    if np.diff(column.offsets).max(initial=0) > 1:
        raise DataError(f"{name} has several labels for a text, which can have only one grade")
    numbers = numbers_in(column)
    if np.isnan(numbers).any():
        wrong = column.values[column.codes[np.isnan(numbers).argmax()]]
        advice = ": write a decimal point, not a comma" * ("," in str(wrong))
        raise DataError(f"{name} holds {quoted(wrong)}, and a grade must be a finite number{advice}")
    return numbers


def in_bins(column: Column, grades: Floats) -> Column:
    """The column's grades as bins of like sizes, each named by its median, which an outlier cannot move."""
    values, codes, counts = np.unique(grades, return_inverse=True, return_counts=True)
    if len(values) <= MOST_CLASSES:
        return Column(column.offsets, codes.astype(np.int32), values.tolist())
    # A value that most texts share fills one bin, and leaves the others to the rest.
    weights = counts.astype(np.float64)
    for _ in range(4 * _BINS):
        weights = np.minimum(counts, weights.sum() / _BINS)
    middles = (np.cumsum(weights) - weights / 2) / weights.sum()
    bins = np.unique((middles * _BINS).astype(np.intp), return_inverse=True)[1]
    sizes = np.bincount(bins, counts)
    medians = values[np.searchsorted(np.cumsum(counts), np.cumsum(sizes) - sizes / 2)]
    return Column(column.offsets, bins[codes].astype(np.int32), medians.tolist())


def in_nearest_bins(column: Column, grades: Floats, bins: list[float]) -> Column:
    edges = (np.array(bins[1:]) + bins[:-1]) / 2
    return Column(column.offsets, np.searchsorted(edges, grades).astype(np.int32), bins)


def expected(probabilities: NDArray[np.floating], grades: Floats) -> Floats:
    """One against all, the probabilities need not add up to 1."""
    shares = probabilities.astype(np.float64) + 1e-30
    means: Floats = np.einsum("tl,l->t", shares, grades) / shares.sum(1)
    return means


class GradeMeter:
    """Compares predicted grades with true ones. Of very many, an even sample gives the correlation."""

    def __init__(self) -> None:
        self._pairs, self._step, self._count, self._squares = np.zeros((2, 0)), 1, 0, 0.0

    def add(self, true: Floats, predicted: Floats) -> None:
        self._squares += float(np.square(true - predicted).sum())
        self._pairs = np.hstack(
            [self._pairs, np.stack([true, predicted])[:, -self._count % self._step :: self._step]]
        )
        self._count += len(true)
        while self._pairs.shape[1] > _MOST_PAIRS:
            self._pairs, self._step = self._pairs[:, ::2], 2 * self._step

    def result(self) -> tuple[float | None, float | None]:
        """Spearman's correlation and the root mean square error, or neither if a true label was no number."""
        if not self._count or math.isnan(self._squares):
            return None, None
        return spearman(*self._pairs), math.sqrt(self._squares / self._count)


def spearman(first: Floats, second: Floats) -> float | None:
    """None if either side is constant."""
    ranks = []
    for values in (first, second):
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            return None
        centred = (np.cumsum(counts) - counts / 2)[places] - len(values) / 2
        ranks.append(centred / np.linalg.norm(centred))
    return float(ranks[0] @ ranks[1])
