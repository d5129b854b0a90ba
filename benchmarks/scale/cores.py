"""SCBow's training by file format, on two cores, beside busy processes, and projected to many cores."""

import csv
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import pyaan
from benchmarks import harness
from benchmarks.classify import accuracy, sets
from pyaan import _core
from pyaan.data import synthetic

SHAPES = {"long texts": (100_000, 280), "short texts": (700_000, 40)}  # texts, and words in each
CUT_SETS = ("imdb", "ag_news_20k", "shopping_zh", "tatoeba_lid")
# Assumed for a machine with many cores.
MEETING_SECONDS, THREAD_START_SECONDS = 3e-6, 20e-6


class Inline:
    """Stands in for `Background`, since a rehearsal follows one thread. It times both sides of the overlap."""

    def __init__(self, threads):
        self.threads, self.calls = threads, 0.0

    def __enter__(self):
        self.entered = time.thread_time()
        return self

    def start(self, call):
        start = time.thread_time()
        call()
        self.calls += time.thread_time() - start

    def __exit__(self, *_):
        self.hidden = min(time.thread_time() - self.entered - self.calls, self.calls / self.threads)


def rehearsed(data, threads, **settings):
    """The model, the seconds that one core took to do all threads' parts, and `_core.rehearse`'s figures.

    The seconds leave out as much of the reading as tokenising would at least hide.
    """
    models, start, reading = [], time.thread_time(), Inline(threads)
    with (
        mock.patch("pyaan.runtime.machine.usable_cpus", return_value=threads),
        mock.patch("pyaan.scbow.corpus.Background", return_value=reading),
    ):
        figures = _core.rehearse(lambda: models.append(pyaan.train(*data, threads=threads, **settings)))
    return models[0], time.thread_time() - start - reading.hidden, *figures


def projection(args):
    heads = "on 2 threads, measured", "threads", "serial share", "µs between meetings", "projected"
    harness.print_head("speed over one thread's", *heads)
    for name, (texts, length) in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            sets.write_zipf(path := Path(folder, "train"), texts, length=length)
            real = harness.race({n: partial(pyaan.train, path, threads=n) for n in (1, 2)}, args.rounds)
            for threads in (16, 64):
                runs = [rehearsed([path], threads)[1:] for _ in range(args.rounds)]
                total, work, critical, meetings, starts = map(statistics.median, zip(*runs, strict=True))
                seconds = total - work + critical + meetings * MEETING_SECONDS + starts * THREAD_START_SECONDS
                cells = (
                    f"{(total - work) / real[1]:.1%}",
                    round(1e6 * critical / meetings),
                    f"{real[1] / seconds:.1f}x",
                )
                harness.print_row(name, f"{real[1] / real[2]:.2f}x", threads, *cells)


def cut(args):
    """Accuracy with the work cut as for so many threads."""
    harness.print_head("accuracy", "1 thread", "16", "64")
    for name in CUT_SETS if args.data else ():
        train, test = (accuracy.read(args.data, name, part) for part in ("train", "test"))

        def mean(threads, train=train, test=test):
            models = (rehearsed(train, threads, seed=seed)[0] for seed in range(args.seeds))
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
    args = harness.parser(__doc__, sections=(formats, busy, projection, cut), rounds=3, seeds=3).parse_args()
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
