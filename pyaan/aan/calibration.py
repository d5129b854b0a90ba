"""Fits a target's probabilities to its held-out labels."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

_PULL = 0.25  # towards leaving the logits as they are, which decides when the labels are few


def calibrate(logits: NDArray[np.float32], labels: NDArray[np.int32]) -> NDArray[np.float32]:
    """A slope for the logits, then a shift for each class, by Platt's method."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    classes = logits.shape[1]
    # As in Laplace's rule, so that a sample without a mistake does not claim certainty.
    doubt = classes / (np.bincount(labels, minlength=classes)[labels, None] + classes)
    wanted = (1 - doubt) * np.eye(classes)[labels] + doubt / classes
    unchanged = np.append(1.0, np.zeros(classes))

    def loss(fitted: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        logs = log_softmax(fitted[0] * logits + fitted[1:], axis=1)
        error, moved = np.exp(logs) - wanted, fitted - unchanged
        gradient = np.append((error * logits).sum(), error.sum(0)) + _PULL * moved
        return _PULL * (moved @ moved) / 2 - (wanted * logs).sum(), gradient

    bounds = [(0.01, None), *[(None, None)] * classes]  # a positive slope keeps the texts' order
    return np.asarray(minimize(loss, unchanged, jac=True, method="L-BFGS-B", bounds=bounds).x, np.float32)
