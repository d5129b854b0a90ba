"""`vectors=`: a second linear model, over the sum of a text's pretrained word vectors, folded into the table.

Both models are linear in the words, so each word's row can hold the sum of what the two make of it. The
result is an ordinary SCBow model with more words.
"""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyaan import _core
from pyaan.base.vectors.pretrained import pretrained_vectors
from pyaan.data.columns import offsets_of, runs_from
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.problem import Problem
from pyaan.scbow.weights import Weights

_WIDTH = 256
_MOST_TEXTS = 30_000  # A model this narrow learns nothing from more.
_RIDGE = 1.0
_STRENGTHS, _USUAL_STRENGTH, _PULL = (0.75, 1.5, 3.0, 6.0, 12.0, 24.0), 12.0, 2.0
_SHARPNESS = (0.25, 0.4, 0.6, 0.9, 1.3, 1.8, 2.4, 3.2, 4.2, 5.5)

Floats = NDArray[np.float32]


class WordVectors:
    """The vectors of a problem's words and of common others, weighted by their rarity."""

    def __init__(self, name: str | os.PathLike[str], problem: Problem) -> None:
        self._problem, weights = problem, problem.weights
        own = [word.decode(errors="replace").lower() for word in weights.words()]
        asked = list(dict.fromkeys(own))
        words, vectors = pretrained_vectors(name, asked, _WIDTH)
        place = {word: index for index, word in enumerate(words)}
        self._new_words = [word.encode() for word in words[len(asked) :]]
        self._new_idf_squared = weights.idf_squared.max()
        self._own = vectors[[place[word] for word in own]] * np.sqrt(
            weights.idf_squared[weights.row_of_word, None]
        )
        self._new = vectors[len(asked) :] * np.sqrt(self._new_idf_squared)

    def fold_in(self, held_out: HeldOut) -> tuple[Weights, HeldOut]:
        """The trained weights with the vectors' share added, and what they make of the held-out texts."""
        problem, weights = self._problem, self._problem.weights
        others = np.random.default_rng(problem.recipe.seed).permutation(len(problem.examples))[:_MOST_TEXTS]
        texts = np.concatenate([held_out.texts, np.setdiff1d(others, held_out.texts)])
        counts, truth = _rows_of(problem, texts), _truth_of(problem, texts)
        words = counts[:, weights.row_of_word]
        text_weights = (
            np.ones(len(texts), np.float32) if problem.text_weights is None else problem.text_weights[texts]
        )
        to_logits, scores = _ridge(words @ self._own, truth, text_weights, len(held_out.texts))
        to_row = to_logits
        if weights.output is not None:
            inverse = np.linalg.pinv(weights.output.T)
            to_row, scores = to_logits @ inverse, scores @ inverse @ weights.output.T

        # In a new text the features of this one alone would be unknown, but not its words.
        squares, rare = counts[: len(scores)].power(2), problem.examples.barely_kept.astype(bool)
        known = squares @ (weights.idf_squared * ~rare)
        rare[weights.row_of_word] = False
        total = np.maximum(squares @ (weights.idf_squared * ~rare), 1e-6)
        assert weights.prior
        own = (held_out.logits - weights.prior.bias) * np.sqrt(known / total)[:, None]
        scores /= np.sqrt(total)[:, None]
        strength = _strength(own, scores, weights.prior.bias, truth[: len(scores)].toarray() > 0)
        logits = own + strength * scores + weights.prior.bias
        return self._with_rows(strength * to_row), HeldOut(held_out.texts, logits.astype(np.float32))

    def _with_rows(self, to_row: Floats) -> Weights:
        weights = self._problem.weights
        rows, added = len(weights.table), len(self._new)
        table = _core.new_table(rows + added, weights.width)
        table[:rows] = weights.table
        table[weights.row_of_word, : weights.width] += self._own @ to_row
        table[rows:, : weights.width] = self._new @ to_row
        sizes = np.append(np.diff(weights.word_offsets), [len(word) for word in self._new_words])
        return replace(
            weights,
            word_bytes=np.append(weights.word_bytes, np.frombuffer(b"".join(self._new_words), np.uint8)),
            word_offsets=offsets_of(sizes.astype(np.int64)),
            row_of_key=np.append(weights.row_of_key, np.arange(rows, rows + added, dtype=np.int32)),
            table=table,
            idf_squared=np.append(weights.idf_squared, np.full(added, self._new_idf_squared)),
        )


def _rows_of(problem: Problem, texts: NDArray[np.int64]) -> Any:
    """How often each text lists each row of the table."""
    examples = problem.examples
    starts = examples.offsets[texts * examples.shards]
    return _ragged(
        examples.rows, starts, examples.offsets[(texts + 1) * examples.shards], len(examples.idf_squared)
    )


def _truth_of(problem: Problem, texts: NDArray[np.int64]) -> Any:
    labels = problem.labels
    return _ragged(labels.codes, labels.offsets[texts], labels.offsets[texts + 1], len(labels.classes))


def _ragged(
    values: NDArray[np.int32], starts: NDArray[np.int64], ends: NDArray[np.int64], columns: int
) -> Any:
    offsets, positions = offsets_of(ends - starts), runs_from(starts, ends - starts)
    matrix = sparse.csr_array(
        (np.ones(len(positions), np.float32), values[positions], offsets), (len(starts), columns)
    )
    matrix.sum_duplicates()
    return matrix


def _ridge(sums: Floats, truth: Any, weights: Floats, scored: int) -> tuple[Floats, Floats]:
    """Ridge regression on the sums' directions, and its scores for each of the first texts had that been left out."""
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    inputs = sums / np.maximum(lengths, 1e-6)
    weighted, shares = inputs * weights[:, None], truth.T @ weights / weights.sum()
    inverse = np.linalg.inv(weighted.T @ inputs + _RIDGE * np.eye(_WIDTH)).astype(np.float32)
    solution = inverse @ ((truth.T @ weighted).T - np.outer(weighted.sum(0), shares))
    leverage = ((inputs[:scored] @ inverse) * weighted[:scored]).sum(1, keepdims=True)
    targets = truth[:scored].toarray() - shares
    return solution, lengths[:scored] * (inputs[:scored] @ solution - leverage * targets) / (1 - leverage)


def _strength(own: Floats, scores: Floats, bias: Floats, truth: NDArray[np.bool_]) -> float:
    """How much of the vectors' scores best explains the held-out labels. Few texts leave it near the usual."""

    def evidence(strength: float) -> float:
        logits = (own + strength * scores + bias)[truth.any(1)].astype(np.float64)
        spread = logits.std() + 1e-9
        fits = (_log_likelihood(logits * sharpness / spread, truth[truth.any(1)]) for sharpness in _SHARPNESS)
        return max(fits) - _PULL * math.log2(strength / _USUAL_STRENGTH) ** 2

    return max(_STRENGTHS, key=evidence)


def _log_likelihood(logits: NDArray[np.float64], truth: NDArray[np.bool_]) -> float:
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return float(np.log((odds * truth).sum(1) / odds.sum(1) + 1e-3).sum())  # A wrong label has a bounded say.
