"""The network's small parts. They draw from the run's own generators, and leave torch's alone."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaan.aan.recipe import AANRecipe


def uniform(shape: tuple[int, ...], bound: float, generator: torch.Generator) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


class Dropout(NamedTuple):
    rate: float
    noise: torch.Generator

    def __call__(self, values: Tensor) -> Tensor:
        if not self.rate:
            return values
        kept = torch.empty_like(values).uniform_(generator=self.noise).ge_(self.rate)
        return values * kept.div_(1 - self.rate)


class Dense(nn.Module):
    def __init__(self, inputs: int, outputs: int, recipe: AANRecipe, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = uniform((outputs, inputs), recipe.initial_bound(inputs, outputs), generator)
        self.bias = nn.Parameter(torch.full((outputs,), 0.01))

    def forward(self, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weight, self.bias)


class Head(nn.Module):
    """One hidden ReLU layer: the shape of the relevance scorer and of the classifiers."""

    def __init__(
        self, recipe: AANRecipe, inputs: int, outputs: int, generator: torch.Generator, leak: float = 0.0
    ) -> None:
        super().__init__()
        self.hidden = Dense(inputs, recipe.hidden, recipe, generator)
        self.output = Dense(recipe.hidden, outputs, recipe, generator)
        self.leak = leak

    def forward(self, inputs: Tensor, dropout: Dropout | None = None) -> Tensor:
        hidden = functional.leaky_relu_(self.hidden(inputs), self.leak)
        outputs: Tensor = self.output(dropout(hidden) if dropout else hidden)
        return outputs
