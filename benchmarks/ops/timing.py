"""Times rivals in turns, and measures their peak memory and the machine's limits."""

import ctypes
import re
import statistics
import time
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits

_TURN_SECONDS = 0.25


def _clock():
    """The time once a GPU, if one is in use, has done all its work."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def one_turn(call):
    """Seconds per call. A quick call repeats, so that it pays little for the caches that its rival cleared."""
    calls, start = 0, _clock()
    while time.perf_counter() - start < _TURN_SECONDS:
        call()
        calls += 1
    return (_clock() - start) / calls


def race(benchmark, calls, rounds=5):
    """Median seconds per call, by name. They take turns, so that a busy moment slows them all.

    pytest-benchmark's own row shows single calls of the first.
    """
    seconds = {name: [] for name in calls}

    def one_round():
        for name, call in reversed(calls.items()):
            seconds[name].append(one_turn(call))

    for call in calls.values():
        call()
    benchmark.pedantic(next(iter(calls.values())), setup=one_round, rounds=rounds)
    return {name: statistics.median(times) for name, times in seconds.items()}


def peak_megabytes(call):
    """How far a call raises the resident size, once the allocator has given back what it can. Needs glibc."""
    if torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        call()
        return (torch.cuda.max_memory_allocated() - before) / 1e6

    def status(field):
        return int(re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6

    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    except (AttributeError, OSError):
        return float("nan")
    before = status("VmRSS")
    call()
    return status("VmHWM") - before


def _best_seconds(call):
    call()
    return min(one_turn(call) for _ in range(3))


def product_flops(threads, device):
    """The faster of torch's and NumPy's products of large square matrices."""
    if device.type == "cuda":
        large = torch.ones(8192, 8192, device=device)
        return 2 * 8192**3 / _best_seconds(lambda: large @ large)
    square = np.ones((1536, 1536), np.float32)
    tensor = torch.from_numpy(square)
    with threadpool_limits(threads, "blas"):
        seconds = min(_best_seconds(lambda: tensor @ tensor), _best_seconds(lambda: square @ square))
    return 2 * 1536**3 / seconds


def memory_bytes_per_second(device):
    """Bytes read plus bytes written, in a copy far larger than the caches."""
    source, target = torch.ones(2**26, device=device), torch.empty(2**26, device=device)
    return 2 * source.nbytes / _best_seconds(lambda: target.copy_(source))
