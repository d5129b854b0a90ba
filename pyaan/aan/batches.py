"""A step's inputs. All that needs no weight of the network is worked out here, on the host.

Both sides of a step make one batch: T tokens, U distinct ones, S sentences, B documents, A aspects.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pyaan.aan.corpus import TrainingData
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.recipe import DOUBTFUL_NEGATIVE, AANRecipe
from pyaan.aan.sampling import Selection
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.feed import Arrays

_FILLER = 3  # a mention beyond those of csrc/aan/keywords.h
_RECONSTRUCT_EVERY = 8  # tokens, unless the recipe is exact
_LABEL_TERMS = ("label", "self_training")  # by side


class Words(NamedTuple):
    """The input of one convolution: see csrc/aan/batch.h."""

    rows: Tensor  # [U]
    marked: Tensor  # [U]
    tokens: Tensor  # [T]
    offsets: Tensor  # of the sentences
    seed: Tensor
    reconstruction_weight: Tensor
    sample: Tensor | None = None


class Targets(NamedTuple):
    """How sentences make documents, and what the losses ask of both."""

    document_offsets: Tensor  # [B + 1]
    base: Tensor  # [S]: a sentence weighs base + gain @ relevance
    gain: Tensor  # [S, A]
    hits: Tensor  # [S, A]
    relevance_weights: Tensor  # [S, A]: of the squared errors
    # A classifier's terms are `terms @ log-probabilities`, and `gradient` is the loss's by those.
    label_terms: Tensor  # [sides, B * classes]
    label_gradient: Tensor  # [B, classes]
    domain_terms: Tensor  # [1, B * 2]
    domain_gradient: Tensor  # [B, 2]


class Plan(NamedTuple):
    """What decides a step's sequence of kernels, apart from its shapes."""

    sides: int
    terms: tuple[str, ...]


class RaggedBatch(NamedTuple):
    """See csrc/aan/batch.h."""

    rows: NDArray[np.int64]
    marked: NDArray[np.float32]
    tokens: NDArray[np.int64]
    sentence_offsets: NDArray[np.int64]
    document_offsets: NDArray[np.int64]
    aspects: NDArray[np.int64]
    mentions: NDArray[np.int64]
    hits: NDArray[np.float32]


