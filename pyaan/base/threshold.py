"""Finds the confidence from which a model's answers are right often enough."""

import numbers

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Column
from pyaan.errors import SettingsError


class ThresholdFinder:
    """Keeps each text's likeliest labels, and whether each is true."""

    def __init__(self, precision: float) -> None:
        if isinstance(precision, bool) or not isinstance(precision, numbers.Real) or not 0 < precision <= 1:
            raise SettingsError(f"precision must be above 0 and at most 1, such as 0.95, not {precision!r}")
        self._precision: float = precision
        self._probabilities: list[NDArray[np.float32]] = []
        self._right: list[NDArray[np.bool_]] = []

    def add(self, truth: Column, top: NDArray[np.int32], probabilities: NDArray[np.float32]) -> None:
        """The last two are [texts, k]."""
        texts = np.arange(len(truth))
        owners = np.repeat(texts, np.diff(truth.offsets))
        self._right.append(np.isin(texts[:, None] << 32 | top, owners << 32 | truth.codes))
        self._probabilities.append(probabilities)

    def result(self) -> tuple[float | None, float]:
        """The lowest threshold that reaches the precision, if any does, and the share of texts it answers."""
        probabilities = np.concatenate(self._probabilities)
        order = np.argsort(-probabilities, axis=None)
        falling, right = probabilities.ravel()[order], np.concatenate(self._right).ravel()[order]
        reaches = np.cumsum(right) / np.arange(1, len(right) + 1) >= self._precision
        reaches[:-1] &= falling[:-1] > falling[1:]  # A threshold cannot part equal probabilities.
        if not reaches.any():
            return None, 0.0
        threshold = falling[reaches][-1]
        return float(threshold), float(np.mean(probabilities[:, 0] >= threshold))
