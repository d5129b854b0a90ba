"""SCBow beside fastText and a linear SVM, from file to model. scbow_report.py turns the results into the docs."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import classification_sets
import contenders
import numpy as np
import pytest

ROUNDS = 3
SHORT_REPEATS = 3  # Runs of under a second are the noisiest.
SYSTEMS = [
    "fastText",
    "fastText, fastest",
    "linear SVM",
    "pyaan, preset",
    "pyaan",
    "pyaan, 1 thread",
    "pyaan, raw",
]
# A preset that falls this far behind fastText has a fault, and its time would mean nothing.
ACCURACY_SLACK = 0.01


def pytest_generate_tests(metafunc):
    if "race" in metafunc.fixturenames:
        names = classification_sets.REAL if metafunc.config.getoption("--data") else ["zipf"]
        metafunc.parametrize("race", names, indirect=True, scope="module")


class Replay:
    """A clock for pytest-benchmark that moves by the times measured in the contenders' own processes."""

    now = 0.0

    @classmethod
    def read(cls):
        return cls.now

    @classmethod
    def record(cls, benchmark, times):
        left = iter(times)
        benchmark.pedantic(lambda: setattr(cls, "now", cls.now + next(left)), rounds=len(times))


def memory_speed(threads):
    """Bytes a second that all threads together read from arrays far larger than the caches."""
    arrays = [np.ones(32 << 20, np.int64) for _ in range(threads)]
    times = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            list(pool.map(np.ndarray.max, arrays))
            times.append(time.perf_counter() - start)
    return sum(array.nbytes for array in arrays) / min(times)


def one_pass_seconds(path):
    piece, start = bytearray(1 << 20), time.perf_counter()
    with open(path, "rb", buffering=0) as file:
        while file.readinto(piece):
            pass
    return time.perf_counter() - start


@pytest.fixture(scope="module")
def race(request, data_folder, threads, tmp_path_factory):
    """Every system's results on one set. They take turns, so that a slow minute falls on all of them."""
    name, folder = request.param, tmp_path_factory.mktemp(request.param)
    source = data_folder / "classify" / name if data_folder else None
    files = classification_sets.prepare(source, folder) if source else classification_sets.generate(folder)
    tuned, faster = classification_sets.TUNED[name]
    runs = defaultdict(list)
    for seed in range(ROUNDS):

        def run(label, system, settings, threads=threads, files=files, full=False, seed=seed):
            runs[label].append(
                contenders.run(system, files.train, files.test, threads, settings, seed=seed, full=full)
            )

        run("fastText", "fasttext", tuned, full=seed == 0)
        run("pyaan, preset", "pyaan", contenders.as_preset(tuned), full=seed == 0)
        for repeat in range(SHORT_REPEATS):
            run("pyaan", "pyaan", {}, full=seed == repeat == 0)
            run("pyaan, 1 thread", "pyaan", {}, threads=1)
        if source:
            run(
                "pyaan, raw",
                "pyaan",
                {},
                files=classification_sets.Files(source / "train.txt.gz", source / "test.txt.gz"),
            )
        if faster:
            run("fastText, fastest", "fasttext", tuned | faster)
        if (
            seed == 0 and "minn" not in tuned
        ):  # Word features cannot tell languages apart at a tolerable cost.
            run("linear SVM", "svm", {})
    facts = {
        "set": name,
        "threads": threads,
        "tokens": len(Path(files.train).read_bytes().split()),
        "one_pass_seconds": one_pass_seconds(files.train),
        "memory_speed": memory_speed(threads),
    }
    return facts, runs


@pytest.mark.benchmark(timer=Replay.read)
@pytest.mark.parametrize("system", SYSTEMS)
def test_file_to_model(benchmark, race, system):
    facts, runs = race
    if not runs[system]:
        pytest.skip(f"{system} is not run on {facts['set']}")
    accuracy, peer_accuracy = (
        statistics.mean(run["accuracy"] for run in runs[name]) for name in (system, "fastText")
    )
    if system.startswith("pyaan"):
        assert accuracy > peer_accuracy - ACCURACY_SLACK
    benchmark.group = facts["set"]
    benchmark.extra_info |= runs[system][0] | facts | {"system": system, "accuracy": accuracy}
    Replay.record(benchmark, [run["seconds"] for run in runs[system]])


@pytest.mark.benchmark(timer=Replay.read)
def test_import(benchmark):
    script = "import time; start = time.perf_counter(); import pyaan; print(time.perf_counter() - start)"
    Replay.record(
        benchmark, [float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7)]
    )
