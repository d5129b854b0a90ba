"""The texts by which training chooses its epoch."""

from collections.abc import Iterable

import numpy as np

from pyaan import _core
from pyaan.base.grades import grades_of, in_nearest_bins, without_missing
from pyaan.data import Column, Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.scbow.weights import Weights


class Validation:
    """Labelled texts, held in memory, on which a model in training is scored."""

    def __init__(self, chunks: Iterable[tuple[_core.Texts, Column]], name: str) -> None:
        chunks = list(chunks)
        self._name = name
        self._texts = [texts for texts, _ in chunks]
        self._labels = Column.concatenate([labels for _, labels in chunks])
        if not len(self._labels.codes):
            raise DataError(f"validation has no labelled texts: {name}")

    def put_in_bins(self, bins: list[float]) -> None:
        given = without_missing(self._labels)
        self._labels = in_nearest_bins(given, grades_of(given, f"validation ({self._name})"), bins)

    def accuracy(self, weights: Weights, labels: Labels, threads: int) -> float:
        """The share of labelled texts whose best label is one of theirs.

        With `allow_empty`, of all texts, and those below the cut that suits best get no label: the model's own
        cut is not known until it is calibrated.
        """
        truth = match_labels(self._labels.values, labels.classes)[self._labels.codes]
        if truth.max() < 0:
            raise DataError(f"validation shares no label with the training data: {self._name}")
        predictor = weights.predictor(threads)
        tops = [predictor.ranker(texts, None, threads).top(1) for texts in self._texts]
        best, scores = (np.concatenate(parts)[:, 0] for parts in zip(*tops, strict=True))
        counts = np.diff(self._labels.offsets)
        owners = np.repeat(np.arange(len(counts)), counts)
        right = np.bincount(owners[best[owners] == truth], minlength=len(counts))
        if not labels.allow_empty:
            return float(right.sum() / np.count_nonzero(counts))
        gains = np.cumsum(((counts == 0) - right)[np.lexsort((-right, scores))])
        return float((right.sum() + gains.max(initial=0)) / len(counts))
