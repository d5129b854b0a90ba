"""Robust training, its search included, beside fastText's ordinary training; and with very many sources."""

import json
import re
import time
from functools import partial

import fasttext
import numpy as np
import source_sets as sets

import pyaan

FASTTEXT = {"lr": 0.5, "epoch": 25, "wordNgrams": 2}


def prepared(text):
    """Lower case with punctuation split off, which fastText needs and is not timed for."""
    return " ".join(re.findall(r"\w+|[^\w\s]", text.lower()))


def timed(call, rounds=1):
    """The last result, and the median seconds."""
    seconds = []
    for _ in range(rounds):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return result, np.median(seconds)


def test_beside_fasttext(data_folder, threads, tmp_path, capsys):
    lines, rows = tmp_path / "train.txt", tmp_path / "train.jsonl"
    for name, parts in sets.load(data_folder).items():
        train = list(zip(*(parts["k_train"][column] for column in sets.COLUMNS), strict=True))
        lines.write_text("".join(f"__label__{label} {prepared(text)}\n" for text, label, _ in train), "utf-8")
        rows.write_text(
            "".join(json.dumps(dict(zip(sets.COLUMNS, row, strict=True))) + "\n" for row in train)
        )
        peer, theirs = timed(
            lambda: fasttext.train_supervised(str(lines), thread=threads, verbose=0, **FASTTEXT)
        )
        model, ours = timed(lambda: pyaan.train(rows, source="source", threads=threads), rounds=3)

        scores = []
        for test in (parts[part] for part in sets.TESTS):
            labels = [
                best.removeprefix("__label__")
                for (best,) in peer.predict(list(map(prepared, test["text"])))[0]
            ]
            scores.append(
                [sets.balanced_accuracy(guess, test) for guess in (labels, model.predict(test["text"]))]
            )
        of_peer, of_ours = np.transpose(scores)
        assert of_ours[1] > of_peer[1]
        with capsys.disabled():
            print(
                f"\n{name}: fastText {theirs:.2f} s ({sets.slashed(of_peer)}), pyaan {ours:.2f} s "
                f"({sets.slashed(of_ours)}): {theirs / ours:.1f}x"
            )


def test_many_sources(threads, capsys):
    """300,000 texts of 20 random words, a word that mostly tells the label, and the source's name."""
    random, count = np.random.default_rng(0), 300_000
    labels = np.arange(count) % 2
    cues = np.where(random.random(count) < 0.85, labels, 1 - labels)
    bodies = [
        f"cue{cue} " + " ".join(map(str, words))
        for cue, words in zip(cues, random.zipf(1.3, (count, 20)) % 5000, strict=True)
    ]
    for sources in (100, 100_000):
        source = np.arange(count) % sources
        texts = [f"{body} name{name}" for body, name in zip(bodies, source, strict=True)]
        model, seconds = timed(
            partial(pyaan.train, texts, labels, source=source, threads=threads, adversary=1, epochs=4)
        )
        assert model.predict(["cue0 1 2", "cue1 1 2"]).tolist() == [0, 1]
        with capsys.disabled():
            print(f"\n{sources:,} sources: {seconds:.1f} s at strength 1 and 4 epochs")
