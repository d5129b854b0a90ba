"""The network, on `pyaan.ops`. Equation numbers are those of Zhang, Barzilay and Jaakkola (2017)."""

from __future__ import annotations

from types import ModuleType
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from pyaan import ops as native_ops
from pyaan.aan.recipe import AANRecipe
from pyaan.aan.task import WHOLE_TEXT

_WINDOW = 3
_NORM_EPS = 1e-6
_RECONSTRUCT_EVERY = 8  # tokens, unless the recipe is exact


class RaggedBatch(NamedTuple):
    """T tokens, U distinct ones, S sentences, B documents and A aspects: see csrc/aan/batch.h."""

    rows: Tensor
    marked: Tensor
    tokens: Tensor
    sentence_offsets: Tensor
    document_offsets: Tensor
    aspects: Tensor
    mentions: Tensor
    hits: Tensor


class EncodedBatch(NamedTuple):
    documents: Tensor  # [B, H], after the transformation
    relevance: Tensor  # [S, A]
    reconstruction_loss: Tensor


class Dense(nn.Module):
    """A linear layer that starts from the run's own generator and leaves torch's alone."""

    def __init__(self, inputs: int, outputs: int, recipe: AANRecipe, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = _uniform((outputs, inputs), recipe.initial_bound(inputs, outputs), generator)
        self.bias = nn.Parameter(torch.full((outputs,), 0.01))

    def forward(self, values: Tensor) -> Tensor:
        return functional.linear(values, self.weight, self.bias)


class Head(nn.Module):
    """One hidden ReLU layer: the shape of the relevance scorer and of both classifiers."""

    def __init__(self, recipe: AANRecipe, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.hidden = Dense(recipe.hidden, recipe.hidden, recipe, generator)
        self.output = Dense(recipe.hidden, outputs, recipe, generator)

    def forward(self, values: Tensor, dropout: float = 0.0, noise: torch.Generator | None = None) -> Tensor:
        logits: Tensor = self.output(_dropout(self.hidden(values).relu(), dropout, noise))
        return logits


class Network(nn.Module):
    initial_vectors: Tensor
    reconstruction_target: Tensor
    base: Tensor
    gain: Tensor
    running_mean: Tensor
    running_var: Tensor

    def __init__(
        self,
        recipe: AANRecipe,
        vectors: NDArray[np.float32],
        aspects: int,
        classes: int,
        seed: int,
        ops: ModuleType = native_ops,
    ) -> None:
        super().__init__()
        self.recipe, self.ops = recipe, ops
        generator = torch.Generator().manual_seed(seed)
        width, hidden = vectors.shape[1], recipe.hidden

        self.register_buffer("initial_vectors", torch.from_numpy(vectors), persistent=False)
        self.register_buffer("reconstruction_target", self.initial_vectors.tanh(), persistent=False)
        self.tuned_vectors = nn.Parameter(self.initial_vectors.clone()) if recipe.fine_tune else None
        self.marker = _uniform((width,), 0.17 * recipe.pooling.mark_keywords, generator)
        self.filters = _uniform(
            (hidden, width, _WINDOW), recipe.initial_bound(width, hidden, _WINDOW), generator
        )
        self.filter_bias = nn.Parameter(torch.zeros(hidden))
        self.scale = _uniform((hidden,), hidden**-0.5, generator)
        self.register_buffer("running_mean", torch.zeros(hidden))
        self.register_buffer("running_var", torch.ones(hidden))
        self.decoder = Dense(hidden, width, recipe, generator)

        self.scorer = Head(recipe, aspects, generator)
        if not recipe.pooling.sigmoid:  # a ReLU output that starts below zero would never learn
            nn.init.constant_(self.scorer.output.bias, 0.5)
        self.register_buffer("base", torch.tensor(recipe.pooling.base, dtype=torch.float32), persistent=False)
        self.register_buffer("gain", torch.tensor(recipe.pooling.gain, dtype=torch.float32), persistent=False)

        self.deviation = nn.Parameter(torch.zeros(hidden, hidden))  # the transformation minus the identity
        self.label_head = Head(recipe, classes, generator)
        self.domain_head = Head(recipe, 2, generator)

    def encode(self, batch: RaggedBatch, noise: torch.Generator, seed: int) -> EncodedBatch:
        """One side of a training step, up to the heads. Batch norm sees this side alone."""
        recipe = self.recipe
        sentences, reconstruction_loss = self._encode_sentences(batch, seed)
        sentences = _dropout(sentences, recipe.dropout, noise)

        scores = self.scorer(sentences)
        relevance = scores.sigmoid() if recipe.pooling.sigmoid else scores.relu()
        weights = sentences.new_ones(len(sentences))
        if relevance.shape[1]:
            own = relevance.gather(1, batch.aspects.clamp(min=0)[:, None])[:, 0]
            by_aspect = self.base[batch.mentions] + self.gain[batch.mentions] * own
            weights = torch.where(batch.aspects == WHOLE_TEXT, weights, by_aspect)

        # Equation 4, then the transformation.
        documents = self.ops.relevance_pool(
            sentences, weights, batch.document_offsets, eps=recipe.pooling.eps
        )
        if recipe.transforms:
            documents = documents + functional.linear(documents, self.deviation)
        return EncodedBatch(documents, relevance, reconstruction_loss)

    def _encode_sentences(self, batch: RaggedBatch, seed: int) -> tuple[Tensor, Tensor]:
        """The convolution, and equations 1 and 2. The table holds only this batch's words."""
        recipe = self.recipe
        vectors = self.initial_vectors if self.tuned_vectors is None else self.tuned_vectors
        table = functional.embedding(batch.rows, vectors, sparse=True)
        if recipe.pooling.mark_keywords:
            table = torch.addr(table, batch.marked, self.marker)

        norm = reconstruction = None
        if recipe.batch_norm:
            norm = native_ops.BatchNorm(self.scale, self.running_mean, self.running_var, eps=_NORM_EPS)
        if recipe.reconstruction:
            sample = None
            if not recipe.exact:
                count = len(batch.tokens)
                first = min(seed % _RECONSTRUCT_EVERY, count)
                sample = torch.arange(first, count, _RECONSTRUCT_EVERY, device=table.device)
            target = self.reconstruction_target.index_select(0, batch.rows)
            reconstruction = native_ops.Reconstruction(target, self.decoder.weight, self.decoder.bias, sample)
        encoded: tuple[Tensor, Tensor] = self.ops.sentence_conv(
            table,
            batch.tokens,
            batch.sentence_offsets,
            self.filters,
            self.filter_bias,
            norm=norm,
            reconstruction=reconstruction,
            dropout=recipe.dropout,
            dropout_per_word=not recipe.exact,
            seed=seed,
        )
        return encoded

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


def _uniform(shape: tuple[int, ...], bound: float, generator: torch.Generator) -> nn.Parameter:
    return nn.Parameter(torch.empty(shape).uniform_(-bound, bound, generator=generator))


def _dropout(values: Tensor, rate: float, noise: torch.Generator | None) -> Tensor:
    if not rate:
        return values
    return values * torch.empty_like(values).uniform_(generator=noise).ge_(rate).div_(1 - rate)
