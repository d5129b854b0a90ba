"""Turns logits into probabilities whose mean confidence is the accuracy on unseen texts."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.base.grades import expected
from pyaan.data import Labels
from pyaan.scbow.held_out import HeldOut

_FEW_TEXTS = 30
_KNEE, _LEAST_SLOPE = 0.05, 0.1
_BINS_PER_ROOT = 16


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

    def chances(self, logits: Any) -> Any:
        """For a sigmoid."""
        return sigmoid(self.rise(logits) + self.shift)


def usual_calibration(softmax: bool) -> Calibration:
    """For a model that was trained to a margin, where too few texts say otherwise."""
    return Calibration(True, 1.6) if softmax else Calibration(False, 6.0, -3.2)


def calibrate(softmax: bool, held_out: HeldOut, labels: Labels, *, bends: bool = False) -> Calibration:
    logits, count = held_out.logits, len(held_out.texts)
    truth, best = held_out.has(labels, held_out.labels), (np.arange(count), logits.argmax(1))
    # By Laplace's rule, so that a small sample without a mistake does not claim certainty.
    accuracy = (np.count_nonzero(truth[best]) + 1) / (count + 2)
    # Where a label has one text, leaving that out says nothing of a model that has seen it.
    alone = float(np.mean(labels.counts[labels.codes] <= 1))
    trust = (1 - alone**4) * count**2 / (count**2 + _FEW_TEXTS**2)
    usual = usual_calibration(softmax)
    if not softmax:
        fitted = _sigmoid_for(held_out, _true_counts(held_out, truth, labels), logits[best], accuracy, bends)
        slope, shift = (
            trust * own + (1 - trust) * other for own, other in zip(fitted[1:3], usual[1:3], strict=True)
        )
        return Calibration(False, slope, shift, trust * fitted.bend, fitted.knee)

    # A label per row, because NumPy sums long rows much faster than short ones.
    below_top, counts = np.ascontiguousarray(logits.T) - logits[best], np.ascontiguousarray(held_out.counts.T)

    def confidence(log_slope: float) -> float:
        shares = np.maximum(below_top * np.float32(math.exp(log_slope)), -30)
        return float(np.mean(1 / np.einsum("kt,kt->t", np.exp(shares, out=shares), counts)))

    return Calibration(
        True, math.exp(trust * solve(confidence, accuracy, -3.0, 4.0)) * usual.slope ** (1 - trust)
    )


def expected_grades(calibration: Calibration, held_out: HeldOut, labels: Labels) -> NDArray[np.float64]:
    logits = np.take_along_axis(
        held_out.logits, np.argsort(held_out.labels, 1), 1
    )  # Bins are few, so all are listed.
    below_top = logits - logits.max(1, keepdims=True)
    shares = np.exp(calibration.rise(below_top)) if calibration.softmax else calibration.chances(logits)
    return expected(shares, np.array(labels.classes))


def for_grades(
    calibration: Calibration, held_out: HeldOut, labels: Labels, grades: NDArray[np.float64]
) -> Calibration:
    """With the slope at which the expected grade errs least. A bin next to the true one is nearly right, so
    the best bin's accuracy would leave all grades too close to the mean."""
    true = grades[held_out.texts].clip(*np.quantile(grades, (0.01, 0.99)))  # An outlier would decide alone.
    tries = [calibration._replace(slope=calibration.slope * 2 ** (step / 6)) for step in range(-6, 10)]
    errors = [np.square(expected_grades(each, held_out, labels) - true).sum() for each in tries]
    return tries[int(np.argmin(errors))]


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


def _true_counts(held_out: HeldOut, truth: NDArray[np.bool_], labels: Labels) -> NDArray[np.floating]:
    """How many true labels each listed one stands for. The sampled ones share what the best leave of the total."""
    sampled = held_out.counts > 1
    shares = sampled * (truth + 1e-3)
    rest = held_out.label_counts(labels).sum() - (held_out.counts * truth)[~sampled].sum()
    shares = np.minimum(shares * rest / max(shares.sum(), 1e-9), held_out.counts)
    return np.where(sampled, shares, truth * held_out.counts)


def _sigmoid_for(
    held_out: HeldOut,
    true_counts: NDArray[np.floating],
    top: NDArray[np.float32],
    accuracy: float,
    bends: bool,
) -> Calibration:
    """A fit for all labels, steepened until the best label's confidence is within half a point of the accuracy.

    A shift alone would move all the unlikely labels too, so the expected number of labels is kept as it was.
    """
    logits, counts = held_out.logits.ravel(), held_out.counts.ravel()
    bins = np.rint(np.copysign(np.sqrt(np.abs(logits)), logits) * _BINS_PER_ROOT).astype(np.intp)
    bins -= bins.min()
    cases, true, sums = (np.bincount(bins, part) for part in (counts, true_counts.ravel(), counts * logits))
    middles = sums / np.maximum(cases, 1e-9)
    fitted = _logistic_fit(middles, cases, true, bends)
    rises = fitted.rise(middles)
    expected = math.log(cases @ fitted.chances(middles) + 1e-9)

    def steepened(log_factor: float) -> Calibration:
        factor = math.exp(log_factor)
        shift = solve(
            lambda shift: math.log(cases @ sigmoid(factor * rises + shift) + 1e-9), expected, -60, 30
        )
        return fitted._replace(slope=factor * fitted.slope, bend=factor * fitted.bend, shift=shift)

    confidence = float(fitted.chances(top).mean())
    if abs(confidence - accuracy) <= 0.005:
        return fitted
    goal = accuracy + math.copysign(0.005, confidence - accuracy)
    return steepened(
        solve(lambda log_factor: float(steepened(log_factor).chances(top).mean()), goal, -0.5, 0.5)
    )


def _logistic_fit(logits: Any, cases: Any, true: Any, bends: bool) -> Calibration:
    """Logistic regression over bins by Newton's method. It leans to the usual curve where the data are few."""
    inputs = np.stack([logits, np.ones_like(logits), bends * np.log1p(np.maximum(logits, 0) / _KNEE)])
    usual, pull = np.array([*usual_calibration(False)[1:3], 0.0]), np.array([0.3, 0.01, 0.3])
    fitted = np.array([1.0, math.log((true.sum() + 1) / (cases.sum() - true.sum() + 1)), 0.0])
    for _ in range(50):
        p = sigmoid(fitted @ inputs)
        curvature = (inputs * cases * p * (1 - p)) @ inputs.T + np.diag(pull)
        step = np.linalg.solve(curvature, inputs @ (true - cases * p) - pull * (fitted - usual))
        fitted += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-4:
            break
        for part, least in ((0, _LEAST_SLOPE), (2, 0.0)):
            if fitted[part] < least:  # The curve must keep rising, so it is pinned there.
                fitted[part], usual[part], pull[part] = least, least, 1e9
    slope, shift, bend = fitted.tolist()
    return Calibration(False, slope, shift, bend, _KNEE) if bend > 1e-3 else Calibration(False, slope, shift)
