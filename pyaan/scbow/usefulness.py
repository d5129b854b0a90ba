"""Tells the user when a model has learned nothing that a constant answer would not give."""

import math

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Labels
from pyaan.runtime.messages import quoted, warn
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.prior import count_labels

_FEWEST_TEXTS = 30
_STANDARD_ERRORS = 2
_OPTIMISM = 0.03  # the share of the constant answer's mistakes that the estimate can seem to mend by itself
_RARE = 0.2  # the share of all labels but the commonest


def warn_if_useless(
    held_out: HeldOut,
    labels: Labels,
    text_weights: NDArray[np.float32] | None,
    shift: NDArray[np.float32],
    class_weights: NDArray[np.float32] | None,
) -> None:
    """`shift` is what class weights add to the logits. With them, each text counts by its label's weight."""
    of_class = np.ones(len(labels.classes)) if class_weights is None else class_weights
    first = labels.codes[labels.offsets[held_out.texts]]
    # Leaving out a label's only text says nothing of a model that has seen it.
    weights = of_class[first] * (labels.counts[first] > 1)
    if text_weights is not None:
        weights *= text_weights[held_out.texts]
    if np.count_nonzero(weights) < _FEWEST_TEXTS:
        return
    truth, commonest = held_out.truth(labels), int(np.argmax(count_labels(labels, text_weights) * of_class))
    logits = held_out.logits + (shift if held_out.candidates is None else shift[held_out.candidates])
    right = weights * truth[np.arange(len(truth)), logits.argmax(1)]
    constant = weights * held_out.has(labels, np.array([commonest]))[:, 0]
    noise = _STANDARD_ERRORS * math.sqrt(np.square(right - constant).sum())
    if (right - constant).sum() > noise + _OPTIMISM * (weights - constant).sum():
        return
    advice = "check that the text and label columns belong together, add labelled texts, or try vectors="
    if class_weights is None and not labels.multilabel and constant.sum() > (1 - _RARE) * weights.sum():
        advice = 'to find rare labels, pass class_weight="balanced" or rank the texts by predict_proba'
    warn(
        f"the model seems no better than always answering {quoted(labels.classes[commonest])}: it would get about "
        f"{right.sum() / weights.sum():.1%} of new texts right, against {constant.sum() / weights.sum():.1%}; {advice}"
    )
