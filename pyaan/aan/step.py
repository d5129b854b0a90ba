"""One training step: a batch from the host, the objective's gradient, and the update. None waits for the device."""

from __future__ import annotations

from collections import Counter
from typing import Any

import torch
from torch import Tensor

from pyaan.aan.batches import Batches, Plan, Targets, Words
from pyaan.aan.corpus import TrainingData
from pyaan.aan.network import Network
from pyaan.aan.objective import Objective
from pyaan.aan.optimiser import Optimiser, Rates
from pyaan.aan.sampling import Selection
from pyaan.runtime import feed
from pyaan.runtime.distributed import Ranks


class NetworkTrainer:
    def __init__(self, data: TrainingData, network: Network, ranks: Ranks) -> None:
        self.network, self.steps_done, self._ranks = network.to(ranks.device), 0, ranks
        ranks.broadcast([network.initial_vectors, network.reconstruction_target, *network.parameters()])
        graphs = feed.wants_graphs(ranks)
        self._batches = Batches(data, network.recipe, ranks, few_shapes=graphs)
        self._optimiser = Optimiser(network)
        self._noise = torch.Generator(ranks.device)
        self._feed = feed.Feed(self._noise, graphs)
        self._totals = {name: torch.zeros((), device=ranks.device) for name in network.recipe.loss_weights}
        self._counts: Counter[str] = Counter()

    @property
    def weights(self) -> dict[str, Tensor]:
        return self._optimiser.weights

    def step(self, labelled: Selection, target: Selection | None, progress: float, seed: int) -> None:
        """`progress` runs from 0 to 1."""
        sides = [labelled] if target is None else [labelled, target]
        plan = self._batches.plan(sides)
        self.steps_done += 1
        if set(plan.terms) <= {"transformation"}:  # no labels, and every other use of the texts switched off
            return
        seed += 2 * self._ranks.rank
        self._noise.manual_seed(seed)
        rates = self._optimiser.rates(self.steps_done, progress)
        with torch.inference_mode():
            self._feed.run(self._compute, plan, [rates, *self._batches.assemble(plan, sides, seed)])
        self._counts.update(plan.terms)

    def take_losses(self) -> dict[str, Tensor]:
        """Each term's mean over the steps that had it, since the last call."""
        means = {name: self._totals[name] / count for name, count in self._counts.items()}
        torch._foreach_zero_(list(self._totals.values()))
        self._counts.clear()
        return means

    def agree_on_statistics(self) -> None:
        """Each rank's batch norm has seen only its own share of the texts."""
        for state in (self._optimiser.live, self.weights):
            self._ranks.average([state["running_mean"], state["running_var"]])

    def state(self) -> dict[str, Any]:
        return {
            "live": self._optimiser.live,
            "weights": self.weights,
            "optimizers": self._optimiser.state(),
            "steps": self.steps_done,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["live"])
        for name, tensor in self.weights.items():
            tensor.copy_(state["weights"][name])
        self._optimiser.restore(state["optimizers"])
        self.steps_done = state["steps"]

    def _compute(self, plan: Plan, inputs: list[dict[str, Tensor]]) -> None:
        """All of the device's work."""
        rates, targets, parts = Rates(**inputs[0]), Targets(**inputs[1]), [Words(**own) for own in inputs[2:]]
        objective = Objective(self.network, self._optimiser.live, plan, targets, self._noise)
        objective.differentiate(parts, rates.rho)
        of_vectors, ranks = objective.vector_gradient, self._ranks
        ranks.average(objective.gradients.values())
        if of_vectors and ranks.size > 1:
            rows, values = ranks.gather_rows(*of_vectors)
            of_vectors = rows, values / ranks.size
        self._optimiser.update(objective.gradients, of_vectors, rates)
        terms = [objective.terms[name] for name in plan.terms]
        torch._foreach_add_([self._totals[name] for name in plan.terms], terms)
