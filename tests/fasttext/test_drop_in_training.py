"""What the drop-in trains and quantizes: fastText loads it, and it is as good as fastText's own."""

import codecs
import warnings
from random import Random

import fasttext
import numpy as np
import pytest
from recipes import NGRAMS, TEXTS

import pyaan
import pyaan.fasttext as drop_in
from pyaan.fasttext.arguments import Args
from pyaan.fasttext.autotune import _Search

QUICK = {"dim": 20, "lr": 0.5, "epoch": 25, "thread": 1, "verbose": 0}


def in_fasttext(model, tmp_path):
    model.save_model(tmp_path / "model")
    return fasttext.load_model(str(tmp_path / "model"))


@pytest.mark.parametrize("loss", ["softmax", "ova", "ns", "hs"])
def test_each_loss_learns_as_well_as_in_fasttext(folder, tmp_path, loss):
    path = str(folder / "many.txt")
    ours, theirs = (module.train_supervised(path, loss=loss, **QUICK) for module in (drop_in, fasttext))
    assert ours.test(path)[1] > theirs.test(path)[1] - 0.04
    loaded = in_fasttext(ours, tmp_path)
    assert loaded.f.getArgs().loss.name == loss
    np.testing.assert_allclose(ours.predict(TEXTS)[1], loaded.predict(TEXTS)[1], atol=0.008)


