"""The sparse table, and all that must not cost texts times labels."""

import pickle
import random
import tracemalloc

import numpy as np
import pytest
from topic_texts import topics

import pyaan
from pyaan.base.model_file import read_model_file, write_model_file

pytestmark = pytest.mark.filterwarnings("ignore:.*(training never saw|probably the wrong column)")


def split(size, classes, labels_per_text=1, noise=0.0, held=1000):
    texts, labels = topics(size + held, classes, labels_per_text, noise)
    return (texts[:size], labels[:size]), (texts[size:], labels[size:])


def catalogue(count, first=0):
    """One text for each label."""
    codes = list(range(first, first + count))
    return [f"w{i} v{i % 97} u{i % 89}" for i in codes], codes


@pytest.fixture(scope="module", params=[(150, 1), (150, 3), (2500, 1), (2500, 3)], ids=str)
def trained(request):
    """Rows that are full, and few enough labels for the AUC; then neither."""
    classes, labels_per_text = request.param
    train, test = split(8000, classes, labels_per_text)
    return pyaan.train(*train, threads=2, char_ngrams=(0, 0)), *test


def test_it_learns_in_a_small_file(trained, tmp_path):
    model, texts, labels = trained
    assert model.evaluate(texts, labels).precision_at_k > 0.65
    assert model.save(tmp_path / "model").size < 4e6
    for other in (pyaan.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict_proba(texts), model.predict_proba(texts))


@pytest.mark.parametrize(("k", "threshold"), [(1, 0), (5, 0), (40, 0), (-1, 0), (-1, 0.01), (2, 0.3), (3, 1)])
def test_lists_and_scores_agree_with_all_the_probabilities(trained, k, threshold):
    model, texts, labels = trained
    texts, labels = ["", "unheard", *texts[:60]], labels[:62]
    probabilities, codes = model.predict_proba(texts), {label: i for i, label in enumerate(model.classes_)}
    falling = -np.sort(-probabilities)[:, : k if k > 0 else None]
    top = model.predict_top(texts, k, threshold)
    np.testing.assert_allclose(top.probabilities, falling * (falling >= threshold), rtol=1e-5)
    lists = [[label for label in row if label is not None] for row in top.labels]
    for found, given, all_of in zip(lists, top.probabilities, probabilities, strict=True):
        assert len(set(found)) == len(found)
        np.testing.assert_array_equal(all_of[[codes[label] for label in found]], given[: len(found)])
    (batch,) = model.predict_batches(texts, k=k, threshold=threshold, score=model.classes_[7])
    assert batch["prediction"] == lists
    np.testing.assert_array_equal(batch["score"], probabilities[:, 7])

    hits = sum(np.isin(true, found).sum() for true, found in zip(labels, lists, strict=True))
    scores = model.evaluate(texts, labels, k=k, threshold=threshold)
    assert scores.precision_at_k == hits / max(sum(map(len, lists)), 1)
    assert scores.recall_at_k == hits / np.size(labels)


def test_a_threshold_for_a_precision_reaches_it(trained):
    model, texts, labels = trained
    found = model.evaluate(texts, labels, k=-1, precision=0.9)
    assert model.evaluate(texts, labels, k=-1, threshold=found.threshold).precision_at_k >= 0.9
    assert found.answered == np.mean(model.predict_top(texts, 1, found.threshold).probabilities > 0)


def test_explanations_add_up_to_the_score(trained):
    model, texts, _ = trained
    scores = model.decision_function(["", *texts[:5]])
    odds = np.exp(scores.astype(np.float64))
    expected = odds / (1 + odds if model.multilabel else odds.sum(1, keepdims=True))
    np.testing.assert_allclose(model.predict_proba(["", *texts[:5]]), expected, atol=1e-4)
    for text, own in zip(["", *texts[:5]], scores, strict=True):
        for code in (own.argmax(), 3):
            total = sum(span.weight for span in model.explain(text, model.classes_[code]).spans)
            assert total + model._calibration.shift == pytest.approx(own[code], abs=1e-3)
    assert sum("topic" in model.explain(text).top(1)[0][0] for text in texts[:40]) > 20


def test_shrinking_keeps_what_matters(trained, tmp_path):
    model, texts, labels = trained
    whole, before = model.save(tmp_path / "model").size, model.evaluate(texts, labels).precision_at_k
    for options, most in (({"quantize": True}, whole - 1), ({"max_size": whole * 0.6}, whole * 0.6)):
        assert model.save(tmp_path / "small", **options).size == (tmp_path / "small").stat().st_size <= most
        assert pyaan.load(tmp_path / "small").evaluate(texts, labels).precision_at_k > before - 0.03


@pytest.mark.parametrize("size", [6000, 30_000], ids=["two folds", "one fold"])
@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_probabilities_are_calibrated(size, loss):
    train, (texts, labels) = split(size, 400, noise=0.3, held=4000)
    model = pyaan.train(*train, loss=loss, char_ngrams=(0, 0))
    probabilities = model.predict_proba(texts)
    assert probabilities.max(1).mean() == pytest.approx(model.evaluate(texts, labels).accuracy, abs=0.04)
    assert probabilities.sum(1).mean() == pytest.approx(1, abs=0.1 if loss == "ova" else 1e-3)