class Batches:
    def __init__(self, data: TrainingData, recipe: AANRecipe, ranks: Ranks, few_shapes: bool) -> None:
        self._data, self._recipe, self._ranks, self._few_shapes = data, recipe, ranks, few_shapes
        task, pooling = data.task, recipe.pooling
        everywhere = recipe.relevance_loss == "all sentences"

        # By a sentence's aspect and mention. The last row is for WHOLE_TEXT, which is -1.
        aspects = len(task.keywords)
        self._base = np.array([[*pooling.base, 0]] * aspects + [[1, 1, 1, 0]], np.float32)
        gain = np.array([*pooling.gain, 0], np.float32)
        self._gain = np.eye(aspects + 1, aspects, dtype=np.float32)[:, None] * gain[:, None]
        # A scorer that must reject the other side's sentences would keep the sides apart, against the adversary.
        self._scored = np.maximum(np.eye(aspects + 1, aspects, dtype=np.float32), everywhere)
        doubtful = DOUBTFUL_NEGATIVE * everywhere
        self._counts = np.array([[1, 1, doubtful, 0]] * aspects + [[0, 0, doubtful, 0]], np.float32)

    def plan(self, sides: Sequence[Selection]) -> Plan:
        recipe, labelled = self._recipe, [side.labels[0] != UNKNOWN for side in sides]
        wanted = {
            "reconstruction": recipe.reconstruction,
            "relevance": self._data.task.keywords,
            "label": labelled[0],
            "self_training": len(sides) == 2 and labelled[1] and recipe.self_training,
            "adversary": len(sides) == 2 and recipe.adversary,
            "transformation": recipe.transforms,
        }
        return Plan(len(sides), tuple(name for name, present in wanted.items() if present))

    def assemble(self, plan: Plan, sides: Sequence[Selection], seed: int) -> list[Arrays]:
        """This rank's share: the fields of `Targets`, then those of `Words` for each convolution."""
        recipe = self._recipe
        sides = [Selection._make(map(self._ranks.shard, side)) for side in sides]
        # Batch norm sees each side alone. Otherwise they share one convolution, and their common words.
        parts = [[0], [1]] if recipe.batch_norm and len(sides) == 2 else [list(range(len(sides)))]
        ragged = [self._read(sides, part, seed + part[0]) for part in parts]
        words = [self._words(own, len(part), seed + part[0]) for own, part in zip(ragged, parts, strict=True)]
        sizes = [len(side.documents) for side in sides]
        return [self._sentences(ragged, sizes) | self._classes(plan, sides), *words]

    def _read(self, sides: Sequence[Selection], part: list[int], seed: int) -> RaggedBatch:
        documents = np.concatenate([sides[side].documents for side in part])
        aspects = np.concatenate([sides[side].aspects for side in part])
        dropout = np.array(self._recipe.word_dropout, np.float32)[part]
        dropout = dropout.repeat([len(sides[side].documents) for side in part])
        marks = self._recipe.pooling.mark_keywords
        ragged = RaggedBatch(*self._data.corpus.batch(documents, aspects, marks, dropout, seed))
        return _filled(ragged, 3 * len(self._data.vectors), seed) if self._few_shapes else ragged

    def _words(self, ragged: RaggedBatch, sides: int, seed: int) -> Arrays:
        arrays: dict[str, NDArray[Any]] = {
            "rows": ragged.rows,
            "marked": ragged.marked,
            "tokens": ragged.tokens,
            "offsets": ragged.sentence_offsets,
            "seed": np.array(seed, np.int64),
            "reconstruction_weight": np.array(sides * self._recipe.reconstruction, np.float32),
        }
        if not self._recipe.exact:
            arrays["sample"] = np.arange(seed % _RECONSTRUCT_EVERY, len(ragged.tokens), _RECONSTRUCT_EVERY)
        return arrays

    def _sentences(self, parts: Sequence[RaggedBatch], sizes: Sequence[int]) -> dict[str, NDArray[Any]]:
        offsets = parts[0].document_offsets
        for part in parts[1:]:
            offsets = np.concatenate([offsets, offsets[-1] + part.document_offsets[1:]])
        kind = (
            np.concatenate([part.aspects for part in parts]),
            np.concatenate([part.mentions for part in parts]),
        )

        # Equation 3: a sentence with any keyword is relevant to the aspects whose keywords it has.
        counts = self._counts[kind]
        middle = offsets[sizes[0]]
        for side, size in zip((counts[:middle], counts[middle:]), sizes, strict=False):
            side /= side.sum() + 1 if self._recipe.relevance_loss == "all sentences" else max(size, 1)
        return {
            "document_offsets": offsets,
            "base": self._base[kind],
            "gain": self._gain[kind],
            "hits": np.concatenate([part.hits for part in parts]),
            "relevance_weights": counts[:, None] * self._scored[kind[0]],
        }

    def _classes(self, plan: Plan, sides: Sequence[Selection]) -> dict[str, NDArray[Any]]:
        """Equations 6 and 7: each side's mean cross-entropy."""
        count, weight_of = sum(len(side.labels) for side in sides), self._recipe.loss_weights
        labels = np.zeros((len(_LABEL_TERMS), count, len(self._data.classes)), np.float32)
        domains, first = np.zeros((count, 2), np.float32), 0
        for number, side in enumerate(sides):
            own, share = np.arange(first, first + len(side.labels)), 1 / max(len(side.labels), 1)
            domains[own, number], first = -share, first + len(own)
            if _LABEL_TERMS[number] in plan.terms:
                labels[number, own, side.labels] = -share
        return {
            "label_terms": labels.reshape(len(labels), -1),
            "label_gradient": weight_of["label"] * labels[0] + weight_of["self_training"] * labels[1],
            "domain_terms": domains.reshape(1, -1),
            "domain_gradient": weight_of["adversary"] * domains,
        }


def _filled(ragged: RaggedBatch, most_rows: int, seed: int) -> RaggedBatch:
    """The batch at the next of a few sizes, with more sentences in its last document that weigh nothing.

    They repeat a random stretch of its own text, so batch norm and the reconstruction need not tell them apart.
    """
    tokens, sentences = len(ragged.tokens), len(ragged.mentions)
    half_octaves = math.ceil(2 * math.log2(max(tokens / _RECONSTRUCT_EVERY, 1)))
    size = _RECONSTRUCT_EVERY * math.ceil(2 ** (half_octaves / 2))
    spare = 2 ** (sentences + sentences // 4).bit_length() - sentences
    filler = np.resize(np.roll(ragged.tokens, seed % max(tokens, 1)), size - tokens)
    ends = tokens + np.arange(1, spare + 1) * len(filler) // spare
    spare_rows = min(size, most_rows) - len(ragged.rows)

    def extended(values: NDArray[Any], count: int, value: int = 0) -> NDArray[Any]:
        return np.concatenate([values, np.full((count, *values.shape[1:]), value, values.dtype)])

    return RaggedBatch(
        np.resize(ragged.rows, len(ragged.rows) + spare_rows),  # one row again and again would be a long run
        extended(ragged.marked, spare_rows),
        np.concatenate([ragged.tokens, filler]),
        np.concatenate([ragged.sentence_offsets, ends]),
        extended(ragged.document_offsets[:-1], 1, sentences + spare),
        extended(ragged.aspects, spare),
        extended(ragged.mentions, spare, _FILLER),
        extended(ragged.hits, spare),
    )
