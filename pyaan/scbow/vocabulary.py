"""Which words have a row of their own, and so stand in the model file in plain text."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.settings import SHARED_TEXTS
from pyaan.scbow.model import SCBow
from pyaan.scbow.recipe import Recipe
from pyaan.scbow.weights import NO_ROW, Weights

MOST_COUNTED = 255  # texts of a word


def listed_words(
    texts_of_word: NDArray[np.int32], recipe: Recipe, earlier: SCBow | None
) -> NDArray[np.uint8]:
    """A mark for each word, or none at all where fastText's rule applies."""
    asked = "min_count" not in recipe.open
    listed = texts_of_word >= (recipe.min_count if asked else SHARED_TEXTS)
    known = earlier._weights.texts_of_word if earlier else None
    if earlier and not asked:
        listed[: len(earlier._weights.row_of_word)] = True
    elif known is not None:
        listed[: len(known)] |= known >= min(recipe.min_count, MOST_COUNTED)
    elif asked and recipe.pooling != "idf":
        # A preset keeps no counts, so under a higher min_count its old words have to qualify again.
        before = earlier.settings.get("min_count", recipe.min_count) if earlier else recipe.min_count
        listed = listed if recipe.min_count > (before or 1) else listed[:0]
    return listed.view(np.uint8)


def with_vocabulary(
    weights: Weights, texts: _core.Corpus, texts_of_word: NDArray[np.int32], earlier: SCBow | None
) -> Weights:
    """The weights come with a key for each of the corpus's words, and keep those that have a row."""
    counts = np.minimum(texts_of_word, MOST_COUNTED).astype(np.uint8)
    if earlier and (known := earlier._weights.texts_of_word) is not None:
        # The new texts may include old ones, so their counts cannot be added.
        counts[: len(known)] = np.maximum(counts[: len(known)], known)
    used = np.flatnonzero(weights.row_of_word != NO_ROW)
    weights.row_of_word[: len(used)] = weights.row_of_word[used]
    word_bytes, word_offsets = texts.words(used)
    return replace(
        weights,
        word_bytes=word_bytes,
        word_offsets=word_offsets,
        row_of_key=weights.row_of_key[: weights.features.buckets + len(used)],
        texts_of_word=counts[used] if weights.features.pooling == "idf" else None,
    )
