"""One training step: a batch from the host, the loss's gradient, and the update. None waits for the device."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pyaan.aan.batches import Batch, Batches, Sentences, StepPlan
from pyaan.aan.corpus import TrainingData
from pyaan.aan.network import Network
from pyaan.aan.optimiser import Optimiser, Rates
from pyaan.aan.sampling import Selection
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.graphs import Graphs
from pyaan.runtime.packing import Layout, pack, unpack


class Step(NamedTuple):
    """The host's share of a step, which needs no weight and so can be made ahead."""

    plan: StepPlan
    inputs: Tensor
    layout: Layout
    seed: int


class NetworkTrainer:
    def __init__(self, data: TrainingData, network: Network, ranks: Ranks) -> None:
        self.network, self.steps_done, self._ranks = network.to(ranks.device), 0, ranks
        ranks.broadcast([network.initial_vectors, network.reconstruction_target, *network.parameters()])
        self._batches = Batches(data, network.recipe, ranks)
        self._optimiser = Optimiser(network)
        self._noise = torch.Generator(ranks.device)
        self._graphs = Graphs(ranks, self._noise)
        self._parameters = list(network.parameters())
        # By the terms that a step has: the sums of their values, and the number of such steps.
        self._totals: dict[tuple[str, ...], Tensor] = {}
        self._counts: Counter[tuple[str, ...]] = Counter()

    @property
    def weights(self) -> dict[str, Tensor]:
        return self._optimiser.weights

    def prepare(self, sides: Sequence[Selection], number: int, progress: float, seed: int) -> Step:
        """`sides` are the labelled texts and any target's. `number` counts from 1; `progress` runs from 0 to 1."""
        plan, seed = self._batches.plan(sides), seed + 2 * self._ranks.rank
        arrays = [self._optimiser.rates(number, progress), *self._batches.assemble(plan, sides, seed)]
        return Step(plan, *pack(arrays, pinned=self._ranks.device.type == "cuda"), seed)

    def step(self, step: Step) -> None:
        plan, inputs, layout, seed = step
        self.steps_done += 1
        if set(plan.terms) <= {"transformation"}:  # no labels, and every other use of the texts switched off
            return
        if plan.terms not in self._totals:
            self._totals[plan.terms] = torch.zeros(len(plan.terms), device=self._ranks.device)
        self._noise.manual_seed(seed)
        self._graphs.run(partial(self._compute, plan, layout), inputs, (plan, layout))
        self._counts[plan.terms] += 1

    def take_losses(self) -> dict[str, Tensor]:
        """Each term's mean over the steps that had it, since the last call."""
        means: dict[str, Tensor] = {}
        for terms in self._counts:
            for name, total in zip(terms, self._totals[terms], strict=True):
                steps = sum(count for own, count in self._counts.items() if name in own)
                means[name] = total / steps + means.get(name, 0)
            self._totals[terms].zero_()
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
            "optimizers": self._optimiser.states,
            "steps": self.steps_done,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["live"])
        for name, tensor in self.weights.items():
            tensor.copy_(state["weights"][name])
        for name, saved in state["optimizers"].items():
            self._optimiser.states[name] = {
                key: tensor.to(self._ranks.device) for key, tensor in saved.items()
            }
        self.steps_done = state["steps"]

    def _compute(self, plan: StepPlan, layout: Layout, inputs: Tensor) -> None:
        """All of the device's work."""
        schedule, whole, *parts = unpack(inputs, layout)
        rates, batch = Rates(**schedule), Batch(**whole, parts=[Sentences(**part) for part in parts])
        terms = self.network(batch, plan, rates.rho, self._noise)
        stacked = torch.stack(list(terms.values()))
        (stacked @ batch.term_weights).backward()
        self._ranks.average_gradients(self._parameters)
        self._optimiser.step(rates)
        for parameter in self._parameters:
            parameter.grad = None
        self._totals[plan.terms] += stacked.detach()
