"""The network and its loss, made of `pyaan.ops`. Equation numbers are those of Zhang, Barzilay and Jaakkola (2017).

Training minimises equation 8, in which the defaults also have a term for the target's own labels:

    L = L_rec + L_rel + Omega_tr + L_lab - rho * L_dom

The domain classifier minimises L_dom instead. Reversing the gradient in front of it does both in one pass.
"""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pyaan import ops
from pyaan.aan.batches import Batch
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.layers import Dense, Dropout, Head, uniform
from pyaan.aan.recipe import AANRecipe
from pyaan.aan.stable_adversary import StableAdversary

_WINDOW = 3
_NORM_EPS = 1e-6


class Network(nn.Module):
    initial_vectors: Tensor
    reconstruction_target: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        recipe: AANRecipe,
        vectors: NDArray[np.float32],
        aspects: int,
        classes: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.recipe = recipe
        generator = torch.Generator().manual_seed(seed)
        width, hidden = vectors.shape[1], recipe.hidden

        self.register_buffer("initial_vectors", torch.from_numpy(vectors), persistent=False)
        self.register_buffer("reconstruction_target", self.initial_vectors.tanh(), persistent=False)
        self.tuned_vectors = nn.Parameter(self.initial_vectors.clone()) if recipe.fine_tune else None
        self.marker = uniform((width,), 0.17 * recipe.pooling.mark_keywords, generator)
        self.filters = uniform(
            (hidden, width, _WINDOW), recipe.initial_bound(width, hidden, _WINDOW), generator
        )
        self.filter_bias = nn.Parameter(torch.zeros(hidden))
        self.scale = uniform((hidden,), hidden**-0.5, generator)
        self.register_buffer("running_mean", torch.zeros(hidden))
        self.register_buffer("running_var", torch.ones(hidden))
        self.decoder = Dense(hidden, width, recipe, generator)

        self.scorer = Head(recipe, hidden, aspects, generator)
        self.deviation = nn.Parameter(torch.zeros(hidden, hidden))  # the transformation minus the identity
        self.label_head = Head(recipe, hidden, classes, generator)
        self.domain_head = (
            StableAdversary(recipe, classes, generator)
            if recipe.stable
            else Head(recipe, hidden, 2, generator)
        )

    def forward(self, batch: Batch, progress: float, noise: torch.Generator) -> list[Tensor]:
        """The batch's terms of equation 8. The loss is their sum, by the recipe's weights.

        `progress` runs from 0 to 1.
        """
        dropout, terms = Dropout(self.recipe.dropout, noise), {}
        sentences, terms["reconstruction"] = self._encode_sentences(batch)  # equations 1 and 2
        sentences, weights = dropout(sentences), batch.base

        if "relevance" in batch.terms:  # equation 3
            relevance = self.scorer(sentences).sigmoid()
            errors = functional.mse_loss(relevance, batch.hits, reduction="none")
            terms["relevance"] = (errors * batch.relevance_weights).sum()
            relevance = relevance.detach() if self.recipe.detached_relevance else relevance
            weights = batch.base + (relevance * batch.gain).sum(1)

        eps = self.recipe.pooling.eps
        documents = ops.relevance_pool(sentences, weights, batch.document_offsets, eps=eps)  # equation 4

        if "transformation" in batch.terms:  # equation 5
            documents = documents.addmm(documents, self.deviation.T)
            terms["transformation"] = (self.deviation * self.deviation).sum()

        if "label" in batch.terms or "self_training" in batch.terms:  # equation 6
            logits = self.label_head(documents, dropout)
            losses = functional.cross_entropy(logits, batch.labels, ignore_index=UNKNOWN, reduction="none")
            terms["label"], terms["self_training"] = batch.side_means @ losses

        if "adversary" in batch.terms and self.recipe.stable:
            terms |= self.domain_head(documents, self.label_head(documents), batch, progress, dropout)
        elif "adversary" in batch.terms:  # equation 7
            logits = self.domain_head(
                ops.reverse_gradient(documents, self.recipe.schedule(progress)[0]), dropout
            )
            losses = functional.cross_entropy(logits, batch.sides, reduction="none")
            terms["adversary"] = (batch.side_means * losses).sum()
        return [terms[name] for name in batch.terms]

    def _encode_sentences(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The sentences, and the sum of the sides' reconstruction losses."""
        recipe, norm, reconstruction = self.recipe, None, None
        vectors = self.initial_vectors if self.tuned_vectors is None else self.tuned_vectors
        table = functional.embedding(batch.rows, vectors, sparse=True)
        if recipe.pooling.mark_keywords:
            table = table.addr(batch.marked, self.marker)
        if recipe.batch_norm:
            norm = ops.BatchNorm(self.scale, self.running_mean, self.running_var, eps=_NORM_EPS)
        if recipe.reconstruction:
            target = self.reconstruction_target.index_select(0, batch.rows)
            reconstruction = ops.Reconstruction(target, self.decoder.weight, self.decoder.bias)
        encoded = [
            ops.sentence_conv(
                *(table, part.tokens, part.offsets, self.filters, self.filter_bias),
                norm=norm,
                reconstruction=reconstruction and reconstruction._replace(sample=part.sample),
                dropout=recipe.dropout,
                dropout_per_word=not recipe.exact,
                seed=part.seed,
            )
            for part in batch.parts
        ]
        sentences, losses = zip(*encoded, strict=True)
        if len(encoded) == 1:  # A convolution of both sides stands for the mean of each.
            return sentences[0], batch.side_count * losses[0]
        return torch.cat(sentences), torch.add(*losses)

    @torch.no_grad()
    def export(self, state: dict[str, Tensor]) -> dict[str, NDArray[np.float32]]:
        """What prediction needs of a state dict, with batch norm folded into the filters."""
        filters, bias = state["filters"], state["filter_bias"]
        if self.recipe.batch_norm:
            factor = state["scale"] * (state["running_var"] + _NORM_EPS).rsqrt()
            filters, bias = filters * factor[:, None, None], bias - state["running_mean"] * factor
        tensors = {
            "marker": state["marker"],
            "filters": filters,
            "filter_bias": bias,
            "transform": state["deviation"] + torch.eye(len(bias), device=bias.device),
            **{name: value for name, value in state.items() if name.startswith(("scorer.", "label_head."))},
        }
        copies = {name: tensor.cpu().numpy().copy() for name, tensor in tensors.items()}
        tuned = state.get("tuned_vectors")
        return copies | {"vectors": (self.initial_vectors if tuned is None else tuned.clone()).cpu().numpy()}
