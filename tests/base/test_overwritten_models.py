"""A model never answers from the bytes of a file that was written over its own."""

import pickle

import numpy as np
import pytest

import pyaan
from pyaan import fasttext
from pyaan.base import model_file
from pyaan.data import synthetic

REVIEWS, REPORTS = synthetic.reviews(300).train, synthetic.reports(200)
TEXTS = REVIEWS["text"][:20] + REPORTS.train["text"][:20]
OVERWRITES = pytest.mark.parametrize("share", [0, 1], ids=["emptied", "same size"])


def loaded_then_overwritten(model, path, share):
    model.save(path)
    loaded = pyaan.load(path)
    path.write_bytes(b"\x3f" * (share * path.stat().st_size))
    return loaded


@OVERWRITES
@pytest.mark.parametrize("preset", [None, "fasttext"])
def test_every_use_of_a_shared_table_says_that_it_was_overwritten(tmp_path, monkeypatch, preset, share):
    monkeypatch.setattr(model_file, "_MAP_FROM_BYTES", 0)
    trained = pyaan.train(REVIEWS, preset=preset)
    model = loaded_then_overwritten(trained, tmp_path / "model", share)
    uses = [
        lambda: model.explain(TEXTS[0]),
        lambda: model.save(tmp_path / "copy"),
        lambda: model.save(tmp_path / "copy", quantize=True),
        lambda: pickle.dumps(model),
        lambda: pyaan.train(REVIEWS, start_from=model),
    ]
    if preset:  # It predicts from a small table of logits, which it made on loading.
        np.testing.assert_array_equal(model.predict_proba(TEXTS), trained.predict_proba(TEXTS))
        uses.append(lambda: fasttext.export(model, tmp_path / "copy.bin"))
    else:
        uses += [lambda: model.predict(TEXTS[0]), lambda: model.predict_proba(TEXTS)]
    for use in uses:
        with pytest.raises(pyaan.ModelFileError, match="was overwritten"):
            use()
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@OVERWRITES
@pytest.mark.parametrize("kind", ["small", "sparse", "aan"])
def test_any_other_model_outlives_an_overwrite(tmp_path, monkeypatch, kind, share):
    if kind != "small":
        monkeypatch.setattr(model_file, "_MAP_FROM_BYTES", 0)
    if kind == "aan":
        model = pyaan.train(REPORTS.train, label="carcinoma", target="necrosis", keywords=REPORTS.keywords)
    else:
        labels = [row % 150 for row in range(300)] if kind == "sparse" else REVIEWS["label"]
        model = pyaan.train(REVIEWS["text"], labels)
    loaded = loaded_then_overwritten(model, tmp_path / "model", share)
    np.testing.assert_array_equal(loaded.predict_proba(TEXTS), model.predict_proba(TEXTS))
