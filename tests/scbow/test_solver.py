"""The default trainer finds the optimum of its objective, whatever the weights, copies and labels."""

import logging
import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from topic_texts import topics, zipf_topics

import pyaan
from pyaan import _core
from pyaan.data import open_dataset
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.problem import build_problem
from pyaan.scbow.recipe import starting_recipe
from pyaan.scbow.settings import SCBowSettings


def excess_confidence(model, texts, labels):
    return model.predict_top(texts).probabilities.mean() - model.evaluate(texts, labels).precision_at_k


@pytest.mark.parametrize("competing", [True, False])
@pytest.mark.parametrize("threads", [1, 2])
def test_the_objective_has_no_slope_at_the_solution(competing, threads):
    texts, labels = topics(300, classes=3, noise=0.2)
    settings = SCBowSettings(loss="ova")  # which has no bias
    recipe, given = starting_recipe(settings), {"label": labels, "sample_weight": np.linspace(0.1, 3, 300)}
    corpus = read_corpus(open_dataset(texts, columns=given), "label", recipe, settings)
    problem = build_problem(corpus, recipe, threads)
    examples, variances, cost, margin = problem.examples, problem.examples.idf_squared, 0.7, 2.0
    solver = _core.Solver(examples, problem.targets(), problem.weights, variances, competing, margin, 0)
    for _ in range(60):
        solver.run_epoch(cost, None, 0, 0, lambda _: None, None)

    predictor, table = problem.weights.predictor(1), problem.weights.vectors
    inputs = np.zeros((len(texts), len(table)))
    for row, text in zip(inputs, texts, strict=True):
        _, rows, scale = predictor.features(text)
        np.add.at(row, rows, scale)
    for text, bounds in enumerate(
        zip(
            examples.offsets[:: examples.shards],
            examples.offsets[examples.shards :: examples.shards],
            strict=False,
        )
    ):
        assert sorted(examples.rows[slice(*bounds)]) == sorted(predictor.features(texts[text])[1])
    signs = 2 * np.eye(3)[labels] - 1
    standings = inputs @ table - margin * (signs > 0)
    thresholds = np.linspace(-4, 4, 8001)[:, None, None] if competing else np.zeros((1, 1, 1))
    shortfalls = np.maximum(signs * (thresholds - standings), 0)
    shortfalls = shortfalls[np.square(shortfalls).sum(2).argmin(0), np.arange(len(texts))]
    pull = cost * inputs.T @ (problem.text_weights[:, None] * signs * shortfalls)
    np.testing.assert_allclose(table, variances[:, None] * pull, atol=0.01 * np.abs(table).max())


def test_it_stops_by_itself_where_more_epochs_add_nothing(caplog):
    train, test = zipf_topics(4000), zipf_topics(3000, seed=1)
    with caplog.at_level(logging.INFO, "pyaan"):
        model = pyaan.train(*train)
    longer = pyaan.train(*train, epochs=30)
    assert model.settings["epochs"] == len(model.history_) < 6 < len(longer.history_)
    assert model.evaluate(*test).accuracy == pytest.approx(longer.evaluate(*test).accuracy, abs=0.01)
    for name in ("char_ngrams", "min_count", "lr", "epochs"):
        assert f"{name}={model.settings[name]}: ".translate(str.maketrans("[]", "()")) in caplog.text


def test_heavy_tailed_weights_do_no_more_harm_than_to_an_svm():
    (texts, labels), test = zipf_topics(4000), zipf_topics(2000, seed=1)
    weights = np.random.default_rng(0).lognormal(0, 2, len(texts))
    svm = make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), LinearSVC())
    theirs = svm.fit(texts, labels, linearsvc__sample_weight=weights).score(*test)
    assert pyaan.train(texts, labels, sample_weight=weights).evaluate(*test).accuracy > theirs - 0.02


@pytest.mark.parametrize("settings", [{}, {"loss": "ova"}, {"dim": 3}, {"validation": 0.2}], ids=str)
def test_copies_stand_on_one_side_of_every_estimate(settings):
    (texts, labels), test = zipf_topics(3000, telling=0.1), zipf_topics(3000, telling=0.1, seed=1)
    model = pyaan.train([*texts, *map(str.upper, texts), *texts], labels * 3, **settings)
    assert abs(excess_confidence(model, *test)) < 0.05
    claimed = max(epoch.get("validation_accuracy", 0) for epoch in model.history_)
    assert claimed < model.evaluate(*test).accuracy + 0.05


@pytest.mark.parametrize("allow_empty", [False, True])
def test_copies_do_not_hide_a_useless_model(allow_empty):
    texts, rng = zipf_topics(1000)[0], random.Random(0)
    labels = [["spam"] if rng.random() < 0.5 else [] if allow_empty else ["ham"] for _ in texts]
    with pytest.warns(pyaan.PyaanWarning, match="no better than"):
        pyaan.train(texts * 3, labels * 3, allow_empty=allow_empty)


def test_a_text_that_recurs_is_known_by_heart_and_takes_its_commonest_label():
    texts, labels = zipf_topics(6000)
    codes = [f"code{i}" for i in range(40)]
    usual = [i % 4 for i in range(40)]
    model = pyaan.train(texts + codes * 100, labels + usual * 75 + [(y + 1) % 4 for y in usual] * 25)
    assert model.predict(codes).tolist() == usual


