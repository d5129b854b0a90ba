"""The AAN's word vectors beside fastText's skipgram without subwords: time, and accuracy of transfer.

Both get the same tokens, vocabulary and width. pyaan's time also covers reading and tokenising the raw text, while
fastText starts from a file of ready tokens.
"""

import itertools
import json
import tempfile
import warnings
from functools import partial
from unittest import mock

import fasttext
import numpy as np

import pyaan
from benchmarks import harness
from pyaan.aan.train import prepare
from pyaan.base.vectors.geometry import unit_rows
from pyaan.data import synthetic


def load(args):
    """Each set's name, training data, test data and keywords."""
    if args.data is None:
        reports = synthetic.reports(4000)
        yield "synthetic", reports.train, reports.test, reports.keywords
        return
    for name in args.sets:
        folder = args.data / "aspect" / name
        keywords = json.loads((folder / "keywords.json").read_text())
        yield name, folder / "train.jsonl.gz", folder / "test.jsonl.gz", keywords


class Skipgram:
    """Stands in for `learn_vectors`, and trains once for each seed."""

    def __init__(self):
        self.seconds, self.vectors = [], {}

    def standing_in(self):
        return mock.patch("pyaan.aan.corpus.learn_vectors", self)

    def __call__(self, tokens, offsets, vocabulary_size, dim, threads, seed):
        if seed not in self.vectors:
            options = {"dim": dim, "minCount": 1, "maxn": 0, "thread": threads, "verbose": 0}
            with tempfile.NamedTemporaryFile("w") as file:
                for passage in np.split(tokens, offsets[1:-1]):
                    print(*passage.tolist(), file=file)
                file.flush()
                model, seconds = harness.timed(
                    lambda: fasttext.train_unsupervised(file.name, "skipgram", **options)
                )
            self.seconds.append(seconds)
            self.vectors[seed] = unit_rows(
                np.nan_to_num([model[str(word)] for word in range(vocabulary_size)])
            )
        return self.vectors[seed]


def speed(args):
    harness.print_head("", "skipgram", "pyaan", "ratio")
    for name, train, _, keywords in load(args):
        skipgram, times = Skipgram(), []
        task = {"label": next(iter(keywords)), "keywords": keywords}
        for seed in range(args.seeds):
            read = partial(prepare, train, **task, threads=args.threads, seed=seed)
            (data, *_), seconds = harness.timed(read)
            times.append(seconds)
            with skipgram.standing_in():
                assert read()[0].vectors.shape == data.vectors.shape
        assert len(skipgram.seconds) == args.seeds, "skipgram did not stand in"
        ours, theirs = np.median(times), np.median(skipgram.seconds)
        harness.print_row(name, f"{theirs:.2f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}x")


def transfer(train, test, keywords, args):
    """The mean over a ring of pairs, which has each aspect once on either side, and its seeds."""

    def score(label, target, seed):
        model = pyaan.train(
            train, label=label, target=target, keywords=keywords, threads=args.threads, seed=seed
        )
        return 100 * model.evaluate(test).balanced_accuracy

    pairs = list(itertools.pairwise([*keywords, next(iter(keywords))]))
    by_seed = [np.mean([score(*pair, seed) for pair in pairs]) for seed in range(args.seeds)]
    return np.mean(by_seed), ", ".join(f"{mean:.1f}" for mean in by_seed)


def accuracy(args):
    harness.print_head("", "pairs", "with skipgram's vectors", "by seed", "with pyaan's", "by seed")
    for name, train, test, keywords in load(args):
        with Skipgram().standing_in() as skipgram:
            theirs = transfer(train, test, keywords, args)
        assert len(skipgram.vectors) == args.seeds, "skipgram did not stand in"
        harness.print_row(name, len(keywords), *theirs, *transfer(train, test, keywords, args))


def main() -> None:
    parser = harness.parser(__doc__, sections=(speed, accuracy), sets=("cebab", "chest_xray"), seeds=3)
    args = parser.parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    for section in args.sections:
        section(args)


if __name__ == "__main__":
    main()