def test_every_label_is_learned_even_from_one_text():
    texts, labels = catalogue(40_000)
    model = pyaan.train(texts, labels, char_ngrams=(0, 0))
    assert model.predict(texts).tolist() == labels
    tracemalloc.start()
    model.evaluate(texts, labels, k=-1), model.explain(" ".join(texts[:2000]))
    list(model.predict_batches(texts, threshold=0.01, score=5))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6  # All the scores would take 6.4 GB, and the long text's 1.9 GB.


@pytest.mark.parametrize("labels_per_text", [1, 2])
def test_runs_repeat_and_threads_change_only_the_rounding(labels_per_text):
    train, (texts, _) = split(5000, 300, labels_per_text, held=200)
    first, again, alone = (pyaan.train(*train, threads=n).predict_proba(texts) for n in (3, 3, 1))
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose(first, alone, atol=0.02)


def test_accuracy_does_not_jump_where_the_sparse_table_takes_over():
    scores = []
    for classes in (128, 129):
        train, test = split(4000, classes, noise=0.3, held=4000)
        model = pyaan.train(*train, buckets=10_000)
        assert (model._weights.csr_index is not None) == (classes == 129)
        scores.append(model.evaluate(*test).accuracy)
    assert scores[1] > scores[0] - 0.02


@pytest.mark.parametrize("labels_per_text", [1, 2])
def test_training_continues_with_new_labels(labels_per_text):
    train, (texts, labels) = split(4000, 200, labels_per_text)
    model = pyaan.train(*train, class_weight="balanced")
    new_texts, new_labels = (part * 3 for part in catalogue(50, first=1000))
    later = pyaan.train(new_texts, new_labels, start_from=model, class_weight="balanced")
    assert later.evaluate(new_texts, new_labels).precision_at_k > 0.9
    assert later.evaluate(texts, labels).precision_at_k > model.evaluate(texts, labels).precision_at_k - 0.03


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_weights_decide_between_labels_of_the_same_text(loss):
    texts, labels = topics(3000, 130)
    texts, labels = texts + ["in doubt"] * 40, labels + [200, 201] * 20
    for favoured in (200, 201):
        weights = [0.1 if label == 401 - favoured else 1 for label in labels]
        assert pyaan.train(texts, labels, sample_weight=weights, loss=loss).predict("in doubt") == favoured
        assert (
            pyaan.train(texts, labels, class_weight={favoured: 10}, loss=loss).predict("in doubt") == favoured
        )


def test_a_class_weight_does_not_give_its_label_to_unrelated_texts():
    train, (texts, labels) = split(4000, 200, 2)
    given = pyaan.train(*train, class_weight={7: 50}).predict(texts)
    assert sum(7 in found and 7 not in true for found, true in zip(given, labels, strict=True)) < 50


@pytest.mark.parametrize("size", [3000, 14_000], ids=["two folds", "one fold"])
def test_validation_keeps_the_best_epoch(size):
    train, test = split(size, 130, noise=0.4)
    model = pyaan.train(*train, validation=test, epochs=12, lr=4)
    best = max(epoch["validation_accuracy"] for epoch in model.history_)
    assert model.evaluate(*test).accuracy == pytest.approx(best, abs=0.002)
    assert model.predict_proba(test[0]).max(1).mean() == pytest.approx(best, abs=0.1)


def test_the_adversary_drops_the_marks_of_sources():
    rng = random.Random(0)
    (texts, labels), (new_texts, new_labels) = split(12_000, 130, noise=0.1)

    def marked(texts, labels, shift):
        sources = [f"{(label + shift) % 130}x{rng.randrange(6)}" for label in labels]
        return [f"{text} a{s} b{s} c{s}" for text, s in zip(texts, sources, strict=True)], sources

    (texts, sources), (misleading, _) = marked(texts, labels, 0), marked(new_texts, new_labels, 1)
    plain, robust = (
        pyaan.train(texts, labels, char_ngrams=(0, 0), **source).evaluate(misleading, new_labels).accuracy
        for source in ({}, {"source": sources})
    )
    assert robust > plain + 0.3


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("entry_labels", lambda labels: labels + 100),
        ("entry_labels", lambda labels: labels[::-1]),
        ("entry_weights", lambda weights: weights[1:]),
        ("row_sizes", lambda sizes: sizes + 1),
        ("gain", lambda gain: gain[1:]),
    ],
)
def test_a_table_whose_parts_do_not_fit_is_refused(name, damage, tmp_path):
    pyaan.train(*catalogue(130)).save(tmp_path / "model")
    metadata, tensors = read_model_file(tmp_path / "model")
    write_model_file(tmp_path / "model", metadata, tensors | {name: damage(tensors[name])})
    with pytest.raises(pyaan.ModelFileError):
        pyaan.load(tmp_path / "model")
