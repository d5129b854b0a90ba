"""The network's weights and its convolution, on `pyaan.ops`.

Equation numbers are those of Zhang, Barzilay and Jaakkola (2017).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from pyaan.aan.batches import Words
from pyaan.aan.recipe import AANRecipe
from pyaan.ops import BatchNorm, Reconstruction
from pyaan.ops.sentence_conv import Pullback, sentence_conv_with_pullback

_WINDOW = 3
_NORM_EPS = 1e-6


class Dense(nn.Module):
    """A linear layer that starts from the run's own generator and leaves torch's alone."""

    def __init__(self, inputs: int, outputs: int, recipe: AANRecipe, generator: torch.Generator) -> None:
        super().__init__()
        self.weight = _uniform((outputs, inputs), recipe.initial_bound(inputs, outputs), generator)
        self.bias = nn.Parameter(torch.full((outputs,), 0.01))


class Head(nn.Module):
    """One hidden ReLU layer: the shape of the relevance scorer and of both classifiers."""

    def __init__(self, recipe: AANRecipe, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.hidden = Dense(recipe.hidden, recipe.hidden, recipe, generator)
        self.output = Dense(recipe.hidden, outputs, recipe, generator)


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
        convolution: Callable[..., tuple[Tensor, Tensor, Pullback]] = sentence_conv_with_pullback,
    ) -> None:
        super().__init__()
        self.recipe, self._convolution = recipe, convolution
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
        self.deviation = nn.Parameter(torch.zeros(hidden, hidden))  # the transformation minus the identity
        self.label_head = Head(recipe, classes, generator)
        self.domain_head = Head(recipe, 2, generator)

    def convolve(self, words: Words) -> tuple[Tensor, Tensor, Callable[[Tensor], dict[str, Tensor]]]:
        """The sentences, the reconstruction loss of equations 1 and 2, and the way back from the sentences' gradient.

        That gives gradients by their parameters' names. The tuned vectors' is only of the batch's rows.
        """
        recipe, tuned = self.recipe, self.tuned_vectors
        table = (self.initial_vectors if tuned is None else tuned).index_select(0, words.rows)
        if recipe.pooling.mark_keywords:
            table.addr_(words.marked, self.marker)
        norm = reconstruction = None
        names = ["filters", "filter_bias"]
        if recipe.batch_norm:
            norm = BatchNorm(self.scale, self.running_mean, self.running_var, eps=_NORM_EPS)
            names += ["scale"]
        if recipe.reconstruction:
            target, decoder = self.reconstruction_target.index_select(0, words.rows), self.decoder
            reconstruction = Reconstruction(target, decoder.weight, decoder.bias, words.sample)
            names += ["decoder.weight", "decoder.bias"]
        sentences, loss, pullback = self._convolution(
            *(table, words.tokens, words.offsets, self.filters, self.filter_bias),
            norm=norm,
            reconstruction=reconstruction,
            dropout=recipe.dropout,
            dropout_per_word=not recipe.exact,
            seed=words.seed,
        )

        def backward(of_sentences: Tensor) -> dict[str, Tensor]:
            of_table, *others = pullback(of_sentences, words.reconstruction_weight)
            gradients = dict(zip(names, others, strict=True))
            if recipe.pooling.mark_keywords:
                gradients["marker"] = torch.mv(of_table.T, words.marked)
            return gradients if tuned is None else gradients | {"tuned_vectors": of_table}

        return sentences, loss, backward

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
