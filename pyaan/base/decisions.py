"""From probabilities to labels."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

THRESHOLD = 0.5  # from which a multi-label model gives a label


class Lists(NamedTuple):
    """Some labels for each text, best first, end to end."""

    counts: NDArray[np.int64]
    codes: NDArray[np.int32]
    probabilities: NDArray[np.float32]


class Places(NamedTuple):
    """Where some labels of each text stand among all."""

    before: NDArray[np.integer]  # for each of them, how many rank before it
    probabilities: NDArray[np.float32]
    reaching: NDArray[np.integer]  # for each text, how many reach the threshold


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


def rule(classes: int, multilabel: bool, allow_empty: bool) -> tuple[int, int, float]:
    """The fewest and the most labels that a text gets, and the probability that those beyond the fewest need."""
    return (int(not allow_empty), classes, THRESHOLD) if multilabel else (1, 1, 0.0)


def needed(probabilities: NDArray[np.float32], most: int, threshold: float) -> int:
    """A k for which `top_k` has all that `cut_off` would keep of `most`."""
    return min(int(np.count_nonzero(probabilities >= threshold, axis=1).max(initial=1)), most)


def cut_off(
    codes: NDArray[np.int32], probabilities: NDArray[np.float32], least: int, threshold: float
) -> Lists:
    kept = probabilities >= threshold
    kept[:, :least] = True
    return Lists(kept.sum(1), codes[kept], probabilities[kept])


def places(
    probabilities: NDArray[np.float32], offsets: NDArray[np.int64], codes: NDArray[np.int32], threshold: float
) -> Places:
    rows = np.repeat(np.arange(len(probabilities)), np.diff(offsets))
    all_of, own = probabilities[rows], probabilities[rows, codes][:, None]
    before = (all_of > own) | (all_of == own) & (np.arange(probabilities.shape[1]) < codes[:, None])
    return Places(before.sum(1), own[:, 0], np.count_nonzero(probabilities >= threshold, axis=1))


def split_by(values: NDArray[Any], counts: NDArray[Any]) -> list[list[Any]]:
    items, ends = values.tolist(), np.cumsum(counts).tolist()
    return [items[start:end] for start, end in zip([0, *ends], ends, strict=False)]
