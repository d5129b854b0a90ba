"""The threshold at which answers reach a precision."""

import random

import numpy as np
import pytest

import pyaan


def graded(count, seed):
    """Texts that range from plain to ambiguous."""
    rng = random.Random(seed)
    labels = [rng.randrange(4) for _ in range(count)]
    return [
        " ".join(f"w{y if rng.random() < 0.5 else rng.randrange(4)}x{rng.randrange(9)}" for _ in range(5))
        for y in labels
    ], labels


@pytest.fixture(scope="module")
def model():
    return pyaan.train(*graded(2000, 0))


@pytest.mark.parametrize("k", [1, 2])
def test_the_threshold_is_the_lowest_that_reaches_the_precision(model, k):
    texts, labels = graded(400, 1)
    scores = model.evaluate(texts, labels, k=k, precision=0.9)
    probabilities = model.predict_proba(texts)
    assert scores.answered == np.mean(probabilities.max(1) >= scores.threshold)
    assert 0.1 < scores.answered < 1
    assert model.evaluate(texts, labels, k=k, threshold=scores.threshold).precision_at_k >= 0.9
    lower = np.unique(probabilities[probabilities < scores.threshold])[::-1][:20]
    assert all(model.evaluate(texts, labels, k=k, threshold=float(t)).precision_at_k < 0.9 for t in lower)
    assert repr(scores.threshold) in str(scores)


def test_equal_texts_stand_or_fall_together(model):
    scores = model.evaluate(["w0x0"] * 10, [0] * 8 + [1] * 2, precision=0.9)
    assert (scores.threshold, scores.answered) == (None, 0)
    assert "none reaches" in str(scores)


@pytest.mark.parametrize("precision", [0, 95, "high", True, float("nan")])
def test_a_bad_precision_is_refused(model, precision):
    with pytest.raises(pyaan.SettingsError, match="precision must be"):
        model.evaluate(["w0x0"], [0], precision=precision)
