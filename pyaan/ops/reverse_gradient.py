"""Gradient reversal (Ganin and Lempitsky, 2015)."""

from typing import Any

import torch
from torch import Tensor

from pyaan.ops.library import autograd_function, differentiable, widened


def reverse_gradient(values: Tensor, strength: float | Tensor = 1.0) -> Tensor:
    """Return a view of `values`, and multiply their gradient by `-strength`.

    `strength` gets no gradient. Under `torch.compile`, pass one that changes as a scalar tensor.
    """
    factor = None  # a strength that stays on the device
    if isinstance(strength, Tensor):
        if strength.dim():
            raise ValueError(f"reverse_gradient: strength must have shape [], got {list(strength.shape)}")
        factor, strength = strength.detach().to(values), 1.0
    traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    reverse = _for_transforms if traced else _usual
    result: Tensor = reverse(values, strength, factor)
    return result


def _save(ctx: Any, inputs: tuple[Tensor, float, Tensor | None], output: Tensor) -> None:
    _, ctx.strength, factor = inputs
    ctx.save_for_backward(factor)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
    (factor,) = ctx.saved_tensors
    # Autograd narrows the result to the input's type.
    return _backward_op(widened(grad), ctx.strength, widened(factor)), None, None


torch.library.register_fake("pyaan::reverse_gradient_backward", lambda grad, *_: grad.new_empty(grad.shape))
# Autograd makes the view itself, more quickly than Python can.
_usual, _for_transforms = autograd_function(lambda values, *_: values, _save, _backward)
# The backward pass is linear, and so is its own gradient.
_backward_op = differentiable("reverse_gradient_backward", _save, _backward)
