"""What could throw training off does not, or is reported."""

import random

import numpy as np
import pytest
from topic_texts import topics

import pyaan


def test_a_run_that_diverges_names_the_rate():
    with pytest.raises(pyaan.SettingsError, match=r"diverged.*lr"):
        pyaan.train(*topics(3000), preset="fasttext", lr=1e4)


@pytest.mark.parametrize("dim", [None, 64])
def test_heavy_weights_and_piles_of_duplicates_do_not_upset_training(dim):
    texts, labels = topics(4000, classes=70)
    held = topics(500, classes=70, seed=1)
    rare = pyaan.train([*texts, "w1 w2 w3"], [*labels, 70], class_weight={70: 300}, dim=dim)
    piled = pyaan.train(texts + ["n/a"] * 6000, labels + labels[:3000] * 2, dim=dim)
    assert rare.settings["dim"] == piled.settings["dim"] == dim
    assert min(rare.evaluate(*held).accuracy, piled.evaluate(*held).accuracy) > 0.95


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_the_preset_bears_fasttexts_high_rates_on_short_noisy_texts(loss):
    rng = random.Random(0)
    texts = [f"sign{i % 3} w{rng.randrange(200)} w{rng.randrange(200)} the" for i in range(900)]
    labels = [rng.randrange(3) if i % 4 == 0 else i % 3 for i in range(900)]
    assert (
        pyaan.train(texts, labels, preset="fasttext", lr=1.0, loss=loss).evaluate(texts, labels).accuracy
        > 0.8
    )


@pytest.mark.parametrize("dim", [16, 64])
def test_an_output_matrix_learns_several_of_many_labels(dim):
    model = pyaan.train(*topics(4000, classes=800, labels_per_text=2), dim=dim, char_ngrams=(0, 0), epochs=5)
    assert model.evaluate(*topics(500, classes=800, labels_per_text=2, seed=1)).precision_at_k > 0.3


def test_a_very_high_rate_cannot_blow_up_an_output_matrix():
    model = pyaan.train(*topics(2000, classes=70, noise=0.3), dim=64, lr=500.0, epochs=2)
    assert np.linalg.norm(model._weights.output, axis=1).max() == pytest.approx(3, abs=1e-3)


def test_texts_that_are_already_right_leave_the_table_alone():
    texts, labels = ["yes", "no"], [1, 0]
    short, long = (pyaan.train(texts, labels, epochs=epochs)._weights.table for epochs in (300, 1200))
    np.testing.assert_allclose(long, short, rtol=0.01)
