"""What any trained model promises about prediction, shown on SCBow."""

import pickle
import tracemalloc

import numpy as np
import pandas
import pytest

import pyaan
from pyaan.data import table as rows

TEXTS = ["good film", "great food", "bad film", "awful food"] * 10
AWKWARD = ["", " ", "\n", "good\nbad", "a\0b", "</s>", "__label__x", "\ud800", "good " * 20_000]


def trained(labels=("yes", "no"), **options):
    return pyaan.train(TEXTS, [labels[i // 2 % 2] for i in range(40)], **options)


@pytest.mark.parametrize(
    "labels", [("007", "NA"), (1, 0), (True, False), (0.5, 2.0), ("a", 2**70), ("a\0", "a")]
)
def test_labels_come_back_with_their_type_also_after_saving(labels, tmp_path):
    trained(labels).save(tmp_path / "model")
    model = pyaan.load(tmp_path / "model")
    assert repr(model.predict(["good", "bad"]).tolist()) == repr(list(labels))
    assert repr(model.predict("good")) == repr(labels[0])


@pytest.mark.parametrize("preset", [None, "fasttext"])
def test_one_text_gives_one_result_whatever_it_holds(preset):
    model = trained(preset=preset)
    probabilities = model.predict_proba(AWKWARD)
    assert probabilities.shape == (len(AWKWARD), 2)
    assert np.allclose(probabilities.sum(1), 1)
    assert model.predict(AWKWARD).tolist() == [model.predict(text) for text in AWKWARD]
    assert np.array_equal(probabilities, [model.predict_proba(text) for text in AWKWARD])
    assert [model.explain(text).text for text in AWKWARD] == AWKWARD


def test_texts_may_come_in_any_container(tmp_path):
    model, texts = trained(), ["good", "", "bad"]
    (tmp_path / "texts.txt").write_text("good\n\nbad\n")
    frame = pandas.DataFrame({"text": ["good", None, "bad"]})
    for container in (
        iter(texts),
        np.array(texts),
        frame,
        frame.text,
        ["good", None, "bad"],
        tmp_path / "texts.txt",
    ):
        assert np.array_equal(model.predict_proba(container), model.predict_proba(texts))
    assert model.predict([]).shape == model.predict(iter([])).shape == (0,)
    assert model.predict_proba([]).shape == (0, 2)


def test_batches_carry_kept_columns_and_a_labels_score():
    model = trained()
    data = {"id": ["007", None], "text": ["good", "bad"]}
    (batch,) = model.predict_batches(data, keep=["id"], score="yes")
    assert list(batch) == ["id", "prediction", "probability", "score"]
    assert (batch["id"], batch["prediction"].tolist()) == (["007", None], ["yes", "no"])
    assert np.array_equal(batch["score"], model.predict_proba(data)[:, 1])
    assert next(model.predict_batches(data, k=2))["prediction"] == [["yes", "no"], ["no", "yes"]]
    assert next(model.predict_batches(data, threshold=0.5))["prediction"] == [["yes"], ["no"]]
    with pytest.raises(pyaan.SettingsError, match="no label 'maybe'; it has 'no', 'yes'"):
        model.predict_batches(data, score="maybe")


@pytest.mark.parametrize(
    "work",
    [lambda model, path: sum(1 for _ in model.predict_batches(path, keep=["id"])), pyaan.Model.evaluate],
    ids=["predict_batches", "evaluate"],
)
def test_memory_does_not_grow_with_the_data(work, tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 1 << 16)
    model, peaks = trained(), []
    for count in (2_000, 20_000):
        path = tmp_path / f"{count}.csv"
        path.write_text("id,label,text\n" + "".join(f"{i},yes,{'good ' * 40}\n" for i in range(count)))
        tracemalloc.start()
        work(model, path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.1 * peaks[0]


def test_a_pickle_outlives_the_file_and_can_pass_its_weights_without_a_copy(tmp_path):
    path = tmp_path / "model"
    pyaan.train([f"{i} {TEXTS[i % 4]}" for i in range(2000)], [0, 0, 1, 1] * 500).save(path)
    model, size = pyaan.load(path), path.stat().st_size
    buffers = []
    pickled = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    path.unlink()
    assert len(pickled) < size / 10
    for copy in (pickle.loads(pickled, buffers=buffers), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_a_model_without_aspects_refuses_one():
    with pytest.raises(pyaan.SettingsError, match="no aspects"):
        trained().predict(["good"], aspect="food")
