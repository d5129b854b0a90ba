"""What a training step costs against the bytes that it exchanges: one process, and two ranks on loopback."""

import gzip
import itertools
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pyaan
from pyaan.data import synthetic

SCRIPT = Path(__file__).with_name("time_steps.py")
TEXTS = 4096


def make_task(data_folder):
    if data_folder is None:
        reports = synthetic.reports(TEXTS)
        data, aspects, keywords = reports.train, ("carcinoma", "necrosis"), reports.keywords
    else:
        folder, aspects = data_folder / "aspect" / "hotels_to_restaurants", ("room", "service")
        with gzip.open(folder / "hotels.jsonl.gz") as lines:
            labelled = (row for row in map(json.loads, lines) if row["room"])
            rows = list(itertools.islice(labelled, TEXTS))
        data = {column: [row[column] for row in rows] for column in ("text", "room")}
        keywords = str(folder / "keywords.json")
    aan = {"label": aspects[0], "target": aspects[1], "keywords": keywords}
    runs = {
        "SCBow": {"label": aspects[0]},
        "AAN": aan,
        "AAN, paper": aan | {"preset": "paper"},
    }
    return {"data": data, "runs": runs}


def run_ranks(count, *arguments):
    """Starts the script `count` times, in the environment that torchrun would give it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    group = {
        "WORLD_SIZE": str(count),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": "lo",
    }
    ranks = [
        subprocess.Popen([sys.executable, SCRIPT, *arguments], env=os.environ | group | {"RANK": str(rank)})
        for rank in range(count)
    ]
    assert [rank.wait() for rank in ranks] == [0] * count


def test_step_cost(benchmark, capsys, tmp_path, data_folder):
    task, task_file, result = make_task(data_folder), tmp_path / "task.json", tmp_path / "result.json"
    task_file.write_text(json.dumps(task))

    def measure(ranks, threads):
        run_ranks(ranks, task_file, str(threads), result)
        return json.loads(result.read_text())

    alone, threaded, ranks = measure(1, threads=1), measure(1, threads=2), measure(2, threads=1)
    options = task["runs"]["SCBow"] | {"threads": 1}
    native = benchmark.pedantic(pyaan.train, [task["data"]], options, rounds=3)
    benchmark.extra_info.update(alone=alone, threaded=threaded, ranks=ranks)

    with capsys.disabled():
        print(
            f"\n{'ms a step':28}{'1 thread':>10}{'2 threads':>11}{'2 ranks':>9}{'MB sent':>9}{'break-even':>15}"
        )
        for name, one in alone.items():
            times = [1000 * run[name]["seconds"] for run in (alone, threaded, ranks)]
            # A second rank saves at most half of the step, and the exchange must fit into that.
            gigabits = 8e-9 * ranks[name]["bytes"] / (one["seconds"] / 2)
            print(f"{name:28}{times[0]:10.1f}{times[1]:11.1f}{times[2]:9.1f}", end="")
            print(f"{ranks[name]['bytes'] / 1e6:9.2f}{gigabits:8.1f} Gbit/s")
        print(
            f"SCBow's native loop is timed below: reading and {len(native.history_)} epochs, on one thread."
        )
