"""Trains the poster's model by Adam. No step waits for the device."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyaan.ops.sparse_adam import sparse_adam
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.messages import warn
from pyaan.scbow.adversary.constants import POSTER_BATCH, POSTER_BETA
from pyaan.scbow.adversary.source_groups import CHANCE, NO_GROUP
from pyaan.scbow.backends.torch.batches import Batch, Batches
from pyaan.scbow.backends.torch.poster import Poster
from pyaan.scbow.fit import Epoch, Measures, Report
from pyaan.scbow.problem import Problem

# Below this, one core takes a whole step in less time than Python needs to launch one.
_FLOATS_WORTH_A_GPU = 1600


class TorchAdam:
    def __init__(self, ranks: Ranks, problem: Problem) -> None:
        self._ranks, self._problem, self._recipe = ranks, problem, problem.recipe
        floats_a_text = len(problem.examples.rows) / len(problem.examples) * problem.weights.width
        if ranks.device.type == "cuda" and floats_a_text < _FLOATS_WORTH_A_GPU:
            warn("texts this short train more quickly on the CPU: leave out device=")
        self._model = Poster(problem, ranks.device)
        self._batches = Batches(problem, ranks.device, self._recipe.seed + 1 + ranks.rank)
        self._random = np.random.default_rng(self._recipe.seed)
        self._classifier: list[Tensor] = [self._model.table, self._model.output]
        self._states: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self._lambda = self._model.table.new_full((), self._recipe.adversary or 0.0)
        self._totals = self._lambda.new_zeros(2, dtype=torch.float64)  # of L_SCb and L

    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        problem, size = self._problem, POSTER_BATCH
        order = self._random.permutation(len(problem.examples))
        for start in range(0, len(order), size):
            self._step(self._batches.cut(self._ranks.shard(order[start : start + size]), epoch.adversarial))
            report(min(start + size, len(order)))

        # Unlike machines round differently, and all ranks must validate the same weights.
        self._ranks.broadcast(self._classifier)
        for array, matrix in zip(problem.weights.matrices, self._model.matrices(), strict=True):
            torch.from_numpy(array).copy_(matrix)
        self._ranks.add_up([self._totals])
        label_loss, source_loss = self._totals.tolist()
        self._totals.zero_()
        seen = int(np.count_nonzero(problem.groups.of_text != NO_GROUP)) if problem.groups else 0
        return Measures(label_loss / len(order), source_loss / seen if epoch.adversarial else CHANCE)

    def _step(self, batch: Batch) -> None:
        model, (label_losses, source_losses) = self._model, self._model(batch)
        self._totals[0] += label_losses.detach().sum()
        loss, adversary = label_losses @ batch.weights, []
        if source_losses is not None:
            self._totals[1] += source_losses.detach().sum()
            # The slope of lambda * |L - L_rand|, over the whole batch.
            excess = (source_losses.detach() - CHANCE).sum()
            self._ranks.add_up([excess])
            slope, adversary = self._lambda.copysign(excess), [model.gates, model.discriminator]
            loss = loss + slope * (source_losses @ batch.weights[batch.facing])

        parameters = [*self._classifier, *adversary]
        for parameter, gradient in zip(parameters, torch.autograd.grad(loss, parameters), strict=True):
            # The bag repeats a row only to add zeros, which spares Adam a sort.
            of_bag = parameter is model.table or parameter is model.gates
            parameter.grad = gradient._coalesced_(True) if of_bag else gradient
        for parameter in adversary:  # One backward pass serves both sides: these came out times the slope.
            assert parameter.grad is not None
            parameter.grad._values().div_(slope)
        self._ranks.average_gradients(parameters)
        for group, lr in ((self._classifier, self._recipe.lr), (adversary, POSTER_BETA)):
            for parameter in group:
                sparse_adam(parameter, self._states[parameter], lr)
                parameter.grad = None
