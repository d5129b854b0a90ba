"""Holding texts out group by group, as for `validation` given as a share."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import DataError, SettingsError


def validation_share(validation: Any) -> float | None:
    if not isinstance(validation, numbers.Real):
        return None
    if not 0 < float(validation) < 1:
        raise SettingsError(f"validation must be data, or a share between 0 and 1, not {validation!r}")
    return float(validation)


def rank_within(groups: NDArray[np.integer[Any]]) -> NDArray[np.intp]:
    """How many earlier items share each item's group."""
    order = np.argsort(groups, kind="stable")
    ordered = groups[order]
    ranks = np.empty(len(groups), np.intp)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(ordered, ordered)
    return ranks


class ShareHolder:
    """Draws that share of each stratum, chunk by chunk, rounded down so that every stratum stays."""

    def __init__(self, share: float, seed: int) -> None:
        self._share, self._random = share, np.random.default_rng(seed)
        self._seen = np.zeros(0, np.int64)
        self._is_held: dict[int, bool] = {}

    def draw(self, strata: NDArray[np.integer], keys: list[int]) -> NDArray[np.bool_]:
        """Which of these further rows to hold out. Copies of a text have one key, and go where the first went."""
        firsts: dict[int, int] = {}
        for row, key in enumerate(keys):
            if key not in self._is_held:
                firsts.setdefault(key, row)
        self._is_held.update(zip(firsts, self._draw(strata[list(firsts.values())]).tolist(), strict=True))
        return np.fromiter(map(self._is_held.get, keys), bool, len(keys))

    def _draw(self, strata: NDArray[np.integer]) -> NDArray[np.bool_]:
        sizes = np.bincount(strata, minlength=len(self._seen))
        before = np.pad(self._seen, (0, len(sizes) - len(self._seen)))
        self._seen = before + sizes
        due = self._due(self._seen) - self._due(before)
        order = np.argsort(self._random.random(len(strata)), kind="stable")
        held = np.zeros(len(strata), bool)
        held[order] = rank_within(strata[order]) < due[strata[order]]
        return held

    def require_some(self) -> None:
        if not self._due(self._seen).any():
            raise DataError(
                f"validation={self._share} holds out none of the {self._seen.sum():,} distinct labelled texts"
            )

    def _due(self, sizes: NDArray[np.int64]) -> NDArray[np.int64]:
        return (self._share * sizes).astype(np.int64)
