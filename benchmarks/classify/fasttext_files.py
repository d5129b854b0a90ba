"""Batch prediction with a model that fastText trained: pyaan beside fastText, on the same file."""

import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import fasttext
import numpy as np

import pyaan
import pyaan.fasttext
from benchmarks import harness
from benchmarks.classify import sets
from pyaan.data import synthetic

TUTORIAL = {"lr": 0.5, "epoch": 10, "wordNgrams": 2, "bucket": 200_000, "dim": 50}
MODELS = {
    "imdb": ("imdb", {"epoch": 2, "lr": 0.5}),
    "ag_news-bigrams": ("ag_news_20k", {"wordNgrams": 2, "lr": 0.5}),
    "banking77-ns": ("banking77", TUTORIAL | {"loss": "ns"}),
    "cooking-softmax": ("cooking", TUTORIAL | {"epoch": 5, "lr": 1.0}),
    "cooking-hs": ("cooking", TUTORIAL | {"loss": "hs"}),
    "cooking-ova": ("cooking", TUTORIAL | {"epoch": 5, "loss": "ova"}),
    "langid-hs-ftz": (
        "langid",
        {"loss": "hs", "dim": 16, "minn": 2, "maxn": 4, "bucket": 500_000, "lr": 1.0},
    ),
}


def read(data: Path | None, name: str, part: str) -> harness.Table:
    if data is None:
        return synthetic.reviews(20_000, seed=len(part)).train
    return harness.read_table(getattr(sets.raw(data, name), part))


def measure(name: str, folder: Path, args: Namespace) -> None:
    set_name, settings = MODELS[name]
    train, path = read(args.data, set_name, "train"), folder / "model"
    harness.write_fasttext(folder / "train", train["text"], train["label"])
    peer = fasttext.train_supervised(str(folder / "train"), thread=args.threads, verbose=0, **settings)
    if name.endswith("ftz"):
        peer.quantize(cutoff=20_000, qnorm=True)
    peer.save_model(str(path))
    one, many, drop_in = pyaan.load(path), pyaan.load(path), pyaan.fasttext.load_model(path)
    one.threads, many.threads, drop_in.model.threads = 1, args.threads, args.threads
    path.unlink()
    texts = list(read(args.data, set_name, "test")["text"][:10_000])

    labels, probabilities = peer.predict(texts)
    our_labels, our_probabilities = drop_in.predict(texts)
    other_labels = sum(ours != theirs for ours, theirs in zip(our_labels, labels, strict=True))
    apart = np.count_nonzero(np.abs(np.subtract(our_probabilities, probabilities)) > 1e-4)
    # Rounding now and then tips a logit over a step of the sigmoid that "ova" and "ns" use.
    allowed = len(texts) / 1000 if settings.get("loss") in ("ova", "ns") else 0
    assert max(other_labels, apart) <= allowed, f"{other_labels} labels and {apart} probabilities differ"

    calls = {
        "peer": peer.predict,
        "one": one.predict_top,
        "many": many.predict_top,
        "drop-in": drop_in.predict,
    }
    theirs, *ours = harness.race(
        {key: partial(call, texts) for key, call in calls.items()}, args.rounds
    ).values()
    ratios = (f"{theirs / seconds:.1f}x" for seconds in ours)
    harness.print_row(name, f"{len(texts) / theirs:,.0f}", *ratios, f"{other_labels} / {apart}")


def main() -> None:
    args = harness.parser(__doc__, sets=MODELS, rounds=5).parse_args()
    ours = "`predict_top`, 1 thread", f"{args.threads} threads", f"`pyaan.fasttext`, {args.threads} threads"
    harness.print_head("model", "fastText, texts a second", *ours, "other labels / probabilities")
    for name in args.sets:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, Path(folder), args)


if __name__ == "__main__":
    main()
