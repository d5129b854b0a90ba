"""The data sets under DATA/aspect, and their pairs of a labelled and a target aspect."""

import json
import textwrap
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks import harness

DOMAIN_TARGET = "overall"
POSITIVE, NEGATIVE = "pos", "neg"
FINDINGS = "chest_findings"


@dataclass(frozen=True)
class AspectData:
    keywords: dict
    train: dict  # columns by name
    new_domain: dict | None  # the target domain's training rows, if it is another domain
    test: dict
    by_f1: bool = False  # balanced accuracy hides poor precision on rare findings

    @property
    def sources(self):
        return [aspect for aspect in self.keywords if aspect in self.train]

    def targets(self, source):
        return [DOMAIN_TARGET] if self.new_domain else [aspect for aspect in self.sources if aspect != source]

    def score(self, target, predict):
        """In percent, of `predict(texts)` on the test rows that have the target's label."""
        texts, truth = labelled_rows(self.test, target)
        if self.by_f1:
            return 100 * f1_score(truth, list(predict(texts)), pos_label=POSITIVE)
        return 100 * balanced_accuracy_score(truth, list(predict(texts)))

    def wrapped(self, width, capitals):
        """As older record systems store their reports."""

        def wrap(table):
            texts = (textwrap.fill(text, width) for text in table["text"])
            return table | {"text": [text.upper() if capitals else text for text in texts]}

        return replace(self, train=wrap(self.train), test=wrap(self.test))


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
    return AspectData(keywords, table("train"), None, table("test"), folder.name == FINDINGS)
