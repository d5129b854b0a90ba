import dataclasses
import functools
import math
import os
import random
import re
import signal
import threading

import numpy as np
import pytest

import pyaan
from pyaan import _core
from pyaan.data import open_dataset, synthetic
from pyaan.scbow.adversary.estimates import estimate
from pyaan.scbow.adversary.source_groups import SourceLabels, find_source_labels
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.cross_validation import deal_source_folds
from pyaan.scbow.problem import build_problem
from pyaan.scbow.recipe import starting_recipe
from pyaan.scbow.settings import SCBowSettings

REVIEWS = synthetic.reviews(2000, products=20)
TRAIN = REVIEWS.train
fit = functools.partial(pyaan.train, threads=1)


def accuracy(model, table):
    return model.evaluate(table).accuracy


def problem_and_sources(table, threads=1, **options):
    dataset = open_dataset(table, columns={"label": "label", "source": "product"})
    settings = SCBowSettings(threads=1, **options)
    corpus = read_corpus(dataset, "label", starting_recipe(settings), settings)
    problem = build_problem(corpus, starting_recipe(settings), threads)
    return problem, find_source_labels(corpus.sources, problem.labels, None, 0)


def topics(classes, per_source, sources_per_class=4, shift=0, seed=0):
    """Three of a text's cues, each right 70% of the time, and its source's name. With `shift` the sources
    write about another class."""
    random = np.random.default_rng(seed)
    sources = np.repeat(np.arange(classes * sources_per_class), per_source)
    labels = (sources + shift) % classes
    cues = np.where(
        random.random((3, len(labels))) < 0.7, labels, random.integers(classes, size=(3, len(labels)))
    )
    texts = [f"a{a} b{b} c{c} name{source}" for a, b, c, source in zip(*cues, sources, strict=True)]
    return {"text": texts, "label": labels, "source": sources}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"loss": "ova"},
        {"class_weight": "balanced"},
        {"preset": "fasttext", "dim": 8, "lr": 0.5, "epochs": 8},
    ],
    ids=str,
)
def test_the_adversary_removes_the_leak(options):
    plain, robust = (fit(TRAIN, source=source, **options) for source in (None, "product"))
    assert accuracy(plain, REVIEWS.reversed) < 0.7
    assert accuracy(robust, REVIEWS.reversed) > 0.82
    assert accuracy(robust, REVIEWS.unseen) > accuracy(plain, REVIEWS.unseen) - 0.01
    # 500 texts a set leave a standard error of 2 points on this difference.
    assert accuracy(robust, REVIEWS.seen) > accuracy(robust, REVIEWS.unseen) - 0.05


@pytest.mark.parametrize("dim", [None, 16])
def test_many_classes_with_and_without_an_output_layer(dim):
    train, misleading = topics(24, 30), topics(24, 10, shift=1, seed=1)
    plain, robust = (fit(train, source=source, dim=dim) for source in (None, "source"))
    assert accuracy(robust, misleading) > max(0.75, accuracy(plain, misleading) + 0.15)


def test_several_labels_per_text():
    def tagged(table):
        return table | {
            "label": [
                [label, "long"] if len(text) > 150 else [label]
                for text, label in zip(table["text"], table["label"], strict=True)
            ]
        }

    def polarity_accuracy(model):
        scores = dict(zip(model.classes_, model.predict_proba(REVIEWS.reversed["text"]).T, strict=True))
        return np.mean(
            (scores["positive"] > scores["negative"]) == (np.array(REVIEWS.reversed["label"]) == "positive")
        )

    plain, robust = (fit(tagged(TRAIN), source=source) for source in (None, "product"))
    assert robust.multilabel
    assert polarity_accuracy(robust) > polarity_accuracy(plain) + 0.2


@pytest.mark.parametrize("options", [{}, {"dim": 1}], ids=str)
@pytest.mark.parametrize("other_labels", [False, True])
def test_having_no_label_is_a_label_too(other_labels, options):
    def tagged(table):
        tags = [["good"] * (label == "positive") for label in table["label"]]
        return table | {
            "label": [own + ["odd"] * (other_labels and row % 50 == 0) for row, own in enumerate(tags)]
        }

    plain, robust = (fit(tagged(TRAIN), source=s, allow_empty=True, **options) for s in (None, "product"))
    before, after = (
        model.evaluate(tagged(REVIEWS.reversed)).per_label["good"].auc for model in (plain, robust)
    )
    assert after > max(0.85, before + 0.2)
    assert float(re.search(r"gains (\S+) \([^)]*\) when", robust.source_verdict_)[1]) > 15


