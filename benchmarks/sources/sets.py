"""The K, R and U sets that the source benchmarks share."""

import argparse
import gzip
import json
import zlib
from pathlib import Path

import numpy as np

import pyaan
from pyaan.data import open_dataset, synthetic
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.problem import build_problem
from pyaan.scbow.recipe import choose_tokenizer
from pyaan.scbow.settings import SCBowSettings

PARTS = ("k_train", "k_test", "r", "u")
TESTS = PARTS[1:]
COLUMNS = ("text", "label", "source")


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--data", type=Path, help="folder of real data sets; default: generated reviews")
    result.add_argument("--seeds", type=int, default=3)
    result.add_argument("--threads", type=int, default=2)
    return result


def load(folder, unsplit=False):
    """Each data set's four tables. `unsplit` adds the sets that `pyaan.split` has to cut first."""
    if folder is None:
        made = synthetic.reviews()
        tables = (made.train, made.seen, made.reversed, made.unseen)
        return {
            "synthetic": {part: t | {"source": t["product"]} for part, t in zip(PARTS, tables, strict=True)}
        }
    sets = {}
    for path in sorted((folder / "source").iterdir()):
        if (path / "k_train.jsonl.gz").exists():
            sets[path.name] = {part: read(path / f"{part}.jsonl.gz") for part in PARTS}
        elif unsplit:
            splits = pyaan.split(path / "all.jsonl.gz", source="source")
            sets[path.name] = {part: getattr(splits, part) for part in PARTS}
    return sets


def read(path):
    with gzip.open(path) as file:
        rows = [json.loads(line) for line in file]
    return {column: [row[column] for row in rows] for column in COLUMNS}


def is_development(table):
    """The half of the sources on which the defaults were chosen."""
    return np.array([zlib.crc32(str(source).encode()) % 2 == 0 for source in table["source"]])


def balanced_accuracy(predicted, table, among=True):
    """In percent. The whole sets are balanced, so for them it is plain accuracy."""
    labels = np.array(table["label"])
    right = np.asarray(predicted) == labels
    return 100 * np.mean([right[among & (labels == label)].mean() for label in np.unique(labels)])


def posed(table, threads, **options):
    """The encoded texts and untrained weights, as `pyaan.train` hands them to a trainer."""
    settings = SCBowSettings.from_options(options | {"progress": False})
    dataset = open_dataset(table, columns={"label": "label", "source": "source"})
    corpus = read_corpus(dataset, "label", choose_tokenizer(settings), threads, False, None)
    return build_problem(corpus, settings, threads, None, plain_sgd=False)


def predictions(problem, table):
    best, _ = problem.weights.predictor(1).top(pyaan._core.Texts(table["text"]), None, 1, problem.threads)
    return np.array(problem.labels.classes)[best[:, 0]]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def slashed(scores):
    return " / ".join(f"{score:.1f}" for score in scores)
