"""Adam for the network, and the running average of its weights.

It takes the functional forms of `torch.optim.Adam` and `pyaan.ops.SparseAdam`: the classes import torch's compiler,
which takes as long as a small training.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from pyaan.aan.network import Network
from pyaan.ops.sparse_adam import sparse_adam

_ALIGNMENT = 4  # floats
_VECTORS = "tuned_vectors"


class Optimiser:
    def __init__(self, network: Network) -> None:
        self._recipe = network.recipe
        if self._recipe.averaging:
            self._flat = _in_one_tensor(network.state_dict(keep_vars=True))
        #: The network's weights as they stand.
        self.live = network.state_dict()
        #: The weights to predict with: a running average, if the recipe keeps one.
        self.weights = self.live
        if self._recipe.averaging:
            self.weights = {name: tensor.clone() for name, tensor in self.live.items()}
            self._average = _in_one_tensor(self.weights)

        self._parameters = dict(network.named_parameters())
        #: Adam's, by parameter.
        self.states: dict[str, dict[str, Any]] = {name: {} for name in self._parameters}

    @torch.no_grad()
    def step(self, number: int, lr: float) -> None:
        """`number` counts from 1. The domain classifier keeps the first `lr`.

        A parameter with no gradient stays as it is, and so do its moments.
        """
        reached = [name for name, parameter in self._parameters.items() if parameter.grad is not None]
        adversary = [name for name in reached if name.startswith("domain_head")]
        if adversary:
            self._adam(adversary, self._recipe.lr)
        self._adam([name for name in reached if name not in (*adversary, _VECTORS)], lr)
        if _VECTORS in reached:
            sparse_adam(self._parameters[_VECTORS], self.states[_VECTORS], lr)
        if self._recipe.averaging:
            self._average.lerp_(self._flat, max(1 - self._recipe.averaging, 1 / number))

    def _adam(self, names: list[str], lr: float) -> None:
        parameters: list[Tensor] = [self._parameters[name] for name in names]
        states = [self.states[name] for name in names]
        for p, state in zip(parameters, states, strict=True):
            if not state:
                state.update(
                    step=p.new_zeros(()), exp_avg=torch.zeros_like(p), exp_avg_sq=torch.zeros_like(p)
                )
        means, variances, steps = (
            [state[key] for state in states] for key in ("exp_avg", "exp_avg_sq", "step")
        )
        adam(
            parameters,
            [p.grad for p in parameters if p.grad is not None],
            means,
            variances,
            [],
            steps,
            fused=True,
            decoupled_weight_decay=self._recipe.optimiser == "AdamW",
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=lr,
            weight_decay=self._recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )


def _in_one_tensor(tensors: dict[str, Tensor]) -> Tensor:
    """Moves the tensors into one, so that a single kernel can average them all."""
    sizes = [tensor.numel() + -tensor.numel() % _ALIGNMENT for tensor in tensors.values()]
    whole = next(iter(tensors.values())).new_zeros(sum(sizes))
    for tensor, place in zip(tensors.values(), whole.split(sizes), strict=True):
        tensor.data = place[: tensor.numel()].view(tensor.shape).copy_(tensor.detach())
    return whole
