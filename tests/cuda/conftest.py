"""The `cuda` fixture: the CUDA kernels on a GPU, and on the host once tools/cuda-check has built them."""

import ctypes
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from pyaan.runtime import devices

# The CPU kernels' awkward cases serve here too.
sys.path.append(str(Path(__file__).parents[1] / "ops"))

HOST_LIBRARY = os.environ.get("PYAAN_CUDA_ON_HOST")


class UseCudaKernels(TorchDispatchMode):
    """Sends pyaan's ops to their CUDA bindings, although the tensors are on the CPU."""

    calls = 0

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace != "pyaan":
            return op(*args, **kwargs or {})
        self.calls += 1
        return op.redispatch(torch.DispatchKeySet(torch.DispatchKey.CUDA), *args, **kwargs or {})


class Kernels:
    def run(self, compute):
        """What compute(device) returns, on the CPU, after checking that a second run repeats it exactly."""
        results = []
        for second in (False, True):
            with self.active(second):
                result = compute(self.device)
                results.append(tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), result))
        torch.testing.assert_close(*results, rtol=0, atol=0, equal_nan=True)
        return results[0]


class OnHost(Kernels):
    """The second run reverses the order of blocks, warps and lanes."""

    device = "cpu"

    def __init__(self):
        assert devices.cuda_build() is None, "the host's kernels need an op library built with PYAAN_CUDA=0"
        self.library = ctypes.CDLL(HOST_LIBRARY)

    @contextmanager
    def active(self, second=False):
        self.library.pyaan_reverse_thread_order(second)
        with UseCudaKernels() as mode:
            yield
        assert mode.calls, "no op was called"


class OnGpu(Kernels):
    """The second run is on a stream of its own, on the last GPU while the first is current."""

    device = "cuda:0"

    @contextmanager
    def active(self, second=False):
        self.device = f"cuda:{torch.cuda.device_count() - 1 if second else 0}"
        with torch.cuda.stream(torch.cuda.Stream(self.device) if second else None), torch.cuda.device(0):
            yield
        torch.cuda.synchronize(self.device)


@pytest.fixture(scope="session")
def host():
    if not HOST_LIBRARY:
        pytest.skip("tools/cuda-check builds and runs the kernels on the host")
    return OnHost()


@pytest.fixture(scope="session")
def gpu():
    if problems := devices.cuda_problems():
        pytest.skip("; ".join(problems))
    torch.set_float32_matmul_precision("highest")  # NVIDIA's containers turn TF32 on
    return OnGpu()


@pytest.fixture(scope="session")
def cuda(request):
    return request.getfixturevalue("host" if HOST_LIBRARY else "gpu")
