"""What a step of the AAN costs against the bytes that it exchanges: one process, and two ranks on loopback."""

import socket
import statistics
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import torch.distributed as dist

import pyaan
from benchmarks import harness
from pyaan.aan.step import NetworkTrainer
from pyaan.data import synthetic

TEXTS, WARM_UP, STEPS = 4096, 4, 16

Runs = dict[str, dict[str, Any]]  # by name, `pyaan.train`'s options or what a step cost


class EnoughSteps(Exception):
    pass


class Meter:
    """Wraps the AAN's step and torch's exchanges, for the rest of the process."""

    def __init__(self):
        self.seconds, self.bytes = [], 0
        NetworkTrainer.step = self.timing(NetworkTrainer.step)
        dist.all_reduce = self.counting(dist.all_reduce, 0)
        dist.all_gather = self.counting(dist.all_gather, 1)

    def timing(self, step):
        def timed(*arguments):
            if len(self.seconds) == WARM_UP:
                self.bytes = 0
            result, seconds = harness.timed(lambda: step(*arguments))
            self.seconds.append(seconds)
            if len(self.seconds) == WARM_UP + STEPS:
                raise EnoughSteps
            return result

        return timed

    def counting(self, exchange, sent):
        def counted(*arguments, **options):
            self.bytes += arguments[sent].nbytes
            return exchange(*arguments, **options)

        return counted

    def measure(self, data, **options):
        self.seconds = []
        try:
            pyaan.train(data, **options)
        except EnoughSteps:
            return {"seconds": statistics.median(self.seconds[WARM_UP:]), "bytes": self.bytes / STEPS}
        raise RuntimeError("training ended too soon")


def time_steps(data: harness.Table, runs: Runs, threads: int) -> Runs:
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    meter = Meter()
    return {name: meter.measure(data, threads=threads, **options) for name, options in runs.items()}


def on_ranks(count: int, *arguments: Any) -> Runs:
    """The first rank's `time_steps`, each rank having the environment that torchrun would give it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    group = {
        "WORLD_SIZE": str(count),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
    }

    def run(rank: int) -> Runs:
        return harness.in_fresh_process(time_steps, *arguments, environment=group | {"RANK": str(rank)})

    with ThreadPoolExecutor(count) as pool:
        first, *_ = pool.map(run, range(count))
    return first


def make_task(folder: Path | None) -> tuple[harness.Table, dict[str, Any]]:
    if folder is None:
        reports = synthetic.reports(TEXTS)
        return reports.train, {"label": "carcinoma", "target": "necrosis", "keywords": reports.keywords}
    folder = folder / "aspect" / "hotels_to_restaurants"
    hotels = harness.read_table(folder / "hotels.jsonl.gz")
    rows = [row for row, label in enumerate(hotels["room"]) if label][:TEXTS]
    data = {column: [hotels[column][row] for row in rows] for column in ("text", "room")}
    return data, {"label": "room", "target": "service", "keywords": folder / "keywords.json"}


def main() -> None:
    args = harness.parser(__doc__, threads=None).parse_args()
    data, task = make_task(args.data)
    runs = {"AAN": task, 'AAN, `preset="paper"`': task | {"preset": "paper"}}
    alone, threaded, ranks = (
        on_ranks(count, data, runs, threads) for count, threads in ((1, 1), (1, 2), (2, 1))
    )
    harness.print_head(
        "milliseconds a step", "1 thread", "2 threads", "2 ranks", "MB that a rank sends", "break-even link"
    )
    for name in runs:
        times = (1000 * run[name]["seconds"] for run in (alone, threaded, ranks))
        # A second rank saves at most half of the step, and the exchange must fit into that.
        gigabits = 8e-9 * ranks[name]["bytes"] / (alone[name]["seconds"] / 2)
        harness.print_row(name, *times, f"{ranks[name]['bytes'] / 1e6:.2f}", f"{gigabits:.1f} Gbit/s")


if __name__ == "__main__":
    main()
