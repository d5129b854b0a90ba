"""Gradient reversal (Ganin and Lempitsky, 2015)."""

from typing import Any

import torch
from torch import Tensor

from pyaan.ops.library import differentiable, widened


def reverse_gradient(values: Tensor, strength: float | Tensor = 1.0) -> Tensor:
    """Return `values` unchanged, and multiply their gradient by `-strength`.

    `strength` gets no gradient. Under `torch.compile`, pass one that changes as a scalar tensor.
    """
    working = widened(values)
    factor = strength.detach().to(working) if isinstance(strength, Tensor) else working.new_full((), strength)
    result: Tensor = _forward_op(working, factor)
    return result.to(values.dtype)


def _shape(values: Tensor, strength: Tensor) -> Tensor:
    return values.new_empty(values.shape)


def _save(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
    ctx.save_for_backward(inputs[1])


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
    (strength,) = ctx.saved_tensors
    return grad * -strength, None


torch.library.register_fake("pyaan::reverse_gradient", _shape)
_forward_op = differentiable("reverse_gradient", _save, _backward)
