"""Import, export and the drop-in interface, each held against fastText itself."""

import pickle
import struct
from random import Random

import fasttext
import numpy as np
import pytest
from recipes import ODD_TEXTS, RECIPES, TEXTS

import pyaan
import pyaan.fasttext as drop_in
from pyaan.cli import main
from pyaan.data import synthetic


def peer_probabilities(peer, texts, classes):
    table = np.zeros((len(texts), len(classes)))
    column = {f"__label__{label}": index for index, label in enumerate(classes)}
    for row, labels, probabilities in zip(table, *peer.predict(texts, k=-1), strict=True):
        row[[column[label] for label in labels]] = probabilities
    return table


def assert_same_probabilities(model, peer, texts):
    gaps = np.abs(model.predict_proba(texts) - peer_probabilities(peer, texts, model.classes_))
    if model.settings["loss"] in ("ova", "ns"):
        # A rounding error can tip a logit over one step of fastText's sigmoid.
        assert np.mean(gaps > 1e-4) < 1e-3
        assert gaps.max() < 1 / 128 + 1e-4
    else:
        assert gaps.max() < 1e-4


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_loaded_model_predicts_as_fasttext_does(peer_file, recipe):
    model, peer = pyaan.load(peer_file(recipe)), fasttext.load_model(str(peer_file(recipe)))
    expected = [labels[0].removeprefix("__label__") for labels in peer.predict(TEXTS)[0]]
    assert model.predict(TEXTS).tolist() == expected
    assert [model.predict(text) for text in TEXTS] == expected
    assert_same_probabilities(model, peer, TEXTS)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_drop_in_answers_as_fasttext_does(peer_file, folder, recipe):
    ours, peer = drop_in.load_model(peer_file(recipe)), fasttext.load_model(str(peer_file(recipe)))
    assert (ours.labels, ours.words) == (peer.labels, peer.words)
    assert (ours.get_dimension(), ours.is_quantized()) == (peer.get_dimension(), peer.is_quantized())
    assert ours.predict(TEXTS, k=3)[0] == peer.predict(TEXTS, k=3)[0]
    likely = [list(map(set, model.predict(TEXTS, k=-1, threshold=0.02)[0])) for model in (ours, peer)]
    assert likely[0] == likely[1]
    for word in ["w1", "é12本", "unheard", "x", "</s>"]:
        np.testing.assert_allclose(ours[word], peer[word], atol=1e-5)
    for text in TEXTS[-10:]:
        np.testing.assert_allclose(ours.get_sentence_vector(text), peer.get_sentence_vector(text), atol=1e-4)
    test = str(folder / "test.txt")
    for limits in [(1, 0.0), (3, 0.1)]:
        assert ours.test(test, *limits) == pytest.approx(peer.test(test, *limits), nan_ok=True)
        np.testing.assert_equal(ours.test_label(test, *limits), peer.test_label(test, *limits))


@pytest.mark.parametrize("recipe", ["ova", "hs-many", "pruned"])
def test_a_loaded_model_survives_every_way_of_saving(peer_file, recipe, tmp_path):
    model = pyaan.load(peer_file(recipe))
    model.save(tmp_path / "model.pyaan")
    drop_in.load_model(peer_file(recipe)).save_model(tmp_path / "model.bin")
    copies = [pyaan.load(tmp_path / "model.pyaan"), pyaan.load(tmp_path / "model.bin")]
    for copy in [*copies, pickle.loads(pickle.dumps(model))]:
        assert np.array_equal(copy.predict_proba(TEXTS), model.predict_proba(TEXTS))


def test_a_tree_explains_a_label_by_its_own_word(peer_file):
    model = pyaan.load(peer_file("hs-many"))
    explanation = model.explain("é1本 w0 é2本")
    assert explanation.label == "0"
    assert max(explanation.spans, key=lambda span: span.weight).feature == "w0"


