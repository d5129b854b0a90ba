"""Loads the op library, and holds the conversions that every op's wrapper needs."""

from pathlib import Path
from typing import NoReturn

import torch
from torch import Tensor

_PATH = Path(__file__).parent.parent / "_ops.abi3.so"
if not _PATH.exists():
    raise ImportError(f"pyaan's op library is not built ({_PATH}): run `pip install .`")
torch.ops.load_library(str(_PATH))

native = torch.ops.pyaan


def as_int64(ids: Tensor) -> Tensor:
    """Widen integer ids. Any other dtype passes through, for the op to reject by name."""
    return ids.long() if ids.dtype in (torch.int32, torch.int16, torch.uint8) else ids


def working_dtype(dtype: torch.dtype) -> torch.dtype:
    """Half precision, which autocast hands over, is computed in float32."""
    return torch.float32 if dtype in (torch.float16, torch.bfloat16) else dtype


def table_gradient(table: Tensor, rows: Tensor, values: Tensor, sparse: bool) -> Tensor:
    """A backward op's outputs as the gradient of `table`."""
    if not sparse:
        return values
    return torch.sparse_coo_tensor(rows[None], values, table.shape, check_invariants=False)


def refuse_second_derivative(op: str) -> None:
    """Left alone, torch would only warn, and leave the op's term out of a second derivative."""

    def refuse(*_: object) -> NoReturn:
        raise RuntimeError(f"{op} has no second derivative; pyaan.ops.reference.{op} has")

    torch.library.register_autograd(f"pyaan::{op}_backward", refuse)
