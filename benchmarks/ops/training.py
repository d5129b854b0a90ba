"""Whole trainings of both models on a device, against the CPU on all its cores. The texts are generated."""

import os
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.classify.sets import write_zipf
from benchmarks.ops.workload import generated_reviews
from pyaan.aan.train import train_aan
from pyaan.data import synthetic
from pyaan.runtime import devices, machine


def compare(title, train, test, args):
    """`train(device=...)` runs from the texts to the model."""
    places, models = {"cpu": "cpu", "device": args.device}, {}

    def run(name):
        models[name] = train(device=places[name], progress=False)

    train(device=args.device, progress=False, epochs=1)  # starts CUDA, and loads the kernels
    cpu, device = harness.race({name: partial(run, name) for name in places}, args.rounds).values()
    accuracies = [models[name].evaluate(test).accuracy for name in places]
    harness.print_row(
        title, f"{cpu:.2f}", f"{device:.2f}", f"{cpu / device:.2f}x", *(100 * a for a in accuracies)
    )


def scbow(args):
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train.txt"), Path(folder, "test.txt")
        write_zipf(test, 2000, seed=1)
        for texts in (args.texts // 10, args.texts):
            tokens = write_zipf(train, texts)
            compare(f"SCBow, {tokens / 1e6:.0f} million tokens", partial(pyaan.train, train), test, args)


def aan(args):
    """Reports with a review's worth of other words. The n-gram term is off: it is fitted on the CPU either way."""
    reports = synthetic.reports(args.texts // 50)
    filler = generated_reviews(len(reports.train["text"]))["text"]
    texts = [f"{report} {more}" for report, more in zip(reports.train["text"], filler, strict=True)]
    task = {"label": "carcinoma", "target": "necrosis", "keywords": reports.keywords, "ngrams": 0}
    words = np.mean([len(text.split()) for text in texts])
    for name, options in {"defaults": {}, "the paper's": {"preset": "paper", "epochs": 4}}.items():
        train = partial(train_aan, reports.train | {"text": texts}, **task, **options)
        compare(f"AAN, {name}, {len(texts):,} texts of {words:.0f} words", train, reports.test, args)
        if args.device != "cpu":
            with mock.patch.dict(os.environ, PYAAN_CUDA_GRAPHS="1"):
                compare("the same, replaying graphs", train, reports.test, args)


def main() -> None:
    parser = harness.parser(__doc__, sections=[scbow, aan], data=None, threads=None, rounds=1, texts=100_000)
    parser.add_argument("--device", default="cpu", help='"cpu" or "cuda"')
    args = parser.parse_args()
    devices.resolve(args.device)
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    places = f"{machine.usable_cpus()} cores", args.device
    harness.print_head(
        "training", *(f"{at}, s" for at in places), "speed-up", *(f"{at}, % right" for at in places)
    )
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
