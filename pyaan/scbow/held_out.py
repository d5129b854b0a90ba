"""The scores of training texts by a model that has learned neither them nor their copies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.data.columns import is_among, runs_from
from pyaan.scbow.weights import Weights

ENOUGH_TEXTS = 2048  # to know the accuracy within about a point
FOLDS = 5
FEWEST_TEXTS = 10
_BEST, _SAMPLED = 16, 16  # labels of a text


class HeldOut(NamedTuple):
    """The parts after `texts` are [texts, k], as in csrc/scbow/shortlists.h."""

    texts: NDArray[np.int64]
    labels: NDArray[np.int32]
    logits: NDArray[np.float32]
    counts: NDArray[np.float32]  # how many of the text's labels each stands for
    scales: NDArray[np.float32]  # [texts]: of the sum of its rows

    @staticmethod
    def joined(parts: list["HeldOut"]) -> "HeldOut | None":
        return HeldOut(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def has(self, labels: Labels, codes: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Whether each text has each of its `codes`, which are [texts, k] or [k]."""
        starts, counts = labels.offsets[self.texts], self.label_counts(labels)
        if (counts == 1).all():
            same: NDArray[np.bool_] = labels.codes[starts, None] == codes
            return same
        owners, own = np.repeat(np.arange(len(counts)), counts), labels.codes[runs_from(starts, counts)]
        return is_among(np.arange(len(self.texts))[:, None] << 32 | codes, owners << 32 | own)

    def label_counts(self, labels: Labels) -> NDArray[np.int64]:
        counts: NDArray[np.int64] = labels.offsets[self.texts + 1] - labels.offsets[self.texts]
        return counts


def score_texts(
    examples: _core.Examples, weights: Weights, texts: NDArray[np.int64], *, all_labels: bool = False
) -> HeldOut:
    classes = weights.classes
    sizes = (classes, 0) if all_labels or classes <= _BEST + _SAMPLED else (_BEST, _SAMPLED)
    labels, logits, counts, scales = _core.shortlists(examples, weights, classes, texts, *sizes)
    shape = len(texts), sum(sizes)
    return HeldOut(texts, labels.reshape(shape), logits.reshape(shape), counts.reshape(shape), scales)


def deal_folds(
    count: int, originals: NDArray[np.intp] | None, weights: NDArray[np.float32] | None, seed: int
) -> list[NDArray[np.int64]]:
    """As many folds as it takes to have enough texts. Each has at most its share of them, and copies share one."""
    texts = np.arange(count) if weights is None else np.flatnonzero(weights)
    groups = texts if originals is None else originals[texts]
    distinct = len(texts) if originals is None else np.count_nonzero(np.bincount(groups))
    if distinct < FEWEST_TEXTS:
        return []
    # Steps of the golden ratio spread evenly over any order of the labels, and spare importing numpy.random.
    places = groups * 0.6180339887498949 + seed % 2**20 * 0.4142135623730951
    share = min(1 / FOLDS, ENOUGH_TEXTS / distinct)
    fold = ((places - np.floor(places)) / share).astype(np.int64)
    wanted = min(round(ENOUGH_TEXTS / (share * distinct)), FOLDS)
    return [own for index in range(wanted) if 0 < len(own := texts[fold == index]) < len(texts)]
