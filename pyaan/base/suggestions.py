"""Which texts are most worth labelling: doubtful ones, unlike each other."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core

_CANDIDATES_PER_PICK = 4
_COMPARED = 4  # earlier picks, for a text


class _Candidate(NamedTuple):
    certainty: float  # 1 less its doubt
    position: int
    words: frozenset[str]  # those that the model knows


class Suggester:
    """`wording_of` gives the part of a text that decides its label, and `known_words` what the model knows of that."""

    def __init__(
        self, count: int, wording_of: Callable[[str], str], known_words: Callable[[str], frozenset[str]]
    ) -> None:
        self._count, self._wording_of, self._known_words = count, wording_of, known_words
        self._read = 0
        self._kept: dict[str, _Candidate] = {}  # by wording, so that copies don't crowd the others out

    def add(self, texts: _core.Texts, doubt: NDArray[np.float32]) -> None:
        most, seen = _CANDIDATES_PER_PICK * self._count, set()
        fresh: dict[str, _Candidate] = {}
        for row in np.argsort(-doubt, kind="stable").tolist():
            if (wording := self._wording_of(texts[row])) not in fresh:
                fresh[wording] = _Candidate(1 - doubt[row], self._read + row, self._known_words(wording))
                seen.add(fresh[wording].words)
            if len(seen) == most:
                break
        self._read += len(texts)
        # Texts that differ only in words that the model lacks are one text to it, so all but the first go last.
        ranked: list[tuple[bool, int, str, _Candidate]] = []
        seen.clear()
        for wording, candidate in sorted((fresh | self._kept).items(), key=lambda item: item[1][:2]):
            ranked.append((candidate.words in seen, len(ranked), wording, candidate))
            seen.add(candidate.words)
        self._kept = {wording: candidate for *_, wording, candidate in sorted(ranked)[:most]}

    def positions(self) -> NDArray[np.int64]:
        kept = list(self._kept.values())
        picks = varied([one.words for one in kept], [1 - one.certainty for one in kept], self._count)
        return np.array([kept[pick].position for pick in picks], np.int64)


def doubts(top: NDArray[np.float32], multilabel: bool) -> NDArray[np.float32]:
    """From 0 to 1, for rows of the best labels' probabilities."""
    gap = 2 * np.abs(top - 0.5).min(1) if multilabel else top[:, 0] - top[:, 1:2].sum(1)
    doubt: NDArray[np.float32] = 1 - gap
    return doubt


def varied(words: Sequence[frozenset[str]], doubt: Sequence[float], count: int) -> list[int]:
    """Picks the most doubtful in turn. A text loses worth as far as it has the words of an earlier pick.

    Worth only falls, so a text is looked at again only when it comes first, and then beside the few picks that
    were the last to have most of its words.
    """
    queue = sorted((-own - 1e-9, index, 1.0) for index, own in enumerate(doubt))
    picks: list[int] = []
    last_with: dict[str, int] = {}
    while queue and len(picks) < count:
        _, index, novelty = heapq.heappop(queue)
        own = sorted(words[index]) or [""]
        nearest = Counter(last_with[word] for word in own if word in last_with).most_common(_COMPARED)
        distances = (
            len(words[index] ^ words[pick]) / (len(words[index] | words[pick]) or 1) for pick, _ in nearest
        )
        if (least := min(distances, default=1.0)) < novelty:
            heapq.heappush(queue, (-(doubt[index] + 1e-9) * least, index, least))
        else:
            picks.append(index)
            last_with.update(dict.fromkeys(own, index))
    return picks
