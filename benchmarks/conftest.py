"""`pytest benchmarks`: pyaan's speed beside fastText and PyTorch. Each race checks the answers first."""

from collections import defaultdict
from pathlib import Path

import pytest

from benchmarks import harness

RACES = pytest.StashKey[dict]()


def pytest_addoption(parser):
    group = parser.getgroup("pyaan")
    group.addoption(
        "--data", type=Path, help="folder of real data sets (docs/benchmarks.md); default: generated text"
    )
    group.addoption("--threads", type=int, default=2, help="default: 2")
    group.addoption("--device", default="cpu", help='for the ops: "cpu" or "cuda"')
    group.addoption(
        "--compiled", action="store_true", help="race the ops against torch.compile too, which takes minutes"
    )


def pytest_configure(config):
    config.stash[RACES] = defaultdict(dict)


@pytest.fixture
def record(request, benchmark):
    """After a run of `benchmark`, enters it in a race. `measured` are further columns."""

    def enter(race, name, **measured):
        benchmark.group = race
        benchmark.extra_info.update(measured)
        if benchmark.stats:  # unless --benchmark-disable has left only the checks
            benchmark.stats.group = race
            request.config.stash[RACES][race][name] = {"ms": 1000 * benchmark.stats["median"], **measured}

    return enter


def pytest_terminal_summary(config):
    """The medians in Markdown, with each time's ratio to pyaan's."""
    for race, results in config.stash[RACES].items():
        ours = results.get("pyaan")
        columns = list(next(iter(results.values())))
        harness.print_head(race, *columns)
        for name, result in results.items():
            ratios = {
                key: f" ({result[key] / ours[key]:.1f}x)" for key in columns if ours and key.endswith("ms")
            }
            harness.print_row(name, *(f"{result[key]:.4g}{ratios.get(key, '')}" for key in columns))