@pytest.mark.parametrize("lr", [None, 1, 3, 100])
def test_a_few_like_texts_settle_at_any_cost(lr):
    texts, labels = ["red", "round", "red round", "round and red"], [[0], [1], [0, 1], [0, 1]]
    losses = [epoch["loss"] for epoch in pyaan.train(texts, labels, lr=lr, epochs=20).history_]
    assert losses[-1] < losses[0] / 2
    assert losses[-1] == pytest.approx(losses[-2], abs=0.01)


def test_texts_that_are_nearly_alike_are_learned_in_small_batches():
    boilerplate = " ".join(f"legal{i}" for i in range(200))
    texts = [f"{boilerplate} number{i} kind{i % 3}" for i in range(3000)]
    labels = [i % 3 for i in range(3000)]
    assert pyaan.train(texts[300:], labels[300:]).evaluate(texts[:300], labels[:300]).accuracy > 0.99


@pytest.mark.parametrize(("per_text", "classes"), [(10, 120), (40, 120), (10, 600)])
def test_a_text_gets_as_many_labels_as_it_has(per_text, classes):
    rng = random.Random(0)
    tags, items = [rng.sample(range(classes), per_text) for _ in range(100)], rng.choices(range(100), k=3500)
    texts = [" ".join([*(f"w{rng.randrange(500)}" for _ in range(24)), f"item{item}"]) for item in items]
    labels = [tags[item] for item in items]
    assert pyaan.train(texts[500:], labels[500:]).evaluate(texts[:500], labels[:500]).micro_f1 > 0.95


@pytest.mark.parametrize("cities", [32, 33, 300])
def test_labels_of_two_parts_are_learned_however_many_they_are(cities):
    rng, pairs = random.Random(0), [(city, issue) for city in range(cities) for issue in range(4)]
    texts = [
        " ".join(
            rng.sample(
                [f"city{a}", f"issue{b}", *(f"w{int(rng.paretovariate(0.5)) % 3000}" for _ in range(22))], 24
            )
        )
        for a, b in pairs * 21
    ]
    labels, held = [f"{a}/{b}" for a, b in pairs * 21], len(pairs)
    assert pyaan.train(texts[held:], labels[held:]).evaluate(texts[:held], labels[:held]).accuracy > 0.9


@pytest.mark.parametrize("classes", [20, 40, 140])
def test_clear_texts_get_exactly_their_labels(classes):
    model = pyaan.train(*topics(40 * classes, classes, labels_per_text=2))
    assert model._calibration.slope < 20
    assert model.evaluate(*topics(500, classes, labels_per_text=2, seed=1)).accuracy > 0.93


def tagged(count, seed):
    """Three labels a text, from common ones to rare, of which the text tells only some."""
    rng, shares = random.Random(seed), [1 / (rank + 1) for rank in range(30)]
    labels = [sorted(set(rng.choices(range(30), shares, k=3))) for _ in range(count)]

    def cue(label):
        return f"cue{label if rng.random() < 0.5 else rng.randrange(30)}x{rng.randrange(3)}"

    return [" ".join([*map(cue, own * 2), f"w{rng.randrange(300)}"]) for own in labels], labels


def test_several_labels_are_given_from_the_probability_that_suits_f1(tmp_path):
    train, (texts, labels) = tagged(4000, 0), tagged(3000, 1)
    pyaan.train(*train).save(tmp_path / "model")
    model = pyaan.load(tmp_path / "model")
    scores, even = model.evaluate(texts, labels), model.evaluate(texts, labels, k=-1, threshold=0.5)
    assert scores.micro_f1 > 2 / (1 / even.precision_at_k + 1 / even.recall_at_k) + 0.02
    assert abs(excess_confidence(model, texts, labels)) < 0.03
    balanced = pyaan.train(*train, class_weight="balanced").evaluate(texts, labels)
    assert balanced.macro_f1 >= scores.macro_f1
    assert balanced.micro_f1 > scores.micro_f1 - 0.02


@pytest.mark.parametrize("first_letter", [0xE01, 0x1780, 0x3042], ids=["Thai", "Khmer", "kana"])
def test_an_alphabet_without_spaces_is_read_in_longer_runs(first_letter):
    rng = random.Random(0)
    spelling = {
        f"w{i}": "".join(chr(first_letter + rng.randrange(26)) for _ in range(6)) for i in range(5000)
    }
    train, test = (
        (["".join(map(spelling.get, text.split())) for text in texts], labels)
        for texts, labels in (zipf_topics(3000, telling=0.35), zipf_topics(1000, telling=0.35, seed=1))
    )
    default, longer = (pyaan.train(*train, word_ngrams=n).evaluate(*test).accuracy for n in (None, 4))
    assert default > longer - 0.02


def test_capitals_can_tell_the_label_and_are_explained():
    texts, _ = topics(400)
    model = pyaan.train(texts[:150] + [text.upper() for text in texts[150:300]], [0] * 150 + [1] * 150)
    assert model.predict([*texts[300:], *map(str.upper, texts[300:])]).tolist() == [0] * 100 + [1] * 100
    assert max(model.explain(texts[300].upper()).spans, key=lambda span: span.weight).feature == "<capitals>"


@pytest.mark.parametrize("share", [1, 0.2, 0.05])
def test_a_pruned_model_stays_calibrated(share, tmp_path):
    model, test = pyaan.train(*zipf_topics(8000)), zipf_topics(4000, seed=1)
    model.save(tmp_path / "small", max_size=share * model.save(tmp_path / "whole").size)
    assert abs(excess_confidence(pyaan.load(tmp_path / "small"), *test)) < 0.03
