"""From probabilities to labels. csrc/scbow/ranker.h ranks them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

THRESHOLD = 0.5  # from which a multi-label model gives a label, unless training has measured a better one


class Lists(NamedTuple):
    """Some labels for each text, best first, end to end."""

    counts: NDArray[np.int64]
    codes: NDArray[np.int32]
    probabilities: NDArray[np.float32]


class LabelRanks(NamedTuple):
    """Where some labels of each text stand among all."""

    before: NDArray[np.int32]  # for each of them, how many rank before it
    probabilities: NDArray[np.float32]
    reaching: NDArray[np.int32]  # for each text, how many reach the threshold


def split_by(values: NDArray[Any], counts: NDArray[Any]) -> list[list[Any]]:
    items, ends = values.tolist(), np.cumsum(counts).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
