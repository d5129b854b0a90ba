"""The batches that the ops' benchmarks share, the machine's limits, and how rivals race on a device."""

import time
from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property

import numpy as np
import torch

from benchmarks import harness
from benchmarks.harness import Call
from pyaan.aan import sampling
from pyaan.aan.batches import RaggedBatch
from pyaan.aan.train import prepare
from pyaan.runtime import devices

STEPS = 3
TURN_SECONDS = {"cpu": 0.25, "cuda": 0.05}


def generated_reviews(count=2000):
    """Zipf's words in log-normal sentences, near the hotel reviews' sizes."""
    random = np.random.default_rng(0)
    ranks = np.cumsum(1 / np.arange(3, 20_003) ** 1.15)

    def sentence():
        words = np.searchsorted(ranks, ranks[-1] * random.random(1 + int(random.lognormal(2.65, 0.6))))
        return " ".join(f"w{word}" for word in words).capitalize() + "."

    texts = [" ".join(sentence() for _ in range(1 + int(random.lognormal(2.2, 0.7)))) for _ in range(count)]
    return {"text": texts, "room": random.integers(2, size=count).tolist()}


class Workload:
    def __init__(self, args: Namespace) -> None:
        self.args, self.device = args, devices.resolve(args.device)
        torch.set_num_threads(args.threads)
        # TF32 would round products to 10 bits, and the answers would differ.
        torch.set_float32_matmul_precision("highest")
        torch.backends.cudnn.allow_tf32 = False

    @cached_property
    def hotels(self):
        """The paper's recipe, its data, and the labelled and the target batch of a few steps."""
        if self.args.data is None:
            reviews, keywords = generated_reviews(), {"room": ["w40", "w50"], "service": ["w45", "w55"]}
        else:
            folder = self.args.data / "aspect" / "hotels_to_restaurants"
            reviews, keywords = folder / "hotels.jsonl.gz", folder / "keywords.json"
        task = {"label": "room", "target": "service", "keywords": keywords}
        data, recipe, _ = prepare(reviews, **task, preset="paper", threads=self.args.threads, progress=False)
        random = np.random.default_rng(0)
        sides = sampling.labelled_groups(data, None), sampling.target_texts(data)
        batches = [sampling.draw(groups, STEPS, recipe.batch_size, random) for groups in sides]
        return data, recipe, list(zip(*batches, strict=True))

    @cached_property
    def batch(self) -> RaggedBatch:
        """Both sides of the first step."""
        data, _, batches = self.hotels
        documents, aspects, _ = map(np.concatenate, zip(*batches[0], strict=True))
        arrays = data.corpus.batch(documents, aspects, False, np.zeros(len(documents), np.float32), 0)
        return RaggedBatch._make(torch.from_numpy(array).to(self.device) for array in arrays)

    def parameter(self, *shape: int) -> torch.Tensor:
        random = torch.Generator(self.device).manual_seed(sum(shape))
        return (0.1 * torch.randn(shape, generator=random, device=self.device)).requires_grad_()

    @cached_property
    def product_flops(self) -> float:
        """The faster of torch's and NumPy's products of large square matrices."""
        if self.device.type == "cuda":
            large = torch.randn(8192, 8192, device=self.device)
            return 2 * 8192**3 / _best_seconds(lambda: large @ large)
        square = torch.ones(1536, 1536)
        threads = {f"{blas}_NUM_THREADS": str(self.args.threads) for blas in ("OPENBLAS", "MKL")}
        seconds = harness.in_fresh_process(_numpy_product_seconds, 1536, environment=threads)
        return 2 * 1536**3 / min(seconds, _best_seconds(lambda: square @ square))

    def race(self, calls: Mapping[str, Call]) -> dict[str, float]:
        """Median seconds a call, by name, after one call to warm up."""
        for call in calls.values():
            call()
        return harness.race(calls, self.args.rounds, _one_turn)


def _one_turn(call: Call) -> tuple[int, float]:
    """The calls made, and the seconds of one.

    A quick call repeats, so that it pays little for the caches that its rival cleared.
    """

    def repeat() -> int:
        calls, end = 0, time.perf_counter() + TURN_SECONDS["cuda" if torch.cuda.is_initialized() else "cpu"]
        while time.perf_counter() < end:
            call()
            calls += 1
            if calls.bit_count() == 1:  # or the host could queue minutes of work for a GPU
                wait_for_gpu()
        wait_for_gpu()
        return calls

    wait_for_gpu()
    calls, seconds = harness.timed(repeat)
    return calls, seconds / calls


def wait_for_gpu() -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()


def _best_seconds(call: Call) -> float:
    call()
    return min(_one_turn(call)[1] for _ in range(3))


def _numpy_product_seconds(size: int) -> float:
    square = np.ones((size, size), np.float32)
    return _best_seconds(lambda: square @ square)


def peak_bytes(call: Call) -> float:
    if not torch.cuda.is_initialized():
        return harness.peak_rise(call)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    call()
    return torch.cuda.max_memory_allocated() - before


def kernel_seconds(call: Call, calls: int = 5) -> float:
    """For how long a call keeps the GPU busy, apart from the host's time."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(calls):
            call()
        wait_for_gpu()
    return 1e-6 * sum(event.self_device_time_total for event in profile.key_averages()) / calls


def report(
    title: str,
    seconds: Mapping[str, float],
    calls: Mapping[str, Call] | None = None,
    ours: Sequence[str] = ("pyaan",),
) -> None:
    """Prints a race. Each name in `ours` gets a column that says how many times faster it is.

    With the `calls`, it measures their memory too, and on a GPU their kernels alone.
    """
    columns = {"ms": {name: f"{1000 * own:.3f}" for name, own in seconds.items()}}
    columns |= {f"times {us}": {name: own / seconds[us] for name, own in seconds.items()} for us in ours}
    if calls and torch.cuda.is_initialized():
        busy = {name: kernel_seconds(call) for name, call in calls.items()}
        columns["kernels, ms"] = {name: f"{1000 * own:.3f}" for name, own in busy.items()}
        columns[f"times {ours[0]}'s"] = {name: own / busy[ours[0]] for name, own in busy.items()}
    if calls:
        columns["peak MB"] = {name: f"{peak_bytes(call) / 1e6:.0f}" for name, call in calls.items()}
    harness.print_head(title, *columns)
    for name in seconds:
        harness.print_row(name, *(column[name] for column in columns.values()))


def run(
    description: str, *sections: Callable[[Workload], None], data: str | None = "optional", rounds: int = 5
) -> None:
    parser = harness.parser(description, sections=sections, data=data, rounds=rounds)
    parser.add_argument("--device", default="cpu", help='"cpu" or "cuda"')
    work = Workload(parser.parse_args())
    for section in work.args.sections:
        section(work)
