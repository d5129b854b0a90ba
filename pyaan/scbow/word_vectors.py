"""`vectors=`: a second linear model, over the sum of a text's pretrained word vectors, folded into the table.

Both models are linear in the words, so each word's row can hold the sum of what the two make of it. The
result is an ordinary SCBow model with more words.
"""

import logging
import math
import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pyaan import _core
from pyaan.base.vectors.pretrained import pretrained_vectors
from pyaan.data.columns import offsets_of, runs_from
from pyaan.scbow.calibration import Calibration, calibrate
from pyaan.scbow.held_out import HeldOut
from pyaan.scbow.problem import Problem
from pyaan.scbow.weights import packed, unpacked

logger = logging.getLogger(__name__)

_WIDTH = 256
_MOST_TEXTS = 30_000  # A model this narrow learns nothing from more.
_RIDGE = 1.0
_STRENGTHS, _USUAL_STRENGTH = (0.0, 0.75, 1.5, 3.0, 6.0, 12.0, 24.0), 12.0
_LARGEST_FULL_TABLE, _NARROW_WIDTH = 32 << 20, 128  # floats

Floats = NDArray[np.float32]


class WordVectors:
    """The vectors of a corpus's words and of common others."""

    def __init__(self, name: str | os.PathLike[str]) -> None:
        self._name = name

    def add_words(
        self, corpus: _core.Corpus, listed: NDArray[np.uint8], own: NDArray[np.bool_]
    ) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
        """Lists the vectors' common words too, which gives no text away, and returns their ids.

        The vectors are centred on the `own` words, which include the listed ones.
        """
        spelt = [
            word.decode(errors="replace").lower() for word in unpacked(*corpus.words(np.flatnonzero(own)))
        ]
        words, vectors, common = pretrained_vectors(self._name, list(dict.fromkeys(spelt)), _WIDTH)
        place = {word: index for index, word in enumerate(words)}
        public = corpus.add_words(*packed([word.encode() for word in common]))
        place_of_id = np.zeros(max(len(listed), public.max(initial=0) + 1), np.intp)
        place_of_id[public], place_of_id[np.flatnonzero(own)] = (
            [place[word] for word in some] for some in (common, spelt)
        )
        marks = np.pad(listed, (0, len(place_of_id) - len(listed)))
        marks[public] = _core.LISTED_ANYWAY
        self._vectors = vectors[place_of_id[marks > 0]]
        return marks, public

    def width_for(self, rows: int, classes: int) -> int | None:
        """Every word speaks for every label, so the table cannot be sparse. A large one gets an output matrix."""
        return None if rows * classes <= _LARGEST_FULL_TABLE else min(_NARROW_WIDTH, classes)

    def fold_in(self, problem: Problem, held_out: HeldOut | None) -> HeldOut | None:
        """Adds the vectors' share to the trained weights, and to what they make of the held-out texts."""
        weights, scored = problem.weights, held_out.texts if held_out else np.zeros(0, np.int64)
        vectors = self._vectors * np.sqrt(weights.idf_squared[weights.row_of_word, None])
        others = np.random.default_rng(problem.recipe.seed).permutation(len(problem.examples))[:_MOST_TEXTS]
        texts = np.concatenate([scored, np.setdiff1d(others, scored)])
        sums = _rows_of(problem, texts)[:, weights.row_of_word] @ vectors
        text_weights = (
            np.ones(len(texts), np.float32) if problem.text_weights is None else problem.text_weights[texts]
        )
        to_row, scores = _ridge(sums, _truth_of(problem, texts), text_weights, len(scored))
        if weights.output is not None:
            inverse = np.linalg.pinv(weights.output.T)
            to_row, scores = to_row @ inverse, scores @ inverse @ weights.output.T
        strength = _USUAL_STRENGTH
        if held_out:
            scores = np.take_along_axis(scores, held_out.labels, 1) * held_out.scales[:, None]
            strength = _strength(problem, held_out, scores.astype(np.float32))
            held_out = held_out._replace(logits=(held_out.logits + strength * scores).astype(np.float32))
        weights.table[weights.row_of_word, : weights.width] += vectors @ (strength * to_row)
        return held_out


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


def _strength(problem: Problem, held_out: HeldOut, scores: Floats) -> float:
    """How much of the vectors' scores best explains the held-out labels. Few texts leave it near the usual."""
    truth, softmax = held_out.has(problem.labels, held_out.labels), problem.recipe.loss == "softmax"

    def evidence(strength: float) -> float:
        mixed = held_out._replace(logits=held_out.logits + np.float32(strength) * scores)
        fit = _log_likelihood(calibrate(softmax, mixed, problem.labels), mixed.logits, truth)
        return fit - math.log2((strength + _STRENGTHS[1]) / _USUAL_STRENGTH) ** 2

    strength = max(_STRENGTHS, key=evidence)
    logger.info("the vectors' scores count %g times, which best explains the held-out labels", strength)
    return strength


def _log_likelihood(calibration: Calibration, logits: Floats, truth: NDArray[np.bool_]) -> float:
    if calibration.softmax:
        odds = np.exp(calibration.rise(logits - logits.max(1, keepdims=True)))
        chances = (odds * truth).sum(1) / odds.sum(1)
    else:
        chances = np.abs(~truth - calibration.chances(logits))
    return float(np.log(chances + 1e-3).sum(dtype=np.float64))  # A wrong label has a bounded say.
