"""The stable preset's adversary. docs/method-aan.md says what each of its remedies is for."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from pyaan import ops
from pyaan.aan.batches import Batch
from pyaan.aan.layers import Dropout, Head
from pyaan.aan.recipe import AANRecipe

_LEAK = 0.2  # The encodings are never negative, so a plain ReLU that falls below zero stays there.
_EPS = 1e-3


class StableAdversary(nn.Module):
    def __init__(self, recipe: AANRecipe, classes: int, generator: torch.Generator) -> None:
        super().__init__()
        self.recipe = recipe
        self.conditional = Head(recipe, classes * recipe.hidden, 2, generator, _LEAK)
        self.marginal = Head(recipe, recipe.hidden, 2, generator, _LEAK)

    def forward(
        self, documents: Tensor, logits: Tensor, batch: Batch, progress: float, dropout: Dropout
    ) -> dict[str, Tensor]:
        """The terms that bring the sides together. `logits` are the label classifier's."""
        recipe, rho = self.recipe, self.recipe.schedule(progress)[0]
        probabilities = logits.softmax(1)
        shares, fixed = batch.side_means @ probabilities, probabilities.detach()
        # Each predicted class weighs the same on each side, so the sides' shares need not match.
        balanced = batch.side_means * ((1 / (shares.detach() + _EPS)) @ fixed.T) / logits.shape[1]

        def loss(head: Head, inputs: Tensor, means: Tensor) -> Tensor:
            losses = functional.cross_entropy(head(inputs, dropout), batch.sides, reduction="none")
            return (means * losses).sum()

        by_class = (fixed[:, :, None] * ops.reverse_gradient(documents, rho)[:, None]).flatten(1)
        terms = {"adversary": loss(self.conditional, by_class, balanced)}
        fading = max(0.0, 1 - progress / recipe.marginal_until) if recipe.marginal_until else 0.0
        marginal = ops.reverse_gradient(documents, rho * fading)
        terms["marginal_adversary"] = loss(self.marginal, marginal, batch.side_means)
        terms["entropy"] = -rho * balanced[1] @ (probabilities * logits.log_softmax(1)).sum(1)
        least = recipe.least_share / logits.shape[1]
        terms["class_floor"] = -rho * ((shares[1].clamp(max=least) + _EPS) / (least + _EPS)).log().mean()
        return terms
