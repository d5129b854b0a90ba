import pytest

import pyaan


@pytest.mark.parametrize("multilabel", [False, True])
def test_any_model_suggests_the_texts_that_it_cannot_decide(multilabel):
    labels = [["up", "high"], ["down", "low"]] if multilabel else ["up", "down"]
    model = pyaan.train(["a rising tide", "a falling star"] * 50, labels * 50, word_ngrams=1)
    texts = ["a rising tide", "rising falling", "a falling star", "rising falling", "tide star"]
    assert sorted(model.suggest_texts(texts, 2)) == [1, 4]
    assert sorted(model.suggest_texts(texts, 9)) == [0, 1, 2, 4]
