"""The AAN's word vectors beside fastText's skipgram without subwords: time, and accuracy of transfer.

Both get the same tokens, vocabulary and width. pyaan's time also covers reading and tokenising the raw text, while
fastText starts from a file of ready tokens.
"""

import itertools
import json
import time

import fasttext
import numpy as np
import pytest

import pyaan
from pyaan.aan import corpus as reading
from pyaan.aan.train import prepare
from pyaan.aan.vectors.geometry import unit_rows
from pyaan.data import synthetic

SEEDS = range(3)


def load(data_folder, name):
    if data_folder is None:
        reports = synthetic.reports(4000)
        return reports.train, reports.test, reports.keywords
    folder = data_folder / "aspect" / name
    return (
        folder / "train.jsonl.gz",
        folder / "test.jsonl.gz",
        json.loads((folder / "keywords.json").read_text()),
    )


class Skipgram:
    """Stands in for `learn_vectors`, and trains once for each seed."""

    def __init__(self, path):
        self.path, self.seconds, self.vectors = path, [], {}

    def __call__(self, tokens, offsets, vocabulary_size, dim, threads, seed):
        if seed not in self.vectors:
            passages = np.split(tokens, offsets[1:-1])
            self.path.write_text("".join(" ".join(map(str, passage.tolist())) + "\n" for passage in passages))
            start = time.perf_counter()
            model = fasttext.train_unsupervised(
                str(self.path), "skipgram", dim=dim, minCount=1, maxn=0, thread=threads, verbose=0
            )
            self.seconds.append(time.perf_counter() - start)
            self.vectors[seed] = unit_rows(
                np.nan_to_num([model[str(word)] for word in range(vocabulary_size)])
            )
        return self.vectors[seed]


@pytest.mark.parametrize("name", ["cebab", "chest_xray"])
def test_speed(name, data_folder, threads, tmp_path, monkeypatch, capsys):
    train, _, keywords = load(data_folder, name)
    skipgram, ours = Skipgram(tmp_path / "tokens.txt"), []
    for seed in SEEDS:
        options = {"label": next(iter(keywords)), "keywords": keywords, "threads": threads, "seed": seed}
        start = time.perf_counter()
        vectors = prepare(train, **options)[0].vectors
        ours.append(time.perf_counter() - start)
        with monkeypatch.context() as patch:
            patch.setattr(reading, "learn_vectors", skipgram)
            assert prepare(train, **options)[0].vectors.shape == vectors.shape
    ours, theirs = np.median(ours), np.median(skipgram.seconds)
    with capsys.disabled():
        print(f"\n{name}: skipgram {theirs:.2f} s, pyaan {ours:.3f} s, {theirs / ours:.1f}x")


@pytest.mark.parametrize("name", ["cebab", "chest_xray"])
def test_transfer_accuracy(name, data_folder, threads, tmp_path, monkeypatch, capsys):
    train, test, keywords = load(data_folder, name)
    pairs = list(itertools.pairwise([*keywords, next(iter(keywords))]))  # each aspect once on either side

    def accuracy(label, target, seed):
        model = pyaan.train(train, label=label, target=target, keywords=keywords, threads=threads, seed=seed)
        return 100 * model.evaluate(test).balanced_accuracy

    ours = np.array([[accuracy(*pair, seed) for pair in pairs] for seed in SEEDS])
    skipgram = Skipgram(tmp_path / "tokens.txt")
    monkeypatch.setattr(reading, "learn_vectors", skipgram)
    theirs = np.array([[accuracy(*pair, seed) for pair in pairs] for seed in SEEDS])
    assert len(skipgram.vectors) == len(SEEDS)
    with capsys.disabled():
        for side, scores in (("skipgram", theirs), ("pyaan", ours)):
            by_seed, by_pair = scores.mean(1).round(1), scores.mean(0).round(1)
            print(f"\n{name}, {side}: {scores.mean():.1f}; by seed {by_seed}, by pair {by_pair}")
