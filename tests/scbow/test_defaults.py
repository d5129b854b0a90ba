"""The defaults on data of awkward kinds."""

import random

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from topic_texts import topics

import pyaan


def uneven(sizes, seed):
    """Texts with `sizes[label]` of each label, whose telling words are right only half of the time."""
    rng = random.Random(seed)
    labels = [label for label, size in enumerate(sizes) for _ in range(size)]

    def cue(label):
        return f"topic{label if rng.random() < 0.5 else rng.randrange(len(sizes))}x{rng.randrange(8)}"

    texts = [" ".join([*(f"w{rng.randrange(500)}" for _ in range(12)), *map(cue, [y] * 4)]) for y in labels]
    return texts, labels


@pytest.mark.parametrize("settings", [{}, {"loss": "ova"}, {"char_ngrams": (3, 4)}, {"dim": 2}], ids=str)
@pytest.mark.parametrize("text", ["", "  ", "щщщщ ъъъъъ"])
def test_a_text_with_no_known_feature_gets_the_shares_of_the_labels(settings, text):
    model = pyaan.train(*uneven([700, 200, 100], 0), **settings)
    np.testing.assert_allclose(model.predict_proba(text), [0.7, 0.2, 0.1], atol=0.005)


def test_a_rare_label_is_ranked_well():
    model = pyaan.train(*uneven([10_000, 15], 0))
    texts, labels = uneven([500, 500], 1)
    assert roc_auc_score(labels, model.decision_function(texts)[:, 1]) > 0.7


