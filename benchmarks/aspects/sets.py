"""The data sets under DATA/aspect, and their pairs of a labelled and a target aspect."""

import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sklearn.metrics import balanced_accuracy_score

from benchmarks import harness

DOMAIN_TARGET = "overall"
POSITIVE = "pos"


@dataclass(frozen=True)
class AspectData:
    keywords: dict
    train: dict  # columns by name
    new_domain: dict | None  # the target domain's training rows, if it is another domain
    test: dict

    @property
    def sources(self):
        return [aspect for aspect in self.keywords if aspect in self.train]

    def targets(self, source):
        return [DOMAIN_TARGET] if self.new_domain else [aspect for aspect in self.sources if aspect != source]

    def score(self, target, predict):
        """Balanced accuracy, in percent, of `predict(texts)` on the test rows that have the target's label."""
        texts, truth = labelled_rows(self.test, target)
        return 100 * balanced_accuracy_score(truth, list(predict(texts)))


def labelled_rows(table, column):
    rows = [i for i, label in enumerate(table[column]) if label]
    return [table["text"][i] for i in rows], [table[column][i] for i in rows]


@cache
def load(folder: Path) -> AspectData:
    def table(name):
        return harness.read_table(folder / f"{name}.jsonl.gz")

    keywords = json.loads((folder / "keywords.json").read_text())
    if (folder / "hotels.jsonl.gz").exists():
        return AspectData(keywords, table("hotels"), table("restaurants_train"), table("restaurants_test"))
    return AspectData(keywords, table("train"), None, table("test"))
