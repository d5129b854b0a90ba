"""Turns logits into probabilities whose mean confidence is the accuracy on unseen texts."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Labels

_FEW_TEXTS, _USUAL_SLOPE = 10, 0.8
_CANDIDATES = 8  # labels per text that one-against-all calibration looks at; the others are near 0 anyway


class Calibration(NamedTuple):
    """Probabilities are the softmax, or the sigmoid, of slope * logit + shift."""

    softmax: bool
    slope: float = 1.0
    shift: float = 0.0


class HeldOut(NamedTuple):
    """The logits of some training texts as if the model had not trained on them."""

    texts: NDArray[np.int64]
    logits: NDArray[np.float32]  # [texts, classes]

    def truth(self, labels: Labels) -> NDArray[np.bool_]:
        """Shaped as the logits."""
        starts = labels.offsets[self.texts]
        counts = labels.offsets[self.texts + 1] - starts
        owners = np.repeat(np.arange(len(counts)), counts)
        positions = np.arange(len(owners)) + np.repeat(starts - np.cumsum(counts) + counts, counts)
        truth = np.zeros(self.logits.shape, bool)
        truth[owners, labels.codes[positions]] = True
        return truth


def calibrate(softmax: bool, held_out: HeldOut, labels: Labels) -> Calibration:
    (texts, logits), truth = held_out, held_out.truth(labels)
    everyone, best = np.arange(len(texts)), logits.argmax(1)
    # Laplace's rule, so that a small sample without a mistake does not claim certainty.
    accuracy = (truth[everyone, best].sum() + 1) / (len(texts) + 2)
    top = logits[everyone, best]
    if softmax:
        # A class per row, because NumPy sums long rows much faster than short ones.
        below_top = np.ascontiguousarray(logits.T) - top

        def confidence(log_slope: float) -> float:
            shares = np.maximum(below_top * np.float32(np.exp(log_slope)), -30)
            return float(np.mean(1 / np.exp(shares, out=shares).sum(0)))

        # Leaving a text out says little where it is one of a few with its label, so the usual slope counts too.
        trust = 1 / (1 + (_FEW_TEXTS * len(labels.classes) / (len(labels.offsets) - 1)) ** 2)
        return Calibration(
            True, float(np.exp(trust * _solve(confidence, accuracy, -3.0, 3.0)) * _USUAL_SLOPE ** (1 - trust))
        )
    if logits.shape[1] > _CANDIDATES:
        likely = logits >= np.partition(logits, -_CANDIDATES, axis=1)[:, -_CANDIDATES, None]
        logits, truth = logits[likely], truth[likely]
    slope, fitted_shift = _logistic_fit(logits.ravel(), truth.ravel())

    def top_probability(shift: float) -> float:
        return float(_sigmoid(slope * top + shift).mean())

    # That fit serves all labels. Move it only if the best label's confidence is off by more than half a point.
    goal = float(np.clip(top_probability(fitted_shift), accuracy - 0.005, accuracy + 0.005))
    return Calibration(False, slope, _solve(top_probability, goal, fitted_shift - 4, fitted_shift + 4))


def _sigmoid(x: NDArray[np.floating]) -> NDArray[np.floating]:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _solve(rising: Callable[[float], float], goal: float, low: float, high: float) -> float:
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
        p = _sigmoid(fitted[0] * inputs[0] + fitted[1])
        curvature = np.einsum("in,jn->ij", inputs * (p * (1 - p)), inputs) + np.eye(2)
        fitted += np.linalg.solve(curvature, (inputs * (truth - p)).sum(1) - (fitted - (1, 0)))
    return float(np.clip(fitted[0], 0.05, 20)), float(fitted[1])
