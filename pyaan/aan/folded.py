"""A trained network without torch: folded once, then run natively up to the label head."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.aan.recipe import SentencePooling

Floats = NDArray[np.float32]


class Encoded(NamedTuple):
    """As `_core.AanEncoder` gives it, with a row for each text."""

    pooled: Floats
    ngram_logits: Floats
    mention: Floats
    assertion_status: NDArray[np.uint8]


class FoldedNetwork:
    """`tensors` are those of `Network.export`, and any from `NgramTerm.fit` and `fit_assertion_status`."""

    def __init__(
        self,
        lexicon: _core.AanLexicon,
        pooling: SentencePooling,
        tensors: Mapping[str, NDArray[Any]],
        ngrams: _core.Ngrams | None = None,
    ) -> None:
        hidden = len(tensors["filters"])
        padding = -hidden % _core.FOLDED_WIDTH_STEP

        def widened(array: Floats) -> Floats:
            return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, padding)])

        self._transform = widened(tensors["transform"]).T.copy()
        self._head_weight = _product(self._transform, tensors["label_head.hidden.weight"].T)
        self._head_bias = tensors["label_head.hidden.bias"]
        self._output_weight = tensors["label_head.output.weight"].T.copy()
        self._output_bias = tensors["label_head.output.bias"] + tensors.get("ngram_bias", np.float32(0))
        self.classes = len(self._output_bias)
        self._assertion_statuses = (
            (tensors["stance_factor"], tensors["stance_offset"]) if "stance_factor" in tensors else None
        )
        self._silence_by_relevance = tensors.get("silence_by_relevance")

        if ngrams is None and "ngram_features" in tensors:
            ngrams = _core.Ngrams(lexicon, tensors["ngram_features"], tensors["ngram_idf"], pooling)
        vectors = tensors["vectors"]
        affirmed_and_negated = np.stack([tensors["marker"], -tensors["marker"]])
        marked = (vectors[lexicon.keyword_words() + 1, None] + affirmed_and_negated).reshape(
            -1, vectors.shape[1]
        )
        marked = marked if pooling.mark_keywords else marked[:0]
        filters = widened(tensors["filters"].transpose(1, 2, 0))
        arrays = {
            "taps": _taps(vectors, marked, filters, widened(tensors["filter_bias"])),
            "scorer_weight": widened(tensors["scorer.hidden.weight"].T),
            "scorer_bias": widened(tensors["scorer.hidden.bias"]),
            "aspect_weight": widened(tensors["scorer.output.weight"]),
            "aspect_bias": tensors["scorer.output.bias"],
            "ngram_weight": tensors.get("ngram_weight", np.zeros((0, self.classes), np.float32)),
        }
        self.encoder = _core.AanEncoder(lexicon, ngrams, pooling, arrays)

    def transform(self, pooled: Floats) -> Floats:
        return _product(pooled, self._transform)

    def logits(self, encoded: Encoded) -> Floats:
        hidden = np.maximum(_product(encoded.pooled, self._head_weight) + self._head_bias, 0)
        logits: Floats = _product(hidden, self._output_weight) + self._output_bias + encoded.ngram_logits
        if self._assertion_statuses is not None:
            factor, offset = self._assertion_statuses
            logits = logits * factor[encoded.assertion_status, None] + offset[encoded.assertion_status]
        if (weights := self._silence_by_relevance) is not None:
            # Without a keyword, the odds of a label such as "none" are those that no clause is relevant.
            mention = encoded.mention.clip(1e-6, 1 - 1e-6)
            by_relevance = np.logaddexp.reduce(logits[:, weights == 0], 1) + np.log((1 - mention) / mention)
            logits += np.outer(encoded.assertion_status == 0, weights) * (by_relevance[:, None] - logits)
        return logits


def _product(left: Floats, right: Floats) -> Floats:
    out = np.empty((len(left), right.shape[1]), np.float32)
    _core.multiply(left, right, out)
    return out


def _taps(vectors: Floats, marked: Floats, filters: Floats, bias: Floats) -> Floats:
    """Each word times each of the window's three filter banks, [E, 3, W], then a row of zeros."""
    width, window, hidden = filters.shape
    # A native table starts on a cache line, so its rows are read with no split loads.
    taps = _core.new_table(len(vectors) + len(marked) + 1, window * hidden)
    _core.multiply(vectors, filters.reshape(width, -1), taps[: len(vectors)])
    _core.multiply(marked, filters.reshape(width, -1), taps[len(vectors) : -1])
    taps[:-1, hidden : 2 * hidden] += bias
    return taps
