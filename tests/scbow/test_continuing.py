"""`start_from` keeps what the model knew, or refuses."""

from pathlib import Path

import pytest
from topic_texts import zipf_topics

import pyaan

SAVED = Path(__file__).parents[1] / "saved_models"
OLD, NEW, TEST = (zipf_topics(4000, seed=seed) for seed in range(3))


def among(data, *wanted):
    rows = [(text, label) for text, label in zip(*data, strict=True) if label in wanted]
    return [list(column) for column in zip(*rows, strict=True)]


def scores(model, test=TEST):
    return model.evaluate(*test).accuracy, model.predict_top(test[0]).probabilities.mean()


@pytest.mark.parametrize("settings", [{}, {"loss": "ova"}], ids=str)
@pytest.mark.parametrize(
    "more",
    [among(NEW, 0), among(NEW, 0, 1), OLD, [part[:30] for part in NEW], NEW],
    ids=["one label", "two labels", "the same texts", "a few", "as many again"],
)
def test_accuracy_and_calibration_last(more, settings):
    old = pyaan.train(*OLD, **settings)
    accuracy, confidence = scores(pyaan.train(*more, start_from=old))
    before = scores(old)
    assert accuracy > before[0] - 0.03
    assert confidence - accuracy == pytest.approx(before[1] - before[0], abs=0.03)


def test_a_new_label_is_learned_without_the_old_texts():
    model = pyaan.train(*(part[:800] for part in among(NEW, 3)), start_from=pyaan.train(*among(OLD, 0, 1, 2)))
    assert scores(model)[0] > scores(pyaan.train(*OLD))[0] - 0.03


def test_far_more_texts_calibrate_the_model_anew():
    accuracy, confidence = scores(pyaan.train(*NEW, start_from=pyaan.train(OLD[0][:100], OLD[1][:100])))
    assert accuracy > scores(pyaan.train(*NEW))[0] - 0.03
    assert confidence == pytest.approx(accuracy, abs=0.04)


@pytest.mark.parametrize("settings", [{}, {"dim": 3}, {"preset": "fasttext", "lr": 1.0}], ids=str)
def test_many_texts_that_lack_labels_are_refused_and_the_advice_works(settings):
    few = [part[:400] for part in OLD]
    old, more = pyaan.train(*few, **settings), among(NEW, 0, 1)
    with pytest.raises(pyaan.DataError, match=r"too few of [23], [23].*add texts"):
        pyaan.train(*more, start_from=old)
    added = among(OLD, 2, 3)
    mixed = pyaan.train(more[0] + added[0], more[1] + added[1], start_from=old)
    assert scores(mixed)[0] > scores(old)[0] - 0.03


@pytest.mark.parametrize(
    "path",
    sorted(SAVED.glob("v*/scbow.pyaan")),
    ids=lambda path: path.parent.name,
)
def test_a_model_of_any_format_continues_and_gives_up_its_rare_words(path):
    old, texts = pyaan.load(path), ["a parcel came", "the parcel broke"]
    counts = dict(zip(old._weights.words(), old._weights.texts_of_word.tolist(), strict=True))
    assert counts[b"</s>"] in range(120, 127)
    kept = pyaan.train(texts, ["positive", "negative"], start_from=old)
    assert set(kept._weights.words()) >= set(counts)
    pruned = pyaan.train(
        ["the"] * 5 + ["a"] * 5, ["positive"] * 5 + ["negative"] * 5, start_from=old, min_count=5
    )
    assert set(pruned._weights.words()) == {word for word, count in counts.items() if count >= 5}


@pytest.mark.parametrize(
    "path",
    [
        path for path in sorted(SAVED.glob("v*/scbow*.pyaan")) if "grades" not in path.stem
    ],  # Those keep their bins.
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_every_saved_model_learns_a_new_label(path):
    old = pyaan.load(path)
    new = 999 if isinstance(old.classes_.tolist()[0], int) else "new"
    model = pyaan.train(["parcel gone", "parcel late"], [new] * 2, start_from=old)
    assert set(model.classes_) == {*old.classes_, new}
