"""Turns logits into probabilities whose mean confidence is the accuracy on unseen texts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Labels
from pyaan.data.columns import is_among, runs_from

_FEW_TEXTS, _USUAL_SLOPE = 10, 0.8
_CANDIDATES = 8  # labels per text that one-against-all calibration looks at; the others are near 0 anyway


class Calibration(NamedTuple):
    """Probabilities are the softmax, or the sigmoid, of slope * logit + shift.

    In a sparse table a hinge leaves most labels near 0, and their odds rise as a power of the logit. So above
    0 its sigmoid's argument also has bend * log(1 + logit / knee).
    """

    softmax: bool
    slope: float = 1.0
    shift: float = 0.0
    bend: float = 0.0
    knee: float = 1.0

    def rise(self, logits: Any) -> Any:
        """The argument, without the shift."""
        bent = self.bend * np.log1p(np.maximum(logits, 0) / self.knee) if self.bend else 0.0
        return self.slope * logits + bent

    def logits_for(self, rises: Any) -> Any:
        """The inverse of `rise`."""
        if not self.bend:
            return rises / self.slope
        logits = np.append(0, np.geomspace(1e-5, 1e3, 1000))
        return np.interp(rises, self.rise(logits), logits) + np.minimum(rises, 0) / self.slope


class HeldOut(NamedTuple):
    """The logits of some training texts as if the model had not trained on them."""

    texts: NDArray[np.int64]
    logits: NDArray[np.float32]  # [texts, classes], or shaped as the candidates
    # A sparse table lists only each text's best labels, and sums up the rest: see csrc/scbow/sparse/shortlists.h.
    candidates: NDArray[np.int32] | None = None
    summary: NDArray[np.float32] | None = None

    def among(self, kept: NDArray[np.bool_]) -> "HeldOut | None":
        parts: list[Any] = [None if part is None else part[kept] for part in self]
        return HeldOut(*parts) if kept.any() else None

    def has(self, labels: Labels, codes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Whether each text has each of its `codes`, which are [texts, k] or [k]."""
        owners, own = self._labels(labels)
        return is_among(np.arange(len(self.texts))[:, None] << 32 | codes, owners << 32 | own)

    def truth(self, labels: Labels) -> NDArray[np.bool_]:
        """Shaped as the logits."""
        if self.candidates is not None:
            return self.has(labels, self.candidates)
        truth = np.zeros(self.logits.shape, bool)
        truth[self._labels(labels)] = True
        return truth

    def accuracy(self, labels: Labels) -> float:
        """By Laplace's rule, so that a small sample without a mistake does not claim certainty."""
        right = self.truth(labels)[np.arange(len(self.texts)), self.logits.argmax(1)]
        return float((right.sum() + 1) / (len(right) + 2))

    def _labels(self, labels: Labels) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """The texts' labels end to end, and before that the place of each one's text."""
        starts = labels.offsets[self.texts]
        counts = labels.offsets[self.texts + 1] - starts
        return np.repeat(np.arange(len(counts)), counts), labels.codes[runs_from(starts, counts)]


def calibrate(softmax: bool, held_out: HeldOut, labels: Labels) -> Calibration:
    logits, truth = held_out.logits, held_out.truth(labels)
    top, accuracy = logits.max(1), held_out.accuracy(labels)
    if softmax:
        # A class per row, because NumPy sums long rows much faster than short ones.
        below_top = np.ascontiguousarray(logits.T) - top

        def confidence(log_slope: float) -> float:
            shares = np.maximum(below_top * np.float32(np.exp(log_slope)), -30)
            return float(np.mean(1 / np.exp(shares, out=shares).sum(0)))

        # Leaving a text out says little where it is one of a few with its label, so the usual slope counts too.
        trust = 1 / (1 + (_FEW_TEXTS * len(labels.classes) / (len(labels.offsets) - 1)) ** 2)
        return Calibration(
            True,
            float(np.exp(trust * solve(confidence, accuracy, -3.0, 3.0)) * _USUAL_SLOPE ** (1 - trust)),
        )
    if logits.shape[1] > _CANDIDATES:
        likely = logits >= np.partition(logits, -_CANDIDATES, axis=1)[:, -_CANDIDATES, None]
        logits, truth = logits[likely], truth[likely]
    return shifted_to(Calibration(False, *_logistic_fit(logits.ravel(), truth.ravel())), top, accuracy)


def shifted_to(fitted: Calibration, top: NDArray[np.float32], accuracy: float) -> Calibration:
    """A fit serves all labels. It moves only if the best label's confidence is off by more than half a point."""

    def top_probability(shift: float) -> float:
        return float(sigmoid(fitted.rise(top) + shift).mean())

    goal = float(np.clip(top_probability(fitted.shift), accuracy - 0.005, accuracy + 0.005))
    return fitted._replace(shift=solve(top_probability, goal, fitted.shift - 4, fitted.shift + 4))


def sigmoid(x: NDArray[np.floating]) -> NDArray[np.floating]:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def solve(rising: Callable[[float], float], goal: float, low: float, high: float) -> float:
    """Where a rising function meets the goal, or the bound that comes nearest."""
    for _ in range(16):
        middle = (low + high) / 2
        miss = rising(middle) - goal
        if abs(miss) < 1e-3:
            break
        low, high = (middle, high) if miss < 0 else (low, middle)
    return middle


def _logistic_fit(scores: NDArray[np.float32], truth: NDArray[np.bool_]) -> tuple[float, float]:
    """Logistic regression by Newton's method, pulled towards a slope of 1 when the data are few."""
    inputs = np.stack([scores, np.ones_like(scores)]).astype(np.float64)
    fitted = np.zeros(2)
    for _ in range(8):
        p = sigmoid(fitted[0] * inputs[0] + fitted[1])
        curvature = np.einsum("in,jn->ij", inputs * (p * (1 - p)), inputs) + np.eye(2)
        fitted += np.linalg.solve(curvature, (inputs * (truth - p)).sum(1) - (fitted - (1, 0)))
    return float(np.clip(fitted[0], 0.05, 20)), float(fitted[1])
