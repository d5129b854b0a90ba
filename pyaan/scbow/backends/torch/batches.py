"""The batches of the poster's model, cut on the host from SCBow's encoded corpus."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyaan import _core
from pyaan.data.columns import offsets_of, runs_from
from pyaan.runtime.devices import to_device
from pyaan.scbow.adversary.source_groups import NO_GROUP
from pyaan.scbow.problem import Problem

Ids = NDArray[np.int64]


class Batch(NamedTuple):
    tokens: Tensor  # [T]
    offsets: Tensor  # [B + 1]
    truth: Tensor  # [B, classes]
    weights: Tensor  # [B]
    facing: Tensor | None = None  # [F]: the texts that face the adversary
    candidates: Tensor | None = None  # [F, CANDIDATES]: source groups, the true one first


class Batches:
    def __init__(self, problem: Problem, device: torch.device, seed: int) -> None:
        self._problem, self._device, self._random = problem, device, np.random.default_rng(seed)
        if groups := problem.groups:
            # The negative samples of csrc/scbow/adversary/sampled_softmax.h: random texts' groups, by label.
            pool = groups.of_text[groups.of_text != NO_GROUP].astype(np.int64)
            sizes = np.bincount(groups.label[pool])
            self._pool = pool[np.argsort(groups.label[pool], kind="stable")]
            self._sizes, self._starts = sizes[groups.label], (np.cumsum(sizes) - sizes)[groups.label]

    def cut(self, texts: Ids, adversarial: bool) -> Batch:
        problem = self._problem
        examples, labels, words = problem.examples, problem.labels, problem.words
        if words:  # The bag hashes bigrams itself. Other n-grams come to it as ready rows.
            ids, offsets = _gathered(words.ids, words.offsets, texts)
            tokens = words.rows[ids]
        else:
            tokens, offsets = _gathered(examples.rows, examples.offsets, texts)
        codes, bounds = _gathered(labels.codes, labels.offsets, texts)
        truth = np.zeros((len(texts), len(labels.classes)), np.float32)
        truth[np.arange(len(texts)).repeat(np.diff(bounds)), codes] = 1
        if problem.recipe.loss == "softmax":
            truth /= truth.sum(1, keepdims=True)
        weights = (
            np.ones(len(texts), np.float32) if problem.text_weights is None else problem.text_weights[texts]
        )
        arrays: list[NDArray[Any]] = [tokens, offsets, truth, weights]
        if adversarial and problem.groups:
            groups = problem.groups.of_text[texts]
            facing = np.flatnonzero(groups != NO_GROUP)
            own = groups[facing, None]
            draws = self._random.integers(self._sizes[own], size=(len(own), _core.CANDIDATES - 1))
            arrays += [facing, np.hstack([own, self._pool[self._starts[own] + draws]])]
        return Batch(*(to_device(array, self._device) for array in arrays))


def _gathered(values: NDArray[np.int32], offsets: Ids, texts: Ids) -> tuple[NDArray[np.int32], Ids]:
    """These texts' values end to end, and their offsets."""
    starts = offsets[texts]
    lengths = offsets[texts + 1] - starts
    return values[runs_from(starts, lengths)], offsets_of(lengths)
