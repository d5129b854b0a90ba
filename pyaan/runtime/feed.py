"""Hands each step's arrays to a device in one copy, and can replay the step as a CUDA graph."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyaan.runtime.distributed import Ranks

Arrays = Mapping[str, NDArray[Any]]
_Plan = TypeVar("_Plan", bound=Hashable)

_DTYPES = {np.dtype(np.int64): torch.int64, np.dtype(np.float32): torch.float32}
_ALIGNMENT = 16  # bytes: the widest load of a kernel


def wants_graphs(ranks: Ranks) -> bool:
    """A graph cannot hold the ranks' exchanges, whose sizes vary."""
    return os.environ.get("PYAAN_CUDA_GRAPHS") == "1" and ranks.device.type == "cuda" and ranks.size == 1


class Feed:
    """Calls `compute(plan, tensors)` with the arrays on the device.

    With `graphs`, a call whose plan and shapes were seen before replays that call's kernels. So all else that
    varies must be in the arrays or come from `noise`, and `compute` must leave its results in lasting tensors.
    """

    def __init__(self, noise: torch.Generator, graphs: bool) -> None:
        self._noise, self._device, self._replays = noise, noise.device, graphs and noise.device.type == "cuda"
        self._inputs: dict[Hashable, Tensor] = {}
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}

    def run(
        self, compute: Callable[[_Plan, list[dict[str, Tensor]]], None], plan: _Plan, groups: Sequence[Arrays]
    ) -> None:
        arrays = [array for group in groups for array in group.values()]
        starts = np.cumsum([0, *(array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays)]).tolist()
        packed = torch.empty(
            starts[-1], dtype=torch.uint8, device="cpu", pin_memory=self._device.type == "cuda"
        )
        memory = packed.numpy()
        for array, start in zip(arrays, starts, strict=False):
            np.ndarray(array.shape, array.dtype, memory, start)[...] = array

        def call(inputs: Tensor) -> None:
            typed, start = {dtype: inputs.view(own) for dtype, own in _DTYPES.items()}, iter(starts)
            compute(
                plan, [{name: _view(typed[a.dtype], a, next(start)) for name, a in g.items()} for g in groups]
            )

        if not self._replays:
            return call(packed.to(self._device, non_blocking=True))
        key = plan, *(array.shape for array in arrays)
        if key not in self._inputs:  # the first call also warms up what cannot be captured, such as cuBLAS
            self._inputs[key] = packed.to(self._device, non_blocking=True)
            return call(self._inputs[key])
        inputs = self._inputs[key].copy_(packed, non_blocking=True)
        if key not in self._graphs:
            self._graphs[key] = self._capture(lambda: call(inputs))
        self._graphs[key].replay()

    def _capture(self, call: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._noise)
        # Nothing that a graph allocates outlives its replay, so all can share the first one's memory.
        pool = next((earlier.pool() for earlier in self._graphs.values()), None)
        with torch.cuda.graph(graph, pool, torch.cuda.Stream(self._device)):
            call()
        return graph


def _view(values: Tensor, like: NDArray[Any], start: int) -> Tensor:
    strides = [1] * like.ndim
    for axis in range(like.ndim - 1, 0, -1):
        strides[axis - 1] = strides[axis] * like.shape[axis]
    return values.as_strided(like.shape, strides, start // like.itemsize)
