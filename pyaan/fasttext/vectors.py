"""The rows behind a word, numbered as fastText numbers them: the words first, then the buckets."""

import re
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model_file import unchanged
from pyaan.fasttext.classifier import Classifier
from pyaan.scbow.weights import NO_ROW, Weights

_CHARACTER = re.compile(rb"(?s).[\x80-\xbf]*")


def subwords(classifier: Classifier, word: bytes) -> tuple[list[bytes], list[int]]:
    """The word if it is known, then its character n-grams. Those that were pruned have no row."""
    weights = classifier.bag._weights
    (shortest, longest), wrapped = weights.features.char_ngrams, b"<" + word + b">"
    bounds = [0, *accumulate(map(len, _CHARACTER.findall(wrapped)))] if longest and word != b"</s>" else []
    ngrams = [
        wrapped[start:end]
        for index, start in enumerate(bounds)
        for end in bounds[index + shortest : index + longest + 1]
        if (start, end) not in ((0, 1), (len(wrapped) - 1, len(wrapped)))
    ]
    buckets = [_core.hash_word(ngram) % weights.features.buckets for ngram in ngrams]
    if weights.features.pooling == "mean_of_known":
        rows = [row for row in weights.row_of_key[buckets].tolist() if row != NO_ROW]
    else:
        rows = [len(classifier.words) + bucket for bucket in buckets]
    if word in classifier.word_ids:
        return [word, *ngrams], [classifier.word_ids[word], *rows]
    return ngrams, rows


def input_vectors(classifier: Classifier, indices: list[int]) -> NDArray[np.float32]:
    weights, words = classifier.bag._weights, len(classifier.words)
    pruned, keys = weights.features.pooling == "mean_of_known", len(weights.row_of_key)
    for index in indices:
        if not 0 <= index < (weights.rows if pruned else keys):
            raise ValueError(f"the input matrix has no row {index}")
    rows = np.array(indices, np.int64)
    # The keys have the buckets first, so a word's counts back from their end.
    return _vectors_of(weights, rows if pruned else weights.row_of_key[rows - words])


def mean_vector(classifier: Classifier, word: bytes) -> NDArray[np.float32]:
    """A known word's vector as the original fastText has it, unscaled."""
    vector: NDArray[np.float32] = input_vectors(classifier, subwords(classifier, word)[1]).mean(axis=0)
    return vector


def word_vector(classifier: Classifier, word: str) -> NDArray[np.float32]:
    """The word's own row plus those of its character n-grams, at length 1 as in fasttext-community."""
    model = classifier.bag
    rows = [row for _, _, name, row in model._predictor.features(word)[0] if name == word]
    vector: NDArray[np.float32] = _vectors_of(model._weights, np.array(rows, np.int64)).sum(axis=0)
    vector /= np.linalg.norm(vector) or 1
    return vector


def _vectors_of(weights: Weights, rows: NDArray[np.integer]) -> NDArray[np.float32]:
    vectors = np.zeros((len(rows), weights.width), np.float32)
    with unchanged(weights.table):
        vectors[rows != NO_ROW] = weights.vectors_of(rows[rows != NO_ROW])
    return vectors