def test_negative_sampling_scores_each_label_on_its_own(tmp_path):
    pairs = [(i % 12, (i * 5 + i // 12) % 12) for i in range(600)]
    (tmp_path / "train").write_text("".join(f"__label__{a} __label__{b} w{a} w{b}\n" for a, b in pairs))
    model = drop_in.train_supervised(tmp_path / "train", loss="ns", **QUICK)
    assert sorted(model.predict("w3 w9", k=-1, threshold=0.6)[0]) == ["__label__3", "__label__9"]


@pytest.mark.parametrize("loss", ["hs", "ns"])
def test_a_seed_repeats_and_one_label_is_enough(folder, tmp_path, loss):
    settings = QUICK | NGRAMS | {"loss": loss, "thread": 2, "epoch": 2}
    first, second = (drop_in.train_supervised(folder / "many.txt", **settings) for _ in range(2))
    assert np.array_equal(first.get_input_matrix(), second.get_input_matrix())
    (tmp_path / "one").write_text("__label__a b c\n")
    assert drop_in.train_supervised(tmp_path / "one", loss=loss).predict("b")[0] == ("__label__a",)


@pytest.mark.parametrize("limits", [{}, {"minCount": 17, "minCountLabel": 12}])
def test_the_dictionary_has_fasttexts_counts(folder, tmp_path, limits):
    path, settings = str(folder / "many.txt"), QUICK | limits | {"epoch": 1}
    ours, theirs = (module.train_supervised(path, **settings) for module in (drop_in, fasttext))
    for model in (ours, in_fasttext(ours, tmp_path)):
        for method in ("get_words", "get_labels"):
            (names, counts), expected = (getattr(m, method)(include_freq=True) for m in (model, theirs))
            assert dict(zip(names, counts, strict=True)) == dict(zip(*expected, strict=True))
            assert counts.tolist() == expected[1].tolist()


@pytest.mark.parametrize(
    "respell",
    [
        lambda text: codecs.BOM_UTF8 + text.encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
    ],
)
def test_a_file_saved_by_another_editor_gives_the_same_model(folder, tmp_path, respell):
    (tmp_path / "train").write_bytes(respell((folder / "few.txt").read_text("utf-8")))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pyaan.PyaanWarning)
        models = [
            drop_in.train_supervised(path, **QUICK) for path in (folder / "few.txt", tmp_path / "train")
        ]
    assert np.array_equal(*(model.get_input_matrix() for model in models))


def test_pretrained_vectors_cover_words_that_training_never_saw(tmp_path):
    (tmp_path / "train").write_text("__label__pet cat\n__label__tool saw\n" * 30)
    (tmp_path / "words.vec").write_text("4 2\ncat 1 0\nKitten 1 0.1\nsaw 0 1\naxe 0.1 1\n")
    settings = QUICK | {"dim": 2, "pretrainedVectors": str(tmp_path / "words.vec")}
    ours, theirs = (m.train_supervised(str(tmp_path / "train"), **settings) for m in (drop_in, fasttext))
    assert sorted(ours.words) == sorted(theirs.words)
    for model in (ours, theirs, in_fasttext(ours, tmp_path)):
        assert model.predict(["Kitten", "axe"])[0] == [["__label__pet"], ["__label__tool"]]
    with pytest.raises(ValueError, match="set dim to 2"):
        drop_in.train_supervised(tmp_path / "train", **settings | {"dim": 3})


@pytest.mark.parametrize(
    ("loss", "options"),
    [
        ("softmax", {}),
        ("ova", {"dsub": 3, "qnorm": True, "qout": True}),
        ("softmax", {"cutoff": 900, "retrain": True, "qnorm": True}),
        ("hs", {"cutoff": 900, "retrain": True}),
        ("ns", {"cutoff": 900}),
    ],
)
def test_fasttext_loads_a_quantized_model_that_is_as_good_as_its_own(folder, tmp_path, loss, options):
    path, settings = str(folder / "many.txt"), QUICK | {"wordNgrams": 2, "bucket": 2000, "lr": 1.0}
    ours = drop_in.train_supervised(path, loss=loss, **settings)
    theirs = in_fasttext(ours, tmp_path)
    for model in (ours, theirs):
        model.quantize(input=path, **options, **{"epoch": 5, "lr": 0.2, "thread": 1, "verbose": 0})
    theirs.save_model(str(tmp_path / "theirs.ftz"))
    loaded = in_fasttext(ours, tmp_path)
    assert ours.is_quantized() and loaded.is_quantized()
    assert (tmp_path / "model").stat().st_size < 1.05 * (tmp_path / "theirs.ftz").stat().st_size
    assert ours.predict(TEXTS)[0] == loaded.predict(TEXTS)[0]
    assert loaded.test(path)[1] > theirs.test(path)[1] - 0.03
    with pytest.raises(ValueError, match="already quantized"):
        ours.quantize()


def test_autotuning_beats_the_defaults_and_keeps_what_was_set(folder):
    path = str(folder / "many.txt")
    model = drop_in.train_supervised(path, autotuneValidationFile=path, autotuneDuration=1, dim=24, maxn=0)
    assert (model.get_dimension(), model.dim, model.maxn) == (24, 24, 0)
    assert model.test(path)[1] > drop_in.train_supervised(path).test(path)[1] + 0.3


def test_autotuning_finds_rare_words_among_common_ones_and_fasttext_agrees(tmp_path):
    random = Random(0)
    for name in ("train", "valid"):
        labels = [random.randrange(30) for _ in range(600)]
        noise = (" ".join(f"n{int(300 * random.random() ** 3)}" for _ in range(60)) for _ in labels)
        cues = (label if random.random() < 0.8 else random.randrange(30) for label in labels)
        (tmp_path / name).write_text("".join(map("__label__{} c{} {}\n".format, labels, cues, noise)))
    valid = str(tmp_path / "valid")
    model = drop_in.train_supervised(
        tmp_path / "train", autotuneValidationFile=valid, autotuneDuration=3, bucket=5000
    )
    loaded, (_, precision, _) = in_fasttext(model, tmp_path), model.test(valid)
    assert loaded.test(valid)[1] == precision > 0.7
    confidences = loaded.predict((tmp_path / "valid").read_text().splitlines())[1]
    assert np.mean(confidences) == pytest.approx(precision, abs=0.03)
    model.quantize(input=tmp_path / "train", cutoff=300, retrain=True)
    assert in_fasttext(model, tmp_path).test(valid)[1] > precision - 0.1


@pytest.mark.parametrize("seed", range(3))
def test_retraining_does_a_solved_model_no_harm(tmp_path, seed):
    random, train, test = Random(seed), tmp_path / "train", tmp_path / "test"

    def word(label):
        return f"c{label}_{random.randrange(60)}" if random.random() < 0.12 else f"n{random.randrange(1000)}"

    for path in (train, test):
        labels = [random.randrange(30) for _ in range(3000)]
        path.write_text("".join(f"__label__{n} {' '.join(word(n) for _ in range(20))}\n" for n in labels))
    args = Args(input=train, autotuneValidationFile=test, lr=1.0, epoch=10, dim=128, thread=1, verbose=0)
    search = _Search(args, set())
    search.attempt({}, by_rarity=True)

    def precision(retrain):
        model = drop_in.FastTextModel()
        model._hold(search.best)
        model.quantize(train, cutoff=2000, retrain=retrain)
        return model.test(test)[1]

    assert precision(retrain=True) > precision(retrain=False) - 0.015  # two standard errors


def test_autotuning_takes_a_min_count(tmp_path):
    path = tmp_path / "twice.txt"
    path.write_text("".join(f"__label__{i % 2} c{i % 2} own{i} own{i} rare{i}\n" for i in range(300)))
    model = drop_in.train_supervised(
        path, autotuneValidationFile=path, autotuneDuration=1, minCount=2, bucket=5000
    )
    counts = dict(zip(*model.get_words(include_freq=True), strict=True))
    assert counts["c0"] == 150
    assert "rare0" not in counts


def test_autotuning_meets_a_size(folder, tmp_path):
    path = str(folder / "few.txt")
    tuning = {"autotuneValidationFile": path, "autotuneDuration": 1, "autotuneMetric": "f1:__label__1"}
    model = drop_in.train_supervised(path, autotuneModelSize="40K", **tuning)
    assert in_fasttext(model, tmp_path).test(path)[1] > 0.9
    assert (tmp_path / "model").stat().st_size <= 40_000
    with pytest.raises(pyaan.SettingsError, match="too small"):
        drop_in.train_supervised(path, autotuneModelSize="1K", **tuning)


def test_one_rank_of_a_job_trains_alone(folder, monkeypatch):
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert drop_in.train_supervised(folder / "few.txt", **QUICK).test(folder / "few.txt")[1] > 0.9


def test_what_is_unsupported_or_wrong_is_named(folder):
    with pytest.raises(AttributeError, match="does not support train_unsupervised"):
        drop_in.train_unsupervised(folder / "few.txt")
    with pytest.raises(TypeError, match="'epochs'"):
        drop_in.train_supervised(folder / "few.txt", epochs=3)
    for name, value in [("loss", "hinge"), ("neg", -1), ("minCountLabel", 10**6), ("label", "#")]:
        with pytest.raises(ValueError, match=name):
            drop_in.train_supervised(folder / "few.txt", **{name: value})


def test_a_softmax_does_not_diverge_on_noisy_labels_at_a_high_rate(tmp_path):
    random = Random(0)
    lines = (f"__label__{i % 4 if i % 5 else random.randrange(4)} w{i % 4} n{i % 7}\n" for i in range(5000))
    (tmp_path / "train").write_text("".join(lines))
    assert drop_in.train_supervised(tmp_path / "train", lr=5.0).test(tmp_path / "train")[1] > 0.8


def test_one_against_all_does_not_diverge_on_many_labels_at_a_high_rate(folder):
    model = pyaan.train(folder / "many.txt", preset="fasttext", loss="ova", lr=2.0, epochs=25, dim=20)
    assert model.evaluate(folder / "many.txt").precision_at_k > 0.9


def test_a_model_from_several_files_is_saved(folder, tmp_path):
    model = drop_in.train_supervised([str(folder / "many.txt")] * 2, **QUICK | {"epoch": 1})
    assert in_fasttext(model, tmp_path).labels == model.labels


def test_sigmoids_that_round_to_1_are_ranked_alike_for_one_text_and_a_list(tmp_path):
    (tmp_path / "a.txt").write_text("__label__a x\n__label__b y\n__label__c z\n")
    model = drop_in.train_supervised(str(tmp_path / "a.txt"), loss="ova", dim=1, verbose=0)
    weights = model.model._weights
    weights.table[:, 0], weights.output[:, 0] = 1, [38, 45, 41]
    expected = tuple(np.array(model.labels)[[1, 2, 0]])
    assert model.predict("x", k=3)[0] == tuple(model.predict(["x"], k=3)[0][0]) == expected


@pytest.mark.parametrize("loss", ["softmax", "ova", "ns", "hs"])
@pytest.mark.parametrize("epoch", [0, 1])
def test_tied_labels_come_alike_for_one_text_and_a_list(tmp_path, loss, epoch):
    random, words = Random(0), [f"w{number}" for number in range(100)]
    lines = (f"__label__{random.randrange(60)} {' '.join(random.choices(words, k=8))}\n" for _ in range(100))
    (tmp_path / "train").write_text("".join(lines))
    trained = drop_in.train_supervised(
        tmp_path / "train", loss=loss, epoch=epoch, lr=0.3, thread=1, verbose=0
    )
    trained.save_model(tmp_path / "model")
    texts = [" ".join(random.choices(words, k=4)) for _ in range(200)]
    for model in (trained, drop_in.load_model(tmp_path / "model")):
        middle = float(model.predict(texts[0], k=-1)[1][20])
        for limits in [(1, 0.0), (5, 0.0), (-1, 0.0), (5, middle), (-1, middle)]:
            for text, *listed in zip(texts, *model.predict(texts, *limits), strict=True):
                assert list(map(list, model.predict(text, *limits))) == list(map(list, listed))


@pytest.mark.parametrize("loss", ["softmax", "ova", "ns", "hs"])
@pytest.mark.parametrize("idle", [{"epoch": 0}, {"lr": 0}])
def test_no_epochs_or_no_rate_builds_only_the_dictionary(folder, tmp_path, loss, idle):
    path, settings = str(folder / "few.txt"), QUICK | NGRAMS | idle | {"loss": loss}
    ours, theirs = (module.train_supervised(path, **settings) for module in (drop_in, fasttext))
    loaded = in_fasttext(ours, tmp_path)
    assert (sorted(loaded.words), sorted(loaded.labels)) == (sorted(theirs.words), sorted(theirs.labels))
    assert (ours.epoch, ours.lr) == (theirs.epoch, theirs.lr)
    assert not ours.get_output_matrix().any()
    assert drop_in.load_model(tmp_path / "model").predict(TEXTS, k=3)[0] == loaded.predict(TEXTS, k=3)[0]


@pytest.mark.parametrize("loss", ["softmax", "ova", "ns", "hs"])
def test_divergence_raises_what_fasttext_raises(folder, loss):
    for module in (fasttext, drop_in):
        with pytest.raises(RuntimeError, match="Encountered NaN") as caught:
            module.train_supervised(str(folder / "few.txt"), **QUICK | {"lr": 1e6, "loss": loss})
    assert isinstance(caught.value, pyaan.SettingsError)
    assert "lower lr" in str(caught.value)
