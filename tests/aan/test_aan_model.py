"""Using a trained AAN."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import pyaan

ODD_TEXTS = ["", " \n", "\0", "\ud800", "</s>", "...", "好", "word " * 100_000, "no. " * 5000]


def test_any_text_gets_probabilities_that_depend_on_it_alone(model, reports):
    texts = ODD_TEXTS + reports.test["text"]
    together = model.predict_proba(texts)
    np.testing.assert_allclose(together.sum(1), 1, atol=1e-6)
    np.testing.assert_allclose(together[:12], [model.predict_proba(text) for text in texts[:12]], atol=1e-5)
    assert model.predict_proba([]).shape == (0, 2)
    assert model.relevance([]).shape == (0,)
    assert model.encode(texts).shape == (len(texts), model.settings["hidden"])


def test_explain_places_each_clause_in_the_original_text(model):
    text = "Café biopsy \ud800\nThere is no carcinoma, but NECROSIS is present. "
    explanation = model.explain(text)
    clauses = ["Café biopsy \ud800", "There is no carcinoma,", "but NECROSIS is present."]
    assert [text[span.start : span.end] for span in explanation.spans] == clauses
    assert (explanation.label, explanation.top(1)) == ("present", [(clauses[2], 1.0)])
    explanation = model.explain(text, aspect="carcinoma")
    assert (explanation.label, explanation.top(1)) == ("absent", [(clauses[1], 1.0)])


def test_relevance_finds_wording_that_the_keywords_miss(model):
    keyword, synonym, other, filler = model.relevance(
        [
            "No necrosis is seen.",
            "Infarction is present around the cavity.",
            "Atypia is present in the lobules.",
            "The margins are inked.",
        ]
    )
    assert keyword == 1 and synonym > 0.5 and max(other, filler) < 0.2


def test_suggested_keywords_include_a_synonym(model):
    suggested = model.suggest_keywords(count=5)
    assert len(suggested) == 5 and "necrosis" not in suggested
    assert {"infarction", "karyorrhexis"} & set(suggested)


@pytest.mark.parametrize("label", ["present", "not stated"])
def test_texts_that_never_mention_the_aspect_get_the_label_named_for_them(train, label):
    model = pickle.loads(pickle.dumps(train(unmentioned=label, epochs=4)))
    texts = ["The margins are inked. There is carcinoma.", "", "There is no necrosis."]
    assert model.predict(texts).tolist() == [label, label, "absent"]
    np.testing.assert_allclose(model.predict_proba(texts).sum(1), 1, atol=1e-6)


def test_by_default_that_label_is_learned(model):
    assert model.predict("Left breast excision. The margins are inked. There is carcinoma.") == "absent"


def test_a_saved_model_predicts_the_same_without_torch(model, reports, tmp_path):
    model.save(tmp_path / "model")
    loaded, texts = pyaan.load(tmp_path / "model"), reports.test["text"]
    np.testing.assert_array_equal(loaded.predict_proba(texts), model.predict_proba(texts))
    assert (loaded.keyword_matches_, loaded.targets_) == (model.keyword_matches_, ["necrosis"])
    script = (
        "import sys, pyaan; model = pyaan.load(sys.argv[1]); model.suggest_keywords();"
        "print(model.explain('There is necrosis.').label, 'torch' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"], text=True)
    assert output.split() == ["present", "False"]


def test_an_unknown_aspect_is_named(model):
    with pytest.raises(pyaan.SettingsError, match="aspect 'edema' has no keywords"):
        model.predict("text", aspect="edema")