def test_a_stray_label_hardly_moves_the_verdict():
    def gain(labels):
        verdict = fit(TRAIN["text"], labels, source=TRAIN["product"]).source_verdict_
        return float(re.search(r"gains (\S+) \([^)]*\) when", verdict)[1])

    assert gain(["neutral"] * 3 + TRAIN["label"][3:]) == pytest.approx(gain(TRAIN["label"]), rel=0.25)


def test_missing_sources_and_sources_of_one_text_train_only_the_classifier():
    both = {name: TRAIN[name] + REVIEWS.unseen[name] for name in TRAIN}
    sources = [name if row % 2 else None for row, name in enumerate(TRAIN["product"])]
    assert accuracy(fit(both, source=[*sources, *range(500)]), REVIEWS.reversed) > 0.8


def test_very_many_sources():
    model = fit(topics(2, 2, sources_per_class=50_000), source="source", adversary=1, epochs=2)
    assert model.history_[-1]["adversary_chance"] == pytest.approx(math.log(16))
    assert model.predict(["a0 b0 c0", "a1 b1 c1"]).tolist() == [0, 1]


def test_sources_that_say_nothing_of_the_label_give_the_plain_model():
    table, texts = REVIEWS.unseen, REVIEWS.seen["text"]
    robust = fit(table, source="product")
    assert robust.settings["adversary"] == 0
    np.testing.assert_array_equal(robust.predict_proba(texts), fit(table).predict_proba(texts))


def test_the_chosen_strength_is_stored_and_repeats_the_model():
    chosen = fit(TRAIN, source="product")
    fixed = fit(TRAIN, source="product", **{k: chosen.settings[k] for k in ("adversary", "epochs")})
    np.testing.assert_array_equal(chosen._weights.table, fixed._weights.table)


def test_the_strength_follows_how_far_the_sources_decide_the_label():
    def strength(reversed_texts, seed=0):
        mixed = {name: TRAIN[name] + REVIEWS.reversed[name][:reversed_texts] for name in TRAIN}
        return fit(mixed, source="product", seed=seed).settings["adversary"]

    assert 1 == strength(0) > strength(50) > strength(200) > strength(500) > 0.2
    assert {strength(0, seed) for seed in range(1, 5)} == {1}


@pytest.mark.parametrize("seed", range(3))
def test_uneven_labels_do_not_tip_the_answers_on_new_sources(seed):
    def shortened(table):
        return table | {"text": [" ".join(text.split()[:15]) for text in table["text"]]}

    reviews = synthetic.reviews(4000, products=40)
    table, unseen = shortened(reviews.train), shortened(reviews.unseen)
    positive = sorted(
        {name for name, label in zip(table["product"], table["label"], strict=True) if label == "positive"}
    )
    weights = [name not in positive[6:] for name in table["product"]]
    plain, robust = (
        fit(table, source=source, sample_weight=weights, seed=seed) for source in (None, "product")
    )
    assert accuracy(robust, unseen) > accuracy(plain, unseen)
    assert np.mean(robust.predict(unseen["text"]) == "positive") > np.mean(
        plain.predict(unseen["text"]) == "positive"
    )


def test_too_few_sources_to_hold_out_still_get_the_adversary():
    train, misleading = topics(2, 200, 2), topics(2, 200, 2, shift=1, seed=1)
    robust = fit(train, source="source")
    assert robust.settings["adversary"] == 1
    assert accuracy(robust, misleading) > accuracy(fit(train), misleading) + 0.1


@pytest.mark.parametrize(("preset", "pretraining", "epochs"), [(None, 2, 8), ("paper", 10, None)])
def test_history_has_the_adversary_from_the_switch_on(preset, pretraining, epochs):
    history = fit(TRAIN, source="product", preset=preset, adversary=0.01, epochs=epochs).history_
    assert len(history) == (epochs or 20)
    assert ["adversary_loss" in epoch for epoch in history] == [i >= pretraining for i in range(len(history))]
    assert history[-1]["adversary_loss"] < history[-1]["adversary_chance"] - 0.3


def test_the_posters_recipe_gains_on_reversed_sources():
    control, robust = (fit(TRAIN, source="product", preset="paper", lr=0.005, adversary=a) for a in (0, 1))
    assert accuracy(robust, REVIEWS.reversed) > accuracy(control, REVIEWS.reversed) + 0.1
    assert accuracy(fit(TRAIN, preset="paper", loss="ova", lr=0.005), REVIEWS.seen) > 0.9


def test_validation_on_seen_sources_cannot_bring_the_leak_back():
    model = fit(TRAIN, source="product", validation=REVIEWS.seen)
    assert accuracy(model, REVIEWS.reversed) > 0.82


