import csv
import json

import pytest

from pyaan.data import synthetic
from pyaan.errors import SettingsError


def pairs(table):
    return set(zip(table["product"], table["label"], strict=True))


@pytest.mark.parametrize("generate", [synthetic.reviews, synthetic.reports])
def test_the_seed_decides_the_data(generate):
    assert generate(100, seed=1) == generate(100, seed=1)
    assert generate(100, seed=1).train != generate(100, seed=2).train


def test_products_leak_the_label_in_training_only():
    data = synthetic.reviews(400, products=10)
    assert len(pairs(data.train)) == 10
    assert pairs(data.seen) == pairs(data.train)
    assert set(data.reversed["product"]) == set(data.train["product"])
    assert not pairs(data.reversed) & pairs(data.train)
    assert not set(data.unseen["product"]) & set(data.train["product"])


def test_keywords_miss_some_findings_and_match_some_negations():
    data = synthetic.reports(400)
    for finding, keywords in data.keywords.items():
        matched = [any(word in text.lower() for word in keywords) for text in data.train["text"]]
        cases = set(zip(matched, data.train[finding], strict=True))
        assert {(False, "present"), (True, "absent"), (True, "present")} <= cases


def test_tables_are_written_in_three_formats(tmp_path):
    table = synthetic.reviews(8).train
    first = {name: column[0] for name, column in table.items()}
    lines = {
        suffix: synthetic.write(table, tmp_path / f"reviews.{suffix}").read_text().splitlines()
        for suffix in ("csv", "jsonl", "txt")
    }
    assert next(csv.DictReader(lines["csv"])) == first
    assert json.loads(lines["jsonl"][0]) == first
    assert lines["txt"][0] == f"__label__{first['label']} {first['text']}"
    with pytest.raises(SettingsError, match="must end in"):
        synthetic.write(table, tmp_path / "reviews.xml")
