"""Transfer where the label is a finding, and where the aspects share few words."""

import logging
import random
from pathlib import Path

import numpy as np
import pytest

import pyaan
from pyaan.aan import stages

FINDINGS = {"effusion": ["effusion"], "fracture": ["fracture"], "edema": ["edema"]}
PLAIN = ["The lungs are expanded.", "Bibasilar opacities.", "The aorta is tortuous.", "Old surgical clips."]


def findings(size, seed=0, negated_means="no"):
    """Effusion is common and often denied. Fractures are rare, and mostly go unmentioned."""
    rng = random.Random(seed)
    odds = {"effusion": (3, 6, 2), "fracture": (30, 1, 2), "edema": (5, 2, 1)}  # silent, negated, affirmed
    table = {name: [] for name in ("text", *odds)}
    for _ in range(size):
        sentences = rng.sample(PLAIN, 2)
        for name, weights in odds.items():
            assertion_status = rng.choices(range(3), weights)[0]
            table[name].append(("no", negated_means, "yes")[assertion_status])
            sentences += [["", f"No {name}.", f"{rng.choice(['Small', 'New'])} {name}."][assertion_status]]
        table["text"].append(" ".join(rng.sample(sentences, len(sentences))))
    return table


def test_a_finding_that_a_text_never_mentions_is_not_flagged(train):
    model = train(findings(600), label="effusion", target="fracture", keywords=FINDINGS)
    assert model.evaluate(findings(400, seed=1)).per_label["yes"].f1 > 0.98
    assert (
        model.predict_proba([*PLAIN, "Small effusion.", ""])[:, list(model.classes_).index("yes")].max()
        < 0.05
    )
    assert model.predict(["Fracture is present.", "No edema, effusion or fracture."]).tolist() == [
        "yes",
        "no",
    ]


def test_the_labels_overrule_a_negation_and_the_mention_itself_can_be_the_label(train):
    model = train(findings(600, negated_means="yes"), label="effusion", target="fracture", keywords=FINDINGS)
    assert model.predict(["No fracture.", "New fracture.", "No effusion."]).tolist() == ["yes", "yes", "no"]


def test_a_negation_turns_an_opinion_some_words_away(train):
    rng = random.Random(0)
    table = {"text": [], "food": []}
    for _ in range(600):
        clauses = {}
        for topic in ("staff", "food"):
            good, negated = rng.random() < 0.5, rng.random() < 0.4
            clauses[topic] = f"The {topic} was {'not ' * negated}really all that {'good' if good else 'bad'}."
        table["text"].append(" ".join(clauses.values()))
        table["food"].append(good != negated)
    model = train(table, label="food", target="staff", keywords={"food": ["food"], "staff": ["staff"]})
    texts = [f"The staff was {no}really all that {word}." for no in ("", "not ") for word in ("good", "bad")]
    assert model.predict(texts).tolist() == [True, False, False, True]


TOPICS = {topic: [topic] for topic in ("room", "food", "staff")}


def reviews(size, seed=0, share_good=0.3, no_opinion=None):
    """A few complaints about the room do not name it. A text has an opinion on half of the topics."""
    rng = random.Random(seed)
    words = {"good": ["great", "lovely", "fine"], "bad": ["awful", "poor", "broken"]}
    table = {name: [] for name in ("text", *TOPICS)}
    for _ in range(size):
        sentences = ["We stayed a night."]
        for topic in TOPICS:
            odds = share_good if topic == "room" else 0.5
            label = rng.choices([no_opinion, "good", "bad"], [1, odds, 1 - odds])[0]
            table[topic].append(label)
            if label != no_opinion:
                name = "carpet" if (topic, label) == ("room", "bad") and rng.random() < 0.15 else topic
                sentences.append(f"The {name} was {rng.choice(words[label])}.")
        table["text"].append(" ".join(rng.sample(sentences, len(sentences))))
    return table


def test_an_opinion_is_no_finding_though_the_texts_without_a_keyword_share_a_label(train, caplog):
    with caplog.at_level(logging.INFO, "pyaan"):
        model = train(reviews(1200), label="room", target="food", keywords=TOPICS, epochs=4)
    assert "it weighs 0.00" in caplog.text
    assert model.predict(["The food was broken.", "The food was fine."]).tolist() == ["bad", "good"]


