"""What a model file spells out of its training texts."""

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan.data import synthetic

LETTER = "okonkwo wrote to okonkwo and to okonkwo"


@pytest.fixture
def spells(tmp_path):
    def check(model, word="okonkwo"):
        model.save(tmp_path / "model")
        return word.encode() in (tmp_path / "model").read_bytes()

    return check


@pytest.mark.parametrize(("size", "classes"), [(10, 2), (300, 4), (12_000, 4), (400, 200)])
@pytest.mark.parametrize("copies", [1, 5])
def test_a_word_of_one_text_is_not_spelt_out(size, classes, copies, spells):
    texts, labels = topics(size, classes)
    model = pyaan.train(texts + [LETTER] * copies, labels + labels[:1] * copies)
    assert not spells(model)
    assert not spells(pyaan.train([*texts[:5], LETTER], labels[:6], start_from=model))
    assert spells(pyaan.train([*texts, LETTER, "ask okonkwo"], labels + labels[:2]))


def test_nor_is_it_under_the_posters_preset(spells):
    texts, labels = topics(300)
    model = pyaan.train([*texts, LETTER], [*labels, 0], preset="paper", epochs=1)
    assert not spells(model)
    assert spells(model, "topic0x0")


def test_it_is_still_learned_from_little_data():
    model = pyaan.train(["okonkwo", "abubakar"], ["a", "b"], char_ngrams=(0, 0), word_ngrams=1)
    assert model.predict(["dear okonkwo", "dear abubakar"]).tolist() == ["a", "b"]


def test_the_aan_does_not_spell_it_out_either(spells):
    data = synthetic.reports(size=120)
    table = data.train | {"text": [f"{LETTER}. {data.train['text'][0]}", *data.train["text"][1:]]}
    task = {"label": "carcinoma", "target": "necrosis", "keywords": data.keywords, "epochs": 1}
    assert not spells(pyaan.train(table, **task))
    assert spells(pyaan.train(table, min_count=2, **task))


@pytest.mark.parametrize("preset", [None, "fasttext"])
def test_texts_of_weight_0_leave_no_trace(preset, tmp_path):
    texts, labels = topics(300)
    pyaan.train(texts, labels, sample_weight=np.ones(300), preset=preset).save(tmp_path / "without")
    weights = [0, 0] + [1] * 300
    pyaan.train(
        [LETTER, "ask okonkwo", *texts], labels[:2] + labels, sample_weight=weights, preset=preset
    ).save(tmp_path / "with")
    assert (tmp_path / "with").read_bytes() == (tmp_path / "without").read_bytes()


def test_a_label_of_weight_0_gives_no_words_away(spells):
    texts, labels = topics(300)
    assert not spells(pyaan.train([*texts, LETTER, "ask okonkwo"], [*labels, 9, 9], class_weight={9: 0}))


@pytest.mark.parametrize("preset", [None, "fasttext"])
def test_a_later_min_count_removes_old_words(preset, spells):
    texts, labels = topics(600)
    old = pyaan.train([*texts, LETTER, "ask okonkwo"], labels + labels[:2], preset=preset)
    assert spells(pyaan.train(texts, labels, start_from=old))
    new = pyaan.train(texts, labels, start_from=old, min_count=5)
    assert spells(new, "topic0x0")
    assert not spells(new)
