"""SCBow with pretrained vectors."""

import random

import numpy as np
import pytest
from topic_texts import zipf_topics

import pyaan


def word(topic, index):
    """Its spelling says nothing of its topic."""
    return "".join(random.Random(f"{topic} {index}").choices("abcdefghijklmnopqrstuvwxyz", k=7))


def texts_of(count, indices, seed, topics=4):
    rng, labels = random.Random(seed), [i % topics for i in range(count)]
    return [" ".join(word(y, rng.choice(indices)) for _ in range(5)) for y in labels], labels


def write_vectors(path, telling, topics=80):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(topics, 40)) * telling
    with open(path, "w") as file:
        for topic in range(topics):
            for index in range(40):
                print(word(topic, index), *(centres[topic] + rng.normal(size=40)).round(3), file=file)
    return path


@pytest.fixture(scope="module")
def vectors(tmp_path_factory):
    return write_vectors(tmp_path_factory.mktemp("vectors") / "words.vec", telling=1)


SEEN, UNSEEN = range(20), range(20, 40)


@pytest.mark.parametrize(
    ("topics", "settings"),
    [(4, {}), (4, {"loss": "ova"}), (4, {"dim": 3}), (4, {"validation": 0.2}), (4, {"threads": 2}), (80, {})],
    ids=str,
)
def test_words_that_training_never_saw_are_understood(vectors, topics, settings):
    train, test = texts_of(10 * topics, SEEN, 0, topics), texts_of(400, UNSEEN, 1, topics)
    assert pyaan.train(*train, **settings).evaluate(*test).accuracy < 0.6
    assert pyaan.train(*train, vectors=vectors, **settings).evaluate(*test).accuracy > 0.9


def test_the_saved_model_stands_alone_and_trains_further(tmp_path):
    path, test = write_vectors(tmp_path / "words.vec", telling=1), texts_of(200, UNSEEN, 1)
    model = pyaan.train(*texts_of(40, SEEN, 0), vectors=path)
    model.save(tmp_path / "m")
    path.unlink()
    loaded = pyaan.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(test[0]), model.predict_proba(test[0]))
    assert loaded.explain(word(2, 30)).label == 2
    assert pyaan.train(*texts_of(40, SEEN, 2), start_from=loaded).evaluate(*test).accuracy > 0.9


def test_useless_vectors_do_no_harm(tmp_path):
    path, test = write_vectors(tmp_path / "noise.vec", telling=0), texts_of(400, SEEN, 1)
    assert pyaan.train(*texts_of(400, SEEN, 0), vectors=path).evaluate(*test).accuracy > 0.99


def test_words_under_min_count_stay_out_of_the_file(tmp_path):
    (tmp_path / "words.vec").write_text(f"{word(0, 0)} 1 0\n{word(1, 0)} 0 1\nsecret1 1 1\n")
    texts, labels = texts_of(200, SEEN, 0)
    pyaan.train([*texts, "secret1"], [*labels, 0], vectors=tmp_path / "words.vec", min_count=2).save(
        tmp_path / "m"
    )
    assert b"secret1" not in (tmp_path / "m").read_bytes()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vectors": 3}, "a name or a path"),
        ({"vectors": "missing.vec"}, "no such file"),
        ({"preset": "fasttext"}, "has no pretrained vectors"),
        ({"source": [0, 1, 2] * 20}, "use one of the two"),
    ],
)
def test_bad_settings_are_named(vectors, settings, message):
    with pytest.raises(pyaan.PyaanError, match=message):
        pyaan.train(*texts_of(60, SEEN, 0), **{"vectors": vectors} | settings)


@pytest.mark.parametrize("allow_empty", [False, True])
def test_vectors_that_say_nothing_do_no_harm(allow_empty, tmp_path):
    train, test = (
        (texts, [["first"] * (label == 0) for label in labels] if allow_empty else labels)
        for texts, labels in (zipf_topics(1000), zipf_topics(2000, seed=1))
    )
    rows = enumerate(np.random.default_rng(0).normal(size=(5000, 50)).round(2))
    (tmp_path / "noise.vec").write_text("".join(f"w{i} {' '.join(map(str, row))}\n" for i, row in rows))
    without, given = (
        pyaan.train(*train, allow_empty=allow_empty, vectors=vectors).evaluate(*test).macro_f1
        for vectors in (None, tmp_path / "noise.vec")
    )
    assert given > without - 0.02


@pytest.mark.parametrize("min_count", [None, 2])
def test_vectors_serve_words_of_one_text_and_last_through_more_training(min_count, tmp_path):
    rng = np.random.default_rng(0)
    sides = rng.normal(size=(2, 20))
    words = [first + second for first in "abcdef" for second in "abcdefghij"]
    lines = (
        f"{words[i]} {' '.join(map(str, sides[i % 2] + 0.3 * rng.normal(size=20)))}\n" for i in range(60)
    )
    (tmp_path / "sides.vec").write_text("".join(lines))
    texts, unseen = [f"{words[i]} {words[i + 2 * bool(min_count)]}" for i in range(8)], words[20:]
    model = pyaan.train(
        texts, [0, 1] * 4, vectors=tmp_path / "sides.vec", min_count=min_count, char_ngrams=(0, 0)
    )
    for trained in (model, pyaan.train(texts[:2], [0, 1], start_from=model)):
        assert trained.predict(unseen).tolist() == [0, 1] * 20
