"""What SCBow's trainers are given: the encoded texts, their targets, and the weights to fill in."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.source_groups import SourceGroups, leaks_strongly
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.csr_index import CsrIndex
from pyaan.scbow.model import SCBow
from pyaan.scbow.prior import count_labels, prior_for_training
from pyaan.scbow.recipe import NO_CHARS, Recipe, Shape, fit_to_corpus, fit_to_table, full_rows, shard_count
from pyaan.scbow.weights import NO_ROW, Prior, Weights

_Entries = tuple[NDArray[np.integer], NDArray[np.integer], NDArray[np.float32]]  # rows, labels and weights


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
    groups: SourceGroups | None = None  # what the adversary tells apart
    words: Words | None = None  # for training in torch, where the features are words and bigrams

    def targets(self) -> _core.Targets:
        return _core.Targets(
            self.labels.offsets, self.labels.codes, self.text_weights, len(self.labels.classes)
        )

    def weighted(self, factors: NDArray[Any]) -> "Problem":
        """With each text's weight multiplied by its factor."""
        weights = factors if self.text_weights is None else self.text_weights * factors
        return replace(self, text_weights=weights.astype(np.float32))

    def calibration_texts(self) -> NDArray[np.bool_]:
        """Those of a sparse table."""
        held = np.zeros(len(self.examples), bool)
        texts = np.arange(len(held)) if self.text_weights is None else np.flatnonzero(self.text_weights)
        count = min(self.recipe.calibration_texts, len(texts) // 10)
        # Steps of the golden ratio spread evenly over any order of the labels, and spare importing numpy.random.
        places = (np.arange(len(texts)) + self.recipe.seed % 2**20 * count) * 0.6180339887498949 % 1
        held[texts[np.argpartition(places, count)[:count]]] = True
        return held


def build_problem(
    corpus: LabelledCorpus,
    recipe: Recipe,
    threads: int,
    earlier: SCBow | None = None,
    *,
    sharded: bool = True,
    in_torch: bool = False,
    plain_sgd: bool = False,
) -> Problem:
    """Rows are numbered by shard, so ranks that train together `in_torch` have only one.

    `plain_sgd` says that nothing but the native loop's updates will touch or read the table meanwhile.
    """
    labels, sources = corpus.labels, corpus.sources
    shape = _shape(corpus)
    leak = sources is not None and recipe.adversary != 0 and leaks_strongly(sources, labels, recipe.seed)
    recipe = fit_to_corpus(recipe, shape, sources_leak=leak)
    require_memory(recipe.features.buckets * (4 + min(threads, 16)), "counting the n-grams", "lower buckets")

    def encode() -> _core.Examples:
        return _core.Examples(
            corpus.texts,
            recipe.features,
            min_count=recipe.min_count,
            idf_power=recipe.idf_power,
            shards=shard_count(recipe, shape, threads) if sharded and not in_torch else 1,
            merge_singles=plain_sgd and recipe.pooling == "mean" and not earlier,
            known_idf_squared=earlier._weights.idf_squared_of_key() if earlier else np.zeros(0, np.float32),
            earlier_texts=earlier._texts_seen if earlier else 0,
            threads=threads,
        )

    examples = encode()
    # Every text has the token that ends it. If most have nothing else, the rare features are all there is.
    if "min_count" in recipe.open and recipe.min_count > 1 and len(examples.rows) < 1.5 * shape.texts:
        recipe = recipe.choosing(min_count=1)
        examples = encode()
    if recipe.min_count > 1 and len(examples.rows) < 1.1 * shape.texts:
        raise DataError(f"hardly any word occurs {recipe.min_count} times: lower min_count")
    keeps_words = in_torch and recipe.word_ngrams == 2 and recipe.char_ngrams == NO_CHARS
    if not keeps_words:
        corpus.texts.discard_ids()

    recipe = fit_to_table(recipe, shape, len(examples.idf_squared), len(examples.rows))
    row_of_key = examples.take_row_of_key()
    earlier_entries = _entries_of(earlier, labels, row_of_key) if earlier and recipe.sparse else None
    table, output = _first_matrices(recipe, row_of_key, len(examples.idf_squared), shape.classes, threads)
    if earlier and not recipe.sparse:
        _carry_over(earlier, labels, row_of_key, table, output)
    as_words = _as_words(corpus.texts, row_of_key[recipe.buckets :], len(table)) if keeps_words else None
    used_words, row_of_key = _without_rowless_words(row_of_key, recipe.features.buckets)
    words, width = corpus.texts.words(used_words), recipe.dim or shape.classes
    prior = _prior(corpus, recipe, earlier)
    idf_squared = examples.idf_squared.copy()
    weights = Weights(recipe.features, *words, row_of_key, table, width, output, idf_squared, prior=prior)
    problem = Problem(recipe, threads, examples, labels, corpus.text_weights, weights, words=as_words)
    return _with_sparse_table(problem, earlier_entries) if recipe.sparse else problem


def _as_words(texts: _core.Corpus, row_of_word: NDArray[np.int32], table_rows: int) -> Words:
    rows = row_of_word.copy()
    rowless = np.flatnonzero(rows == NO_ROW)
    rows[rowless] = table_rows + np.arange(len(rowless))
    return Words(*texts.word_ids(), rows, table_rows + len(rowless))


def _shape(corpus: LabelledCorpus) -> Shape:
    texts, labels = corpus.texts, corpus.labels
    mean_neg_log_prior = float(np.log(len(texts) / np.maximum(labels.counts, 1)).mean())
    return Shape(
        len(texts),
        texts.tokens,
        len(labels.classes),
        len(labels.codes),
        labels.multilabel,
        mean_neg_log_prior,
        *texts.profile(),
    )


def _prior(corpus: LabelledCorpus, recipe: Recipe, earlier: SCBow | None) -> Prior | None:
    if not recipe.has_prior:
        return None
    counts = count_labels(corpus.labels, corpus.text_weights)
    if earlier and earlier._weights.prior:
        known = match_labels(earlier.classes_.tolist(), corpus.labels.classes)
        counts[known] += earlier._weights.prior.label_counts
    # Common words have their places in a sparse table for the common labels, which serves better than a bias.
    return prior_for_training(counts, recipe.loss == "softmax" and not recipe.sparse, recipe.hinge_bias)


def _first_matrices(
    recipe: Recipe, row_of_key: NDArray[np.int32], rows: int, classes: int, threads: int
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    if recipe.sparse:
        return np.zeros(0, np.float32), None
    width = recipe.dim or classes
    require_memory(
        4 * (rows + classes) * width,
        f"a table of {rows:,} features by {width:,} columns",
        "lower dim or buckets, or raise min_count",
    )
    table = _core.new_table(rows, width)
    if recipe.dim is None:
        return table, None
    output = np.zeros((classes, width), np.float32)
    if recipe.random_start == "output":
        _core.randomize_rows(output, width, np.arange(classes), (3 / width) ** 0.5, recipe.seed, threads)
    else:
        row_of_word = row_of_key[recipe.features.buckets :]
        _core.randomize_rows(
            table, width, row_of_word[row_of_word != NO_ROW], 1 / width, recipe.seed, threads
        )
    return table, output


def _carry_over(
    earlier: SCBow,
    labels: Labels,
    row_of_key: NDArray[np.int32],
    table: NDArray[np.float32],
    output: NDArray[np.float32] | None,
) -> None:
    old, new_class_of = earlier._weights, match_labels(earlier.classes_.tolist(), labels.classes)
    keys = np.flatnonzero(old.row_of_key != NO_ROW)
    rows, vectors = row_of_key[keys], old.vectors[old.row_of_key[keys]]
    if output is None:
        table[rows[:, None], new_class_of] = vectors
    else:
        table[rows, : old.width], output[new_class_of] = vectors, old.output


def _entries_of(earlier: SCBow, labels: Labels, row_of_key: NDArray[np.int32]) -> _Entries:
    old, new_class_of = earlier._weights, match_labels(earlier.classes_.tolist(), labels.classes)
    assert old.csr_index
    keys = np.flatnonzero(old.row_of_key != NO_ROW)
    owners, entries = old.csr_index.entries_of(old.row_of_key[keys])
    old_labels, emphasis = old.csr_index.labels[entries], old.prior.emphasis if old.prior else None
    learned = old.table[entries] if emphasis is None else old.table[entries] / emphasis[old_labels]
    return row_of_key[keys][owners], new_class_of[old_labels], learned


def _with_sparse_table(problem: Problem, earlier: _Entries | None) -> Problem:
    examples, classes = problem.examples, len(problem.labels.classes)
    rows, labels_per_text = len(examples.idf_squared), len(problem.labels.codes) / len(examples)
    # Most features are rare, and fill only a few of their places.
    entries = min(rows * problem.recipe.labels_per_feature // 4, int(len(examples.rows) * labels_per_text))
    require_memory(
        16 * entries + 36 * rows, f"a table of {rows:,} features", "lower buckets or raise min_count"
    )
    # A calibration text gets only the places that no other wants, or the index would give its labels away.
    targets = problem.weighted(np.where(problem.calibration_texts(), 1e-6, 1)).targets()
    csr_index = CsrIndex(
        *_core.find_csr_index(examples, targets, problem.recipe.labels_per_feature, *full_rows(classes))
    )
    table = np.zeros(len(csr_index.labels), np.float32)
    if earlier:
        csr_index, places = csr_index.including(*earlier[:2])
        table = np.zeros(len(csr_index.labels), np.float32)
        table[places] = earlier[2]
    return replace(problem, weights=replace(problem.weights, table=table, csr_index=csr_index))


def _without_rowless_words(
    row_of_key: NDArray[np.int32], buckets: int
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The words that stay in the vocabulary, and so in the model file, and the keys with only those."""
    used = np.flatnonzero(row_of_key[buckets:] != NO_ROW)
    row_of_key[buckets:][: len(used)] = row_of_key[buckets + used]
    return used, row_of_key[: buckets + len(used)]
