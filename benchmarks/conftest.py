"""Options that all benchmarks share."""

from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption(
        "--data", type=Path, help="folder of real data sets (docs/benchmarks.md); default: generated"
    )
    parser.addoption("--device", default="cpu", help='"cpu" or "cuda", for benchmarks/ops')
    parser.addoption("--threads", type=int, default=2, help="threads for pyaan and its peers alike")


@pytest.fixture(scope="session")
def data_folder(request):
    """None when the benchmarks should generate their own text."""
    return request.config.getoption("--data")


@pytest.fixture(scope="session")
def threads(request):
    return request.config.getoption("--threads")
