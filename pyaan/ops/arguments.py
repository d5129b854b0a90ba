"""Argument types that the native ops and their references share."""

from typing import Literal, NamedTuple

from torch import Tensor

Normalize = Literal["sum", "mean", "l2"]


class BatchNorm(NamedTuple):
    """Batch normalisation over every token of one `sentence_conv` call.

    The convolution's bias is added after it. As in `torch.nn.functional.batch_norm`, training
    uses the batch's statistics and updates the running ones in place; evaluation reads them.
    """

    scale: Tensor
    """[H]"""
    running_mean: Tensor | None = None
    running_var: Tensor | None = None
    training: bool = True
    momentum: float = 0.1
    eps: float = 1e-5


class Reconstruction(NamedTuple):
    """A decoder, `tanh(weight @ dropout(hidden) + bias)`, that should recover `target[token]`."""

    target: Tensor
    """[V, C]. It gets no gradient. The AAN uses the tanh of its initial word vectors."""
    weight: Tensor
    """[C, H]"""
    bias: Tensor
    """[C]"""
    sample: Tensor | None = None
    """Increasing positions in `tokens` on which to estimate the loss; by default, all."""
