"""What SCBow's trainers are given: the encoded texts, their targets, and the weights to fill in."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model_file import unchanged
from pyaan.data import Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.source_groups import NO_GROUP, SourceGroups
from pyaan.scbow.census import Shape, merged_weights, take_census
from pyaan.scbow.continuing import Anchor, carried_over
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.held_out import HeldOut, score_texts
from pyaan.scbow.model import SCBow
from pyaan.scbow.prior import count_labels, prior_for_training
from pyaan.scbow.recipe import NO_CHARS, Recipe, fit_to_corpus, fit_to_table
from pyaan.scbow.tables import MOST_ROOM, WIDE_OUTPUT, dense_table, sparse_index
from pyaan.scbow.vocabulary import MOST_COUNTED, listed_words, with_vocabulary
from pyaan.scbow.weights import NO_ROW, Prior, Weights, packed

# A training thread needs about this many floats of table per text to earn the cost of the barriers.
_FLOATS_PER_SHARD, _MOST_SHARDS = 100, 16


class Vectors(Protocol):
    """What pretrained vectors decide: see word_vectors.py."""

    def add_words(
        self, corpus: _core.Corpus, listed: NDArray[np.uint8], own: NDArray[np.bool_]
    ) -> tuple[NDArray[np.uint8], NDArray[np.int32]]: ...
    def width_for(self, rows: int, classes: int) -> int | None: ...


class Words(NamedTuple):
    """The texts as words, for `pyaan.ops.bigram_bag` to hash."""

    ids: NDArray[np.int32]
    offsets: NDArray[np.int64]
    hashes: NDArray[np.int32]  # by id
    rows: NDArray[np.int32]  # by id. The words that have none in the table get spare ones after it.
    table_rows: int  # with those


@dataclass(frozen=True, eq=False)
class Problem:
    recipe: Recipe
    threads: int
    examples: _core.Examples
    labels: Labels
    text_weights: NDArray[np.float32] | None
    weights: Weights  # initialised; a trainer changes `table` and `output` in place
    originals: NDArray[np.intp] | None = None  # as in Census
    lists_all_labels: bool = False  # in its held-out scores
    anchor: Anchor | None = None  # to an earlier model
    groups: SourceGroups | None = None  # what the adversary tells apart
    variances: NDArray[np.float32] | None = None  # of the rows, where they are not the squared idf weights
    known_shares: NDArray[np.float32] | None = None  # of each text's words, had it been left out
    words: Words | None = None  # for training in torch, where the features are words and bigrams

    def targets(self) -> _core.Targets:
        return _core.Targets(
            self.labels.offsets, self.labels.codes, self.text_weights, len(self.labels.classes)
        )

    def without(self, texts: NDArray[np.int64]) -> "Problem":
        weights = (
            np.ones(len(self.examples), np.float32) if self.text_weights is None else self.text_weights.copy()
        )
        weights[texts] = 0
        groups = self.groups
        if groups:
            groups = replace(groups, of_text=np.where(weights > 0, groups.of_text, np.int32(NO_GROUP)))
        return replace(self, text_weights=weights, groups=groups)

    def score(self, texts: NDArray[np.int64], weights: Weights | None = None) -> HeldOut:
        return score_texts(self.examples, weights or self.weights, texts, all_labels=self.lists_all_labels)


def build_problem(
    corpus: LabelledCorpus,
    recipe: Recipe,
    threads: int,
    earlier: SCBow | None = None,
    *,
    sharded: bool = True,
    in_torch: bool = False,
    plain_sgd: bool = False,
    vectors: Vectors | None = None,
) -> Problem:
    """Rows are numbered by shard, so ranks that train together `in_torch` have only one.

    `plain_sgd` says that nothing but the native loop's updates will touch or read the table meanwhile.
    """
    labels = corpus.labels
    census = take_census(corpus.texts, labels, corpus.text_weights, threads)
    shape, text_weights = census.shape, corpus.text_weights
    if recipe.pooling == "idf":
        text_weights = merged_weights(census.originals, labels, text_weights)
    recipe = fit_to_corpus(recipe, shape, graded=corpus.grades is not None)
    require_memory(recipe.features.buckets * (4 + min(threads, 16)), "counting the n-grams", "lower buckets")
    texts_of_word, listed = census.texts_of_word, listed_words(census.texts_of_word, recipe, earlier)
    if vectors:
        # On little data the words of one text are most of the words, so the vectors are fitted to those too.
        own = texts_of_word > 0 if recipe.min_count == 1 else listed > 0
        listed, public = vectors.add_words(corpus.texts, listed, own)
        texts_of_word = np.pad(texts_of_word, (0, len(listed) - len(texts_of_word)))
    examples = _core.Examples(
        corpus.texts,
        recipe.features,
        min_count=recipe.min_count,
        listed=listed,
        texts_of_word=texts_of_word,
        # A text that recurs is worth knowing by heart, but a flood of it must not make its words look common.
        times=np.minimum(census.copies, recipe.min_count) if recipe.pooling == "idf" else census.copies[:0],
        shards=_shard_count(recipe, shape, threads) if sharded and not in_torch else 1,
        merge_singles=plain_sgd and recipe.pooling == "mean" and not earlier,
        known_idf_squared=earlier._weights.idf_squared_of_key() if earlier else np.zeros(0, np.float32),
        earlier_texts=earlier._texts_seen if earlier else 0,
        threads=threads,
    )
    # Every text has a row for its end and two for its style, and some find one by sharing a bucket.
    least_rows = (3.75 if recipe.folded and recipe.word_ngrams > 1 else 1.1) * len(examples)
    if "min_count" not in recipe.open and recipe.min_count > 1 and len(examples.rows) < least_rows:
        raise DataError(f"hardly any word occurs {recipe.min_count} times: lower min_count")
    known_shares = None
    if recipe.pooling == "idf":
        still_listed = (listed_words(texts_of_word - 1, recipe, earlier) > 0) | (
            listed == _core.LISTED_ANYWAY
        )
        known_shares = corpus.texts.shares_of_words(still_listed, threads)
    keeps_words = in_torch and recipe.word_ngrams == 2 and recipe.char_ngrams == NO_CHARS
    if not keeps_words:
        corpus.texts.discard_ids()

    if vectors and not recipe.dim:
        recipe = replace(recipe, dim=vectors.width_for(len(examples.idf_squared), shape.classes))
    recipe = fit_to_table(recipe, shape.classes, len(examples.idf_squared), len(examples.rows))
    weights = _first_weights(corpus, examples, recipe, text_weights, earlier, threads)
    if earlier:
        with unchanged(earlier._weights.table):
            weights = carried_over(earlier, labels, weights)
    anchor = Anchor.of(earlier, weights) if earlier and recipe.pooling == "idf" else None
    as_words = _as_words(corpus.texts, weights.row_of_word, weights.rows) if keeps_words else None
    if vectors:
        texts_of_word[public] = MOST_COUNTED  # so that no later min_count removes them
    weights = with_vocabulary(weights, corpus.texts, texts_of_word, earlier)
    return Problem(
        recipe,
        threads,
        examples,
        labels,
        text_weights,
        weights,
        census.originals,
        bool(vectors),
        anchor,
        known_shares=known_shares,
        words=as_words,
    )


def _first_weights(
    corpus: LabelledCorpus,
    examples: _core.Examples,
    recipe: Recipe,
    text_weights: NDArray[np.float32] | None,
    earlier: SCBow | None,
    threads: int,
) -> Weights:
    """They spell out no word yet."""
    row_of_key, idf_squared, classes = (
        examples.take_row_of_key(),
        examples.idf_squared.copy(),
        len(corpus.labels.classes),
    )
    index = sparse_index(examples, corpus.labels, text_weights) if recipe.sparse else None
    if index:
        table, output = np.zeros(len(index.labels), np.float32), None
    else:
        table, output = dense_table(recipe, row_of_key, len(idf_squared), classes, threads)
    (word_bytes, word_offsets), width = packed([]), recipe.dim or classes
    weights = Weights(
        recipe.features, word_bytes, word_offsets, row_of_key, table, width, output, idf_squared
    )
    return replace(weights, prior=_prior(corpus, recipe, earlier), csr_index=index)


def _as_words(texts: _core.Corpus, row_of_word: NDArray[np.int32], table_rows: int) -> Words:
    rows = row_of_word.copy()
    rowless = np.flatnonzero(rows == NO_ROW)
    rows[rowless] = table_rows + np.arange(len(rowless))
    return Words(*texts.word_ids(), rows, table_rows + len(rowless))


def _shard_count(recipe: Recipe, shape: Shape, threads: int) -> int:
    """The number of training threads: as many as have enough to do between two barriers."""
    shortest, longest = recipe.char_ngrams
    features = shape.tokens * (recipe.word_ngrams + (4 * (longest - shortest + 1) if longest else 0))
    width = recipe.dim or min(shape.classes, MOST_ROOM)
    worthwhile = features / shape.texts * max(width, 4) / _FLOATS_PER_SHARD
    return max(1, min(threads, _MOST_SHARDS, int(worthwhile), features // 20_000))


def _prior(corpus: LabelledCorpus, recipe: Recipe, earlier: SCBow | None) -> Prior | None:
    if not recipe.has_prior:
        return None
    counts = count_labels(corpus.labels, corpus.text_weights)
    if earlier and earlier._weights.prior:
        known = match_labels(earlier.classes_.tolist(), corpus.labels.classes)
        counts[known] += earlier._weights.prior.label_counts
    # Common words have their places in a sparse table for the common labels, which serves better than a bias.
    # An output matrix starts at random, which without a bias would put half of many labels above a hinge's 0.
    return prior_for_training(
        counts,
        recipe.loss == "softmax" and not recipe.sparse,
        -1.0 if recipe.dim and len(counts) > WIDE_OUTPUT else 0.0,
    )
