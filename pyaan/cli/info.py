"""Show what was built and what it can run on.

With a usable GPU, it also checks each op there against the CPU, and fails if one disagrees.
"""

import argparse
import platform
from importlib.util import find_spec

import pyaan
from pyaan import _core
from pyaan.errors import PyaanError
from pyaan.runtime import devices, machine


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command takes none."""


def run(args: argparse.Namespace) -> None:
    _show("pyaan", pyaan.__version__)
    _show("Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}")
    _show("CPU kernels", f"{_core.active_isa()} (this CPU can run {', '.join(_core.available_isas())})")
    _show("CPU threads", str(machine.usable_cpus()))
    if not (find_spec("torch") and find_spec("pyaan._ops")):
        _show("torch ops", "not built, or torch is not installed: the AAN predicts, but cannot be trained")
        return
    import torch

    _show("torch", torch.__version__)
    _show("CUDA kernels", devices.cuda_build() or "not built")
    if problems := devices.cuda_problems():
        _show("GPU", f"unusable: {'; '.join(problems)}")
        return
    usable = []
    for index in range(torch.cuda.device_count()):
        major, minor = torch.cuda.get_device_capability(index)
        _show(f"GPU {index}", f"{torch.cuda.get_device_name(index)} (sm_{major}{minor})")
        if problem := devices.gpu_problem(index):
            _show("", f"unusable: {problem}")
        else:
            usable.append(f"cuda:{index}")
    if usable:
        check_ops(usable[0])


def check_ops(device: str) -> None:
    import torch

    from pyaan.ops import self_check

    # NVIDIA's containers turn TF32 on, and its rounding alone would exceed the tolerance.
    torch.set_float32_matmul_precision("highest")
    expected = self_check.results_on("cpu")
    wrong = []
    for op, found in self_check.results_on(device).items():
        error = self_check.largest_error(found, expected[op])
        agrees = error <= self_check.TOLERANCE
        _show(op, f"{'agrees with' if agrees else 'DIFFERS from'} the CPU (relative error {error:.0e})")
        if not agrees:
            wrong.append(op)
    if wrong:
        raise PyaanError(f'the GPU and the CPU disagree on {", ".join(wrong)}: train with device="cpu"')


def _show(name: str, value: str) -> None:
    print(f"{name:<18}{value}", flush=True)
