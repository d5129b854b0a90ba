"""From probabilities to labels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

THRESHOLD = 0.5  # from which a multi-label model gives a label


def top_k(probabilities: NDArray[np.float32], k: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Best first; on a tie the earlier label wins."""
    if k <= 8:  # Repeated argmax beats sorting whole rows.
        left = probabilities.copy() if k > 1 else probabilities
        codes = np.empty((len(left), k), np.int32)
        for place in range(k):
            if place:
                left[np.arange(len(left)), codes[:, place - 1]] = -1
            codes[:, place] = left.argmax(1)
    else:
        codes = np.argsort(-probabilities, axis=1, kind="stable")[:, :k].astype(np.int32)
    return codes, np.take_along_axis(probabilities, codes, 1)


def decide(probabilities: NDArray[np.float32], multilabel: bool, allow_empty: bool) -> NDArray[np.bool_]:
    """A multi-label model's labels that reach the threshold and, unless `allow_empty`, the best label."""
    decided = probabilities >= THRESHOLD if multilabel else np.zeros(probabilities.shape, bool)
    if not allow_empty:
        decided[np.arange(len(decided)), probabilities.argmax(1)] = True
    return decided


def decided_lists(
    probabilities: NDArray[np.float32], allow_empty: bool
) -> tuple[NDArray[np.intp], NDArray[np.intp], NDArray[np.float32]]:
    """How many labels each text gets, and their codes and probabilities end to end, best first."""
    rows, codes = np.divmod(np.flatnonzero(decide(probabilities, True, allow_empty)), probabilities.shape[1])
    chosen = probabilities[rows, codes]
    order = np.lexsort((-chosen, rows))
    return np.bincount(rows, minlength=len(probabilities)), codes[order], chosen[order]


def split_by(values: NDArray[Any], counts: NDArray[Any]) -> list[list[Any]]:
    items, ends = values.tolist(), np.cumsum(counts).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
