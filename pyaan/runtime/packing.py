"""Arrays end to end in one buffer, so that they reach a device in one copy."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Arrays = Mapping[str, NDArray[Any]]

_DTYPES = {np.dtype(np.int64): torch.int64, np.dtype(np.float32): torch.float32}
_ALIGNMENT = 16  # bytes: the widest load of a kernel


class Field(NamedTuple):
    name: str
    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int  # Both count elements.


Layout = tuple[tuple[Field, ...], ...]


def pack(groups: Sequence[Arrays], pinned: bool) -> tuple[Tensor, Layout]:
    arrays = [array for group in groups for array in group.values()]
    starts = [0, *accumulate(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)]
    buffer = torch.empty(starts[-1], dtype=torch.uint8, device="cpu", pin_memory=pinned)
    memory, places = buffer.numpy(), iter(starts)

    def put(name: str, array: NDArray[Any]) -> Field:
        start, size = next(places), array.itemsize
        copy = np.ndarray(array.shape, array.dtype, memory, start)
        copy[...] = array
        strides = tuple(stride // size for stride in copy.strides)
        return Field(name, _DTYPES[array.dtype], array.shape, strides, start // size)

    return buffer, tuple(tuple(put(*item) for item in group.items()) for group in groups)


def unpack(buffer: Tensor, layout: Layout) -> list[dict[str, Tensor]]:
    typed = {dtype: buffer.view(dtype) for dtype in _DTYPES.values()}
    return [{f.name: typed[f.dtype].as_strided(f.shape, f.strides, f.start) for f in own} for own in layout]
