"""Robust training, its trial included, beside fastText's ordinary training; and with very many sources."""

import json
import re
import tempfile
from functools import partial
from pathlib import Path

import fasttext
import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.sources import sets

FASTTEXT = {"lr": 0.5, "epoch": 25, "wordNgrams": 2}


def prepared(text):
    """Lower case with punctuation split off, which fastText needs and is not timed for."""
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def race(name, parts, folder, args):
    table, lines, rows = parts["k_train"], folder / "train.txt", folder / "train.jsonl"
    harness.write_fasttext(lines, map(prepared, table["text"]), table["label"])
    columns = zip(table["text"], table["label"], table["source"], strict=True)
    rows.write_text("".join(json.dumps({"text": t, "label": y, "source": s}) + "\n" for t, y, s in columns))

    peer, theirs = harness.timed(
        lambda: fasttext.train_supervised(str(lines), thread=args.threads, verbose=0, **FASTTEXT)
    )
    train = partial(pyaan.train, rows, source="source", threads=args.threads)
    models, times = zip(*(harness.timed(train) for _ in range(args.rounds)), strict=True)
    ours = np.median(times)

    of_peer, of_ours = [], []
    for test in (parts[part] for part in sets.TESTS):
        guesses, _ = peer.predict(list(map(prepared, test["text"])))
        of_peer.append(
            sets.balanced_accuracy([best.removeprefix(harness.LABEL) for (best,) in guesses], test)
        )
        of_ours.append(sets.balanced_accuracy(models[-1].predict(test["text"]), test))
    assert of_ours[1] > of_peer[1], f"the adversary gains nothing on {name}'s R"
    cells = f"{theirs:.1f} s", sets.slashed(of_peer), f"{ours:.2f} s", sets.slashed(of_ours)
    harness.print_row(name, *cells, f"{theirs / ours:.1f}x")


def beside_fasttext(args):
    harness.print_head("", "fastText", "its K-test / R / U", "pyaan with `source=`", "its own", "ratio")
    for name, parts in sets.load(args).items():
        with tempfile.TemporaryDirectory() as folder:
            race(name, parts, Path(folder), args)


def many_sources(args):
    """300,000 texts of 20 random words, a word that mostly tells the label, and the source's name."""
    random, count = np.random.default_rng(0), 300_000
    labels = np.arange(count) % 2
    cues = np.where(random.random(count) < 0.85, labels, 1 - labels)
    bodies = [
        f"cue{cue} " + " ".join(map(str, words))
        for cue, words in zip(cues, random.zipf(1.3, (count, 20)) % 5000, strict=True)
    ]
    harness.print_head("sources", "seconds at strength 1 and 4 epochs")
    for sources in (100, 100_000):
        source = np.arange(count) % sources
        texts = [f"{body} name{name}" for body, name in zip(bodies, source, strict=True)]
        model, seconds = harness.timed(
            partial(pyaan.train, texts, labels, source=source, threads=args.threads, adversary=1, epochs=4)
        )
        assert model.predict(["cue0 1 2", "cue1 1 2"]).tolist() == [0, 1]
        harness.print_row(f"{sources:,}", seconds)


def main() -> None:
    sections = beside_fasttext, many_sources
    args = harness.parser(__doc__, sections=sections, sets=sets.SPLIT, rounds=3).parse_args()
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
