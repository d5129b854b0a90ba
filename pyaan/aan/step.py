"""One training step: the loss, its gradient, and the update. None waits for the device."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from pyaan.aan.batches import Batch
from pyaan.aan.network import Network
from pyaan.aan.optimiser import Optimiser
from pyaan.runtime.distributed import Ranks


class NetworkTrainer:
    def __init__(self, network: Network, ranks: Ranks) -> None:
        self.network, self.steps_done, self._ranks = network.to(ranks.device), 0, ranks
        ranks.broadcast([network.initial_vectors, network.reconstruction_target, *network.parameters()])
        self._optimiser = Optimiser(network)
        self._noise = torch.Generator(ranks.device)
        self._parameters = list(network.parameters())
        # By the terms that a step has: the sums of their values, and the number of such steps.
        self._totals: dict[tuple[str, ...], Tensor] = {}
        self._counts: Counter[tuple[str, ...]] = Counter()

    @property
    def weights(self) -> dict[str, Tensor]:
        return self._optimiser.weights

    def step(self, batch: Batch, progress: float) -> None:
        """`progress` runs from 0 to 1."""
        self.steps_done += 1
        if set(batch.terms) <= {"transformation"}:  # no labels, and every other use of the texts switched off
            return
        losses = torch.stack(self.network(batch, progress, self._noise.manual_seed(batch.seed)))
        (losses @ batch.term_weights).backward()
        self._ranks.average_gradients(self._parameters)
        self._optimiser.step(self.steps_done, self.network.recipe.schedule(progress)[1])
        for parameter in self._parameters:
            parameter.grad = None
        self._totals[batch.terms] = losses.detach() + self._totals.get(batch.terms, 0)
        self._counts[batch.terms] += 1

    def take_losses(self) -> dict[str, Tensor]:
        """Each term's mean over the steps that had it, since the last call."""
        means: dict[str, Tensor] = {}
        for terms, totals in self._totals.items():
            for name, total in zip(terms, totals, strict=True):
                steps = sum(count for own, count in self._counts.items() if name in own)
                means[name] = total / steps + means.get(name, 0)
        self._totals, self._counts = {}, Counter()
        return means

    def agree_on_statistics(self) -> None:
        """Each rank's batch norm has seen only its own share of the texts."""
        for state in (self._optimiser.live, self.weights):
            self._ranks.average([state["running_mean"], state["running_var"]])

    def state(self) -> dict[str, Any]:
        return {
            "live": self._optimiser.live,
            "weights": self.weights,
            "optimizers": self._optimiser.states,
            "steps": self.steps_done,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["live"])
        for name, tensor in self.weights.items():
            tensor.copy_(state["weights"][name])
        states = tree_map_only(Tensor, lambda tensor: tensor.to(self._ranks.device), state["optimizers"])
        self._optimiser.states, self.steps_done = states, state["steps"]
