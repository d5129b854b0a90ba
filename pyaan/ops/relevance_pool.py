"""Relevance-weighted pooling of sentences into documents."""

from typing import Any

import torch
from torch import Tensor

from pyaan.ops.library import as_int64, backward_op, differentiable, narrowed, widened


def relevance_pool(sentences: Tensor, relevance: Tensor, offsets: Tensor, *, eps: float = 1e-8) -> Tensor:
    """Each document's `sum(relevance * sentences) / (sum(relevance) + eps)`, as [B, H].

    A document with no sentences, or with all-zero relevance, pools to zeros. Where the divisor is
    exactly 0 the result and the gradients are zeros.

    Args:
        sentences: [S, H].
        relevance: [S].
        offsets: where each document starts in `sentences`, then S; [B + 1].
        eps: added to the divisor. A larger one also shrinks barely relevant documents.
    """
    if sentences.dtype is not relevance.dtype:
        dtype = torch.promote_types(sentences.dtype, relevance.dtype)
        sentences, relevance = sentences.to(dtype), relevance.to(dtype)
    pooled = _forward_op(widened(sentences), widened(relevance), as_int64(offsets), eps)
    return narrowed(pooled, sentences.dtype)


def _forward_shape(sentences: Tensor, relevance: Tensor, offsets: Tensor, eps: float) -> Tensor:
    return sentences.new_empty(offsets.shape[0] - 1, sentences.shape[1])


def _backward_shapes(
    grad_pooled: Tensor, sentences: Tensor, relevance: Tensor, *_: Any
) -> tuple[Tensor, Tensor]:
    return sentences.new_empty(sentences.shape), relevance.new_empty(relevance.shape)


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.eps = inputs
    ctx.save_for_backward(*tensors, output)


def _backward(ctx: Any, grad_pooled: Tensor) -> tuple[Tensor | None, ...]:
    gradients = _backward_op(grad_pooled, *ctx.saved_tensors, ctx.eps)
    return *gradients, None, None


torch.library.register_fake("pyaan::relevance_pool", _forward_shape)
torch.library.register_fake("pyaan::relevance_pool_backward", _backward_shapes)
_forward_op = differentiable("relevance_pool", _save, _backward)
_backward_op = backward_op("relevance_pool")
