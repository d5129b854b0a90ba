"""Tells the user when a model has learned nothing that a constant answer would not give."""

import math

import numpy as np
from numpy.typing import NDArray

from pyaan.base.grades import MOST_CLASSES, numbers_of, spearman
from pyaan.data import Labels
from pyaan.runtime.messages import quoted, warn
from pyaan.scbow.calibration import Calibration, expected_grades
from pyaan.scbow.held_out import HeldOut
from pyaan.scbow.prior import count_labels

_FEWEST_TEXTS = 30
_STANDARD_ERRORS = 2
_TRIFLE = 0.03  # the share of the constant answer's mistakes that it is not worth mending
_RARE = 0.2  # the share of all labels but the commonest


def warn_if_useless(
    held_out: HeldOut,
    labels: Labels,
    text_weights: NDArray[np.float32] | None,
    shift: NDArray[np.float32],
    class_weights: NDArray[np.float32] | None,
    least_logit: float,
) -> None:
    """`shift` is what class weights add to the logits. With them, each text counts by its label's weight.

    With `allow_empty` the texts that count are those that get a label, which takes `least_logit`.
    """
    of_class = np.ones(len(labels.classes)) if class_weights is None else class_weights
    logits = held_out.logits + shift[held_out.labels]
    right = held_out.has(labels, np.take_along_axis(held_out.labels, logits.argmax(1)[:, None], 1))[:, 0]
    commonest = int(np.argmax(count_labels(labels, text_weights) * of_class))
    constant = held_out.has(labels, np.array([commonest]))[:, 0].astype(np.float64)
    weights = np.ones(len(right)) if text_weights is None else text_weights[held_out.texts].astype(np.float64)
    if not labels.allow_empty:
        first = labels.codes[labels.offsets[held_out.texts]]
        # Leaving out a label's only text says nothing of a model that has seen it.
        weights *= of_class[first] * (labels.counts[first] > 1)
    if weights.sum() ** 2 <= _FEWEST_TEXTS * (weights @ weights):
        return
    if labels.allow_empty:
        constant[:] = np.average(constant, weights=weights)
        weights *= (logits.max(1) >= least_logit) + 1e-9
    gains = weights * (right - constant)
    if gains.sum() > _STANDARD_ERRORS * math.sqrt(gains @ gains) + _TRIFLE * weights @ (1 - constant):
        return
    accuracy, baseline = (np.average(part, weights=weights) for part in (right, constant))
    advice = "check that the text and label columns belong together, add labelled texts, or try vectors="
    if class_weights is None and not labels.multilabel and baseline > 1 - _RARE:
        advice = 'to find rare labels, pass class_weight="balanced" or rank the texts by predict_proba'
    if len(labels.classes) > MOST_CLASSES and np.isfinite(numbers_of(labels.classes)).all():
        advice = f"if the labels are numbers on a scale, pass graded=True; otherwise {advice}"
    warn(
        f"the model seems no better than always answering {quoted(labels.classes[commonest])}: it would get about "
        f"{accuracy:.1%} of new texts right, against {baseline:.1%}; {advice}"
    )


def warn_if_unrelated(
    calibration: Calibration, held_out: HeldOut, labels: Labels, grades: NDArray[np.float64]
) -> None:
    count = len(held_out.texts)
    correlation = spearman(expected_grades(calibration, held_out, labels), grades[held_out.texts]) or 0.0
    if count > _FEWEST_TEXTS and correlation < _STANDARD_ERRORS / math.sqrt(count):
        warn(
            f"the model seems no better than always answering the mean: on new texts its grades correlate with the "
            f"true ones by {correlation:.2f}; check that the text and label columns belong together, or add texts"
        )
