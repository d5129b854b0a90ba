"""The labels' shares, which a model starts from and falls back on."""

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Labels
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.weights import Prior

_UNSEEN = 0.01  # the count of a label whose texts all have a weight of 0
_LOGIT_SCALE = 0.4  # The hinge's logits are smaller than log odds, and the table learns part of the shares.


def count_labels(labels: Labels, text_weights: NDArray[np.float32] | None) -> NDArray[np.float64]:
    weights = None if text_weights is None else np.repeat(text_weights, np.diff(labels.offsets))
    return np.bincount(labels.codes, weights, len(labels.classes)).astype(np.float64)


def prior_for_training(counts: NDArray[np.float64], softmax: bool, otherwise: float) -> Prior:
    """Without a bias the common words would have to learn the shares, and a rare label's texts would then be
    ranked by how few common words they have. A hinge takes the bias `otherwise`: 0 already means no."""
    counts = np.maximum(counts, _UNSEEN)
    bias = (
        _LOGIT_SCALE * (np.log(counts) - np.log(counts).mean())
        if softmax
        else np.full(len(counts), otherwise)
    )
    return Prior(counts.astype(np.float32), bias.astype(np.float32), bias.astype(np.float32))


def prior_for_prediction(
    prior: Prior, calibration: Calibration, texts: int, class_weights: NDArray[np.float32] | None
) -> Prior:
    """Weighing a label multiplies its odds, which is what the best model for the weighted loss would do."""
    counts = prior.label_counts.astype(np.float64)
    shift = 0.0 if class_weights is None else np.log(np.maximum(class_weights, 1e-12))
    if calibration.softmax:
        blank = np.log(counts)
    else:
        blank = np.log(counts / np.maximum(texts - counts, 0.5)) - calibration.shift
    blank_logits = calibration.logits_for(blank + shift).astype(np.float32)
    if calibration.bend and class_weights is not None:
        # The odds are a power of the logit, so a factor on that does the same. It is exact near even odds.
        even = max(calibration.logits_for(-calibration.shift), calibration.knee)
        power = calibration.slope * even + calibration.bend * even / (even + calibration.knee)
        return Prior(prior.label_counts, prior.bias, blank_logits, np.exp(shift / power).astype(np.float32))
    return Prior(
        prior.label_counts, (prior.bias + shift / calibration.slope).astype(np.float32), blank_logits
    )