def test_the_assertion_status_weighs_in_by_degrees(train, caplog):
    table, weights = findings(600), []
    for noise in (0, 0.3, 0.5, 0.6, 1):
        count = int(600 * noise)
        labels = random.Random(0).sample(table["effusion"], count) + table["effusion"][count:]
        with caplog.at_level(logging.INFO, "pyaan.aan.assertion_status"):
            train(table | {"effusion": labels}, label="effusion", target="fracture", keywords=FINDINGS)
        weights.append(caplog.records[-1].args[2])
    assert weights == sorted(weights, reverse=True) and (weights[0], weights[-1]) == (1, 0)
    assert any(0 < weight < 1 for weight in weights)


def test_a_label_for_no_opinion_transfers_and_brings_no_shares_of_the_other_labels(train):
    table = reviews(1500, share_good=0.05, no_opinion="none")
    model = train(table, label="room", target="food", keywords=TOPICS, epochs=4)
    assert model.evaluate(reviews(500, seed=1, no_opinion="none")).balanced_accuracy > 0.95
    # A keyword with no opinion beside it is no likelier a complaint because most labelled ones are.
    assert model.predict_proba("The food was.")[list(model.classes_).index("good")] > 0.15


def test_an_opinion_without_labels_is_less_sure_than_the_labelled_one(train):
    model = train(reviews(1200), label="room", target="food", keywords=TOPICS, epochs=4)
    room, food = (
        model.predict_proba(f"The {name} was poor.", aspect=name).max() for name in ("room", "food")
    )
    assert 1 - food > 3 * (1 - room)


OPINIONS = {
    "good": ["great", "lovely", "fine"],
    "bad": ["awful", "poor", "dire"],
    "neutral": ["average", "okay"],
}
PHRASINGS = [
    "the {0} was {1} and the {2} was {3}",
    "{1} {0} {3} {2}",
    "{0} {1} {2} {3}",
    "{1} {0} and {3} {2}",
]


def contrasts(size, seed, phrasing):
    """One clause, with opinions on two topics that have nothing to do with each other."""
    rng, table = random.Random(seed), {name: [] for name in ("text", *TOPICS)}
    for _ in range(size):
        labels = {topic: rng.choice(list(OPINIONS)) for topic in rng.sample(list(TOPICS), 2)}
        words = [word for topic, label in labels.items() for word in (topic, rng.choice(OPINIONS[label]))]
        for name, column in table.items():
            column.append(phrasing.format(*words) + "." if name == "text" else labels.get(name))
    return table


@pytest.mark.parametrize("phrasing", PHRASINGS)
def test_two_opinions_in_one_clause_each_go_to_their_own_aspect_and_a_neutral_class_too(train, phrasing):
    model = train(contrasts(900, 0, phrasing), label="room", target="food", keywords=TOPICS, epochs=8)
    scores = model.evaluate(contrasts(600, 1, phrasing)).per_label
    assert min(scores[label].recall for label in OPINIONS) > 0.97


def own_words(size, topic, share_good, seed):
    """Three opinions a text, in the topic's own words. One in ten good ones uses a word that all topics share."""
    rng = random.Random(seed)
    labels = rng.choices(["good", "bad"], [share_good, 1 - share_good], k=size)

    def sentence(label):
        word = "superb" if label == "good" and rng.random() < 0.1 else f"{topic}{label}{rng.randrange(4)}"
        words = [f"filler{rng.randrange(300)}" for _ in range(6)]
        return " ".join([topic, *words[:3], word, *words[3:]]) + "."

    return {"text": [" ".join(sentence(label) for _ in range(3)) for label in labels], topic: labels}


@pytest.mark.parametrize("share_good", [0.2, 0.5, 0.8])
def test_labels_spread_from_the_few_texts_in_shared_words(share_good):
    model = pyaan.train(
        own_words(3000, "room", 0.5, seed=0),
        label="room",
        target="food",
        keywords={"room": ["room"], "food": ["food"]},
        unlabeled=own_words(3000, "food", share_good, seed=1)["text"],
        dim=32,
        hidden=24,
        threads=1,
    )
    assert model.evaluate(own_words(500, "food", share_good, seed=2)).balanced_accuracy > 0.97


def hedged(size, seed):
    """Findings, but for fractures "Small" is a hedge, which the labelled aspect cannot teach."""
    table = findings(size, seed)
    rows = zip(table["text"], table["fracture"], strict=True)
    return table | {"fracture": ["no" if "Small fracture" in text else label for text, label in rows]}


