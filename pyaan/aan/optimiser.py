"""Adam for the network, and the running average of its weights. Every rate is read from the device.

It calls the kernels of `torch.optim` and `pyaan.ops.SparseAdam` directly: those classes keep their rates on the
host, cost a quarter of a small step, and import torch's compiler.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyaan.aan.network import Network
from pyaan.ops.library import native
from pyaan.runtime.feed import Arrays

_BETAS, _EPS = (0.9, 0.999), 1e-8
_ALIGNMENT = 4  # floats
_VECTORS = "tuned_vectors"


class Rates(NamedTuple):
    rho: Tensor  # the adversary's strength
    annealed: Tensor
    constant: Tensor  # the domain classifier's
    vectors: Tensor  # with Adam's correction for the first steps
    averaging: Tensor


class Moments(NamedTuple):
    mean: Tensor
    variance: Tensor
    step: Tensor


class Optimiser:
    def __init__(self, network: Network) -> None:
        self._recipe = network.recipe
        self._fused = torch._fused_adamw_ if self._recipe.optimiser == "AdamW" else torch._fused_adam_
        if self._recipe.averaging:
            self._flat = _in_one_tensor(network.state_dict(keep_vars=True))
        #: The network's weights as they stand.
        self.live = network.state_dict()
        #: The weights to predict with: a running average, if the recipe keeps one.
        self.weights = self.live
        if self._recipe.averaging:
            self.weights = {name: tensor.clone() for name, tensor in self.live.items()}
            self._average = _in_one_tensor(self.weights)

        self._moments = {
            name: Moments(torch.zeros_like(p), torch.zeros_like(p), p.new_zeros(()))
            for name, p in network.named_parameters()
        }
        self._one = network.filters.new_ones(())
        self._adversary = [name for name in self._moments if name.startswith("domain_head")]
        self._rest = [name for name in self._moments if name not in (*self._adversary, _VECTORS)]

    def rates(self, step: int, progress: float) -> Arrays:
        """The fields of `Rates`. `step` counts from 1, and `progress` runs from 0 to 1."""
        rho, annealed = self._recipe.schedule(progress)
        correction = math.sqrt(1 - _BETAS[1] ** step) / (1 - _BETAS[0] ** step)
        share = max(1 - self._recipe.averaging, 1 / step)
        values = rho, annealed, self._recipe.lr, annealed * correction, share
        return {name: np.array(value, np.float32) for name, value in zip(Rates._fields, values, strict=True)}

    def update(
        self, gradients: dict[str, Tensor], of_vectors: tuple[Tensor, Tensor] | None, rates: Rates
    ) -> None:
        """A parameter with no gradient stays as it is, and so do its moments."""
        steps = [self._moments[name].step for name in gradients]
        torch._foreach_add_(steps, [self._one] * len(steps))  # a plain number would be wrapped anew for each
        for group, rate in ((self._rest, rates.annealed), (self._adversary, rates.constant)):
            if reached := [name for name in group if name in gradients]:
                means, variances, counts = zip(*(self._moments[name] for name in reached), strict=True)
                self._fused(
                    [self.live[name] for name in reached],
                    [gradients[name] for name in reached],
                    means,
                    variances,
                    [],
                    counts,
                    lr=rate,
                    beta1=_BETAS[0],
                    beta2=_BETAS[1],
                    weight_decay=self._recipe.weight_decay,
                    eps=_EPS,
                    amsgrad=False,
                    maximize=False,
                )
        if of_vectors:
            mean, variance, _ = self._moments[_VECTORS]
            native.sparse_adam.default(
                self.live[_VECTORS], mean, variance, *of_vectors, rates.vectors, *_BETAS, _EPS
            )
        if self._recipe.averaging:
            self._average.lerp_(self._flat, rates.averaging)

    def state(self) -> dict[str, list[Tensor]]:
        return {name: list(moments) for name, moments in self._moments.items()}

    def restore(self, state: dict[str, list[Tensor]]) -> None:
        for name, moments in self._moments.items():
            for tensor, saved in zip(moments, state[name], strict=True):
                tensor.copy_(saved)


def _in_one_tensor(tensors: dict[str, Tensor]) -> Tensor:
    """Moves the tensors into one, so that a single kernel can average them all."""
    sizes = [tensor.numel() + -tensor.numel() % _ALIGNMENT for tensor in tensors.values()]
    whole = next(iter(tensors.values())).new_zeros(sum(sizes))
    for tensor, place in zip(tensors.values(), whole.split(sizes), strict=True):
        tensor.data = place[: tensor.numel()].view(tensor.shape).copy_(tensor.detach())
    return whole
