"""SCBow's weights on a torch device, with the arithmetic that all of its torch trainers share."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from pyaan import ops
from pyaan.ops.library import native
from pyaan.runtime.distributed import Ranks
from pyaan.scbow.backends.torch.batches import DeviceBatch, DeviceCorpus, to_device
from pyaan.scbow.problem import Problem

_HINGE_GOAL, _MOST_LOGISTIC_ERROR = 2.0, 8.0  # as in csrc/cpu/losses.cpp
_MOST_SHORTFALL = 4.0  # as in csrc/scbow/trainer.cpp
_DIVERGED_LOSS = 1e6


class RowGradient(NamedTuple):
    """Adds values[i] to the gradient of rows[i]. Rows may repeat."""

    rows: Tensor
    values: Tensor


class Classifier:
    def __init__(self, problem: Problem, corpus: DeviceCorpus, ranks: Ranks) -> None:
        self.problem, self.corpus, self.ranks = problem, corpus, ranks
        self.parameters = [
            to_device(matrix, ranks.device).requires_grad_() for matrix in problem.weights.matrices
        ]
        self.table, self.output = self.parameters[0], self.parameters[1] if problem.recipe.dim else None
        self._bias = 0.0 if problem.weights.bias is None else to_device(problem.weights.bias, ranks.device)
        self._text_weights = (
            None if problem.text_weights is None else to_device(problem.text_weights, ranks.device)
        )
        self._texts = (
            np.arange(len(corpus)) if problem.text_weights is None else np.flatnonzero(problem.text_weights)
        )
        self._random = np.random.default_rng(problem.recipe.seed)
        self._loss = self.table.new_zeros((), dtype=torch.float64)

    def shuffled_batches(
        self, size: int, report: Callable[[int], None]
    ) -> Iterator[tuple[float, DeviceBatch]]:
        """One epoch: the share of it that is done, and this rank's part of the next batch."""
        count = len(self._texts)
        for done, batch in self.corpus.batches(self._random.permutation(self._texts), size):
            yield done / count, batch
            report(min(done + size, count) * len(self.corpus) // count)

    def weights_of(self, batch: DeviceBatch) -> Tensor:
        return torch.ones_like(batch.scale) if self._text_weights is None else self._text_weights[batch.texts]

    def pool(self, batch: DeviceBatch, gates: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Each text's hidden vector, and the same seen through `gates`."""
        plain, gated = ops.bigram_bag(
            self.table, batch.rows, batch.offsets, gates=gates, normalize="sum", sparse=True
        )
        return plain * batch.scale[:, None], gated * batch.scale[:, None]

    def logits(self, hidden: Tensor, truth: Tensor) -> Tensor:
        """With the margin taken off the true labels'."""
        logits = hidden if self.output is None else hidden @ self.output.T
        return logits + self._bias - self.problem.recipe.margin * truth

    def losses(self, logits: Tensor, truth: Tensor) -> Tensor:
        """Each text's loss, which also counts towards the epoch's."""
        recipe = self.problem.recipe
        if recipe.loss == "softmax":
            losses = -(logits.log_softmax(1) * truth).sum(1) / truth.sum(1)
        elif recipe.loss == "logistic":
            as_false = functional.softplus(logits).sum(1)
            # The same value, with the slope cut down where very many labels are likely at once.
            share = (_MOST_LOGISTIC_ERROR / logits.detach().sigmoid().sum(1)).clamp(max=1)
            losses = torch.lerp(as_false.detach(), as_false, share) - (logits * truth).sum(1)
        else:
            shortfalls = torch.where(truth > 0, _HINGE_GOAL - logits, logits).relu()
            no_shortfall = torch.zeros_like(shortfalls)
            each = functional.huber_loss(shortfalls, no_shortfall, reduction="none", delta=_HINGE_GOAL)
            if self.output is not None:
                total = logits.detach().clamp(0, _HINGE_GOAL).sum(1, keepdim=True)
                each = torch.lerp(
                    each.detach(), each, torch.maximum((_MOST_SHORTFALL / total).clamp(max=1), truth)
                )
            losses = each.sum(1)
        self._loss += losses.detach().sum()
        return losses

    def end_epoch(self) -> float:
        """Brings the problem's weights up to date and returns the mean loss. This waits for the device."""
        # Unlike machines round differently, and all ranks must validate the same weights.
        self.ranks.broadcast(self.parameters)
        for array, parameter in zip(self.problem.weights.matrices, self.parameters, strict=True):
            torch.from_numpy(array).copy_(parameter.detach())
        self.ranks.add_up([self._loss])
        loss = float(self._loss) / len(self._texts)
        self._loss.zero_()
        return loss if loss < _DIVERGED_LOSS else math.inf


def merge_rows(matrix: Tensor, gradient: RowGradient) -> RowGradient:
    """The same gradient of `matrix` with no row repeated, except to add zeros.

    A GPU's `index_add_` of that does not depend on the order of its atomic additions. The bag's backward
    pass does the merging, given one text for each entry.
    """
    rows, values = gradient
    offsets = torch.arange(len(rows) + 1, device=rows.device)
    merged_rows, sums, _ = native.bigram_bag_backward.default(
        values,
        None,
        matrix.detach(),
        rows,
        offsets,
        values.new_ones(len(rows)),
        None,
        None,
        True,
        True,
        False,
    )
    return RowGradient(merged_rows, sums)
