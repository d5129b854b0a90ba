"""Which texts are most worth labelling: doubtful ones, unlike each other."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyaan import _core

CANDIDATES_PER_PICK = 4


def doubts(top: NDArray[np.float32], multilabel: bool) -> NDArray[np.float32]:
    """From 0 to 1, for rows of the best labels' probabilities."""
    gap = 2 * np.abs(top - 0.5).min(1) if multilabel else top[:, 0] - top[:, 1:2].sum(1)
    doubt: NDArray[np.float32] = 1 - gap
    return doubt


def varied(wordings: Sequence[str], doubt: NDArray[np.float32], count: int) -> list[int]:
    """Picks the most doubtful in turn. A text loses worth as far as it has the words of an earlier pick."""
    words = [{word for word, _, _ in _core.tokenize(wording)} for wording in wordings]
    novelty, picks = np.ones(len(words)), []
    for _ in range(min(count, len(words))):
        pick = int(np.argmax((doubt + 1e-9) * novelty))
        picks.append(pick)
        own = words[pick]
        novelty = np.minimum(novelty, [len(own ^ other) / (len(own | other) or 1) for other in words])
        novelty[pick] = -1
    return picks
