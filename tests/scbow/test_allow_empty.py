"""With allow_empty, no label is an answer."""

import pickle
import random

import numpy as np
import pytest

import pyaan
from pyaan import DataError, PyaanWarning, SettingsError, cli
from pyaan.report import write_report
from pyaan.sklearn import SCBowClassifier

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")


def tagged(count, tags=4, seed=0):
    """Texts that name none to two tags among words that say nothing."""
    draw = random.Random(seed)
    labels = [sorted(draw.sample(range(tags), min(tags, draw.choice([0, 0, 1, 2])))) for _ in range(count)]
    labels[-1] = []
    words = ([f"w{draw.randrange(30)}" for _ in range(3)] + [f"t{tag}" for tag in row] for row in labels)
    return [" ".join(row) for row in words], labels


def exact_share(model, tags=4):
    texts, labels = tagged(300, tags, seed=1)
    share = np.mean([sorted(found) == row for found, row in zip(model.predict(texts), labels, strict=True)])
    scores = model.evaluate(texts, labels)
    assert (scores.examples, scores.skipped, scores.accuracy) == (300, 0, pytest.approx(share))
    return share


@pytest.mark.parametrize(
    ("tags", "options"),
    [
        (1, {}),
        (4, {}),
        (100, {}),
        (4, {"preset": "fasttext", "lr": 0.5}),
        (4, {"preset": "paper", "lr": 0.05}),
        (4, {"validation": 0.2}),
        (1, {"validation": tagged(100, 1, seed=2)}),
        (4, {"class_weight": "balanced"}),
        (4, {"class_weight": {0: 2}, "preset": "fasttext", "lr": 0.5}),
        (4, {"source": [row % 20 for row in range(3000)], "adversary": 0.3}),
    ],
)
def test_a_text_that_names_no_tag_gets_none(tags, options):
    assert exact_share(pyaan.train(*tagged(3000, tags), allow_empty=True, threads=1, **options), tags) > 0.95


def test_the_torch_back_end_learns_it_too(in_torch):
    assert exact_share(in_torch(*tagged(1000), allow_empty=True, preset="paper", lr=0.03)) > 0.95


def test_it_lasts_through_saving_and_further_training(tmp_path):
    model = pyaan.train(*tagged(1000), allow_empty=True)
    model.save(tmp_path / "model", quantize=True)
    continued = pyaan.train(*tagged(500, seed=3), start_from=model)
    for other in (pyaan.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)), continued):
        assert exact_share(other) > 0.95
    scores = model.evaluate(["w1 w2 w3", "w1 w2 t1"], [[], []])
    assert (scores.accuracy, scores.micro_f1, scores.balanced_accuracy) == (0.5, 0, 0)


def test_by_default_such_rows_are_skipped_and_the_warning_names_the_setting():
    with pytest.warns(PyaanWarning, match=r"skipped \d+ rows.*allow_empty=True"):
        model = pyaan.train(*tagged(300))
    assert len(model.predict("w1 w2 w3")) >= 1
    with pytest.raises(DataError, match=r"single class.*allow_empty=True"):
        pyaan.train(*tagged(300, 1))


def test_a_softmax_cannot_answer_none():
    softmax = pyaan.train(["a", "b"], [0, 1])
    for options in ({"loss": "softmax"}, {"multilabel": False}, {"start_from": softmax}):
        with pytest.raises(SettingsError, match="allow_empty"):
            pyaan.train(*tagged(50), allow_empty=True, **options)


def test_the_posters_trainer_says_that_it_needs_two_labels():
    with pytest.raises(SettingsError, match="needs at least two labels"):
        pyaan.train(*tagged(100, 1), allow_empty=True, preset="paper")


def test_the_commands_read_and_write_no_label_as_a_blank(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("text,label\n" + "win money,spam\nsee you soon,\n" * 20)
    assert cli.main(["train", "data.csv", "--allow-empty", "-o", "model"]) == 0
    assert cli.main(["predict", "model", "data.csv"]) == 0
    assert capfd.readouterr().out == "spam\n\n" * 20
    write_report(pyaan.load("model"), "data.csv", "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "40 labelled texts" in page and "with nothing" not in page


def test_a_row_of_zeros_in_scikit_learns_matrix_is_an_answer():
    texts, labels = tagged(1000)
    matrix = np.array([[tag in row for tag in range(5)] for row in labels], int)
    assert SCBowClassifier().fit(texts, matrix).score(texts, matrix) > 0.95
    with pytest.warns(PyaanWarning, match="skipped"):
        assert SCBowClassifier(allow_empty=False).fit(texts, matrix).predict(texts).any(1).all()


def test_a_model_agrees_with_itself_on_texts_with_no_label(tmp_path):
    texts, labels = tagged(300)
    model = pyaan.train(texts, labels, allow_empty=True)
    write_report(model, texts, tmp_path / "page", labels=labels, compare=[model])
    assert (
        "100.0%"
        in (tmp_path / "page")
        .read_text()
        .partition("Agreement between seeds</h2>")[2]
        .partition("</table>")[0]
    )
