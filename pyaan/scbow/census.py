"""What a corpus holds: which texts are copies, in how many texts each word is, and its shape."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.data.columns import offsets_of

_MOST_DISSENT = 0.25


class Shape(NamedTuple):
    """What the rules may know of the data. Copies count once."""

    texts: int
    tokens: int
    usual_length: int  # the median, in tokens
    new_share: float  # of a further text's words, those that no text has
    classes: int
    texts_a_label: float
    multilabel: bool


class Census(NamedTuple):
    originals: NDArray[np.intp] | None  # each text's first copy; None if no two texts have the same words
    copies: NDArray[np.int64]  # for the first copy of each text, how many have a weight; otherwise 0
    texts_of_word: NDArray[np.int32]  # distinct ones that have a weight
    shape: Shape


def take_census(
    texts: _core.Corpus, labels: Labels, weights: NDArray[np.float32] | None, threads: int
) -> Census:
    originals = _originals(texts.fingerprints(threads))
    copies = np.ones(len(texts), np.int64) if weights is None else (weights > 0).astype(np.int64)
    if originals is not None:
        copies = np.bincount(originals[copies > 0], minlength=len(texts))
    counted = copies > 0
    texts_of_word = texts.texts_of_words(counted, threads)
    lengths = np.diff(texts.word_ids()[1])[counted]
    shape = Shape(
        texts=len(lengths),
        tokens=int(lengths.sum()),
        usual_length=int(np.partition(lengths, len(lengths) // 2)[len(lengths) // 2]),
        # Good and Turing: words that were seen once are as common as words that were never seen.
        new_share=np.count_nonzero(texts_of_word == 1) / int(texts_of_word.sum(dtype=np.int64)),
        classes=len(labels.classes),
        texts_a_label=int(np.diff(labels.offsets)[counted].sum()) / len(labels.classes),
        multilabel=labels.multilabel,
    )
    return Census(originals, copies, texts_of_word, shape)


def merged_weights(
    originals: NDArray[np.intp] | None, labels: Labels, weights: NDArray[np.float32] | None
) -> NDArray[np.float32] | None:
    """The first of a text's copies with the same labels gets the weight of them all, and the others none.

    The weights' roots then have a mean of 1. Under a plain mean, a few heavy texts would leave the rest with
    too little to be learned.
    """
    if originals is not None:
        codes = (labels.codes.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
        mixed = np.diff(
            offsets_of((codes ^ codes >> 29) * np.uint64(0xBF58476D1CE4E5B9) >> 32)[labels.offsets]
        )
        alike = _originals(originals ^ mixed << 31)
        if alike is not None:
            weights = np.bincount(alike, weights, len(alike)).astype(np.float32)
    if weights is None:
        return None
    weights = weights / np.float32((np.sqrt(weights).sum(dtype=np.float64) / np.count_nonzero(weights)) ** 2)
    if originals is not None:
        # Copies that disagree would undo each other's steps for many epochs. Only their ratio matters.
        heaviest = np.zeros_like(weights)
        np.maximum.at(heaviest, originals, weights)
        dissent = np.bincount(originals, weights, len(weights)) - heaviest
        weights /= np.maximum(dissent / _MOST_DISSENT, 1).astype(np.float32)[originals]
    return weights


def _originals(keys: NDArray[np.integer]) -> NDArray[np.intp] | None:
    """The first place of each key, or None if all differ."""
    ordered = np.sort(keys)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return None
    originals = np.arange(len(keys))
    # Most corpora have few copies, so a table of the keys' low bits spares sorting the rest again.
    suspect = np.zeros(1 << 16, bool)
    suspect[repeated & 0xFFFF] = True
    places = np.flatnonzero(suspect[keys & 0xFFFF])
    _, first, group = np.unique(keys[places], return_index=True, return_inverse=True)
    originals[places] = places[first][group]
    return originals
