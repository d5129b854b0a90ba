"""From which probability a multi-label model gives a label.

For calibrated probabilities, the threshold with the best F1 is half of that F1 (Lipton et al. 2014).
"""

import numpy as np
from numpy.typing import NDArray

from pyaan.base.decisions import THRESHOLD
from pyaan.data import Labels
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.held_out import HeldOut

_FEW_LABELS = 20  # given or true. With fewer, an F1 stays near the one that was expected.


def best_threshold(held_out: HeldOut, labels: Labels, calibration: Calibration) -> float:
    chances, truth = calibration.chances(held_out.logits), held_out.has(labels, held_out.labels)
    if not labels.allow_empty:
        chances[np.arange(len(chances)), held_out.logits.argmax(1)] = 1
    threshold, true = THRESHOLD, held_out.label_counts(labels).sum()
    for _ in range(3):
        given = held_out.counts * (chances >= threshold)
        threshold = (given[truth].sum() + _FEW_LABELS * THRESHOLD) / (given.sum() + true + _FEW_LABELS)
    return round(float(min(threshold, THRESHOLD)), 2)


def balancing_odds(
    held_out: HeldOut, labels: Labels, calibration: Calibration, threshold: float
) -> NDArray[np.float32]:
    """For each label, the factor on its odds that moves the threshold to where its own F1 is best."""
    chances, truth = calibration.chances(held_out.logits), held_out.has(labels, held_out.labels)
    true = labels.counts * (held_out.label_counts(labels).sum() / len(labels.codes))
    own = np.full(len(true), threshold)
    for _ in range(3):
        given = held_out.counts * (chances >= own[held_out.labels])
        right, all_given = (
            np.bincount(held_out.labels.ravel(), part.ravel(), len(own)) for part in (given * truth, given)
        )
        own = np.clip((right + _FEW_LABELS * threshold) / (all_given + true + _FEW_LABELS), 0.02, THRESHOLD)
    odds: NDArray[np.float32] = (threshold / (1 - threshold) * (1 - own) / own).astype(np.float32)
    return odds