def test_balanced_weights_raise_balanced_accuracy():
    train, (texts, labels) = uneven([3000, 300, 100, 60], 0), uneven([300] * 4, 1)
    plain, balanced = (
        balanced_accuracy_score(labels, pyaan.train(*train, class_weight=weight).predict(texts))
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.03


@pytest.mark.parametrize("weight", ["balanced", {1: 25}])
def test_class_weights_carry_over_when_training_continues(weight):
    first = pyaan.train(*uneven([5000, 200], 0), class_weight=weight)
    more, (texts, _) = uneven([48, 2], 2), uneven([0, 500], 1)
    kept, dropped = (
        pyaan.train(*more, start_from=first, lr=1e-6, class_weight=weight).predict(texts).mean()
        for weight in (None, {})
    )
    assert kept == pytest.approx(first.predict(texts).mean(), abs=0.02)
    assert dropped < kept - 0.2


def test_balanced_weights_find_a_lone_rare_tag():
    (texts, labels), (tagged, _) = uneven([5000, 200], 0), uneven([0, 500], 1)
    tags = [["rare"] * label for label in labels]
    plain, balanced = (
        np.mean(
            list(map(bool, pyaan.train(texts, tags, allow_empty=True, class_weight=weight).predict(tagged)))
        )
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.2


def test_labels_that_differ_only_in_how_often_words_occur_are_learned():
    rng, events, labels = random.Random(0), list("abcdefgh"), [0, 1] * 200
    texts = [" ".join(rng.choices(events, [3 - 2 * y] * 4 + [1 + 2 * y] * 4, k=3000)) for y in labels]
    assert pyaan.train(texts[:200], labels[:200]).evaluate(texts[200:], labels[200:]).accuracy > 0.95


@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_scores_give_the_probabilities(loss):
    texts, labels = topics(500)
    model = pyaan.train(texts, labels, loss=loss)
    odds = np.exp(model.decision_function(texts).astype(np.float64))
    expected = odds / (odds.sum(1, keepdims=True) if loss == "softmax" else 1 + odds)
    np.testing.assert_allclose(model.predict_proba(texts), expected, atol=1e-4)
    assert model.decision_function(texts[0]).shape == (4,)


def test_balanced_weights_do_not_make_the_fasttext_preset_diverge():
    train, (texts, labels) = uneven([20_000, 10], 0), uneven([300, 300], 1)
    model = pyaan.train(*train, preset="fasttext", class_weight="balanced")
    assert roc_auc_score(labels, model.predict_proba(texts)[:, 1]) > 0.55


def run_together(count, seed, syllables="abcdefghijklmnop"):
    """Texts without spaces, in which a label's stem stands among random letters."""
    rng, stems = random.Random(seed), ["kobe", "dina", "mago"]
    labels = [rng.randrange(3) for _ in range(count)]

    def noise():
        return "".join(rng.choices(syllables, k=6))

    return [f"https://www.{noise()}{stems[y]}{noise()}.com/{noise()}.html" for y in labels], labels


def test_words_that_never_recur_are_read_by_their_parts():
    assert pyaan.train(*run_together(1000, 0)).evaluate(*run_together(300, 1)).accuracy > 0.95


@pytest.mark.parametrize(
    "intruders",
    [["padding " * 200_000], ["page not found " * 50] * 5000],
    ids=["one long text", "a flood of one text"],
)
def test_odd_rows_do_not_spoil_the_rest(intruders):
    texts, labels = run_together(1000, 0)
    model = pyaan.train(texts + intruders, labels + [i % 3 for i in range(len(intruders))])
    assert model.evaluate(*run_together(300, 1)).accuracy > 0.95


def test_wrong_labels_are_not_learned_by_heart():
    (texts, labels), rng = uneven([500] * 3, 0), random.Random(0)
    noisy = [(y + rng.randrange(1, 3)) % 3 if rng.random() < 0.3 else y for y in labels]
    test = uneven([500] * 3, 1)
    default, long, eager = (
        pyaan.train(texts, noisy, **settings) for settings in ({}, {"epochs": 25}, {"lr": 20})
    )
    assert default.settings["lr"] < pyaan.train(texts, labels).settings["lr"]
    accuracy = default.evaluate(*test).accuracy
    assert accuracy > eager.evaluate(*test).accuracy + 0.02
    assert long.evaluate(*test).accuracy > accuracy - 0.01


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("classes", [2, 10])
def test_labels_that_the_texts_do_not_explain_give_a_warning(seed, classes):
    texts, _ = topics(1000)
    with pytest.warns(pyaan.PyaanWarning, match="no better than always answering .* columns belong together"):
        pyaan.train(texts, random.Random(seed).choices(range(classes), k=1000))


def test_a_label_that_is_never_predicted_gives_a_warning_whose_advice_works(recwarn):
    data = uneven([5000, 100], 0)
    with pytest.warns(pyaan.PyaanWarning, match='always answering 0.*class_weight="balanced"'):
        pyaan.train(*data)
    pyaan.train(*data, class_weight="balanced")
    assert not recwarn


@pytest.mark.parametrize(
    "data", [topics(200), ([f"w{i}" for i in range(99)], range(99))], ids=["plain", "one-shot"]
)
def test_a_useful_model_gives_no_warning(data, recwarn):
    pyaan.train(data[0], list(data[1]))
    assert not [w for w in recwarn if "no better" in str(w.message)]


def test_texts_of_no_weight_do_not_move_the_confidence():
    (texts, labels), (junk, _) = topics(1000), uneven([1000], 0)
    wrong = random.Random(0).choices(sorted(set(labels)), k=1000)
    model = pyaan.train(texts + junk, labels + wrong, sample_weight=[1] * 1000 + [0] * 1000)
    assert model.predict_proba(texts).max(1).mean() > 0.95


@pytest.mark.parametrize("min_count", [2, 3])
def test_a_chosen_min_count_lasts_through_saving_and_more_training(tmp_path, min_count):
    texts, labels = topics(300)
    pyaan.train(texts, labels, min_count=min_count).save(tmp_path / "m")
    model = pyaan.train([*texts, "secretname"], [*labels, labels[0]], start_from=pyaan.load(tmp_path / "m"))
    model.save(tmp_path / "m")
    assert b"secretname" not in (tmp_path / "m").read_bytes()


def test_the_warning_counts_texts_by_their_weights():
    texts = [f"same words {i * 7919 % 1000}" for i in range(1000)]
    with pytest.warns(pyaan.PyaanWarning, match=r"always answering 'b'.* against 81.1%"):
        pyaan.train(texts, ["a"] * 700 + ["b"] * 300, sample_weight=[0.1] * 700 + [1] * 300)


def test_one_long_text_does_not_change_the_kind_of_table():
    texts, labels = topics(2000, classes=80)
    usual, padded = (
        pyaan.train([*texts, "padding " * count], [*labels, labels[0]]) for count in (1, 300_000)
    )
    assert padded._weights.csr_index is usual._weights.csr_index is None
    assert all(padded.settings[name] == usual.settings[name] for name in ("char_ngrams", "min_count"))


def test_save_takes_data_that_can_be_read_only_once(tmp_path):
    texts, labels = topics(200)
    model = pyaan.train(texts, labels)
    assert model.save(tmp_path / "m", data=zip(texts, labels, strict=True)) == model.save(
        tmp_path / "m", data=list(zip(texts, labels, strict=True))
    )


@pytest.mark.parametrize("period", [2, 4])
def test_labels_that_take_turns_are_all_in_the_calibrations_sample(period, monkeypatch, recwarn):
    monkeypatch.setattr("pyaan.scbow.cross_validation.ENOUGH_TEXTS", 250)
    texts, labels = uneven([2000 // period] * period, 0)
    order = np.arange(2000).reshape(period, -1).T.ravel()
    pyaan.train([texts[i] for i in order], [labels[i] for i in order])
    assert not [warning for warning in recwarn if "no better" in str(warning.message)]
