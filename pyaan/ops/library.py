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
    native._use_thread_pool(threads)
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
        native._use_thread_pool(0)


def as_int64(ids: Tensor) -> Tensor:
    """Widen integer ids. Any other dtype passes through, for the op to reject by name."""
    return ids.long() if ids.dtype in (torch.int32, torch.int16, torch.uint8) else ids


def widened(values: _MaybeTensor) -> _MaybeTensor:
    """Half precision, which autocast hands over, is computed in float32."""
    return (
        values.float() if values is not None and values.dtype in (torch.float16, torch.bfloat16) else values
    )


def narrowed(values: Tensor, dtype: torch.dtype) -> Tensor:
    """`values.to(dtype)`, but quicker when there is nothing to do."""
    return values if values.dtype is dtype else values.to(dtype)


def table_gradient(table: Tensor, rows: Tensor, values: Tensor, sparse: bool) -> Tensor:
    """A backward op's outputs as the gradient of `table`."""
    if not sparse:
        return values
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


def checked(name: str, op: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the op, and gives its errors their true kind."""
    try:
        return op(*arguments)
    except RuntimeError as error:
        # Recent releases of torch turn a check's ValueError into this. Only those start with the op's name.
        if str(error).startswith(f"{name}: "):
            raise ValueError(str(error)) from None
        # After a kernel's fault, CUDA refuses to allocate too. Waiting for the device raises that fault.
        if "out of memory" in str(error) and arguments[0].is_cuda:
            torch.cuda.current_stream(arguments[0].device).query()
        raise


def autograd_function(
    forward: Callable[..., Any], save: Callable[..., None], pull_back: Callable[..., Any]
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The usual form, and the one that torch.func and the compiler need, which takes twice as long to call."""

    class Usual(torch.autograd.Function):
        @staticmethod
        def forward(ctx: Any, *arguments: Any) -> Any:
            output = forward(*arguments)
            save(ctx, arguments, output)
            return output

        backward = staticmethod(pull_back)

    class ForTransforms(Usual):
        generate_vmap_rule = True

        @staticmethod
        def forward(*arguments: Any) -> Any:
            return forward(*arguments)

        @staticmethod
        def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
            save(ctx, inputs, output)

    # Function.apply only prepares for torch.func, and then calls this.
    return super(torch.autograd.Function, Usual).apply, ForTransforms.apply


def differentiable(name: str, save: Callable[..., None], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Gives an op its gradient, and returns the way to call the op.

    On a GPU a call's time is mostly the host's. So only the compiler goes by the registered gradient, which
    passes through the dispatcher twice.
    """
    op = getattr(native, name).default
    torch.library.register_autograd(op, backward, setup_context=save)

    def without_gradient(*arguments: Any) -> Any:
        with torch._C._AutoDispatchBelowAutograd():
            return op(*arguments)

    usual, for_transforms = autograd_function(without_gradient, save, backward)

    def call(*arguments: Any) -> Any:
        if torch._C._are_functorch_transforms_active():
            return checked(name, for_transforms, *arguments)
        if torch.compiler.is_compiling():
            return op(*arguments)
        return checked(name, usual if torch.is_grad_enabled() else without_gradient, *arguments)

    return call


def backward_op(name: str) -> Callable[..., Any]:
    """The op's backward pass. Left alone, torch would only warn, and leave it out of a second derivative."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError(f"{name} has no second derivative; pyaan.ops.reference.{name} has")

    return differentiable(f"{name}_backward", lambda ctx, inputs, output: None, refuse)
