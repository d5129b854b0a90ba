"""The ``device`` setting: from a name to a torch device, or to the reason why it cannot run."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from pyaan import distributed
from pyaan.errors import SettingsError

if TYPE_CHECKING:
    import torch


def check_name(name: str) -> None:
    """Refuse anything but "cpu", "cuda" and "cuda:N", without importing torch."""
    if not isinstance(name, str) or not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]*))?", name):
        raise SettingsError(f'device must be "cpu", "cuda" or "cuda:N", got {name!r}')


def resolve(name: str) -> torch.device:
    """The device to train on. Under torchrun, plain "cuda" is the GPU of the local rank."""
    check_name(name)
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


def has_cuda_kernels() -> bool:
    """Whether the op library was built with nvcc."""
    import torch

    import pyaan.ops  # noqa: F401  (loads the library)

    return hasattr(torch.ops.pyaan_cuda, "build")


def cuda_problems() -> list[str]:
    """Each missing part of the way to a GPU, with its remedy. Empty when CUDA can run."""
    import torch

    problems = []
    if not has_cuda_kernels():
        problems.append("pyaan was built without CUDA kernels (reinstall it with nvcc on PATH)")
    if torch.version.cuda is None:
        problems.append(f"torch {torch.__version__} has no CUDA support (install a CUDA build)")
    elif not torch.cuda.is_available():
        problems.append("torch finds no GPU (check the NVIDIA driver and CUDA_VISIBLE_DEVICES)")
    if not problems and (reason := torch.ops.pyaan_cuda.problem()):
        problems.append(reason)
    return problems
