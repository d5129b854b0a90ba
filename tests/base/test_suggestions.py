import heapq
import random

import pytest

import pyaan
from pyaan.base.suggestions import varied


@pytest.mark.parametrize("multilabel", [False, True])
def test_any_model_suggests_the_texts_that_it_cannot_decide(multilabel):
    labels = [["up", "high"], ["down", "low"]] if multilabel else ["up", "down"]
    model = pyaan.train(["a rising tide", "a falling star"] * 50, labels * 50, word_ngrams=1)
    texts = ["a rising tide", "rising falling", "a falling star", "rising falling", "tide star"]
    assert sorted(model.suggest_texts(texts, 2)) == [1, 4]
    assert sorted(model.suggest_texts(texts, 9)) == [0, 1, 2, 4]


def test_texts_of_unknown_words_count_as_one():
    texts = [f"{mood} film number {i} of {i % 50}" for i in range(300) for mood in ("good", "bad")]
    model = pyaan.train(texts, ["up", "down"] * 300)
    codes = [f"{start}{10**9 + 7919 * i}" for i in range(200) for start in ("", "film ")]
    assert (model.suggest_texts(codes + texts, 20) < len(codes)).sum() == 2
    assert len(model.suggest_texts(codes, 20)) == 20


def test_the_work_grows_as_the_count_does(monkeypatch):
    rng, pops, pop = random.Random(0), [], heapq.heappop
    monkeypatch.setattr(heapq, "heappop", lambda queue: pops.append(0) or pop(queue))
    words = [frozenset(f"w{int(rng.paretovariate(0.3))}" for _ in range(20)) for _ in range(8000)]
    assert len(set(varied(words, [rng.random() for _ in words], 2000))) == 2000
    assert len(pops) < 2 * len(words)
