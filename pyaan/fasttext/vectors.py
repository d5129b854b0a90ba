"""The rows behind a word, numbered as fastText numbers them: the words first, then the buckets."""

import re
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.fasttext.classifier import Classifier
from pyaan.scbow.weights import NO_ROW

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


def input_vector(classifier: Classifier, index: int) -> NDArray[np.float32]:
    weights, words = classifier.bag._weights, len(classifier.words)
    pruned = weights.features.pooling == "mean_of_known"
    if not 0 <= index < (weights.rows if pruned else len(weights.row_of_key)):
        raise ValueError(f"the input matrix has no row {index}")
    row = (
        index
        if pruned
        else weights.row_of_word[index]
        if index < words
        else weights.row_of_key[index - words]
    )
    return np.zeros(weights.width, np.float32) if row == NO_ROW else weights.vectors_of([row]).reshape(-1)


def word_vector(classifier: Classifier, word: str) -> NDArray[np.float32]:
    """The word's own row plus those of its character n-grams, at length 1 as in fasttext-community."""
    model = classifier.bag
    rows = [row for _, _, name, row in model._predictor.features(word)[0] if name == word]
    vector: NDArray[np.float32] = model._weights.vectors_of(rows).sum(axis=0)
    vector /= np.linalg.norm(vector) or 1
    return vector
