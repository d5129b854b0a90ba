"""The scores of training texts by a model that has learned neither them nor their copies."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.data.columns import is_among, runs_from
from pyaan.scbow.weights import Prior, Weights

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

    def take(self, places: NDArray[Any]) -> "HeldOut":
        return HeldOut(*(part[places] for part in self))

    def under(self, prior: Prior, bias_in_training: NDArray[np.float32]) -> "HeldOut":
        """With what class weights change once the model is trained."""
        logits = self.logits + (prior.bias - bias_in_training)[self.labels]
        return self._replace(
            logits=logits if prior.emphasis is None else logits * prior.emphasis[self.labels]
        )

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
