"""The texts by which training chooses its epoch."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pyaan import _core
from pyaan.data import Column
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

    def accuracy(self, weights: Weights, classes: list[Any], threads: int) -> float:
        """The share of labelled texts whose best label is one of theirs."""
        truth = match_labels(self._labels.values, classes)[self._labels.codes]
        if truth.max() < 0:
            raise DataError(f"validation shares no label with the training data: {self._name}")
        predictor = weights.predictor(threads)
        best = np.concatenate([predictor.top(texts, None, 1, threads)[0][:, 0] for texts in self._texts])
        counts = np.diff(self._labels.offsets)
        return float(np.count_nonzero(np.repeat(best, counts) == truth) / np.count_nonzero(counts))