def test_texts_of_weight_zero_are_not_learned():
    both = {name: TRAIN[name] + REVIEWS.reversed[name] for name in TRAIN}
    both["label"] = TRAIN["label"] + ["negative"] * 500
    model = fit(both, source="product", sample_weight=[1] * 2000 + [0] * 500)
    assert accuracy(model, REVIEWS.reversed) > 0.82


@pytest.mark.parametrize(
    "options",
    [{}, {"preset": "paper", "epochs": 4}, {"preset": "fasttext", "dim": 5, "word_ngrams": 2}],
    ids=str,
)
def test_several_threads_repeat_bit_for_bit(options):
    options = {"adversary": 1, "epochs": 3} | options
    assert problem_and_sources(TRAIN, 2, **options)[0].examples.shards == 2
    first, again, other = (fit(TRAIN, source="product", threads=2, seed=s, **options) for s in (3, 3, 4))
    np.testing.assert_array_equal(first._weights.table, again._weights.table)
    assert not np.array_equal(first._weights.table, other._weights.table)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_threads_and_instruction_sets_only_change_the_rounding(preset):
    def probabilities(threads):
        model = fit(TRAIN, source="product", preset=preset, adversary=1, epochs=2, threads=threads)
        return model.predict_proba(REVIEWS.seen["text"])

    expected, active = probabilities(1), _core.active_isa()
    try:
        for isa in _core.available_isas():
            _core.use_isa(isa)
            np.testing.assert_allclose(probabilities(2), expected, atol=0.02)
    finally:
        _core.use_isa(active)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_ctrl_c_stops_training(preset):
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        fit(TRAIN, source="product", preset=preset, epochs=100_000)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (["shop"] * 2000, "single source, 'shop'.*finer source"),
        (list(range(2000)), "one text.*coarser source"),
        (TRAIN["label"], "each label's texts come from a single source.*finer source"),
        (["stray", *TRAIN["label"][1:]], "each label's texts come from a single source"),
        ([None] * 2000, "source is empty"),
        ([["a", "b"]] * 2000, "several sources"),
    ],
)
@pytest.mark.parametrize("preset", [None, "paper"])
def test_a_source_that_can_teach_nothing_says_why(source, message, preset):
    with pytest.raises(pyaan.DataError, match=message):
        fit(TRAIN, source=source, preset=preset)


def test_a_source_that_covers_few_texts_warns():
    with pytest.warns(pyaan.PyaanWarning, match="can use only 1.. of the 2,000 texts"):
        fit(TRAIN, source=TRAIN["product"][:150] + [None] * 1850)


def test_groups_and_agreement_by_hand():
    #                            a  a  b  b  c  -  a  a
    source_labels = SourceLabels(np.int32([0, 0, 1, 1, 2, -1, 0, 0]), np.int32([0, 0, 0, 0, 0, 0, 1, 1]))
    groups = source_labels.groups()
    assert (groups.of_text.tolist(), groups.label.tolist()) == ([0, 0, 1, 1, -1, -1, -1, -1], [0, 0])
    within, anywhere = (4 / 3 + 2) / 6, (4 * 0.75 + 2 * 0.25) / 6
    assert source_labels.agreement == pytest.approx((within - anywhere) / (1 - anywhere))


def test_clustering_by_hand():
    table = {
        "text": ["name name all", "name all", "all half", "all", "half all", "all"],
        "label": [0, 0, 0, 0, 1, 1],
        "product": ["a", "a", "b", "b", "c", "d"],
    }
    problem, source_labels = problem_and_sources(table, word_ngrams=1, preset="paper", min_count=1)
    clustering = _core.source_clustering(
        problem.examples,
        source_labels.groups(),
        2,
    )
    of_word = dict(zip(problem.weights.words(), clustering[problem.weights.row_of_word], strict=True))
    # Two of the six pairs of label 0 share a source, so "name" has a neighbour where chance gives a third.
    assert [of_word[word] for word in (b"name", b"all", b"half")] == pytest.approx([2 / 3, 0, 0], abs=1e-6)


def test_native_code_refuses_groups_that_do_not_fit():
    problem, source_labels = problem_and_sources(TRAIN)
    groups = source_labels.groups()
    for wrong in (
        {"of_text": groups.of_text[1:]},
        {"of_text": groups.of_text + 1},
        {"label": groups.label + 1},
    ):
        with pytest.raises(pyaan.DataError, match="do not fit"):
            _core.source_clustering(problem.examples, dataclasses.replace(groups, **wrong), 2)


def test_divergence_names_the_strength():
    with pytest.raises(pyaan.SettingsError, match=r"diverged.*lower adversary"):
        fit(TRAIN, source="product", adversary=1e6, dim=1, epochs=1, lr=1e9)


