"""The ``device`` setting: from a name to a torch device, or to the reason why it cannot run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pyaan.errors import SettingsError
from pyaan.runtime import distributed
from pyaan.runtime.machine import thread_count

if TYPE_CHECKING:
    import torch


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
    return torch.device("cuda", index)


@contextmanager
def training_on(name: str, threads: int | None) -> Iterator[torch.device]:
    """The device, with gradients on and the given thread count, whatever the caller had set in torch."""
    import torch

    device, threads_before = resolve(name), torch.get_num_threads()
    # torchrun has already divided a machine's cores among its processes.
    keeps_threads = distributed.launched() and not threads
    torch.set_num_threads(threads_before if keeps_threads else thread_count(threads))
    try:
        with torch.inference_mode(False), torch.enable_grad(), torch.autocast(device.type, enabled=False):
            yield device
    except torch.OutOfMemoryError as error:
        raise SettingsError(
            f'{device} has too little memory for the encoded corpus and the model: use less data, or device="cpu"'
        ) from error
    finally:
        torch.set_num_threads(threads_before)


def cuda_build() -> str | None:
    """The toolkit and architectures of the CUDA kernels, or None if they were not compiled."""
    import torch

    import pyaan.ops  # noqa: F401  (loads the library)

    return str(torch.ops.pyaan_cuda.build()) if hasattr(torch.ops.pyaan_cuda, "build") else None


def cuda_problems() -> list[str]:
    """Each missing part of the way to a GPU, with its remedy. Empty when CUDA can run."""
    import torch

    problems = []
    if cuda_build() is None:
        problems.append("pyaan was built without CUDA kernels (reinstall it with nvcc on PATH)")
    if torch.version.cuda is None:
        problems.append(f"torch {torch.__version__} has no CUDA support (install a CUDA build)")
    elif not torch.cuda.is_available():
        problems.append("torch finds no GPU (check the NVIDIA driver and CUDA_VISIBLE_DEVICES)")
    if not problems and (reason := torch.ops.pyaan_cuda.problem()):
        problems.append(reason)
    return problems
