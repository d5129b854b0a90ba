"""Training as it runs on a machine with many cores."""

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan import _core
from pyaan.runtime import machine

TRAIN, TEST = topics(70_000, noise=0.2), topics(4000, seed=1)


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(machine, "usable_cpus", lambda: 64)


def rehearsed(**settings):
    models = []
    assert _core.rehearse(lambda: models.append(pyaan.train(*TRAIN, char_ngrams=(3, 5), **settings)))
    return models[0]


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_many_threads_learn_as_well_as_one(loss):
    one, many = (rehearsed(threads=threads, loss=loss) for threads in (1, 64))
    assert many.evaluate(*TEST).accuracy > one.evaluate(*TEST).accuracy - 0.01


def test_real_threads_give_the_rehearsed_model_bit_for_bit():
    real = pyaan.train(*TRAIN, char_ngrams=(3, 5), threads=6)
    np.testing.assert_array_equal(real._weights.table, rehearsed(threads=6)._weights.table)


def test_an_error_ends_a_rehearsal():
    with pytest.raises(ZeroDivisionError):
        _core.rehearse(lambda: 1 / 0)
    assert _core.rehearse(lambda: None) == 0
