"""Word vectors from the user's own text: a truncated SVD of positive PMI.

Levy, Goldberg and Dagan (2015) found these as good as skip-gram's, and they cost far less.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.vectors.geometry import principal_axes, unit_rows

_WINDOW = 5
_CONTEXT_EXPONENT = 0.75
_MAX_OCCURRENCES = 8_000_000  # bounds memory; past it, the most frequent words are sampled
_SPARE_COLUMNS = 8  # the last directions of a randomised SVD are its least accurate
_POWER_ITERATIONS = 5


def learn_vectors(
    tokens: NDArray[np.int32],
    offsets: NDArray[np.int64],
    vocabulary_size: int,
    dim: int,
    threads: int,
    seed: int,
) -> NDArray[np.float32]:
    """One vector of length 1 per word, or zeros for a word that never has a known neighbour.

    No window crosses an offset. A negative id is an unknown word: it only takes up its place.
    """
    pmi = _core.positive_pmi(
        tokens, offsets, vocabulary_size, _WINDOW, _CONTEXT_EXPONENT, _MAX_OCCURRENCES, threads
    )
    transposed = pmi.transposed()

    # Subspace iteration (Halko, Martinsson and Tropp, 2011) towards the leading context directions.
    width = 16 * -(-(dim + _SPARE_COLUMNS) // 16)  # whole vector registers cost no more
    words = np.random.default_rng(seed).random((vocabulary_size, width), dtype=np.float32)
    words -= 0.5
    for _ in range(_POWER_ITERATIONS + 1):
        contexts = _whiten(transposed.multiply(_whiten(words), threads))
        words = pmi.multiply(contexts, threads)

    # `words` now spans U S. Taking U sqrt(S) keeps the first few directions from dominating.
    return unit_rows(np.ascontiguousarray(_whiten(words, exponent=0.5)[:, :dim]))


def _whiten(rows: NDArray[np.float32], exponent: float = 1.0) -> NDArray[np.float32]:
    """Rotate onto the principal axes and divide each by its singular value to the `exponent`."""
    values, axes = principal_axes(rows)
    real = values > 1e-3 * values[0]  # float32 can't resolve less through a Gram matrix
    axes *= np.where(real, np.where(real, values, 1) ** -exponent, 0)
    return rows @ axes


def side_by_side(
    learned: NDArray[np.float32], pretrained: NDArray[np.float32], own_words: int
) -> NDArray[np.float32]:
    """Both vectors of each word. Words that the texts lack get a learned one by regression on the other."""
    known, wanted = pretrained[:own_words], learned[:own_words]
    gram = known.T @ known + np.eye(known.shape[1], dtype=np.float32)
    learned[own_words:] = pretrained[own_words:] @ np.linalg.solve(gram, known.T @ wanted)
    return np.hstack([learned, pretrained])
