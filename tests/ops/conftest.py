import pytest
import torch

from pyaan.ops.library import native

INSTRUCTION_SETS = ["baseline", "avx2", "avx512"]


@pytest.fixture(params=INSTRUCTION_SETS)
def instruction_set(request):
    try:
        previous = native._use_instruction_set(INSTRUCTION_SETS.index(request.param))
    except (ValueError, RuntimeError):  # by torch's release
        pytest.skip(f"this CPU has no {request.param}")
    yield
    native._use_instruction_set(previous)


@pytest.fixture
def set_threads():
    previous = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(previous)