def test_every_text_is_scored_with_its_source_seen_and_without():
    sources = np.repeat(np.arange(30), np.arange(2, 32))
    table = {"text": [f"text {row}" for row in range(len(sources))], "label": sources % 2, "product": sources}
    folds = deal_source_folds(*problem_and_sources(table), every=True)
    for seen, new in folds:
        trained = set(np.delete(sources, [*seen, *new]))
        assert not trained & set(sources[new])
        assert trained >= set(sources[seen])
    for parts in zip(*folds, strict=True):
        assert sorted(np.concatenate(parts)) == list(range(len(sources)))


def test_copies_in_other_sources_are_held_out_together():
    rows = np.arange(600)
    table = {
        "text": [f"text {row % 300}" for row in rows],
        "label": rows // 10 % 4 // 2,
        "product": rows // 10,
    }
    for fold in deal_source_folds(*problem_and_sources(table, preset="fasttext")):
        for part in fold:
            assert set(part) == set((part + 300) % 600)


def test_large_data_of_many_sources_takes_one_fold_and_of_few_takes_all():
    for products, folds in ((200, 1), (10, 5)):
        problem, sources = problem_and_sources(synthetic.reviews(10_000, products=products).train)
        assert len(deal_source_folds(problem, sources)) == folds


def test_an_interval_counts_sources_not_texts():
    means = [0.1, 0.2, 0.3, 0.4]
    found = estimate(np.repeat(means, 1000), np.repeat(np.arange(4, dtype=np.int32), 1000))
    assert found.high - found.value == pytest.approx(3.1824 * np.std(means, ddof=1) / 2, 1e-4)


def separate_languages(sources, share_of_rare, seed, shared_cues=0.0):
    """No word but a cue that they may share occurs in two sources, and the odd sources have more of the rare label."""
    rng, table = random.Random(seed), {"text": [], "label": [], "source": []}
    for _ in range(3000):
        source = rng.randrange(sources)
        label = int(rng.random() < share_of_rare[source % 2])
        words = [rng.randrange(60) + (60 * label + 60) * (rng.random() < 0.05) for _ in range(15)]
        table["text"].append(" ".join(chr(0x4E00 + 200 * source + word) for word in words))
        if shared_cues and rng.random() < shared_cues:
            table["text"][-1] += f" cue{label}"
        table["label"].append(label)
        table["source"].append(source)
    return table


@pytest.mark.parametrize("sources", [3, 20])
@pytest.mark.parametrize("share_of_rare", [(0.03, 0.25), (0.3, 0.7), (0.05, 0.95)], ids=str)
def test_sources_that_share_no_words_are_left_alone(sources, share_of_rare):
    train, test = (separate_languages(sources, share_of_rare, seed) for seed in (0, 1))
    plain, robust = (fit(train, source=source) for source in (None, "source"))
    assert robust.evaluate(test).auc > plain.evaluate(test).auc - 0.015
    assert "was not used" in robust.source_verdict_


@pytest.mark.parametrize("share_of_rare", [(0.3, 0.7), (0.1, 0.9)], ids=str)
def test_sources_keep_their_own_words_for_each_label_though_a_little_holds_in_all(share_of_rare):
    train, test = (separate_languages(20, share_of_rare, seed, shared_cues=0.15) for seed in (0, 1))
    plain, robust, forced = (fit(train, source="source", adversary=strength) for strength in (0, None, 1))
    assert forced.evaluate(test).auc < plain.evaluate(test).auc - 0.1
    assert robust.evaluate(test).auc > plain.evaluate(test).auc - 0.015


def test_the_verdict_gives_the_cost_and_the_gain_and_is_saved(tmp_path, capsys):
    plain, robust = fit(TRAIN), fit(TRAIN, source="product", progress=True)
    assert robust.source_verdict_ in capsys.readouterr().err
    robust.save(tmp_path / "m")
    verdict = pyaan.load(tmp_path / "m").source_verdict_
    effect = r"(\S+) \((\S+) to (\S+)\)"
    found = re.search(rf"was used.*costs {effect} on known.*gains {effect} when", verdict)
    cost, gain = np.array(found.groups(), float).reshape(2, 3)
    real_cost = 100 * (accuracy(plain, REVIEWS.seen) - accuracy(robust, REVIEWS.seen))
    real_gain = 100 * (accuracy(robust, REVIEWS.reversed) - accuracy(plain, REVIEWS.reversed))
    assert cost[0] == pytest.approx(real_cost, abs=4)
    assert gain[0] == pytest.approx(real_gain, rel=0.3)
    assert cost[1] < cost[0] < cost[2] and gain[1] < real_gain < gain[2]
    assert plain.source_verdict_ is None
