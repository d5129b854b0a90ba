"""Trains the poster's model by Adam. No step waits for the device."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyaan.ops.sparse_adam import sparse_adam
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.graphs import Graphs
from pyaan.scbow.adversary.source_groups import CHANCE, NO_GROUP
from pyaan.scbow.backends.torch.batches import Batch, DeviceCorpus, Room
from pyaan.scbow.backends.torch.poster import Poster
from pyaan.scbow.fit import Epoch, Report
from pyaan.scbow.problem import Problem

_ROUND = 16  # steps, which share the cost of cutting batches and of launching a graph


class TorchAdam:
    def __init__(self, ranks: Ranks, problem: Problem) -> None:
        self._ranks, self._problem, self._recipe = ranks, problem, problem.recipe
        noise = torch.Generator(ranks.device).manual_seed(self._recipe.seed + ranks.rank)
        self._model, self._corpus = Poster(problem, ranks.device), DeviceCorpus(problem, noise)
        self._graphs, self._random = Graphs(ranks, noise), np.random.default_rng(self._recipe.seed)
        self._classifier: list[Tensor] = [self._model.table, self._model.output]
        self._adversary: list[Tensor] = [self._model.gates, self._model.discriminator]
        self._states: list[dict[str, Tensor]] = [{}, {}, {}, {}]
        self._lambda = self._model.table.new_full((), self._recipe.penalty * (self._recipe.adversary or 0.0))
        self._totals = self._lambda.new_zeros(2, dtype=torch.float64)  # of L_SCb and L

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        problem, done = self._problem, 0
        for whole in self._rounds():
            texts = np.ascontiguousarray(self._ranks.shard(whole.T).T)
            key = self._corpus.room_for(texts), epoch.adversarial
            inputs = torch.from_numpy(texts)
            self._graphs.run(
                partial(self._take_round, *key), inputs.pin_memory() if self._lambda.is_cuda else inputs, key
            )
            report(done := done + whole.size)

        # Unlike machines round differently, and all ranks must validate the same weights.
        self._ranks.broadcast(self._classifier)
        for array, matrix in zip(problem.weights.matrices, self._model.matrices(), strict=True):
            torch.from_numpy(array).copy_(matrix)
        self._ranks.add_up([self._totals])
        label_loss, source_loss = self._totals.tolist()
        self._totals.zero_()
        seen = int(np.count_nonzero(problem.groups.of_text != NO_GROUP)) if problem.groups else 0
        return label_loss / done, source_loss / seen if epoch.adversarial else CHANCE

    def held_out(self) -> None:
        return None

    def _rounds(self) -> Iterator[NDArray[np.int64]]:
        """One epoch's texts, as [steps, batch]."""
        size, order = self._recipe.adam_batch, self._random.permutation(len(self._problem.examples))
        whole, rest = np.split(order, [len(order) // size * size])
        for start in range(0, len(whole), _ROUND * size):
            yield whole[start : start + _ROUND * size].reshape(-1, size)
        if len(rest):
            yield rest[None]

    def _take_round(self, room: Room, adversarial: bool, texts: Tensor) -> None:
        losses = [self._step(batch) for batch in self._corpus.batches(texts, room, adversarial)]
        for total, own in zip(self._totals, zip(*losses, strict=True), strict=False):
            total += torch.cat(own).sum()

    def _step(self, batch: Batch) -> list[Tensor]:
        """Returns the texts' losses."""
        label_losses, source_losses = self._model(batch)
        losses, parameters = label_losses, self._classifier
        if source_losses is not None and batch.chance is not None:
            # The slope of lambda * |L - L_rand|, over the whole batch.
            excess = source_losses.detach().sum() - batch.chance
            self._ranks.add_up([excess])
            slope = self._lambda.copysign(excess)
            losses, parameters = losses.addcmul(source_losses, slope), parameters + self._adversary

        gradients = torch.autograd.grad((losses * batch.weights).sum(), parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            # The bag repeats a row only to add zeros, which spares Adam a sort.
            of_bag = parameter is self._model.table or parameter is self._model.gates
            parameter.grad = gradient._coalesced_(True) if of_bag else gradient
        if source_losses is not None:
            # One backward pass serves both sides: the adversary's gradients come out times the slope.
            for gradient in gradients[2:]:
                gradient._values().div_(slope)
        self._ranks.average_gradients(parameters)
        sparse_adam(self._classifier, self._states[:2], self._recipe.lr)
        if source_losses is not None:
            sparse_adam(self._adversary, self._states[2:], self._recipe.gate_rate)
        for parameter in parameters:
            parameter.grad = None
        return [own.detach() for own in (label_losses, source_losses) if own is not None]
