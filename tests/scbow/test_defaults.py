"""The defaults on data of awkward kinds."""

import random

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from topic_texts import topics

import pyaan


def uneven(sizes, seed):
    """Texts with `sizes[label]` of each label, whose telling words are right only half of the time."""
    rng = random.Random(seed)
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]

    def cue(label):
        return f"topic{label if rng.random() < 0.5 else rng.randrange(len(sizes))}x{rng.randrange(8)}"

    texts = [" ".join([*(f"w{rng.randrange(500)}" for _ in range(12)), *map(cue, [y] * 4)]) for y in labels]
    return texts, labels


@pytest.mark.parametrize("settings", [{}, {"loss": "ova"}, {"char_ngrams": (3, 4)}, {"dim": 2}], ids=str)
@pytest.mark.parametrize("text", ["", "  ", "щщщщ ъъъъъ"])
def test_a_text_with_no_known_feature_gets_the_shares_of_the_labels(settings, text):
    model = pyaan.train(*uneven([700, 200, 100], 0), **settings)
    np.testing.assert_allclose(model.predict_proba(text), [0.7, 0.2, 0.1], atol=0.005)


def test_a_rare_label_is_ranked_well():
    model = pyaan.train(*uneven([10_000, 15], 0))
    texts, labels = uneven([500, 500], 1)
    assert roc_auc_score(labels, model.decision_function(texts)[:, 1]) > 0.7


def test_balanced_weights_raise_balanced_accuracy():
    train, (texts, labels) = uneven([3000, 300, 100, 60], 0), uneven([300] * 4, 1)
    plain, balanced = (
        balanced_accuracy_score(labels, pyaan.train(*train, class_weight=weight).predict(texts))
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.03


def test_labels_that_differ_only_in_how_often_words_occur_are_learned():
    rng, events, labels = random.Random(0), list("abcdefgh"), [0, 1] * 200
    texts = [" ".join(rng.choices(events, [3 - 2 * y] * 4 + [1 + 2 * y] * 4, k=3000)) for y in labels]
    assert pyaan.train(texts[:200], labels[:200]).evaluate(texts[200:], labels[200:]).accuracy > 0.95


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_scores_give_the_probabilities(loss):
    texts, labels = topics(500)
    model = pyaan.train(texts, labels, loss=loss)
    odds = np.exp(model.decision_function(texts).astype(np.float64))
    expected = odds / (odds.sum(1, keepdims=True) if loss == "softmax" else 1 + odds)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-4)
    assert model.decision_function(texts[0]).shape == (4,)
