"""A step's inputs. All that needs no weight of the network is worked out here, on the host.

Both sides of a step make one batch: T tokens, U distinct ones, S sentences, B documents, A aspects.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from pyaan.aan.corpus import TrainingData
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.recipe import DOUBTFUL_NEGATIVE, AANRecipe
from pyaan.aan.sampling import Selection
from pyaan.runtime.devices import to_device
from pyaan.runtime.distributed import Ranks

_RECONSTRUCT_EVERY = 8  # tokens, unless the recipe is exact


class Sentences(NamedTuple):
    """The input of one convolution."""

    tokens: Tensor  # [T]: places among the batch's rows
    offsets: Tensor
    seed: int
    sample: Tensor | None


class Batch(NamedTuple):
    rows: Tensor  # [U] of the word vectors
    marked: Tensor  # [U]: see csrc/aan/batch.h
    document_offsets: Tensor  # [B + 1]
    base: Tensor  # [S]: a sentence weighs base + gain @ relevance
    gain: Tensor  # [S, A]
    hits: Tensor  # [S, A]
    relevance_weights: Tensor  # [S, A]: of the squared errors
    labels: Tensor  # [B], or UNKNOWN
    sides: Tensor  # [B]: 0 on the labelled side, and 1 on the target's
    side_means: Tensor  # [2, B]: times a value for each document, gives each side's mean
    term_weights: Tensor  # in the loss, for each of `terms`
    terms: tuple[str, ...]
    side_count: int
    seed: int
    parts: Sequence[Sentences]  # Batch norm sees each side alone. Otherwise they share one convolution.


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
    def __init__(self, data: TrainingData, recipe: AANRecipe, ranks: Ranks) -> None:
        self._data, self._recipe, self._ranks = data, recipe, ranks
        task, pooling = data.task, recipe.pooling
        everywhere = recipe.relevance_loss == "all sentences"

        # By a sentence's aspect and mention. The last row is for WHOLE_TEXT, which is -1.
        aspects = len(task.keywords)
        self._base = np.array([pooling.base] * aspects + [[1, 1, 1, 1]], np.float32)
        gain = np.array(pooling.gain, np.float32)
        self._gain = np.eye(aspects + 1, aspects, dtype=np.float32)[:, None] * gain[:, None]
        # A scorer that must reject the other side's sentences would keep the sides apart, against the adversary.
        self._scored = np.maximum(np.eye(aspects + 1, aspects, dtype=np.float32), everywhere)
        doubtful = DOUBTFUL_NEGATIVE * everywhere
        self._counts = np.array([[1, 1, doubtful, 1]] * aspects + [[0, 0, doubtful, 0]], np.float32)

    def _terms(self, sides: Sequence[Selection]) -> tuple[str, ...]:
        recipe, labelled = self._recipe, [side.labels[0] != UNKNOWN for side in sides]
        wanted = {
            "reconstruction": recipe.reconstruction,
            "relevance": self._data.task.keywords,
            "label": labelled[0],
            "self_training": len(sides) == 2 and labelled[1] and recipe.self_training,
            "adversary": len(sides) == 2 and recipe.adversary,
            "transformation": recipe.transforms,
        }
        if wanted["adversary"] and recipe.stable:
            wanted |= dict.fromkeys(("marginal_adversary", "entropy", "class_floor"), True)
        return tuple(name for name, present in wanted.items() if present)

    def assemble(self, sides: Sequence[Selection], seed: int) -> Batch:
        """This rank's share of the labelled texts and of any target's."""
        recipe, terms, seed = self._recipe, self._terms(sides), seed + 2 * self._ranks.rank
        sides = [Selection._make(map(self._ranks.shard, side)) for side in sides]
        sizes = [len(side.documents) for side in sides]
        documents, aspects, labels = map(np.concatenate, zip(*sides, strict=True))
        side_of = np.arange(len(sides)).repeat(sizes)
        dropout = np.array(recipe.word_dropout, np.float32)[side_of]
        ragged = RaggedBatch(
            *self._data.corpus.batch(documents, aspects, recipe.pooling.mark_keywords, dropout, seed)
        )

        arrays: dict[str, NDArray[Any]] = self._by_sentence(ragged, sizes) | {
            "rows": ragged.rows,
            "marked": ragged.marked,
            "document_offsets": ragged.document_offsets,
            "labels": labels,
            "sides": side_of,
            "side_means": (side_of == [[0], [1]]) / np.array(sizes, np.float32)[side_of],
            "term_weights": np.array([recipe.loss_weights[name] for name in terms], np.float32),
        }
        part_sizes = sizes if recipe.batch_norm else [sum(sizes)]
        bounds = ragged.document_offsets[[0, *accumulate(part_sizes)]]
        offsets = [ragged.sentence_offsets[first : last + 1] for first, last in pairwise(bounds)]
        return Batch(
            **{name: to_device(array, self._ranks.device) for name, array in arrays.items()},
            terms=terms,
            side_count=len(sides),
            seed=seed,
            parts=[self._part(ragged.tokens, own, seed + number) for number, own in enumerate(offsets)],
        )

    def _by_sentence(self, ragged: RaggedBatch, sizes: Sequence[int]) -> dict[str, NDArray[Any]]:
        kind = ragged.aspects, ragged.mentions
        # Equation 3: a sentence with any keyword is relevant to the aspects whose keywords it has.
        counts = self._counts[kind]
        middle = ragged.document_offsets[sizes[0]]
        for side, size in zip((counts[:middle], counts[middle:]), sizes, strict=False):
            side /= side.sum() + 1 if self._recipe.relevance_loss == "all sentences" else max(size, 1)
        return {
            "base": self._base[kind],
            "gain": self._gain[kind],
            "hits": ragged.hits,
            "relevance_weights": counts[:, None] * self._scored[ragged.aspects],
        }

    def _part(self, tokens: NDArray[np.int64], offsets: NDArray[np.int64], seed: int) -> Sentences:
        tokens, device = tokens[offsets[0] : offsets[-1]], self._ranks.device
        every = np.arange(seed % _RECONSTRUCT_EVERY, len(tokens), _RECONSTRUCT_EVERY)
        sample = None if self._recipe.exact else to_device(every, device)
        return Sentences(to_device(tokens, device), to_device(offsets - offsets[0], device), seed, sample)
