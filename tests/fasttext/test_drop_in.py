"""Each call of the drop-in on a model from fastText, held against fastText's own answer."""

import pickle
import subprocess
import sys

import fasttext
import numpy as np
import pytest
from recipes import RECIPES, TEXTS

import pyaan
import pyaan.fasttext as drop_in
from pyaan.data import synthetic

WORDS = ["w1", "é12本", "unheard", "x", "</s>"]


@pytest.fixture(params=RECIPES)
def models(request, peer_file):
    path = str(peer_file(request.param))
    return drop_in.load_model(path), fasttext.load_model(path)


def assert_same_answer(ours, theirs, tolerance):
    ours, theirs = (dict(zip(*answer, strict=True)) for answer in (ours, theirs))
    assert ours == pytest.approx(theirs, abs=tolerance)


def tolerance_of(model):
    return 1 / 128 + 1e-4 if model.f.getArgs().loss in ("ova", "ns") else 2e-4


@pytest.mark.parametrize("limits", [(1, 0.0), (3, 0.0), (-1, 0.0), (-1, 0.02), (1000, 2.0)])
def test_one_text_gets_fasttexts_answer(models, limits):
    ours, peer = models
    for text, listed in zip(TEXTS, ours.predict(TEXTS, *limits)[0], strict=True):
        answer = ours.predict(text, *limits)
        assert_same_answer(answer, peer.predict(text, *limits), tolerance_of(ours))
        assert list(answer[0]) == listed
        assert (np.diff(answer[1]) <= 0).all()


@pytest.mark.parametrize("ending", ["\n", "\nw2 w2", ""])
def test_the_inner_object_reads_a_line_as_fasttext_does(models, ending):
    ours = models[0]
    for text in [*TEXTS[-12:], b"w1 caf\xe9"]:
        line = text + (ending if isinstance(text, str) else ending.encode())
        answers = [model.f.predict(line, 2, 0.0, "strict") for model in models]
        likely = [[label for p, label in answer if p > 1e-3] for answer in answers]
        assert likely[0] == likely[1]
        assert [p for p, _ in answers[0]] == pytest.approx([p for p, _ in answers[1]], abs=tolerance_of(ours))


def test_the_settings_are_fasttexts(models):
    ours, theirs = (model.f.getArgs() for model in models)
    for name in ["dim", "ws", "epoch", "minCount", "neg", "wordNgrams", "bucket", "minn", "maxn", "t", "lr"]:
        assert getattr(ours, name) == getattr(theirs, name)
    for mine, its in [(ours.loss, theirs.loss), (ours.model, theirs.model)]:
        assert (mine.name, int(mine), str(mine)) == (its.name, int(its), str(its))


def test_the_dictionary_is_fasttexts(models):
    calls = [
        lambda m: m.get_words(include_freq=True),
        lambda m: m.get_labels(include_freq=True),
        lambda m: m.get_line("w1 __label__2 __label__none unheard"),
        lambda m: m.get_line(["__label__1 é1本", "", "w4 </s> w5"]),
        lambda m: [m.get_subwords(word) for word in WORDS],
        lambda m: [(m.get_word_id(word), word in m) for word in WORDS],
        lambda m: m.get_label_id("__label__3"),
        lambda m: m.f.getArgs().bucket and m.get_subword_id("<w1"),
    ]
    for call in calls:
        np.testing.assert_equal(*map(call, models))
    for text in TEXTS[-8:-1]:
        assert drop_in.tokenize(f"{text}\nw1") == fasttext.tokenize(f"{text}\nw1")


def test_the_vectors_are_fasttexts(models):
    ours, peer = models
    for word in WORDS:
        for row in peer.get_subwords(word)[1].tolist():
            np.testing.assert_allclose(ours.get_input_vector(row), peer.get_input_vector(row), atol=1e-6)
    for call in [lambda m: m.get_nearest_neighbors("w1", 4), lambda m: m.get_analogies("w1", "w2", "w3", 4)]:
        assert [cosine for cosine, _ in call(ours)] == pytest.approx([c for c, _ in call(peer)], abs=1e-4)
    for name in ("get_input_matrix", "get_output_matrix"):
        if peer.is_quantized():
            with pytest.raises(ValueError, match="quantized"):
                getattr(ours, name)()
        else:
            assert np.array_equal(getattr(ours, name)(), getattr(peer, name)())


