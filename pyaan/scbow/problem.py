"""What SCBow's trainers are given: the encoded texts, their targets, and the weights to fill in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.cells import Cells, leaks_strongly
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.model import SCBow
from pyaan.scbow.prior import count_labels, prior_for_training
from pyaan.scbow.recipe import Recipe, Shape, fit_to_corpus, fit_to_table, shard_count
from pyaan.scbow.weights import NO_ROW, Prior, Weights


@dataclass(frozen=True, eq=False)
class Problem:
    recipe: Recipe
    threads: int
    examples: _core.Examples
    labels: Labels
    text_weights: NDArray[np.float32] | None
    weights: Weights  # initialised; a trainer changes `table` and `output` in place
    cells: Cells | None = None  # what the adversary tells apart

    def targets(self) -> _core.Targets:
        return _core.Targets(
            self.labels.offsets, self.labels.codes, self.text_weights, len(self.labels.classes)
        )


def build_problem(
    corpus: LabelledCorpus,
    recipe: Recipe,
    threads: int,
    earlier: SCBow | None = None,
    *,
    sharded: bool = True,
    plain_sgd: bool = False,
) -> Problem:
    """Rows are numbered by shard, so ranks that must agree on them are not `sharded`.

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
            shards=shard_count(recipe, shape, threads) if sharded else 1,
            merge_singles=plain_sgd and recipe.pooling == "mean" and not earlier,
            known_gain=earlier._weights.gain_of_key() if earlier else np.zeros(0, np.float32),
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
    corpus.texts.discard_ids()

    recipe = fit_to_table(recipe, shape, len(examples.gain), len(examples.rows))
    row_of_key = examples.take_row_of_key()
    table, output = _first_matrices(recipe, row_of_key, len(examples.gain), shape.classes, threads)
    if earlier:
        _carry_over(earlier, labels, row_of_key, table, output)
    used_words, row_of_key = _without_rowless_words(row_of_key, recipe.features.buckets)
    words, width = corpus.texts.words(used_words), recipe.dim or shape.classes
    prior = _prior(corpus, recipe, earlier)
    gain = examples.gain.copy()
    weights = Weights(recipe.features, *words, row_of_key, table, width, output, gain, prior=prior)
    return Problem(recipe, threads, examples, labels, corpus.text_weights, weights)


def _shape(corpus: LabelledCorpus) -> Shape:
    texts, labels = corpus.texts, corpus.labels
    surprise = float(np.log(len(texts) / np.maximum(labels.counts, 1)).mean())
    return Shape(len(texts), texts.tokens, len(labels.classes), labels.multilabel, surprise, *texts.profile())


def _prior(corpus: LabelledCorpus, recipe: Recipe, earlier: SCBow | None) -> Prior | None:
    if not recipe.has_prior:
        return None
    counts = count_labels(corpus.labels, corpus.text_weights)
    if earlier and earlier._weights.prior:
        known = match_labels(earlier.classes_.tolist(), corpus.labels.classes)
        counts[known] += earlier._weights.prior.label_counts
    return prior_for_training(counts, recipe.loss == "softmax")


def _first_matrices(
    recipe: Recipe, row_of_key: NDArray[np.int32], rows: int, classes: int, threads: int
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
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


def _without_rowless_words(
    row_of_key: NDArray[np.int32], buckets: int
) -> tuple[NDArray[np.intp], NDArray[np.int32]]:
    """The words that stay in the vocabulary, and so in the model file, and the keys with only those."""
    used = np.flatnonzero(row_of_key[buckets:] != NO_ROW)
    row_of_key[buckets:][: len(used)] = row_of_key[buckets + used]
    return used, row_of_key[: buckets + len(used)]