@pytest.mark.parametrize("form", ["table", "target alone", "pair"])
def test_target_labels_in_validation_calibrate_the_target_and_no_other_aspect(train, form):
    held, test = hedged(1500, seed=1), hedged(3000, seed=2)
    validation = {
        "table": held,
        "target alone": {name: held[name] for name in ("text", "fracture")},
        "pair": (held["text"], {"fracture": held["fracture"]}),
    }[form]
    model = train(
        findings(600), label="effusion", target="fracture", keywords=FINDINGS, validation=validation
    )
    yes = list(model.classes_).index("yes")
    affirmed = [text for text in test["text"] if "Small fracture" in text or "New fracture" in text]
    assert 0.3 < model.predict_proba(affirmed)[:, yes].mean() < 0.7
    assert model.predict_proba("Small effusion.", aspect="effusion")[yes] > 0.9


def test_suggested_texts_have_an_opinion_on_the_target(train):
    model, test = (
        train(reviews(1200), label="room", target="food", keywords=TOPICS, epochs=4),
        reviews(600, 1),
    )
    mixed = [f"The food was {good} yet {bad}." for good in ("great", "lovely") for bad in ("poor", "awful")]
    assert sorted(model.suggest_texts(mixed + test["text"], 4)) == [0, 1, 2, 3]


def test_suggested_texts_are_doubtful_and_unlike_each_other(model, reports):
    texts = reports.test["text"]
    picks = model.suggest_texts(texts, 10)
    confidence = model.predict_proba(texts).max(1)
    assert len(set(picks)) == 10 and picks[0] == confidence.argmin()
    assert confidence[picks].mean() < np.quantile(confidence, 0.2)
    flooded = [texts[picks[0]]] * 500 + texts
    assert len({flooded[pick] for pick in model.suggest_texts(iter(flooded), 10)}) == 10
    assert model.suggest_texts([]).tolist() == []
    with pytest.raises(pyaan.SettingsError, match="count"):
        model.suggest_texts(texts, 0)


def test_the_stable_presets_adversary_transfers_to_other_words_and_label_shares(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.aspects.shift import accuracies

    assert accuracies("stable", seeds=6).mean() > accuracies("no adversary", seeds=6).mean() + 10


@pytest.mark.parametrize("swaps", [0, 1, 3])
def test_a_run_with_swapped_classes_starts_again_and_warns_if_all_do(train, monkeypatch, recwarn, swaps):
    signs, agreement = iter([-1] * swaps + [1]), stages.ngram_agreement

    def of_swapped_answers(*given):
        *rest, logits_of, threads = given
        sign = next(signs)
        return agreement(*rest, lambda texts: sign * logits_of(texts), threads)

    monkeypatch.setattr(stages, "ngram_agreement", of_swapped_answers)
    labelled, other = own_words(600, "room", 0.5, seed=0), own_words(600, "room", 0.5, seed=1)
    task = {"label": "room", "target": None, "keywords": None, "unlabeled": other["text"]}
    history = train(labelled, **task, preset="stable", epochs=3, lr=0.01, exact=False).history_
    assert (len(history), history[-1]["attempt"]) == (3, min(swaps + 1, 3))
    assert (history[-1]["ngram_agreement"] < 0) == (swaps == 3)
    assert any("may have swapped" in str(warning.message) for warning in recwarn) == (swaps == 3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:the paper's preset gets")
def test_the_papers_adversary_solves_a_task_of_its_authors_that_fails_without_it(monkeypatch):
    """As they warn, a run can fail, and rounding decides which."""
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.aspects import reproduce, tasks

    task = {"label": tasks.LABELLED, "target": tasks.TARGET, "keywords": tasks.KEYWORDS}

    def accuracy(seed, **options):
        labelled, unlabeled, test = tasks.generate("SYN3", reproduce.QUICK.documents, seed)
        options |= reproduce.QUICK.settings | {"unlabeled": unlabeled, "seed": seed, "threads": 1}
        return pyaan.train(labelled, **task, **options).evaluate(test).accuracy

    solved = next((seed for seed in range(5) if accuracy(seed) > 0.95), None)
    assert solved is not None
    assert accuracy(solved, adversary=0) < 0.8
