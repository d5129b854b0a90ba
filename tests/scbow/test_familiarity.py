import functools
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from topic_texts import topics, zipf_topics

import pyaan
from pyaan.data import synthetic

fit = functools.partial(pyaan.train, threads=1)
SAVED = Path(__file__).parents[1] / "saved_models"


def two_labels_each(seed=0):
    (first, labels), (second, others) = (zipf_topics(4000, 0.5, 2 * seed + half) for half in (0, 1))
    return list(map(" ".join, zip(first, second, strict=True))), list(zip(labels, others, strict=True))


@pytest.fixture(scope="module")
def model():
    return fit(*zipf_topics(4000, telling=0.5))


@pytest.mark.parametrize(
    ("make", "settings"),
    [
        (functools.partial(zipf_topics, 3000), {}),
        (functools.partial(zipf_topics, 12_000), {}),
        (functools.partial(zipf_topics, 3000), {"min_count": 5}),
        (functools.partial(zipf_topics, 3000), {"class_weight": {0: 8}}),
        (functools.partial(zipf_topics, 3000), {"dim": 3}),
        (two_labels_each, {}),
        (functools.partial(topics, 12_000, 150), {}),
    ],
)
def test_about_a_twentieth_of_like_texts_score_under_a_twentieth(make, settings):
    scores = fit(*make(), **settings).familiarity(make(seed=1)[0])
    assert 0.03 < np.mean(scores < 0.05) < 0.07
    assert 0 <= scores.min() < scores.max() <= 1


def test_it_holds_with_the_source_adversary():
    reviews = synthetic.reviews(6000)
    scores = fit(reviews.train, source="product").familiarity(reviews.seen["text"])
    assert 0.025 < np.mean(scores < 0.05) < 0.075


def test_a_label_held_out_of_training_is_unfamiliar():
    (texts, labels), (new_texts, new_labels) = (map(np.array, topics(3000, 6, seed=seed)) for seed in (0, 1))
    scores = fit(texts[labels < 5], labels[labels < 5]).familiarity(new_texts)
    assert roc_auc_score(new_labels < 5, scores) > 0.99


def test_one_telling_word_among_strange_ones_is_sure_but_unfamiliar():
    model, text = fit(*topics(2000)), "quelle heure est-il donc topic1x2 topic1x3"
    assert model.predict_proba(text).max() > 0.95
    assert model.familiarity(text) < 0.05


def test_texts_come_as_for_predict(model):
    texts = zipf_topics(50, seed=2)[0]
    scores = model.familiarity(texts)
    assert model.familiarity(texts[3]) == scores[3]
    np.testing.assert_array_equal(model.familiarity({"text": texts}), scores)
    assert model.familiarity([]).shape == (0,)
    assert model.familiarity("") == 0 <= model.familiarity("ζζζ") < 0.01
    with pytest.raises(pyaan.DataError):
        model.familiarity(3)


def test_it_is_saved_unless_words_are_dropped(model, tmp_path):
    texts, path = zipf_topics(200, seed=2)[0], tmp_path / "model"
    for options, tolerance in (({}, 0), ({"quantize": True}, 0.01)):
        model.save(path, **options)
        np.testing.assert_allclose(
            pyaan.load(path).familiarity(texts), model.familiarity(texts), atol=tolerance
        )
    model.save(path, max_size="20KB")
    with pytest.raises(pyaan.SettingsError, match="max_size"):
        pyaan.load(path).familiarity(texts)


def test_a_model_that_cannot_give_it_says_why():
    for model, reason in (
        (fit(*topics(200), preset="fasttext"), "without a preset"),
        (fit(*topics(15)), "fewer than 20 texts"),
    ):
        with pytest.raises(pyaan.SettingsError, match=reason):
            model.familiarity("text")


def test_a_released_model_says_why_it_has_none():
    for path in (SAVED / "v2").glob("*.pyaan"):
        with pytest.raises(pyaan.SettingsError, match="cannot give familiarity, because"):
            pyaan.load(path).familiarity("text")
