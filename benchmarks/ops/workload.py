"""The workload that the ops' benchmarks share, and the table that they print."""

import numpy as np
import pytest
import timing
import torch

from pyaan.aan import sampling
from pyaan.aan.train import prepare
from pyaan.runtime import devices

_STEPS = 3
_LINES = pytest.StashKey[list]()


@pytest.fixture(scope="package", autouse=True)
def torch_threads(threads):
    previous = torch.get_num_threads()
    torch.set_num_threads(threads)
    yield
    torch.set_num_threads(previous)


@pytest.fixture(scope="package")
def device(request):
    # cuDNN would otherwise round the padded rival's convolution to 10 bits, and the answers would differ.
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield devices.resolve(request.config.getoption("--device"))


def generated_reviews(count=2000):
    """Zipf's words in log-normal sentences, near the hotel reviews' sizes."""
    random = np.random.default_rng(0)
    ranks = np.cumsum(1 / np.arange(3, 20_003) ** 1.15)

    def sentence():
        words = np.searchsorted(ranks, ranks[-1] * random.random(1 + int(random.lognormal(2.65, 0.6))))
        return " ".join(f"w{word}" for word in words).capitalize() + "."

    texts = [" ".join(sentence() for _ in range(1 + int(random.lognormal(2.2, 0.7)))) for _ in range(count)]
    return {"text": texts, "room": random.integers(2, size=count).tolist()}


@pytest.fixture(scope="package")
def hotels(data_folder, threads):
    """The paper's recipe, its data, and the labelled and the target batch of a few steps."""
    if data_folder is None:
        reviews, keywords = generated_reviews(), {"room": ["w40", "w50"], "service": ["w45", "w55"]}
    else:
        folder = data_folder / "aspect" / "hotels_to_restaurants"
        reviews, keywords = folder / "hotels.jsonl.gz", folder / "keywords.json"
    task = {"label": "room", "target": "service", "keywords": keywords}
    data, recipe, _ = prepare(reviews, **task, preset="paper", threads=threads, progress=False)
    random = np.random.default_rng(0)
    sides = sampling.labelled_groups(data, None), sampling.target_texts(data)
    batches = [sampling.draw(groups, _STEPS, recipe.batch_size, random) for groups in sides]
    return data, recipe, list(zip(*batches, strict=True))


@pytest.fixture(scope="package")
def product_flops(threads, device):
    return timing.product_flops(threads, device)


@pytest.fixture(scope="package")
def memory_speed(device):
    return timing.memory_bytes_per_second(device)


@pytest.fixture
def report(request, benchmark):
    """Prints a race. Each name in `ours` gets a column that says how many times faster it is."""

    def add(title, seconds, ours=("pyaan",), megabytes=None):
        lines = request.config.stash.setdefault(_LINES, [])
        lines += ["", f"{request.node.name}: {title}"]
        for name, time in seconds.items():
            ratios = "".join(f"{time / seconds[own]:8.1f}x" for own in ours)
            memory = f"{megabytes[name]:8.0f} MB" if megabytes else ""
            lines.append(f"  {name:28}{1000 * time:10.3f} ms{ratios}{memory}")
        benchmark.extra_info.update(seconds=seconds, peak_megabytes=megabytes, title=title)

    return add


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(_LINES, []):
        terminalreporter.write_line(line)
