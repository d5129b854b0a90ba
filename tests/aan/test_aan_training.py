"""What training learns, what it may read, and what it refuses."""

import random

import numpy as np
import pytest
import torch

import pyaan
from pyaan import DataError, ModelFileError, PyaanWarning, SettingsError
from pyaan.aan.step import NetworkTrainer

OPINIONS = {
    "good": ["great", "lovely", "superb"],
    "fair": ["average", "passable", "middling"],
    "bad": ["awful", "dreadful", "poor"],
}
TOPICS = {"food": ["food", "soup"], "staff": ["staff", "waiter"], "room": ["room", "bed"]}


def opinions(size, shares, seed=0):
    """Texts with one opinion on each topic in `shares`, which gives the odds of good, fair and bad."""
    rng = random.Random(seed)
    table = {topic: rng.choices(list(OPINIONS), odds, k=size) for topic, odds in shares.items()}

    def sentence(topic, row):
        return f"The {rng.choice(TOPICS[topic])} was {rng.choice(OPINIONS[table[topic][row]])}."

    texts = [" ".join(sentence(t, row) for t in rng.sample(list(shares), len(shares))) for row in range(size)]
    return table | {"text": texts}


def same_model(first, second, texts):
    return np.array_equal(first.predict_proba(texts), second.predict_proba(texts))


def test_labels_for_one_aspect_classify_another(model, reports):
    assert model.evaluate(reports.test).balanced_accuracy > 0.9
    assert model.evaluate(reports.test, aspect="carcinoma").balanced_accuracy > 0.9
    assert model.evaluate(reports.test, aspect="carcinoma", label="necrosis").balanced_accuracy < 0.6


def test_three_classes_transfer_between_opposite_label_shares(train):
    shares = {"food": (90, 6, 4), "staff": (4, 6, 90), "room": (1, 1, 1)}
    model = train(
        opinions(600, shares), label="food", target=["staff", "room"], keywords=TOPICS, epochs=8, adversary=1
    )
    test = opinions(300, dict.fromkeys(shares, (1, 1, 1)), seed=1)
    assert model.evaluate(test, aspect="staff").accuracy > 0.95
    assert model.evaluate(test, aspect="room").accuracy > 0.95
    with pytest.raises(SettingsError, match="several targets"):
        model.predict("The soup was great.")


@pytest.mark.parametrize("keywords", [None, {"room": TOPICS["room"]}], ids=["no keywords", "keywords"])
def test_a_new_domain_teaches_its_own_words(train, keywords):
    own_word = {"good": "tasty", "bad": "stale"}
    meals = opinions(400, {"food": (3, 0, 1)})
    unlabeled = [
        f"{text} So {own_word[label]}." for text, label in zip(meals["text"], meals["food"], strict=True)
    ]
    hotels = opinions(400, {"room": (1, 0, 1)})
    model = train(hotels, label="room", target=None, keywords=keywords, unlabeled=unlabeled, epochs=8)
    assert model.targets_ == []
    assert model.predict(["So tasty.", "So stale."]).tolist() == ["good", "bad"]


def test_a_few_target_labels_teach_what_the_labelled_aspect_cannot(train):
    table = opinions(500, {"food": (1, 0, 1), "staff": (1, 1, 1)})
    labels = {"food": table["food"], "staff": table["staff"][:30] + [None] * 470}
    keywords = {topic: TOPICS[topic] for topic in labels}
    model = train(table["text"], labels, label=None, target="staff", keywords=keywords, epochs=8)
    assert model.evaluate(table).per_label["fair"].recall > 0.9


def test_the_papers_preset_learns_the_labelled_aspect_and_asks_for_more_steps(train, reports):
    quicker = {"batch_size": 32, "lr": 0.01, "reconstruction": 0.1, "adversary": 0.1, "exact": False}
    with pytest.warns(PyaanWarning, match="gets 228 steps.*set epochs=66 or more"):
        model = train(preset="paper", epochs=3, class_weight="balanced", seed=1, **quicker)
    assert model.evaluate(reports.test, aspect="carcinoma").auc > 0.9
    assert [entry["epoch"] for entry in model.history_] == [1, 2, 3]
    assert model.settings["transform_penalty"] == 0.1


def test_only_the_seed_and_the_labelled_column_decide_the_model(train, reports):
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    first = train(validation=0.2, threads=2)
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == threads
    labelled_only = {column: reports.train[column] for column in ("text", "carcinoma")}
    assert same_model(first, train(labelled_only, validation=0.2, threads=2), reports.test["text"])
    assert not same_model(first, train(validation=0.2, threads=2, seed=1), reports.test["text"])


def test_validation_on_the_target_keeps_the_best_stage(train, reports):
    flipped = [{"present": "absent", "absent": "present"}[label] for label in reports.test["necrosis"]]
    validation = reports.test | {"necrosis": flipped}
    model = train(label=["carcinoma", "necrosis"], validation=validation, ngrams=0, epochs=2)
    scores = [entry["validation_balanced_accuracy"] for entry in model.history_]
    assert max(scores) > scores[-1]
    del model._tensors["calibration"]
    assert model.evaluate(validation).balanced_accuracy == pytest.approx(max(scores))


def test_class_weight_shifts_predictions(train, reports):
    def share_present(weight):
        return np.mean(train(class_weight={"present": weight}).predict(reports.test["text"]) == "present")

    assert share_present(20) > share_present(0.05) + 0.2