def test_set_matrices_changes_the_answers_as_in_fasttext(peer_file):
    models = [module.load_model(str(peer_file("softmax-ngrams"))) for module in (drop_in, fasttext)]
    before = models[0].predict("w3")
    for model in models:
        model.set_matrices(model.get_input_matrix()[:, :5].copy(), -model.get_output_matrix()[:, :5])
    assert_same_answer(*(model.predict("w3", 3) for model in models), 1e-4)
    assert models[0].predict("w3")[0] != before[0]


def test_the_meter_draws_fasttexts_curves(peer_file, folder):
    path, test = str(peer_file("softmax")), str(folder / "test.txt")
    meters = [module.load_model(path).get_meter(test) for module in (drop_in, fasttext)]
    np.testing.assert_allclose(*(meter.score_vs_true("__label__1") for meter in meters), atol=1e-4)
    for label in (None, "__label__1"):
        for name in ("precision_at_recall", "recall_at_precision"):
            ours, theirs = (getattr(meter, name)(0.8, label) for meter in meters)
            assert ours == pytest.approx(theirs, abs=0.01)


def test_labels_and_words_are_bytes_as_in_fasttext(tmp_path):
    path = tmp_path / "train.txt"
    path.write_bytes("__label__le\u0301gume leek\n__label__NA caf".encode() + b"\xe9\n__label__01 one\n")
    path.write_bytes(path.read_bytes() * 50)
    settings = {"dim": 5, "lr": 1.0, "thread": 1, "verbose": 0}
    for trainer in (drop_in, fasttext):
        trainer.train_supervised(str(path), **settings).save_model(str(tmp_path / "model.bin"))
        for module in (drop_in, fasttext):
            model = module.load_model(str(tmp_path / "model.bin"))
            assert model.test(str(path)) == (150, 1.0, 1.0)
            assert model.predict("leek")[0] == ("__label__le\u0301gume",)


def test_a_missing_file_is_a_value_error(peer_file, tmp_path):
    model = drop_in.load_model(peer_file("softmax"))
    for call in (drop_in.load_model, drop_in.train_supervised, model.test):
        with pytest.raises(ValueError, match="missing") as caught:
            call(tmp_path / "missing")
        assert isinstance(caught.value, pyaan.FileError)


@pytest.mark.parametrize("k", [0, -2, 1.5])
def test_a_bad_k_is_refused(peer_file, k):
    with pytest.raises(pyaan.SettingsError, match="k must be"):
        drop_in.load_model(peer_file("hs")).predict("w1", k)


def test_a_model_pickles_after_use(models):
    labels = models[0].predict("w1 w2", 3)[0]
    assert pickle.loads(pickle.dumps(models[0])).predict("w1 w2", 3)[0] == labels


@pytest.mark.parametrize("kind", ["scbow", "aan"])
def test_pyaans_own_models_load(kind, tmp_path, request):
    texts = synthetic.reviews(50).seen["text"]
    path = request.config.rootpath / "tests" / "saved_models" / "v1" / f"{kind}.pyaan"
    own, model = pyaan.load(path), drop_in.FastText._FastText(path)
    assert model.labels == [f"__label__{label}" for label in own.classes_]
    for text, row in zip(texts, own.predict_proba(texts), strict=True):
        assert_same_answer(model.predict(text, -1), (model.labels, row), 1e-6)
    assert model.predict(texts)[0] == [[f"__label__{label}"] for label in own.predict(texts)]


def test_after_install_the_import_gives_the_drop_in(peer_file):
    script = f"""
import importlib.metadata, importlib.util, pyaan.fasttext
pyaan.fasttext.install()
import fasttext
from fasttext.FastText import _FastText
assert importlib.util.find_spec("fasttext") and importlib.metadata.version("fasttext-numpy2-wheel")
print(fasttext.__name__, *_FastText({str(peer_file("softmax"))!r}).predict("w3")[0])
"""
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert printed == "pyaan.fasttext __label__3\n"
