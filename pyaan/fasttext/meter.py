"""fastText's measures of a model on a labelled file."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import SettingsError
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.lines import Lines

_MISSED = -1.0  # the score of a true label that was not predicted


class Meter:
    """Unlike `evaluate`, it drops the labels that the model doesn't know, and lines with no other.

    Only one that `keeps_scores` has curves.
    """

    def __init__(
        self,
        classifier: Classifier,
        file: Iterable[Lines],
        k: int,
        threshold: float,
        keeps_scores: bool = False,
    ) -> None:
        self._classifier, classes = classifier, len(classifier.labels)
        self.examples = 0
        self._counts = np.zeros((3, classes), np.int64)  # hits, predictions and true occurrences
        self._scores = [(np.zeros(0, np.int32), np.zeros(0, np.float32), np.zeros(0, bool))]
        width = classifier.model._checked_k(k, 0.0)
        for lines in file:
            ids = np.array([classifier.label_ids.get(label, -1) for label in lines.labels], np.int32)
            rows, true = np.repeat(np.arange(len(lines.texts)), np.diff(lines.offsets)), ids[lines.codes]
            scored, rows = np.unique(rows[true >= 0], return_inverse=True)
            true = true[true >= 0]
            self.examples += len(scored)
            for part, texts in classifier.model._parts(lines.texts.take(scored), width):
                own = slice(*np.searchsorted(rows, [part.start, part.stop]))
                codes, probabilities, kept = classifier.top(texts, k, threshold)
                given = (np.arange(part.start, part.stop)[:, None] * classes + codes)[kept]
                wanted = rows[own] * classes + true[own]
                hit, codes = np.isin(given, wanted), codes[kept]
                self._counts += [
                    np.bincount(found, minlength=classes) for found in (codes[hit], codes, true[own])
                ]
                if keeps_scores:
                    missed = true[own][~np.isin(wanted, given)]
                    no_scores = np.full(len(missed), _MISSED, np.float32)
                    self._scores += [(codes, probabilities[kept], hit), (missed, no_scores, no_scores < 0)]

    def measures(self, label: str | None = None) -> dict[str, float]:
        """Of one label or of all; NaN where there is nothing to divide by."""
        return _measures(*self._counts[:, self._chosen(label)].sum(axis=1).tolist())

    def measures_by_label(self) -> dict[str, dict[str, float]]:
        names, counts = self._classifier.label_names, self._counts.T.tolist()
        return {name: _measures(*own) for name, own in zip(names, counts, strict=True)}

    def score_vs_true(self, label: str | None) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The label's probabilities, rising, and whether it was true each time."""
        codes, scores, truths = map(np.concatenate, zip(*self._scores, strict=True))
        own = self._chosen(label)[codes]
        order = np.lexsort((truths[own], scores[own]))
        return scores[own][order].astype(np.float64), truths[own][order].astype(np.float64)

    def precision_recall_curve(
        self, label: str | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """From the highest threshold down to full recall, and last the point (1, 0)."""
        scores, truths = (column[::-1] for column in self.score_vs_true(label))
        ends = np.flatnonzero((np.diff(scores, append=_MISSED) != 0) & (scores != _MISSED))
        if not len(ends):
            return np.zeros(0), np.zeros(0)
        true = int(self._counts[2, self._chosen(label)].sum())
        hits = np.cumsum(truths)[ends]
        stop = np.searchsorted(hits, true) + 1
        return np.append((hits / (ends + 1))[:stop], 1.0), np.append(hits[:stop] / (true or math.nan), 0.0)

    def precision_at_recall(self, recall: float, label: str | None = None) -> float:
        precisions, recalls = self.precision_recall_curve(label)
        return float(precisions[recalls >= recall].max(initial=0))

    def recall_at_precision(self, precision: float, label: str | None = None) -> float:
        precisions, recalls = self.precision_recall_curve(label)
        return float(np.nanmax(recalls[precisions >= precision], initial=0))

    def _chosen(self, label: str | None) -> NDArray[np.bool_]:
        chosen: NDArray[np.bool_] = (self._classifier.label_names == label) | (not label)
        if not chosen.any():
            raise SettingsError(f"the model has no label {label!r}")
        return chosen


def _measures(hits: int, predicted: int, true: int) -> dict[str, float]:
    ratios = {"precision": (hits, predicted), "recall": (hits, true), "f1score": (2 * hits, predicted + true)}
    return {name: part / whole if whole else math.nan for name, (part, whole) in ratios.items()}
