"""The ``device`` setting: from a name to a torch device, or to the reason why it cannot run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import SettingsError
from pyaan.runtime import distributed
from pyaan.runtime.machine import thread_count, torch_thread_count

if TYPE_CHECKING:
    import torch

# By a word in CUDA's reason why the kernels do not load.
_REMEDIES = {
    "memory": "it is full: free it, or name another",
    "busy": "another process holds it: name another",
    "driver": "update the NVIDIA driver, or reinstall pyaan with an older nvcc",
    "toolchain": "update the NVIDIA driver, or reinstall pyaan with this GPU in TORCH_CUDA_ARCH_LIST",
    "": "reinstall pyaan with this GPU in TORCH_CUDA_ARCH_LIST",
}
# torch's allocator, CUDA and pyaan.ops say the first, and cuBLAS the second. They share no type.
_OUT_OF_MEMORY = ("out of memory", "ALLOC_FAILED")


def resolve(name: str) -> torch.device:
    """The device to train on. Under torchrun, plain "cuda" is the GPU of the local rank."""
    import torch

    if name == "cpu":
        return torch.device("cpu")
    if problems := cuda_problems():
        raise SettingsError(f'device="{name}" cannot run: {"; ".join(problems)}')

    if name != "cuda":
        index = int(name.removeprefix("cuda:"))
    elif distributed.launched():
        index = int(os.environ.get("LOCAL_RANK", "0"))
    else:
        index = torch.cuda.current_device()
    if index >= torch.cuda.device_count():
        raise SettingsError(
            f'device="{name}" needs GPU {index}, but only {torch.cuda.device_count()} can be '
            "seen, numbered from 0 (see CUDA_VISIBLE_DEVICES)"
        )
    if problem := gpu_problem(index):
        raise SettingsError(f'device="{name}" cannot run: {problem}')
    return torch.device("cuda", index)


@contextmanager
def training_on(name: str, threads: int | None) -> Iterator[torch.device]:
    """The device, with torch's own defaults and the given thread count, whatever the caller had set."""
    import torch

    device, threads_before, dtype_before = resolve(name), torch.get_num_threads(), torch.get_default_dtype()
    # torchrun has already divided a machine's cores among its processes.
    keeps_threads = distributed.launched() and not threads
    torch.set_num_threads(torch_thread_count(threads_before if keeps_threads else thread_count(threads)))
    torch.set_default_dtype(torch.float32)
    try:
        with (
            # Naming a default device slows every call of torch, so it is done only to overrule another.
            nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"),
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast(device.type, enabled=False),
        ):
            yield device
    except RuntimeError as error:
        if not any(sign in str(error) for sign in _OUT_OF_MEMORY):
            raise
        remedy = "use less data or smaller sizes" + ', or device="cpu"' * (device.type != "cpu")
        raise SettingsError(f"{device} has too little memory for this training: {remedy}") from error
    finally:
        torch.set_default_dtype(dtype_before)
        torch.set_num_threads(threads_before)


def to_device(array: NDArray[Any], device: torch.device) -> torch.Tensor:
    """It does not wait for a GPU. On the CPU, a contiguous array is shared, not copied."""
    import torch

    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def cuda_build() -> str | None:
    """The toolkit and architectures of the CUDA kernels, or None if they were not compiled."""
    import torch

    import pyaan.ops  # noqa: F401  (loads the library)

    return str(torch.ops.pyaan_cuda.build()) if hasattr(torch.ops.pyaan_cuda, "build") else None


def cuda_problems() -> list[str]:
    """Each missing part of the way to any GPU, with its remedy. It touches no GPU."""
    import torch

    problems = []
    if cuda_build() is None:
        problems.append("pyaan was built without CUDA kernels (reinstall it with nvcc on PATH)")
    if torch.version.cuda is None:
        problems.append(f"torch {torch.__version__} has no CUDA support (install a CUDA build)")
    elif not torch.cuda.is_available():
        problems.append("torch finds no GPU (check the NVIDIA driver and CUDA_VISIBLE_DEVICES)")
    return problems


def gpu_problem(index: int) -> str | None:
    """Why the kernels cannot run on this one GPU, with the remedy."""
    import torch

    try:
        with torch.cuda.device(index):
            reason = torch.ops.pyaan_cuda.problem()
    except RuntimeError as error:  # selecting a GPU already takes some of its memory
        reason = str(error).partition("\n")[0]
    if not reason:
        return None
    remedy = next(remedy for word, remedy in _REMEDIES.items() if word in reason)
    return f"the kernels ({cuda_build()}) do not load on GPU {index}: {reason} ({remedy})"
