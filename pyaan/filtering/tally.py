"""How many records a step read and kept, and how their scores were spread, in constant memory."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MARKS = 1001  # A score is noted as the nearest of so many on its scale.
QUANTILES = (0.1, 0.25, 0.5, 0.75, 0.9)
_MIDDLES = (np.arange(200) + 0.5) / 200


class Tally(NamedTuple):
    read: int
    kept: int
    marks: list[int]  # each of which stands for an equal part of those read

    @staticmethod
    def of(counts: NDArray[np.int64], kept: int) -> "Tally":
        """From the number of records at each mark."""
        read = int(counts.sum())
        return Tally(read, kept, np.searchsorted(np.cumsum(counts), _MIDDLES * read).tolist() if read else [])

    @staticmethod
    def total(tallies: Sequence["Tally"]) -> "Tally":
        weights = np.zeros(MARKS, np.int64)
        for tally in tallies:
            np.add.at(weights, np.array(tally.marks, np.intp), tally.read)
        read = sum(tally.read for tally in tallies)
        return Tally.of(weights, sum(tally.kept for tally in tallies))._replace(read=read)

    def quantiles(self, scale: tuple[float, float]) -> list[float]:
        """Empty if nothing was read."""
        marks = [self.marks[int(share * len(self.marks))] for share in QUANTILES if self.marks]
        return [float(f"{scale[0] + (scale[1] - scale[0]) * mark / (MARKS - 1):.12g}") for mark in marks]


def marks_of(scores: NDArray[np.float64], scale: tuple[float, float]) -> NDArray[np.intp]:
    return np.rint(np.interp(scores, scale, (0, MARKS - 1))).astype(np.intp)
