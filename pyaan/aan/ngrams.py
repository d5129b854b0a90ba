"""The linear word and bigram term, fitted beside the network by ridge regression.

A few sparse products fit it to every text at once, where the network only sees some thousands.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.aan.corpus import TrainingData
from pyaan.aan.recipe import AANRecipe
from pyaan.aan.sampling import Group, Selection, gather

if TYPE_CHECKING:  # training without this term needs no SciPy
    from scipy.sparse import csr_array

_TOKENS_PER_COUNT = 1_500_000  # a feature must occur once in so many tokens, which bounds their number
_ITERATIONS = 10


class NgramTerm:
    def __init__(self, data: TrainingData, recipe: AANRecipe, groups: Sequence[Group], threads: int) -> None:
        """Keeps the features that are frequent in `groups`, from the view of any one aspect."""
        self._data, self._strength, self._threads = data, recipe.ngrams, threads
        pooling = recipe.pooling
        counts = np.zeros(1, np.int32)
        for aspect in {group.aspect for group in groups} if pooling.mark_keywords else [None]:
            documents, aspects, _ = gather([group for group in groups if aspect in (None, group.aspect)])
            counts = np.maximum(counts, data.corpus.count_ngrams(documents, aspects, pooling.mark_keywords))
        texts = len(np.unique(gather(groups).documents))
        least = max(recipe.min_count, texts * data.mean_length // _TOKENS_PER_COUNT)
        self._features = np.flatnonzero(counts >= least).astype(np.int32)
        self._idf = np.log1p(texts / counts[self._features]).astype(np.float32)
        self.native = _core.Ngrams(data.lexicon, self._features, self._idf, pooling)

    def fit(self, groups: Sequence[Group]) -> dict[str, NDArray[np.float32] | NDArray[np.int32]]:
        """The term as a model stores it. Each group counts by its weight, whatever its size."""
        documents, aspects, labels = gather(groups)
        sizes = np.array([len(group.documents) for group in groups])
        weights = np.repeat([group.weight for group in groups] / sizes, sizes)
        weights = (weights / weights.sum()).astype(np.float32)
        classes = len(self._data.classes)
        weight, bias = np.zeros((len(self._idf), classes), np.float32), np.zeros(classes, np.float32)
        if len(self._idf):
            matrix = self._matrix(documents, aspects)
            # The targets of all classes sum to zero, so the last one's solution follows from the others.
            for label in range(classes - 1):
                weight[:, label], bias[label] = _ridge(matrix, (labels == label) - 1 / classes, weights)
            weight[:, -1], bias[-1] = -weight.sum(1), -bias.sum()
        return {
            "ngram_features": self._features,
            "ngram_idf": self._idf,
            "ngram_weight": weight * np.float32(self._strength),
            "ngram_bias": bias * np.float32(self._strength),
        }

    def scores(self, arrays: Mapping[str, NDArray[Any]], selection: Selection) -> NDArray[np.float32]:
        """Of the term alone, with the `arrays` of a fit. A text's class aims at 1 more than the others."""
        matrix = self._matrix(selection.documents, selection.aspects)
        logits: NDArray[np.float32] = matrix @ arrays["ngram_weight"] + arrays["ngram_bias"]
        return logits / np.float32(self._strength)

    def _matrix(self, documents: NDArray[np.int64], aspects: NDArray[np.int32]) -> csr_array:
        from scipy.sparse import csr_array

        values, columns, offsets = self.native.matrix(self._data.corpus, documents, aspects, self._threads)
        if offsets[-1] < 2**31:  # or SciPy would widen the columns to match
            offsets = offsets.astype(np.int32)
        matrix = csr_array((values, columns, offsets), shape=(len(documents), len(self._idf)))
        matrix.eliminate_zeros()
        return matrix


def _ridge(
    matrix: csr_array, targets: NDArray[np.float64], weights: NDArray[np.float32]
) -> tuple[NDArray[np.float32], float]:
    """Weighted least squares with a free intercept. The penalty is 1 / the effective number of texts."""
    from scipy.sparse.linalg import LinearOperator, lsqr

    root, centre, mean = np.sqrt(weights), matrix.T @ weights, float(weights @ targets)
    centred = LinearOperator(
        matrix.shape,
        matvec=lambda v: root * (matrix @ v.astype(np.float32) - centre @ v),
        rmatvec=lambda u: matrix.T @ (root * u).astype(np.float32) - centre * (root @ u),
        dtype=np.float32,
    )
    penalty = float(weights @ weights)
    solution = lsqr(centred, root * (targets - mean), damp=penalty**0.5, iter_lim=_ITERATIONS)[0]
    return solution, mean - centre @ solution
