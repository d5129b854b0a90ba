"""Pretrained word vectors, from a file or a sentence encoder, brought to one width."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyaan.base.vectors.geometry import principal_axes, unit_rows
from pyaan.base.vectors.sentence_model import encode_words
from pyaan.base.vectors.vec_file import read_vec_file
from pyaan.errors import DataError, FileError

COMMON_WORDS = 20_000  # nearly all of running text, for a few megabytes of model

_FILE_SUFFIXES = (".vec", ".txt", ".gz")


def pretrained_vectors(
    name_or_path: str | os.PathLike[str], words: Sequence[str], dim: int
) -> tuple[list[str], NDArray[np.float32], list[str]]:
    """Return `words` followed by common words that they lack, a vector of `dim` for each, and all the common words.

    Vectors have length 1, but a word that the file doesn't have gets zeros.
    """
    path = Path(name_or_path).expanduser()
    if path.exists() and not path.is_dir():
        found, common = read_vec_file(path, words, COMMON_WORDS)
    elif path.is_dir():
        found, common = encode_words(str(path.resolve()), words, COMMON_WORDS)
    elif isinstance(name_or_path, str) and not (
        path.suffix in _FILE_SUFFIXES or name_or_path.startswith((".", "/", "~"))
    ):
        found, common = encode_words(name_or_path, words, COMMON_WORDS)
    else:
        raise FileError(f"{path}: no such file or folder of word vectors")

    asked = set(words)
    if asked and asked.isdisjoint(found):
        raise DataError(f"{name_or_path} has a vector for none of the words of the training text")
    all_words = [*words, *(word for word in found if word not in asked)]
    rows = np.array([row for row, word in enumerate(all_words) if word in found])
    vectors = np.stack([found[all_words[row]] for row in rows])

    # Spend the width on what tells the user's own words apart, if there are enough to go by.
    own = vectors[rows < len(words)]
    sample = own if len(own) >= 4 * dim else vectors
    centre = sample.mean(axis=0)
    vectors = vectors - centre
    if vectors.shape[1] > dim:
        vectors = vectors @ principal_axes(sample - centre)[1][:, :dim]
    matrix = np.zeros((len(all_words), dim), dtype=np.float32)
    matrix[rows, : vectors.shape[1]] = vectors
    return all_words, unit_rows(matrix), common