@pytest.mark.parametrize(
    "options",
    [{"validation": 0.1}, {"preset": "paper", "epochs": 2, "exact": False}],
    ids=["default", "paper"],
)
def test_an_interrupted_run_resumes_to_the_same_model(train, reports, tmp_path, monkeypatch, options):
    whole = train(**options)
    step, steps, last = NetworkTrainer.step, [], whole.history_[-1]["step"]
    attempts = whole.history_[-1].get("attempt", 1)  # The paper's short run fails, and starts again.

    def interrupted_once(self, *arguments):
        steps.append(self.steps_done)
        if len(steps) == attempts * last - 4:
            raise KeyboardInterrupt
        return step(self, *arguments)

    monkeypatch.setattr(NetworkTrainer, "step", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        train(checkpoint=tmp_path / "run", **options)
    resumed = train(checkpoint=tmp_path / "run", **options)
    assert steps.count(0) == attempts
    assert resumed.history_ == whole.history_
    assert same_model(whole, resumed, reports.test["text"])


def test_a_checkpoint_is_refused_once_the_pretrained_vectors_have_changed(train, reports, tmp_path):
    words = sorted({word for text in reports.train["text"] for word in text.lower().split()})

    def run(seed):
        rows = np.random.default_rng(seed).normal(size=(len(words), 8)).astype(str)
        (tmp_path / "a.vec").write_text(
            "".join(f"{w} {' '.join(r)}\n" for w, r in zip(words, rows, strict=True))
        )
        return train(checkpoint=tmp_path / "run", vectors=tmp_path / "a.vec")

    assert same_model(run(0), run(0), reports.test["text"])
    with pytest.raises(SettingsError, match="other word vectors"):
        run(1)


def test_threads_and_negations_given_once_stay_with_the_model(train):
    model = train(threads=1, negations=iter(["no"]))
    assert (model.threads, model.settings["negations"]) == (1, {"before": ["no"]})


def test_a_checkpoint_of_anything_else_is_refused_and_kept(train, reports, tmp_path):
    path = tmp_path / "run"
    train(checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(SettingsError, match="other seed"):
        train(checkpoint=path, seed=1)
    with pytest.raises(SettingsError, match="other data"):
        train(reports.test, checkpoint=path)
    same_words = [text.replace(" ", "\n\n") for text in reports.train["text"]]
    with pytest.raises(SettingsError, match="other data"):
        train(reports.train | {"text": same_words}, checkpoint=path)
    assert path.read_bytes() == saved
    for content in (b"notes", saved[:-100]):
        path.write_bytes(content)
        with pytest.raises(ModelFileError, match="no checkpoint"):
            train(checkpoint=path)
        assert path.read_bytes() == content


def test_pretrained_vectors_bring_words_that_training_never_saw(train, tmp_path):
    rng = np.random.default_rng(0)
    meanings = {label: rng.normal(size=8) for label in OPINIONS}
    words = {word: meanings[label] for label, some in OPINIONS.items() for word in some}
    words |= {"splendid": meanings["good"], "horrid": meanings["bad"]}
    path = tmp_path / "words.vec"
    path.write_text("".join(f"{word} {' '.join(map(str, vector))}\n" for word, vector in words.items()))
    table = opinions(400, dict.fromkeys(TOPICS, (1, 0, 1)))
    train(table, label="food", target="staff", keywords=TOPICS, vectors=path, epochs=8).save(
        tmp_path / "model"
    )
    path.unlink()
    predicted = pyaan.load(tmp_path / "model").predict(["The waiter was splendid.", "The waiter was horrid."])
    assert predicted.tolist() == ["good", "bad"]


def test_a_keyword_that_matches_nothing_is_named(train, reports):
    with pytest.warns(PyaanWarning, match="necrossis"):
        model = train(keywords=reports.keywords | {"necrosis": ["NECROSIS", "necrossis"]})
    expected = sum(text.lower().count("necrosis") for text in reports.train["text"])
    assert model.keyword_matches_["necrosis"] == {"NECROSIS": expected, "necrossis": 0}


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"target": "necrossis"}, SettingsError, "did you mean 'necrosis'"),
        ({"label": None}, SettingsError, "label must name the aspect"),
        ({"target": []}, SettingsError, "target must be"),
        ({"keywords": None, "unlabeled": ["a"]}, SettingsError, "pass keywords"),
        (
            {"keywords": {"carcinoma": ["carcinoma"], "necrosis": ["necro"]}},
            DataError,
            "keyword of 'necrosis'",
        ),
        ({"unlabeled": []}, DataError, r"\(unlabeled\) is empty"),
        ({"labels": ["a"] * 1200}, DataError, "single class"),
        ({"labels": [None] * 1200}, DataError, "no labels"),
        ({"labels": [["a", "b"]] * 1200}, DataError, "one label per aspect"),
        ({"labels": {"other": []}}, DataError, "no entry for 'carcinoma'"),
        (
            {"label": None, "labels": {"carcinoma": [0, 1] * 600, "necrosis": ["y", "n"] * 600}},
            DataError,
            "share no label",
        ),
        ({"min_count": 10**6}, DataError, "lower min_count"),
        ({"validation": 1.5}, SettingsError, "between 0 and 1"),
        ({"class_weight": {"present": 0, "absent": 0}}, SettingsError, "weight of 0"),
        ({"buckets": 10}, SettingsError, "no setting 'buckets'"),
        ({"preset": "fasttext"}, SettingsError, "preset must be.*'paper'.*'stable'"),
        ({"lr": 1e9}, SettingsError, "diverged"),
        ({"lr": 1e12, "batch_size": 2000}, SettingsError, "diverged"),
    ],
)
def test_bad_arguments_are_named(train, options, error, message):
    with pytest.raises(error, match=message):
        train(**options)
