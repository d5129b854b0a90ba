"""Means over texts, with intervals that take each source, not each text, as one independent draw."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Student's t at 97.5%, by degrees of freedom. It is nearly linear in their inverse, and training has no SciPy.
_T = {np.inf: 1.96, 20: 2.086, 10: 2.2281, 6: 2.4469, 5: 2.5706, 4: 2.7764, 3: 3.1824, 2: 4.3027, 1: 12.7062}


@dataclass(frozen=True)
class Estimate:
    """A fraction with its 95% interval, which allows for texts of one source being alike."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{100 * self.value:.1f} ({100 * self.low:.1f} to {100 * self.high:.1f})"


def estimate(
    values: NDArray[Any], sources: NDArray[np.int32], weights: NDArray[Any] | None = None, bound: float = 1.0
) -> Estimate:
    """The interval stays within `bound` of 0, and is all of that where there is a single source."""
    shares = 1 / len(values) if weights is None else weights / weights.sum()
    mean = float(np.average(values, weights=weights))
    deviations = np.bincount(np.unique(sources, return_inverse=True)[1], shares * (values - mean))
    error, freedom = np.inf, len(deviations) - 1
    if freedom:
        t = np.interp(1 / freedom, [1 / known for known in _T], list(_T.values()))
        error = float(t * np.sqrt(deviations @ deviations * (freedom + 1) / freedom))
    return Estimate(mean, max(mean - error, -bound), min(mean + error, bound))
