"""Whole trainings on a device, against the CPU on all its cores, with no setting changed. The texts are generated."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.classify.sets import write_zipf
from benchmarks.ops.workload import generated_reviews
from pyaan.data import synthetic
from pyaan.runtime import devices, machine

SOURCES, TEXT_LENGTH = 500, 280


def compare(title, train, test, args):
    """`train(device=...)` runs from the texts to the model."""
    places, models = {"device": args.device, "cpu": "cpu"}, {}

    def run(name):
        models[name] = train(device=places[name], progress=False)

    device, cpu = harness.race({name: partial(run, name) for name in places}, args.rounds).values()
    accuracies = (100 * models[name].evaluate(test).accuracy for name in ("cpu", "device"))
    harness.print_row(title, f"{cpu:.2f}", f"{device:.2f}", f"{cpu / device:.2f}x", *accuracies)


def poster(args):
    train = partial(pyaan.train, preset="paper")
    train(synthetic.reviews(200).train, source="product", device=args.device, epochs=2)  # loads the kernels
    with tempfile.TemporaryDirectory() as folder:
        path, test = Path(folder, "train.txt"), Path(folder, "test.txt")
        write_zipf(test, 2000, length=TEXT_LENGTH, seed=1)
        for texts in (args.tokens // TEXT_LENGTH // 30, args.tokens // TEXT_LENGTH):
            tokens = write_zipf(path, texts, length=TEXT_LENGTH)
            sources = np.arange(texts) % min(SOURCES, texts // 20)
            title = f"the poster's SCBow, {tokens / 1e6:.0f} million tokens"
            compare(title, partial(train, path, source=sources), test, args)


def aan(args, name="the AAN's defaults", **preset):
    """Reports with a review's worth of other words."""
    reports = synthetic.reports(args.texts)
    filler = generated_reviews(len(reports.train["text"]))["text"]
    texts = [f"{report} {more}" for report, more in zip(reports.train["text"], filler, strict=True)]
    train = partial(pyaan.train, label="carcinoma", target="necrosis", keywords=reports.keywords, **preset)
    train(synthetic.reports(200).train, device=args.device, epochs=2)  # loads the kernels
    title = f"{name}, {len(texts):,} texts of {np.mean([len(text.split()) for text in texts]):.0f} words"
    compare(title, partial(train, reports.train | {"text": texts}), reports.test, args)


def paper(args):
    aan(args, "the paper's AAN", preset="paper")


def main() -> None:
    # With fewer texts, the paper's adversary has too few steps.
    sizes = {"texts": 8000, "tokens": 100_000_000}
    parser = harness.parser(
        __doc__, sections=[aan, paper, poster], data=None, threads=None, rounds=1, **sizes
    )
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
