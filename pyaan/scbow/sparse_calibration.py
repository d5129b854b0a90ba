"""Calibrates a sparse table, from a summary of each text's scores that does not grow with the labels."""

import math

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.scbow.calibration import Calibration, HeldOut, sigmoid, solve
from pyaan.scbow.problem import Problem
from pyaan.scbow.weights import Weights

_CANDIDATES = 8
_SLOPES, _USUAL_SLOPE = np.geomspace(0.2, 4, 16), 0.7
_FEW_TEXTS = 30
_KNEES, _USUAL_BEND, _LEAST_SLOPE = (0.004, 0.012, 0.04, 0.12), 2.5, 0.1


def shortlisted(problem: Problem, weights: Weights, texts: NDArray[np.int64]) -> HeldOut:
    """What a sparse table, with its bias, says of texts that it has not learned."""
    assert weights.prior
    slopes = _SLOPES.tolist() if problem.recipe.loss == "softmax" else []
    table = weights.csr_index, weights.table, weights.prior.bias
    candidates, logits, summary = _core.shortlists(
        problem.examples, problem.targets(), *table, texts, _CANDIDATES, slopes
    )
    shape = len(texts), -1
    return HeldOut(texts, logits.reshape(shape), candidates.reshape(shape), summary.reshape(shape))


def calibrate_sparse(softmax: bool, held_out: HeldOut, labels: Labels) -> Calibration:
    assert held_out.summary is not None
    count, accuracy = len(held_out.texts), held_out.accuracy(labels)
    sums = held_out.summary.sum(0, dtype=np.float64)
    if softmax:
        found = np.interp(accuracy, sums / count, np.log(_SLOPES))
        # Where nearly every label has one text, leaving that out says nothing of a model that has seen it.
        alone = np.count_nonzero(labels.counts == 1) / len(labels.codes)
        trust = (1 - alone**4) * count / (count + _FEW_TEXTS)
        return Calibration(True, float(np.exp(trust * found) * _USUAL_SLOPE ** (1 - trust)))
    _, fitted = min(_bent_fit(knee, *sums.reshape(2, -1)) for knee in _KNEES)
    return _steepened_to(fitted, held_out.logits[:, 0], accuracy, sums.reshape(2, -1)[0])


def _steepened_to(
    fitted: Calibration, top: NDArray[np.float32], accuracy: float, cases: NDArray[np.float64]
) -> Calibration:
    """Brings the best label's confidence to within half a point of the accuracy.

    A shift alone would move all the unlikely labels too, so the expected number of labels is kept as it was.
    """
    rises = fitted.rise(np.array(_core.BIN_MIDDLES))
    expected = math.log(cases @ sigmoid(rises + fitted.shift))

    def steepened(log_factor: float) -> Calibration:
        factor = float(np.exp(log_factor))
        shift = solve(lambda shift: math.log(cases @ sigmoid(factor * rises + shift)), expected, -40.0, 10.0)
        return fitted._replace(slope=factor * fitted.slope, bend=factor * fitted.bend, shift=shift)

    def confidence(curve: Calibration) -> float:
        return float(sigmoid(curve.rise(top) + curve.shift).mean())

    goal = float(np.clip(confidence(fitted), accuracy - 0.005, accuracy + 0.005))
    return steepened(solve(lambda log_factor: confidence(steepened(log_factor)), goal, -1.0, 1.0))


def _bent_fit(
    knee: float, cases: NDArray[np.float64], true: NDArray[np.float64]
) -> tuple[float, Calibration]:
    """Logistic regression over the bins, and its loss. It leans to the usual curve where the data are few."""
    logits = np.array(_core.BIN_MIDDLES)
    # The low bins are the fuller, but the high ones decide.
    cases, true = np.stack([cases, true]) * np.clip(logits / 0.5, 0.05, 1)
    inputs = np.stack([logits, np.ones_like(logits), np.log1p(logits / knee)])
    usual = np.array([0.5, -_USUAL_BEND * np.log(0.7 / knee), _USUAL_BEND])
    fitted, pull = usual.copy(), np.array([1, 0.01, 1])
    for _ in range(30):
        p = sigmoid(fitted @ inputs)
        curvature = (inputs * cases * p * (1 - p)) @ inputs.T + np.diag(pull)
        step = np.linalg.solve(curvature, inputs @ (true - cases * p) - pull * (fitted - usual))
        fitted += step / max(np.abs(step).max(), 1)
        if np.abs(step).max() < 1e-4:
            break
        if fitted[0] < _LEAST_SLOPE:  # It must keep rising, so the slope is pinned there.
            fitted[0], usual[0], pull[0] = _LEAST_SLOPE, _LEAST_SLOPE, 1e9
    slope, shift, bend = np.maximum(fitted, [_LEAST_SLOPE, -np.inf, 0.01]).tolist()
    arguments = np.array([slope, shift, bend]) @ inputs
    loss = float(cases @ np.logaddexp(0, arguments) - true @ arguments)
    return loss, Calibration(False, slope, shift, bend, knee)
