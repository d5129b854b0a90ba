import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

import pyaan
from pyaan.data import synthetic
from pyaan.sklearn import AANClassifier, SCBowClassifier

REVIEWS = synthetic.reviews(1200, products=20)
X, Y, PRODUCTS = (REVIEWS.train[column] for column in ("text", "label", "product"))
REPORTS = synthetic.reports(400)
TRANSFER = {
    "label": "carcinoma",
    "target": "necrosis",
    "keywords": REPORTS.keywords,
    "epochs": 3,
    "threads": 1,
}


@pytest.mark.parametrize("estimator", [SCBowClassifier(epochs=3), AANClassifier(**TRANSFER)])
def test_parameters_follow_scikit_learns_rules(estimator):
    assert is_classifier(estimator)
    assert clone(estimator).get_params() == estimator.get_params()
    assert clone(estimator).set_params(seed=7).seed == 7
    assert "epochs=3" in repr(estimator)
    assert "seed" not in repr(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict(["text"])


def test_the_estimator_is_the_same_model_as_train_gives():
    fitted = SCBowClassifier(word_ngrams=1, seed=3).fit(X, Y)
    expected = pyaan.train(X, Y, word_ngrams=1, seed=3).predict_proba(X)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), expected)


def test_a_search_over_a_pipeline_finds_the_better_setting():
    pipeline = make_pipeline(
        ColumnTransformer([("text", "passthrough", ["text"])]), SCBowClassifier(preset="fasttext")
    )
    search = GridSearchCV(pipeline, {"scbowclassifier__lr": [1e-9, 0.5]}, cv=2, scoring="neg_log_loss")
    search.fit(pd.DataFrame(REVIEWS.train), np.array(Y) == "positive")
    assert search.best_params_ == {"scbowclassifier__lr": 0.5}
    assert search.predict(pd.DataFrame(REVIEWS.seen)).dtype == bool


def test_grouped_folds_expose_a_leak_and_the_adversary_narrows_it():
    grouped = {"groups": PRODUCTS, "cv": GroupKFold(3)}
    assert (
        cross_val_score(SCBowClassifier(), X, Y, **grouped).mean()
        < cross_val_score(SCBowClassifier(), X, Y).mean()
    )
    with sklearn.config_context(enable_metadata_routing=True):
        robust = SCBowClassifier().set_fit_request(source=True)
        scores = cross_val_score(
            robust, X, Y, cv=GroupKFold(3), params={"groups": PRODUCTS, "source": PRODUCTS}
        )
    assert np.array_equal(
        scores, cross_val_score(SCBowClassifier(), X, Y, params={"source": PRODUCTS}, **grouped)
    )
    assert scores.mean() > cross_val_score(SCBowClassifier(), X, Y, **grouped).mean()


def test_meta_estimators_get_the_classes_in_their_order():
    probabilities = cross_val_predict(SCBowClassifier(), X, Y, cv=2, method="predict_proba")
    assert np.mean(np.unique(Y)[probabilities.argmax(1)] == Y) > 0.85
    assert CalibratedClassifierCV(SCBowClassifier(), cv=2).fit(X, Y).score(X, Y) > 0.85


def test_a_matrix_of_labels_gives_a_matrix_back():
    texts = ["red", "round", "red round", "round red"] * 20
    matrix = np.array([[1, 0, 0], [0, 0, 1], [1, 0, 1], [1, 0, 1]] * 20)
    fitted = SCBowClassifier().fit(texts, matrix)
    assert np.array_equal(fitted.predict(texts), matrix)
    assert np.array_equal(fitted.predict_proba(texts) > 0.5, matrix)
    assert np.array_equal(fitted.decision_function(texts) > 0, matrix)
    for y in (
        matrix.tolist(),
        list(matrix > 0),
        csr_array(matrix),
        pd.DataFrame(matrix, columns=list("abc")),
    ):
        assert np.array_equal(SCBowClassifier().fit(texts, y).predict(texts), matrix)


@pytest.mark.parametrize("labels", [Y, PRODUCTS])
def test_scores_and_log_probabilities_agree_with_the_probabilities(labels):
    fitted = SCBowClassifier().fit(X, labels)
    probabilities, scores = fitted.predict_proba(X), fitted.decision_function(X)
    assert np.allclose(np.exp(fitted.predict_log_proba(X)), probabilities)
    if len(fitted.classes_) == 2:
        assert scores.shape == (len(X),)
        scores = np.column_stack([np.zeros(len(X)), scores])
    assert np.allclose(softmax(scores, 1), probabilities, atol=1e-5)


def test_one_against_all_gives_probabilities_that_sum_to_1():
    fitted = SCBowClassifier(loss="ova").fit(X, PRODUCTS)
    probabilities = fitted.predict_proba(X)
    assert np.allclose(probabilities.sum(1), 1)
    assert np.array_equal(fitted.classes_[probabilities.argmax(1)], fitted.predict(X))
    assert roc_auc_score(PRODUCTS, probabilities, multi_class="ovr") > 0.9


def test_class_weights_may_name_a_class_that_a_fold_lacks():
    weights = {"positive": 1, "negative": 3}
    expected = SCBowClassifier(class_weight=weights).fit(X, Y).predict_proba(X)
    fitted = SCBowClassifier(class_weight=weights | {"rare": 9}).fit(X, Y)
    assert np.array_equal(fitted.predict_proba(X), expected)
    with pytest.raises(ValueError, match="give a weight for every label"):
        SCBowClassifier(class_weight={"positive": 1, "negativ": 3}).fit(X, Y)


def test_random_state_and_n_jobs_are_the_seed_and_the_threads():
    settings = SCBowClassifier(random_state=5, n_jobs=1).fit(X, Y).model_.settings
    assert (settings["seed"], settings["threads"]) == (5, 1)
    drawn = [SCBowClassifier(random_state=np.random.RandomState(s), n_jobs=-1).fit(X, Y) for s in (1, 1, 2)]
    first, again, other = (fitted.model_.settings["seed"] for fitted in drawn)
    assert first == again != other
    with pytest.raises(ValueError, match="n_jobs"):
        SCBowClassifier(n_jobs=0).fit(X, Y)


@pytest.mark.parametrize("estimator", [SCBowClassifier(), AANClassifier(**TRANSFER)])
def test_a_continuous_target_is_refused(estimator):
    with pytest.raises(ValueError, match="Unknown label type: continuous"):
        estimator.fit(X, np.linspace(0, 1, len(X)))


@pytest.mark.parametrize("texts", ["train.txt", np.zeros((2, 30))])
def test_what_is_no_column_of_texts_is_refused(texts):
    with pytest.raises(pyaan.DataError, match="X must be"):
        SCBowClassifier().fit(texts, ["a", "b"])


def test_the_aan_learns_from_one_column_and_is_scored_on_another():
    train, test = pd.DataFrame(REPORTS.train), pd.DataFrame(REPORTS.test)
    fitted = AANClassifier(**TRANSFER).fit(train.text, train[["carcinoma", "necrosis"]])
    blind = pickle.loads(pickle.dumps(AANClassifier(**TRANSFER).fit(train.text, train.carcinoma)))
    assert np.array_equal(fitted.predict_proba(test.text), blind.predict_proba(test.text))
    test.loc[:9, "necrosis"] = None
    accuracy = np.mean(fitted.predict(test.text[10:]) == test.necrosis[10:])
    assert fitted.score(test.text, test[["carcinoma", "necrosis"]]) == pytest.approx(accuracy)
    assert accuracy > 0.7
