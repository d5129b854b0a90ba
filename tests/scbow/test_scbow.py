import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan import _core
from pyaan.scbow import corpus

TRAIN, TEST = topics(3000), topics(500, seed=1)
FASTTEXT = {"preset": "fasttext", "lr": 0.5, "word_ngrams": 2}


@pytest.fixture(scope="module")
def model():
    return pyaan.train(*TRAIN)


@pytest.fixture(params=_core.available_isas())
def each_instruction_set(request):
    before = _core.active_isa()
    _core.use_isa(request.param)
    yield
    _core.use_isa(before)


@pytest.mark.usefixtures("each_instruction_set")
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"loss": "ova"},
        {"dim": 3},
        {"char_ngrams": (2, 4)},
        FASTTEXT,
        FASTTEXT | {"loss": "ova", "dim": 7},
    ],
    ids=str,
)
def test_it_learns(settings):
    assert pyaan.train(*TRAIN, **settings).evaluate(*TEST).accuracy > 0.97


def test_it_learns_ten_lines():
    good = ["great film", "loved it", "wonderful acting", "a great joy", "superb"]
    bad = ["awful film", "hated it", "terrible acting", "an awful bore", "dull"]
    small = pyaan.train(good + bad, ["good"] * 5 + ["bad"] * 5)
    assert small.predict(["Superb, I loved that", "so DULL and terrible"]).tolist() == ["good", "bad"]


@pytest.mark.parametrize("memory", [1 << 30, 4096], ids=["in memory", "on disk"])
def test_data_sorted_by_label_is_learned_as_well_as_shuffled(memory, monkeypatch, tmp_path):
    monkeypatch.setattr(corpus, "spill", lambda: (memory, str(tmp_path)))
    texts, labels = topics(6000, noise=0.3)
    order = np.argsort(labels)
    ordered = pyaan.train([texts[i] for i in order], np.array(labels)[order], epochs=2)
    assert (
        ordered.evaluate(*TEST).accuracy
        > pyaan.train(texts, labels, epochs=2).evaluate(*TEST).accuracy - 0.03
    )
    assert not list(tmp_path.iterdir())


def test_a_cache_that_cannot_be_written_names_its_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(corpus, "spill", lambda: (4096, str(tmp_path / "missing")))
    with pytest.raises(pyaan.FileError, match=r"missing.*TMPDIR"):
        pyaan.train(*TRAIN)


@pytest.mark.parametrize("settings", [{}, FASTTEXT], ids=str)
def test_a_seed_repeats_bit_for_bit_and_threads_change_only_the_rounding(settings):
    def probabilities(**more):
        return pyaan.train(*TRAIN, **settings, **more).predict_proba(TEST[0])

    first = probabilities(threads=2)
    assert np.array_equal(first, probabilities(threads=2))
    assert not np.array_equal(first, probabilities(threads=2, seed=1))
    np.testing.assert_allclose(first, probabilities(threads=1), atol=5e-3)


def test_merging_the_ngrams_that_occur_once_changes_nothing():
    merged = pyaan.train(*TRAIN, **FASTTEXT, epochs=1)
    apart = pyaan.train(*TRAIN, **FASTTEXT, epochs=1, validation=TEST)  # Validation turns merging off.
    assert len(merged._weights.table) < len(apart._weights.table) / 2
    np.testing.assert_allclose(merged.predict_proba(TRAIN[0]), apart.predict_proba(TRAIN[0]), atol=1e-4)


@pytest.mark.parametrize("loss", ["softmax", "ova"])
@pytest.mark.parametrize("noise", [0.1, 0.4])
def test_mean_confidence_matches_accuracy(loss, noise):
    noisy = pyaan.train(*topics(8000, noise=noise), loss=loss)
    texts, labels = topics(8000, noise=noise, seed=1)
    assert noisy.predict_proba(texts).max(1).mean() == pytest.approx(
        noisy.evaluate(texts, labels).accuracy, abs=0.04
    )


def test_several_labels_per_text_are_detected_and_predicted():
    tagger = pyaan.train(*topics(3000, classes=30, labels_per_text=2))
    texts, labels = topics(200, classes=30, labels_per_text=2, seed=1)
    assert tagger.multilabel
    assert np.mean([set(a) == set(b) for a, b in zip(tagger.predict(texts), labels, strict=True)]) > 0.8
    assert set(tagger.predict_top(texts[0], k=2).labels) == set(labels[0])


def test_weights_decide_between_conflicting_labels():
    texts, labels = ["same words"] * 100, ["a"] * 70 + ["b"] * 30
    assert pyaan.train(texts, labels).predict("same words") == "a"
    assert pyaan.train(texts, labels, class_weight={"b": 9}).predict("same words") == "b"
    assert pyaan.train(texts, labels, sample_weight=[0.1] * 70 + [1] * 30).predict("same words") == "b"


def test_a_text_without_known_words_gets_the_common_label():
    texts, _ = topics(400)
    assert pyaan.train(texts, ["rare"] * 40 + ["usual"] * 360).predict(["", "zzz"]).tolist() == ["usual"] * 2


