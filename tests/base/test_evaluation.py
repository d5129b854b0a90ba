"""`evaluate` against scikit-learn, on a model whose probabilities are given."""

import json

import numpy as np
import pytest
from sklearn import metrics

import pyaan
from pyaan.base.evaluation import wilson_interval
from pyaan.data import table as rows


class Given(pyaan.Model):
    """The text "7" gets row 7."""

    def __init__(self, table, classes, multilabel=False):
        super().__init__(classes, {}, multilabel)
        self.table = np.asarray(table, np.float32)
        self.texts = [str(row) for row in range(len(table))]

    def _probabilities(self, texts, aspect):
        return self.table[[int(text) for text in texts.tolist()]]

    explain = _state = _from_state = None


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 5000)
    monkeypatch.setattr(pyaan.base.model, "_SCORES_AT_ONCE", 300)


@pytest.mark.parametrize(("classes", "confidence"), [(2, 1e-3), (2, 4), (5, 1), (40, 2)])
def test_scores_agree_with_scikit_learn(classes, confidence):
    rng = np.random.default_rng(classes)
    truth = np.minimum(rng.integers(classes + 1, size=1000), classes - 1)
    odds = np.exp(confidence * (rng.normal(size=(1000, classes)) + np.eye(classes)[truth]))
    model = Given(odds / odds.sum(1, keepdims=True), range(classes))
    predicted = model.table.argmax(1)
    scores = model.evaluate(model.texts, truth)
    assert scores.accuracy == scores.precision_at_k == metrics.accuracy_score(truth, predicted)
    assert scores.balanced_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, predicted))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(truth, predicted, average="macro"))
    assert scores.auc == pytest.approx(metrics.roc_auc_score(np.eye(classes)[truth], model.table), abs=5e-4)
    assert (scores.confusion == metrics.confusion_matrix(truth, predicted)).all()
    per_label = [(s.precision, s.recall, s.f1, s.support) for s in scores.per_label.values()]
    assert np.allclose(np.transpose(per_label), metrics.precision_recall_fscore_support(truth, predicted))
    assert json.loads(json.dumps(scores.to_dict()))["per_label"][1]["label"] == 1


def test_multilabel_scores_and_predictions_worked_by_hand():
    model = Given([[0.6, 0.9, 0.1], [0.2, 0.1, 0.3], [0.7, 0.1, 0.2]], "abc", multilabel=True)
    assert model.predict(model.texts) == [["b", "a"], ["c"], ["a"]]
    truth = [["a", "b"], ["b"], ["a", "c"]]
    scores = model.evaluate(model.texts, truth, k=2)
    assert (scores.accuracy, scores.precision_at_k, scores.recall_at_k) == (1 / 3, 4 / 6, 4 / 5)
    assert (scores.micro_f1, scores.confusion) == (6 / 9, None)
    assert model.evaluate(model.texts, truth, k=-1, threshold=0.5).precision_at_k == 1


def test_unseen_labels_count_as_errors_and_unlabelled_rows_are_skipped():
    model = Given([[1, 0], [0, 1], [1, 0], [1, 0]], [0, 1])
    with pytest.warns(pyaan.PyaanWarning, match="never saw.*'other'"):
        scores = model.evaluate(model.texts, ["0", 1.0, "other", None])
    assert (scores.examples, scores.skipped, scores.accuracy, scores.unseen_labels) == (
        3,
        1,
        2 / 3,
        ["other"],
    )
    assert scores.confusion.tolist() == [[1, 0], [0, 1], [1, 0]]


def test_data_that_shares_no_label_with_the_model_is_refused():
    with pytest.raises(pyaan.DataError, match="shares no label with the model: it has 'pos'"):
        Given([[1, 0]], [0, 1]).evaluate(["0"], ["pos"])


def test_the_interval_is_wilsons():
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_top_labels_keep_one_shape_and_ties_go_to_the_earlier_label():
    model = Given([[0.2, 0.7, 0.1], [0.4, 0.2, 0.4]], [10, 20, 30])
    labels, probabilities = model.predict_top(model.texts, k=5, threshold=0.15)
    assert labels.tolist() == [[20, 10, None], [10, 30, 20]]
    assert np.allclose(probabilities, [[0.7, 0.2, 0], [0.4, 0.4, 0.2]])
    assert model.predict_top("1", k=2).labels.tolist() == [10, 30]
    assert model.predict_top([], k=2).labels.shape == (0, 2)
    for bad in ({"k": 0}, {"k": 1.5}, {"threshold": 2}, {"threshold": float("nan")}):
        with pytest.raises(pyaan.SettingsError):
            model.predict_top("0", **bad)
