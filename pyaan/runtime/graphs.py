"""Replays training steps as CUDA graphs: launching a step's kernels takes several times as long as running them."""

from __future__ import annotations

import functools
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
    return ranks.device.type == "cuda" and ranks.size == 1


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
            return self._on_side_stream(lambda: step(self._inputs[key]))
        self._inputs[key].copy_(inputs, non_blocking=True)
        if key not in self._graphs:
            self._on_side_stream(lambda: self._capture(step, key))
        self._graphs[key].replay()
        self._pending.append(torch.cuda.current_stream(self._device).record_event())
        if len(self._pending) > _MOST_AHEAD:
            self._pending.popleft().synchronize()

    def _capture(self, step: Callable[[Tensor], None], key: Hashable) -> None:
        """Not by `torch.cuda.graph`, which first waits for the device and empties torch's caches."""
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self._noise)
        # Nothing that a graph allocates outlives its replay, so all can share the first one's memory.
        graph.capture_begin(next((earlier.pool() for earlier in self._graphs.values()), None), "thread_local")
        try:
            step(self._inputs[key])
        finally:
            graph.capture_end()
        self._graphs[key] = graph

    def _on_side_stream(self, call: Callable[[], None]) -> None:
        """The default stream cannot capture."""
        own, side = torch.cuda.current_stream(self._device), _side_stream(self._device)
        with _CAPTURING, torch.cuda.device(self._device), torch.cuda.stream(side):
            side.wait_stream(own)
            call()
            own.wait_stream(side)


@functools.cache
def _side_stream(device: torch.device) -> torch.cuda.Stream:
    """One for all runs, since cuBLAS keeps a workspace for each stream that it has met."""
    return torch.cuda.Stream(device)