@pytest.mark.parametrize("recipe", ["softmax", "pruned"])
def test_a_truncated_file_is_refused(peer_file, recipe, tmp_path):
    whole, path = peer_file(recipe).read_bytes(), tmp_path / "cut.bin"
    for size in [*range(4, 110, 7), *range(110, len(whole), len(whole) // 60), len(whole) - 1]:
        path.write_bytes(whole[:size])
        with pytest.raises(pyaan.ModelFileError, match="damaged fastText model"):
            pyaan.load(path)


@pytest.mark.parametrize(
    ("offset", "value", "message"),
    [
        (4, 13, "format 13"),
        (8, 2**31 - 1, "input matrix"),
        (8, 0, "dimension is 0"),
        (28, 2**30, "n-grams span"),
        (32, 9, "loss is 9"),
        (36, 2, "word vectors, not a classifier"),
        (40, 0, "0 buckets"),
        (64, 2**31 - 1, "don't add up"),
        (88, 2**30, "kept n-grams"),
        (-4, 0x7FC00000, "not numbers"),
    ],
)
def test_a_corrupt_field_is_named(peer_file, tmp_path, offset, value, message):
    content = bytearray(peer_file("hs").read_bytes())
    struct.pack_into("<i", content, offset, value)
    (tmp_path / "model.bin").write_bytes(content)
    with pytest.raises(pyaan.ModelFileError, match=message):
        pyaan.load(tmp_path / "model.bin")


@pytest.mark.parametrize("buckets", [1 << 24, 2**31 - 1])
def test_a_damaged_bucket_count_in_a_pruned_file_is_named(peer_file, tmp_path, buckets):
    content = bytearray(peer_file("pruned").read_bytes())
    struct.pack_into("<i", content, 40, buckets)
    (tmp_path / "model.ftz").write_bytes(content)
    with pytest.raises(pyaan.ModelFileError, match=f"damaged fastText model: it claims {buckets:,} buckets"):
        pyaan.load(tmp_path / "model.ftz")


@pytest.mark.parametrize("trials", [100, pytest.param(5000, marks=pytest.mark.slow)])
def test_random_damage_is_refused_or_harmless(peer_file, tmp_path, trials):
    random, wholes = Random(0), [peer_file(recipe).read_bytes() for recipe in ("ova", "pruned")]
    refused = 0
    for _ in range(trials):
        content = bytearray(random.choice(wholes))
        for _ in range(3):
            place = random.randrange(4, random.choice([100, len(content), len(content)]))
            content[place] = random.randrange(256)
        (tmp_path / "model.bin").write_bytes(content)
        try:
            assert np.isfinite(pyaan.load(tmp_path / "model.bin").predict_proba(TEXTS[:5])).all()
        except pyaan.ModelFileError:
            refused += 1
    assert 0 < refused < trials


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"word_ngrams": 2, "char_ngrams": (1, 3), "buckets": 5000, "min_count": 5},
        {"word_ngrams": 2, "buckets": 5000, "source": "product"},
    ],
)
def test_fasttext_agrees_with_an_exported_model(tmp_path, settings):
    reviews = synthetic.reviews(400)
    model = pyaan.train(reviews.train, preset="fasttext", dim=10, **settings)
    model.save(tmp_path / "model.pyaan")
    assert main(["export", str(tmp_path / "model.pyaan"), "-o", str(tmp_path / "model.bin")]) == 0
    assert_same_probabilities(
        model, fasttext.load_model(str(tmp_path / "model.bin")), reviews.unseen["text"] + ODD_TEXTS
    )


@pytest.mark.parametrize(
    ("settings", "reason"),
    [({}, "plain mean"), ({"preset": "fasttext", "tokenizer": "unicode"}, "lower-cases")],
)
def test_export_says_why_it_cannot_and_keeps_the_old_file(tmp_path, settings, reason):
    (tmp_path / "model.bin").write_text("old")
    with pytest.raises(pyaan.SettingsError, match=reason):
        drop_in.export(pyaan.train(synthetic.reviews(100).train, **settings), tmp_path / "model.bin")
    assert (tmp_path / "model.bin").read_text() == "old"


@pytest.mark.parametrize("name", ["model.ftz", "model.pyaan", "model.ONNX", "model.bin.gz"])
def test_export_refuses_a_name_that_promises_another_format(peer_file, tmp_path, capfd, name):
    assert main(["export", str(peer_file("softmax")), "-o", str(tmp_path / name)]) == 1
    assert "end the name in .bin" in capfd.readouterr().err
    assert not list(tmp_path.iterdir())
    assert main(["export", str(peer_file("softmax")), "-o", str(tmp_path / "model.v2")]) == 0


def shape(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape
    return type(value), [shape(item) for item in value] if isinstance(value, tuple | list) else None


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_the_tutorial_runs_with_fasttexts_shapes(folder, tmp_path, loss):
    model = drop_in.train_supervised(
        input=str(folder / "few.txt"), lr=0.5, epoch=25, wordNgrams=2, bucket=2000, dim=50, loss=loss
    )
    model.save_model(str(tmp_path / "model.bin"))
    peer = fasttext.load_model(str(tmp_path / "model.bin"))
    assert model.predict("w3 é1本")[0] == peer.predict("w3 é1本")[0] == ("__label__3",)
    assert model.test(str(folder / "few.txt"))[1] > 0.95
    assert (model.epoch, model.labels, model.words) == (25, peer.labels, peer.words)
    for call in [
        lambda m: m.predict("w1 w2", k=5),
        lambda m: m.predict("w1", k=-1, threshold=0.5),
        lambda m: m.predict("w1", threshold=1.5),
        lambda m: m.predict(["w1", "w2 w3"], k=2),
        lambda m: m.predict([]),
        lambda m: m.test(str(folder / "test.txt"), k=5),
        lambda m: m.get_word_vector("w1"),
        lambda m: m.get_sentence_vector("w1 w2"),
    ]:
        assert shape(call(model)) == shape(call(peer))


def test_another_label_prefix_is_kept(folder, tmp_path):
    path = tmp_path / "train.txt"
    path.write_text((folder / "few.txt").read_text("utf-8").replace("__label__", "#"), "utf-8")
    model = drop_in.train_supervised(path, label="#", dim=5, lr=0.5)
    model.save_model(tmp_path / "model.bin")
    loaded = drop_in.load_model(tmp_path / "model.bin")
    assert loaded.predict("w3")[0] == ("#3",)
    assert loaded.test(path) == model.test(path)
