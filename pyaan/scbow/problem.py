"""What each of SCBow's trainers is given: the encoded texts, their targets, and the weights to fill in."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.settings import class_weights
from pyaan.data import Column, Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.runtime import distributed
from pyaan.runtime.machine import require_memory
from pyaan.scbow import recipe as rules
from pyaan.scbow.adversary.cells import leaks_strongly
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.model import SCBow
from pyaan.scbow.recipe import Recipe, Shape
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import NO_ROW, Features, Weights

# A training thread needs about this many floats of table per text to earn the cost of meeting the others.
FLOATS_PER_SHARD = 100
MOST_SHARDS = 16


@dataclass(frozen=True, eq=False)
class Problem:
    settings: SCBowSettings  # as given, with None where the user said nothing, but for min_count
    recipe: Recipe  # for plain training
    threads: int
    examples: _core.Examples
    labels: Labels
    text_weights: NDArray[np.float32] | None  # class weight times sample weight, with a mean of 1
    sources: Column | None
    weights: Weights  # initialised; a trainer changes `table` and `output` in place

    def targets(self) -> _core.Targets:
        return _core.Targets(
            self.labels.offsets, self.labels.codes, self.text_weights, len(self.labels.classes)
        )


class HeldOut(NamedTuple):
    """What a trainer returns for calibration: the logits of some texts as if it had not trained on them."""

    texts: NDArray[np.int64]
    logits: NDArray[np.float32]  # [texts, classes]


def build_problem(
    corpus: LabelledCorpus, settings: SCBowSettings, threads: int, earlier: SCBow | None, *, plain_sgd: bool
) -> Problem:
    """`plain_sgd` says that nothing but the native loop's updates will touch or read the table meanwhile."""
    labels = corpus.labels
    shape = Shape(len(corpus.texts), corpus.texts.tokens, len(labels.classes), labels.multilabel)
    old = earlier._weights if earlier else None
    features = old.features if old else rules.choose_features(settings, shape)
    require_memory(features.buckets * (4 + min(threads, 16)), "counting the n-grams", "lower buckets")
    encode = functools.partial(
        _core.Examples,
        corpus.texts,
        features,
        idf_power=rules.choose_idf_power(
            features,
            sources_leak=corpus.sources is not None
            and settings.adversary != 0
            and leaks_strongly(corpus.sources, labels, settings.seed),
        ),
        shards=_shard_count(settings, shape, features, threads),
        merge_singles=plain_sgd and features.pooling == "mean" and not earlier,
        known_gain=_gain_of_key(old) if old else np.zeros(0, np.float32),
        earlier_texts=earlier._texts_seen if earlier else 0,
        threads=threads,
    )
    min_count = rules.choose_min_count(settings, shape)
    examples = encode(min_count=min_count)
    # Every text has the token that ends it. If most have nothing else, the rare features are all there is.
    if settings.min_count is None and min_count > 1 and len(examples.rows) < 1.5 * shape.texts:
        examples = encode(min_count=(min_count := 1))
    if min_count > 1 and len(examples.rows) < 1.1 * shape.texts:
        raise DataError(f"hardly any word occurs {min_count} times: lower min_count")
    settings = dataclasses.replace(settings, min_count=min_count)
    corpus.texts.discard_ids()
    rows = len(examples.gain)
    dim = earlier.settings["dim"] if earlier else rules.choose_width(settings, shape, features, rows)
    recipe = rules.choose_recipe(settings, shape, features, dim, len(examples.rows))
    require_memory(
        4 * (rows + shape.classes) * recipe.width,
        f"a table of {rows:,} features by {recipe.width:,} columns",
        "lower dim or buckets, or raise min_count",
    )
    row_of_key = examples.take_row_of_key()
    table = _core.new_table(rows, recipe.width)
    output = np.zeros((shape.classes, recipe.width), np.float32) if recipe.has_output else None
    _initialize(table, output, row_of_key[features.buckets :], features, settings.seed, threads)
    if earlier:
        _carry_over(
            earlier, match_labels(earlier.classes_.tolist(), labels.classes), row_of_key, table, output
        )

    # Words without a row leave the vocabulary, and so the model file.
    used = np.flatnonzero(row_of_key[features.buckets :] != NO_ROW)
    row_of_key[features.buckets :][: len(used)] = row_of_key[features.buckets + used]
    row_of_key = row_of_key[: features.buckets + len(used)]
    weights = Weights(
        features, *corpus.texts.words(used), row_of_key, table, recipe.width, output, examples.gain.copy()
    )
    return Problem(
        settings, recipe, threads, examples, labels, _text_weights(corpus, settings), corpus.sources, weights
    )


def _shard_count(settings: SCBowSettings, shape: Shape, features: Features, threads: int) -> int:
    """The number of training threads: as many as have enough to do between two meetings."""
    if settings.device != "cpu" or distributed.launched():
        return 1  # Rows are numbered by shard, and ranks on different machines must agree on them.
    shortest, longest = features.char_ngrams
    per_token = features.word_ngrams + (4 * (longest - shortest + 1) if longest else 0)
    width = max(rules.choose_width(settings, shape, features, rows=0) or shape.classes, 4)
    floats_per_text = shape.tokens / shape.texts * per_token * width
    return max(
        1,
        min(
            threads,
            MOST_SHARDS,
            int(floats_per_text / FLOATS_PER_SHARD),
            int(shape.tokens * per_token / 20_000),
        ),
    )


def _initialize(
    table: NDArray[np.float32],
    output: NDArray[np.float32] | None,
    row_of_word: NDArray[np.int32],
    features: Features,
    seed: int,
    threads: int,
) -> None:
    """A product of two matrices learns only if one of them starts away from zero."""
    if output is None:
        return
    classes, width = output.shape
    if features.pooling == "idf":
        _core.randomize_rows(output, width, np.arange(classes), (3 / width) ** 0.5, seed, threads)
    else:
        _core.randomize_rows(table, width, row_of_word[row_of_word != NO_ROW], 1 / width, seed, threads)


def _gain_of_key(weights: Weights) -> NDArray[np.float32]:
    gain = weights.gain if weights.features.pooling == "idf" else np.ones(len(weights.table), np.float32)
    return np.append(gain, np.float32(0))[weights.row_of_key]


def _carry_over(
    earlier: SCBow,
    new_class_of: NDArray[np.int32],
    row_of_key: NDArray[np.int32],
    table: NDArray[np.float32],
    output: NDArray[np.float32] | None,
) -> None:
    old = earlier._weights
    keys = np.flatnonzero(old.row_of_key != NO_ROW)
    rows, vectors = row_of_key[keys], old.vectors[old.row_of_key[keys]]
    if output is None:
        table[rows[:, None], new_class_of] = vectors
    else:
        table[rows, : old.width], output[new_class_of] = vectors, old.output


def _text_weights(corpus: LabelledCorpus, settings: SCBowSettings) -> NDArray[np.float32] | None:
    labels, weights = corpus.labels, corpus.sample_weights
    if settings.class_weight is not None:
        of_label = class_weights(settings.class_weight, labels.classes, labels.counts)[labels.codes]
        of_text = (np.add.reduceat(of_label, labels.offsets[:-1]) / np.diff(labels.offsets)).astype(
            np.float32
        )
        weights = of_text if weights is None else weights * of_text
    if weights is None:
        return None
    if not weights.any():
        raise DataError("every text has a weight of 0: there is nothing to train on")
    normalized: NDArray[np.float32] = (weights / weights.mean(dtype=np.float64)).astype(np.float32)
    return normalized
