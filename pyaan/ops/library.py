"""Loads the op library, and holds the conversions that every op's wrapper needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any, NoReturn, TypeVar

import torch
from torch import Tensor

_LIBRARY = find_spec("pyaan._ops")  # Its file's ending depends on the Python that built it.
if _LIBRARY is None:
    raise ModuleNotFoundError(
        "pyaan was built without its torch ops: run `pip install .` without PYAAN_OPS=0"
    )
torch.ops.load_library(_LIBRARY.origin)

native = torch.ops.pyaan

_MaybeTensor = TypeVar("_MaybeTensor", Tensor, Tensor | None)


@contextmanager
def threads_to_ops() -> Iterator[None]:
    """Takes torch's threads from it, and gives pyaan's ops as many, which a busy machine does not hold up."""
    threads = torch.get_num_threads()
    native._use_crew(threads)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        native._use_crew(0)


def as_int64(ids: Tensor) -> Tensor:
    """Widen integer ids. Any other dtype passes through, for the op to reject by name."""
    return ids.long() if ids.dtype in (torch.int32, torch.int16, torch.uint8) else ids


def widened(values: _MaybeTensor) -> _MaybeTensor:
    """Half precision, which autocast hands over, is computed in float32."""
    return (
        values.float() if values is not None and values.dtype in (torch.float16, torch.bfloat16) else values
    )


def table_gradient(table: Tensor, rows: Tensor, values: Tensor, sparse: bool) -> Tensor:
    """A backward op's outputs as the gradient of `table`."""
    if not sparse:
        return values
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


def checked(name: str, op: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the op. Recent releases of torch turn the ValueError of its checks into a RuntimeError.

    Only those checks' messages start with the op's name.
    """
    try:
        return op(*arguments)
    except RuntimeError as error:
        if str(error).startswith(f"{name}: "):
            raise ValueError(str(error)) from None
        raise


def differentiable(name: str, save: Callable[..., None], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Registers an op's gradient, and returns the way to call the op."""
    op = getattr(native, name).default
    torch.library.register_autograd(op, backward, setup_context=save)

    # torch.func does not take a registered gradient, and this form costs more a call.
    class ForTransforms(torch.autograd.Function):
        generate_vmap_rule = True

        @staticmethod
        def forward(*arguments: Any) -> Any:
            return op(*arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            save(ctx, inputs, output)

        @staticmethod
        def backward(ctx: Any, *gradients: Any) -> Any:
            return backward(ctx, *gradients)

    def call(*arguments: Any) -> Any:
        return checked(
            name, ForTransforms.apply if torch._C._are_functorch_transforms_active() else op, *arguments
        )

    return call


def backward_op(name: str) -> Callable[..., Any]:
    """The op's backward pass. Left alone, torch would only warn, and leave it out of a second derivative."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError(f"{name} has no second derivative; pyaan.ops.reference.{name} has")

    return differentiable(f"{name}_backward", lambda ctx, inputs, output: None, refuse)
