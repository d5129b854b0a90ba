import dataclasses
import functools
import json

import numpy as np
import pytest

import pyaan
from pyaan.cli import main
from pyaan.data import synthetic
from pyaan.sources.study import _right_by_source_alone
from pyaan.sources.texts import read_sourced

REVIEWS = synthetic.reviews(2000, products=20)
audit = functools.partial(pyaan.audit, threads=1)
NAMES = {word for product in REVIEWS.train["product"] for word in product.lower().split()}


@pytest.fixture(scope="module")
def leaky():
    return audit(REVIEWS.train, source="product")


def test_a_leak_is_found_and_the_adversary_closes_it(leaky):
    assert leaky.leaks
    assert "learns the source" in leaky.verdict
    assert (leaky.texts, leaky.sources, leaky.baseline, leaky.source_alone.value) == (2000, 20, 0.5, 1)
    assert leaky.plain.gap.low > 0.03
    assert leaky.plain.gap.value == pytest.approx(leaky.plain.seen.value - leaky.plain.held_out.value)
    assert abs(leaky.robust.gap.value) < 0.03
    assert leaky.plain.held_out.low < leaky.plain.held_out.value < leaky.plain.held_out.high


def test_the_features_are_product_names_that_lose_their_weight(leaky):
    assert len(leaky.features) == 15
    label_of = dict(zip(REVIEWS.train["product"], REVIEWS.train["label"], strict=True))
    for found in leaky.features:
        assert NAMES & set(found.feature.split())
        assert found.label == label_of[found.main_source]
    plain, robust = np.abs([[found.plain_weight, found.robust_weight] for found in leaky.features]).mean(0)
    assert robust < plain / 3


def test_a_name_leaves_the_opinion_words_with_the_adversary(leaky):
    name = REVIEWS.train["product"][0].split()[0]
    before, after = leaky.neighbours(name, 5)
    assert len(before) == len(after) == 5
    assert name.lower() not in dict(before)
    assert before[0][1] >= before[-1][1] > 0.9
    assert not NAMES & dict(leaky.neighbours("excellent", 5).robust).keys()
    # One of the many names may keep some weight by chance.
    names_near = [
        sum(word in NAMES and near > 0.5 for word, near in words)
        for words in leaky.neighbours("excellent", 200)
    ]
    assert names_near[0] > 5 and names_near[1] <= 1
    for unknown in ("zzzz", "two words", None):
        with pytest.raises(pyaan.DataError, match="not a single word"):
            leaky.neighbours(unknown)


@pytest.mark.parametrize(
    ("low", "words", "lists_features"),
    [(0.006, "learns the source", True), (0.001, "weak sign", True), (-0.001, "No sign", False)],
)
def test_the_verdict_is_as_sure_as_the_gap(leaky, low, words, lists_features):
    gap = dataclasses.replace(leaky.plain.gap, value=0.01, low=low, high=0.02)
    result = dataclasses.replace(leaky, plain=dataclasses.replace(leaky.plain, gap=gap))
    assert words in result.verdict
    assert ("source-specific feature" in str(result)) == lists_features


def test_no_leak_is_reported_where_there_is_none():
    result = audit(synthetic.reviews(6000).unseen, source="product", features=0)
    assert not result.leaks
    assert result.source_alone.value == result.baseline
    assert "No sign" in str(result)
    assert result.robust == result.plain
    assert "was not used" in result.verdict
    assert result.plain_model.source_verdict_ is None


@pytest.mark.parametrize(
    "settings", [{"preset": "fasttext", "dim": 4, "word_ngrams": 2}, {"char_ngrams": (3, 4)}]
)
def test_other_recipes_name_their_features(settings):
    result = audit(REVIEWS.seen, source="product", features=3, adversary=1, epochs=8, lr=1, **settings)
    assert len(result.features) == 3
    assert all(found.plain_weight > 0 for found in result.features)


def test_the_source_alone_never_sees_the_texts_own_label():
    labels, sources = list("aaaabbbab"), list("xxxxyyyyz")
    found = read_sourced(list("123456789"), labels, source=sources, text="text", label="label", encoding=None)
    assert _right_by_source_alone(found).tolist() == [True] * 7 + [False, False]


def test_too_few_sources_and_bad_settings_are_refused():
    with pytest.raises(pyaan.DataError, match=r"2 sources.*needs 3"):
        audit(REVIEWS.train, source=[row % 2 for row in range(2000)])
    with pytest.raises(pyaan.SettingsError, match="keywords"):
        audit("missing.csv", source="product", keywords={})


def test_the_command_prints_text_or_json(tmp_path, capsys):
    path = str(synthetic.write(REVIEWS.seen, tmp_path / "reviews.csv"))
    assert main(["audit", path, "--source", "product", "--word", "good", "--word", "zzzz"]) == 0
    printed = capsys.readouterr()
    assert "held-out sources" in printed.out
    assert "nearest to 'good'" in printed.out
    assert "zzzz" in printed.err
    assert main(["audit", path, "--source", "product", "--word", "good", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["leaks"] is True
    assert len(result["neighbours"]["good"]["robust"]) == 6


def test_class_weights_may_name_the_labels():
    assert audit(REVIEWS.train, source="product", class_weight={"negative": 3}, adversary=1, epochs=4).leaks
