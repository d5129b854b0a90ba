"""The K, R and U sets that the source benchmarks share."""

import zlib
from argparse import Namespace

import numpy as np

import pyaan
from benchmarks import harness
from pyaan.data import synthetic

SPLIT = ("hotels", "steam")
UNSPLIT = ("clothing",)  # one file as it was collected, which `pyaan.split` cuts
PARTS = ("k_train", "k_test", "r", "u")
TESTS = PARTS[1:]


def load(args: Namespace) -> dict[str, dict[str, harness.Table]]:
    """The four tables of each data set that the options ask for."""
    if args.data is None:
        made = synthetic.reviews()
        tables = (made.train, made.seen, made.reversed, made.unseen)
        return {
            "synthetic": {part: t | {"source": t["product"]} for part, t in zip(PARTS, tables, strict=True)}
        }
    sets = {}
    for name in args.sets:
        folder = args.data / "source" / name
        if name in SPLIT:
            sets[name] = {part: harness.read_table(folder / f"{part}.jsonl.gz") for part in PARTS}
        elif name in UNSPLIT:
            splits = pyaan.split(folder / "all.jsonl.gz", source="source")
            sets[name] = {part: getattr(splits, part) for part in PARTS}
    return sets


def is_development(table):
    """The half of the sources on which the defaults were chosen."""
    return np.array([zlib.crc32(str(source).encode()) % 2 == 0 for source in table["source"]])


def balanced_accuracy(predicted, table, among=True):
    """In percent. The whole sets are balanced, so for them it is plain accuracy."""
    labels = np.array(table["label"])
    right = np.asarray(predicted) == labels
    return 100 * np.mean([right[among & (labels == label)].mean() for label in np.unique(labels)])


def slashed(scores):
    return " / ".join(f"{score:.1f}" for score in scores)
