"""Training as it runs on a machine with many cores."""

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan.runtime import machine

TRAIN, TEST = topics(70_000, noise=0.2), topics(4000, seed=1)


@pytest.fixture(autouse=True)
def many_cores(monkeypatch):
    monkeypatch.setattr(machine, "usable_cpus", lambda: 64)


def train(**settings):
    return pyaan.train(*TRAIN, char_ngrams=(3, 5), **settings)


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_many_threads_learn_as_well_as_one(loss):
    one, many = (train(threads=threads, loss=loss) for threads in (1, 64))
    assert many.evaluate(*TEST).accuracy > one.evaluate(*TEST).accuracy - 0.01


def test_more_threads_than_cores_repeat_bit_for_bit():
    np.testing.assert_array_equal(train(threads=6)._weights.table, train(threads=6)._weights.table)