def test_validation_stops_early_and_keeps_the_best_epoch():
    held = topics(1000, noise=0.5, seed=1)
    stopped = pyaan.train(*topics(2000, noise=0.5), epochs=60, validation=held)
    accuracies = [epoch["validation_accuracy"] for epoch in stopped.history_]
    assert len(accuracies) < 60
    assert stopped.evaluate(*held).accuracy == pytest.approx(max(accuracies))


@pytest.mark.parametrize("settings", [{}, FASTTEXT], ids=str)
def test_continued_training_adds_words_and_labels_and_keeps_the_old(settings):
    first = pyaan.train(*TRAIN, **settings)
    before = first.predict_proba(TEST[0])
    texts = TRAIN[0][:300] + [f"w{i} w{i + 7} novelty" for i in range(100)]
    more = pyaan.train(texts, TRAIN[1][:300] + [-1] * 100, start_from=first, lr=0.5, epochs=10)
    assert more.classes_.tolist() == [-1, 0, 1, 2, 3]
    assert more.predict("w200 novelty") == -1
    assert more.evaluate(*TEST).accuracy > 0.97
    assert np.array_equal(first.predict_proba(TEST[0]), before)
    with pytest.raises(pyaan.SettingsError, match="word_ngrams cannot change"):
        pyaan.train(*TRAIN, start_from=first, word_ngrams=3)


def test_contributions_add_up_to_the_score(model):
    text = "W1 topic2x0, topic2x0 w5 unknown"
    explanation = model.explain(text)
    logs = np.log(model.predict_proba(text))
    assert sum(span.weight for span in explanation.spans) == pytest.approx(logs[2] - logs.mean(), abs=1e-4)
    strongest = max(explanation.spans, key=lambda span: span.weight)
    assert text[strongest.start : strongest.end] == "topic2x0"


def test_one_text_and_a_batch_agree(model):
    assert [model.predict(text) for text in TEST[0]] == model.predict(TEST[0]).tolist()


def test_prediction_is_safe_from_threads_and_after_fork(model):
    expected = model.predict_proba(TRAIN[0])
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(found, expected) for found in pool.map(model.predict_proba, [TRAIN[0]] * 8))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(model.predict_proba(TRAIN[0]), expected)
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.mark.parametrize("settings", [{}, FASTTEXT], ids=str)
def test_a_small_file_fits_its_limit_and_reports_what_was_lost(settings, tmp_path):
    full, path = pyaan.train(*TRAIN, **settings), tmp_path / "small.pyaan"
    saved = full.save(path, max_size="12KB", data={"text": TEST[0], "label": TEST[1]})
    assert 11_000 < saved.size == path.stat().st_size <= 12_000
    assert saved.rows < saved.rows_before
    assert pyaan.load(path).evaluate(*TEST).accuracy == saved.accuracy > saved.accuracy_before - 0.02
    with pytest.raises(pyaan.SettingsError, match="needs at least"):
        full.save(path, max_size=100)


def test_eight_bit_weights_barely_move_probabilities(model, tmp_path):
    assert model.save(tmp_path / "8", quantize=True).size < model.save(tmp_path / "32").size
    np.testing.assert_allclose(
        pyaan.load(tmp_path / "8").predict_proba(TEST[0]), model.predict_proba(TEST[0]), atol=0.02
    )


def test_min_count_keeps_rare_words_out_of_the_file(tmp_path):
    pyaan.train([*TRAIN[0], "zebediah"], [*TRAIN[1], 0], min_count=2).save(tmp_path / "m")
    assert b"topic1x1" in (tmp_path / "m").read_bytes()
    assert b"zebediah" not in (tmp_path / "m").read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 5}, "did you mean 'epochs'"),
        ({"hidden": 5}, "SCBow has no setting 'hidden'"),
        ({"char_ngrams": (4, 2)}, "char_ngrams must be"),
        ({"adversary": 1}, "needs source="),
        ({"class_weight": {"other": 2}}, "not among the labels"),
        ({"min_count": 10**6}, "lower min_count"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(pyaan.PyaanError, match=message):
        pyaan.train(*TRAIN, **settings)


def test_names_that_never_repeat_are_learned_from_their_parts():
    names = [f"n{i * 7919}{('son', 'ova', 'ez')[i % 3]}" for i in range(13_000)]
    labels = [i % 3 for i in range(13_000)]
    assert pyaan.train(names[1000:], labels[1000:]).evaluate(names[:1000], labels[:1000]).accuracy > 0.99
    assert pyaan.train(names, labels, char_ngrams=(0, 0)).evaluate(names, labels).accuracy > 0.99
    with pytest.raises(pyaan.DataError, match="lower min_count"):
        pyaan.train(names, labels, char_ngrams=(0, 0), min_count=2)


def test_continuing_on_a_few_texts_keeps_the_calibration_and_the_min_count():
    first = pyaan.train(*TRAIN, min_count=5, dim=100)
    more = pyaan.train(["w1 zebediah", "w2"], [0, 1], start_from=first, dim=100)
    assert more.predict_proba(TEST[0]).max(1).mean() == pytest.approx(
        first.predict_proba(TEST[0]).max(1).mean(), abs=0.02
    )
    assert b"zebediah" not in more._weights.words()


def test_validation_stops_on_a_plateau():
    assert len(pyaan.train(*TRAIN, epochs=50, validation=TEST).history_) < 10
