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
FINDINGS, HOASA = "chest_findings", "hoasa"
NO_OPINION = "none"
_HOASA_SOURCES = ("cleanliness", "service", "linen", "ac")
_LEAST_TEST_TEXTS = 5  # of each class, for a target


@dataclass(frozen=True)
class AspectData:
    keywords: dict
    train: dict  # columns by name
    new_domain: dict | None  # the target domain's training rows, if it is another domain
    test: dict
    by_f1: bool = False  # balanced accuracy hides poor precision on rare findings
    only_sources: tuple | None = None

    @property
    def sources(self):
        return [aspect for aspect in self.only_sources or self.keywords if aspect in self.train]

    def targets(self, source):
        if self.new_domain:
            return [DOMAIN_TARGET]
        others = (aspect for aspect in self.keywords if aspect in self.test and aspect != source)
        return [a for a in others if min(map(self.test[a].count, (POSITIVE, NEGATIVE))) >= _LEAST_TEST_TEXTS]

    def score(self, target, predict):
        """In percent, of `predict(texts)` on the test rows that have the target's label."""
        texts, truth = labelled_rows(self.test, target)
        if self.by_f1:
            return 100 * f1_score(truth, list(predict(texts)), pos_label=POSITIVE)
        return 100 * balanced_accuracy_score(truth, list(predict(texts)))

    def naming_no_opinion(self, parts):
        """With a label in place of the nulls, in "train", "test" or both."""

        def named(table):
            return {name: [NO_OPINION if cell is None else cell for cell in table[name]] for name in table}

        return replace(self, **{part: named(getattr(self, part)) for part in parts})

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
        columns = harness.read_table(folder / f"{name}.jsonl.gz")
        return {key: ["" if cell == "mixed" else cell for cell in cells] for key, cells in columns.items()}

    keywords = json.loads((folder / "keywords.json").read_text())
    if (folder / "hotels.jsonl.gz").exists():
        return AspectData(keywords, table("hotels"), table("restaurants_train"), table("restaurants_test"))
    sources = _HOASA_SOURCES if folder.name == HOASA else None
    return AspectData(keywords, table("train"), None, table("test"), folder.name == FINDINGS, sources)
