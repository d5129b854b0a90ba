"""Batch prediction with a model that fastText trained: pyaan beside fastText, on the same file."""

import gzip
import re
import time

import fasttext
import numpy as np
import pytest

import pyaan
import pyaan.fasttext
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


def read_lines(data_folder, name, part):
    if data_folder is None:
        table = synthetic.reviews(20_000, seed=len(part)).train
        return [f"__label__{label} {text}" for label, text in zip(table["label"], table["text"], strict=True)]
    return (
        gzip.decompress((data_folder / "classify" / name / f"{part}.txt.gz").read_bytes())
        .decode()
        .split("\n")[:-1]
    )


def median_seconds(calls, rounds=5):
    """The calls take turns, so that a busy moment slows them all."""
    seconds = np.zeros((rounds, len(calls)))
    for row in seconds:
        for column, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[column] = time.perf_counter() - start
    return np.median(seconds, axis=0)


@pytest.mark.parametrize("name", MODELS)
def test_batch_prediction(name, data_folder, threads, tmp_path, capsys):
    data, settings = MODELS[name]
    (tmp_path / "train.txt").write_text("\n".join(read_lines(data_folder, data, "train")) + "\n", "utf-8")
    peer = fasttext.train_supervised(str(tmp_path / "train.txt"), thread=threads, verbose=0, **settings)
    if name.endswith("ftz"):
        peer.quantize(cutoff=20_000, qnorm=True)
    path = tmp_path / "model"
    peer.save_model(str(path))
    one, many, drop_in = pyaan.load(path), pyaan.load(path), pyaan.fasttext.load_model(path)
    one.threads, many.threads, drop_in.model.threads = 1, threads, threads
    path.unlink()
    texts = [re.sub(r"^(__label__\S+ )+", "", line) for line in read_lines(data_folder, data, "test")][
        :10_000
    ]

    labels, probabilities = peer.predict(texts)
    our_labels, our_probabilities = drop_in.predict(texts)
    other_labels = sum(ours != theirs for ours, theirs in zip(our_labels, labels, strict=True))
    apart = np.count_nonzero(np.abs(np.subtract(our_probabilities, probabilities)) > 1e-4)
    # Rounding now and then tips a logit over a step of the sigmoid that "ova" and "ns" use.
    assert max(other_labels, apart) <= (len(texts) / 1000 if settings.get("loss") in ("ova", "ns") else 0)

    calls = [peer.predict, one.predict_top, many.predict_top, drop_in.predict]
    seconds = median_seconds([lambda call=call: call(texts) for call in calls])
    with capsys.disabled():
        print(
            f"\n{name}: fastText {len(texts) / seconds[0]:,.0f} texts/s; pyaan {seconds[0] / seconds[1]:.1f}x on one "
            f"thread, {seconds[0] / seconds[2]:.1f}x on {threads}, {seconds[0] / seconds[3]:.1f}x through "
            f"pyaan.fasttext; of {len(texts):,} texts {other_labels} differ in label, {apart} by over 1e-4"
        )
