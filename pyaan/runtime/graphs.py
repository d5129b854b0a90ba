"""Replays training steps as CUDA graphs, which spares the host the launch of each kernel."""

from __future__ import annotations

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Hashable

import torch
from torch import Tensor

from pyaan.runtime.distributed import Ranks

_MOST_AHEAD = 8  # replays, whose inputs wait in pinned memory
_CAPTURING = threading.Lock()  # A process can capture one graph at a time.


def capacity(size: int) -> int:
    """The next of 1, 2, 3, 4, 6, 8, 12..., so that batches padded to it share a few graphs."""
    unit = 1 << max(size.bit_length() - 2, 0)
    return -(-size // unit) * unit


def can_replay(ranks: Ranks) -> bool:
    """A graph cannot hold the ranks' exchanges, whose sizes vary."""
    return os.environ.get("PYAAN_CUDA_GRAPHS") == "1" and ranks.device.type == "cuda" and ranks.size == 1


class Graphs:
    """Runs steps on the ranks' device, and where it can, replays those that it has seen before.

    So whatever varies between steps of one key must be in their inputs or come from `noise`, and a step must
    leave its results in tensors that outlast it.
    """

    def __init__(self, ranks: Ranks, noise: torch.Generator) -> None:
        self._device, self._replays, self._noise = ranks.device, can_replay(ranks), noise
        self._inputs: dict[Hashable, Tensor] = {}
        self._graphs: dict[Hashable, torch.cuda.CUDAGraph] = {}
        self._pending: deque[torch.cuda.Event] = deque()

    def run(self, step: Callable[[Tensor], None], inputs: Tensor, key: Hashable) -> None:
        if not self._replays:
            return step(inputs.to(self._device, non_blocking=True))
        key = key, inputs.shape
        if key not in self._inputs:  # The first run sets up what cannot be captured, such as cuBLAS.
            self._inputs[key] = inputs.to(self._device, non_blocking=True, copy=True)
            return step(self._inputs[key])
        self._inputs[key].copy_(inputs, non_blocking=True)
        if key not in self._graphs:
            self._capture(step, key)
        self._graphs[key].replay()
        self._pending.append(torch.cuda.current_stream(self._device).record_event())
        if len(self._pending) > _MOST_AHEAD:
            self._pending.popleft().synchronize()

    def _capture(self, step: Callable[[Tensor], None], key: Hashable) -> None:
        # Nothing that a graph allocates outlives its replay, so all can share the first one's memory.
        pool = next((earlier.pool() for earlier in self._graphs.values()), None)
        with _CAPTURING, torch.cuda.device(self._device):
            graph = torch.cuda.CUDAGraph()
            if torch.__version__ < "2.14":  # Later ones find the generator themselves, and warn.
                graph.register_generator_state(self._noise)
            with torch.cuda.graph(graph, pool, _stream(self._device), capture_error_mode="thread_local"):
                step(self._inputs[key])
        self._graphs[key] = graph


@functools.cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    """One for all captures, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)
