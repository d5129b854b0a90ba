"""SCBow's training by file format, beside busy processes, and by the number of threads."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import pyaan
from benchmarks import harness
from benchmarks.classify import accuracy, contenders, sets
from pyaan import _core
from pyaan.data import synthetic
from pyaan.runtime.machine import usable_cpus

SHAPES = {"long texts": (100_000, 280), "short texts": (700_000, 40)}  # texts, and words in each
CUT_SETS = ("imdb", "ag_news_20k", "shopping_zh", "tatoeba_lid")


def serial(args):
    """The share of a one-thread run that lies outside the loops which more threads would share."""
    harness.print_head("28 million tokens", "seconds", "% serial")
    for shape, (texts, length) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            sets.write_zipf(Path(folder, "train"), texts, length=length)
            runs = []
            for _ in range(args.rounds):
                before = _core.seconds_in_teams()
                seconds = harness.timed(partial(pyaan.train, Path(folder, "train"), threads=1))[1]
                runs.append((seconds, 100 * (1 - (_core.seconds_in_teams() - before) / seconds)))
        harness.print_row(shape, *map(statistics.median, zip(*runs, strict=True)))


def threads(args):
    """On 1, 2, 4... of this machine's cores. fastText has its quickest settings of equal accuracy."""
    counts = [2**power for power in range(usable_cpus().bit_length())]
    tuned, quickest = sets.TUNED["zipf"]
    systems = {"pyaan": (contenders.Pyaan, {}), "fastText": (contenders.FastText, tuned | quickest)}
    harness.print_head("seconds on so many threads", *counts, "% right on the most")
    for shape, (texts, length) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            files = Path(folder, "train"), Path(folder, "test")
            sets.write_zipf(files[0], texts, length=length)
            sets.write_zipf(files[1], 2000, length=length, seed=1)
            for name, system in systems.items():
                runs = [contenders.run(*system, *files, count) for count in counts]
                seconds = (f"{run['seconds']:.2f}" for run in runs)
                harness.print_row(f"{name}, {shape}", *seconds, 100 * runs[-1]["accuracy"])


def cut(args):
    """Accuracy with so many threads, which take turns on this machine's cores."""
    harness.print_head("accuracy", "1 thread", "16", "64")
    for name in CUT_SETS if args.data else ():
        train, test = (accuracy.read(args.data, name, part) for part in ("train", "test"))

        def mean(threads, train=train, test=test):
            with mock.patch("pyaan.runtime.machine.usable_cpus", return_value=threads):
                models = [pyaan.train(*train, threads=threads, seed=seed) for seed in range(args.seeds)]
            return 100 * statistics.mean(model.evaluate(*test).accuracy for model in models)

        harness.print_row(name, *map(mean, (1, 16, 64)))


def formats(args):
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, f"train.{name}") for name in ("txt", "jsonl", "csv")}
        if args.data:
            rows = list(zip(*accuracy.read(args.data, "ag_news_20k", "train"), strict=True)) * 10
        else:
            table = synthetic.reviews(200_000).train
            rows = list(zip(table["text"], table["label"], strict=True))
        harness.write_fasttext(paths["txt"], *zip(*rows, strict=True))
        paths["jsonl"].write_text("".join(json.dumps({"text": t, "label": y}) + "\n" for t, y in rows))
        with open(paths["csv"], "w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("text", "label"), *rows])
        calls = {name: partial(pyaan.train, path, threads=args.threads) for name, path in paths.items()}
        assert len({call().predict_proba(rows[0][0]).tobytes() for call in calls.values()}) == 1
        seconds = harness.race(calls, 3 * args.rounds)
    harness.print_head("time over that from fastText's format", "JSON Lines", "CSV")
    harness.print_row("training", *(f"{seconds[name] / seconds['txt']:.2f}x" for name in ("jsonl", "csv")))


def busy(args):
    reviews, reports = synthetic.reviews(40_000).train, synthetic.reports(1000)
    trainings = {
        "SCBow": partial(pyaan.train, reviews),
        "the AAN": partial(
            pyaan.train, reports.train, label="carcinoma", target="necrosis", keywords=reports.keywords
        ),
    }
    harness.print_head("beside four busy processes", "default threads' time over one thread's")
    with ExitStack() as stack:
        for _ in range(4):
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        for name, train in trainings.items():
            seconds = harness.race({n: partial(train, threads=n) for n in (None, 1)}, args.rounds)
            harness.print_row(name, f"{seconds[None] / seconds[1]:.2f}x")


def main() -> None:
    args = harness.parser(
        __doc__, sections=(formats, busy, threads, serial, cut), rounds=3, seeds=3
    ).parse_args()
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
