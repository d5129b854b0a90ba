import functools
import json
import warnings

import numpy as np
import pytest
from scipy.stats import spearmanr

import pyaan
from pyaan.base import grades
from pyaan.cli import main
from pyaan.data import Column, synthetic
from pyaan.report import write_report
from pyaan.sklearn import SCBowClassifier

fit = functools.partial(pyaan.train, threads=1)


def rated(size, seed=0):
    """The grade is the mean of the levels that a text's words name, with some noise."""
    random = np.random.default_rng(seed)
    levels = np.clip(random.integers(10, size=(size, 1)) + random.integers(-1, 2, (size, 4)), 0, 9)
    texts = [" ".join([*(f"level{n}" for n in row), f"w{random.integers(200)}"]) for row in levels]
    return texts, (levels.mean(1) + random.normal(0, 0.3, size)).round(3).tolist()


TRAIN, TEST = rated(2000), rated(1000, seed=1)


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return fit(*TRAIN)


def test_floats_with_many_values_are_grades(model):
    predicted, scores = model.predict(TEST[0]), model.evaluate(*TEST)
    assert model.settings["graded"] and len(model.classes_) == 8
    assert scores.spearman == pytest.approx(spearmanr(predicted, TEST[1])[0]) and scores.spearman > 0.97
    assert scores.rmse == pytest.approx(np.sqrt(np.mean((predicted - TEST[1]) ** 2))) and scores.rmse < 0.5
    assert model.predict(TEST[0][0]) == pytest.approx(predicted[0]) and type(model.predict("w1")) is float
    np.testing.assert_array_equal(model.predict_grade(TEST[0]), predicted)
    assert model.predict([]).shape == (0,)
    assert "Spearman" in str(scores) and "accuracy" not in str(scores)


@pytest.mark.parametrize(
    "settings",
    [
        {"validation": 0.2},
        {"validation": TEST},
        {"loss": "softmax"},
        {"dim": 4},
        {"preset": "fasttext", "lr": 1.0},
    ],
    ids=lambda settings: next(iter(settings)),
)
def test_other_settings_go_with_grades(settings):
    model = fit(*TRAIN, **settings)
    assert model.evaluate(*TEST).spearman > 0.95
    assert model.history_[-1].get("validation_accuracy", 1) > 0.5
    why = model.explain(TEST[0][0])
    assert sum(span.weight for span in why.spans) == pytest.approx(why.label, abs=0.01)


@pytest.mark.parametrize("scale", [1e-7, 1e9])
def test_the_unit_does_not_matter(model, scale):
    scaled = fit(TRAIN[0], np.array(TRAIN[1]) * scale + 0.25 * scale + 0.5 * (scale > 1))
    np.testing.assert_allclose(scaled.predict(TEST[0]) / scale - 0.25, model.predict(TEST[0]), atol=0.02)


def test_a_value_that_most_texts_share_leaves_the_other_bins_to_the_rest():
    values = [0.0] * 9000 + np.linspace(0.1, 1, 700).tolist()
    column = grades.in_bins(Column.of_codes(np.arange(9700, dtype=np.int32), values), np.array(values))
    assert column.values[0] == 0
    np.testing.assert_allclose(np.bincount(column.codes), [9000, *[100] * 7], atol=5)


def test_whole_numbers_and_few_floats_stay_classes_unless_told():
    whole = np.rint(np.array(TRAIN[1]) * 3)
    for labels in (whole, whole.astype(int), np.rint(TRAIN[1]).clip(0, 9) / 2):
        assert fit(TRAIN[0], labels).predict(TEST[0][0]) in labels
    assert fit(TRAIN[0], whole.astype(int), graded=True).predict(TEST[0][0]) not in whole
    with pytest.warns(pyaan.PyaanWarning, match="wrong column"):
        assert len(fit(TRAIN[0][:50], TRAIN[1][:50], graded=False).classes_) == 50


def test_numbers_as_text_stay_classes_and_name_the_setting(model, tmp_path):
    path = synthetic.write({"text": TRAIN[0], "label": TRAIN[1]}, tmp_path / "rated.csv")
    np.testing.assert_array_equal(fit(path, graded=True).predict(TEST[0]), model.predict(TEST[0]))
    codes = [f"{250 + round(grade * 2) / 100:.2f}" for grade in TRAIN[1]]
    with pytest.warns(pyaan.PyaanWarning, match="graded=True"):
        assert "250.10" in fit(TRAIN[0], codes).classes_
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        fit(TRAIN[0], codes, graded=False)
        SCBowClassifier(threads=1).fit(TRAIN[0], codes)


def test_any_model_whose_labels_spell_numbers_gives_grades(tmp_path):
    stars = [str(round(grade / 2.5)) for grade in TRAIN[1]]
    trained = fit(TRAIN[0], stars, preset="fasttext", lr=1.0)
    pyaan.fasttext.export(trained, tmp_path / "model.bin")
    model = pyaan.load(tmp_path / "model.bin")
    expected = model.predict_proba(TEST[0]) @ model.classes_.astype(float)
    np.testing.assert_allclose(model.predict_grade(TEST[0]), expected, atol=1e-4)
    true = [round(grade / 2.5) for grade in TEST[1]]
    assert model.evaluate(TEST[0], true).spearman == pytest.approx(spearmanr(expected, true)[0], abs=1e-3)
    assert isinstance(model.predict("level3"), str)


@pytest.mark.parametrize("labels", [["a", "b"], [True, False], [[1, 2], [3]]], ids=str)
def test_other_labels_give_no_grade(labels):
    model = fit(["good", "bad"] * 10, labels * 10)
    assert model.evaluate(["good", "bad"], labels).spearman is None
    with pytest.raises(pyaan.SettingsError, match="labels that are numbers"):
        model.predict_grade([])


@pytest.mark.parametrize(
    ("wrong", "message"),
    [("high", "'high'"), ("3,5", "decimal point"), (np.inf, "finite"), ([2.5, 3.5], "several")],
)
def test_what_is_no_grade_is_named(model, wrong, message):
    labels = [*TRAIN[1][:-1], wrong]
    with pytest.raises(pyaan.DataError, match=message):
        fit(TRAIN[0], labels, graded=True)
    with pytest.raises(pyaan.DataError, match=message):
        model.evaluate(TRAIN[0], labels)


def test_one_stray_among_floats_does_not_turn_them_into_classes():
    for stray in ("n/a", np.inf):
        with pytest.raises(pyaan.DataError, match="finite number"):
            fit(TRAIN[0], [stray, *TRAIN[1][1:]])


def test_an_outlier_moves_no_bin(model):
    with_outlier = fit(TRAIN[0], [9999.0, *TRAIN[1][1:]])
    np.testing.assert_allclose(with_outlier.classes_, model.classes_, atol=0.05)
    assert with_outlier.evaluate(*TEST).rmse < 0.5


def test_markers_of_a_missing_grade_are_no_grade(model):
    texts, labels = ["a", "b", *TRAIN[0]], ["NA", "NaN", *map(str, TRAIN[1])]
    with pytest.warns(pyaan.PyaanWarning, match="skipped 2 rows"):
        np.testing.assert_array_equal(
            fit(texts, labels, graded=True).predict(TEST[0]), model.predict(TEST[0])
        )
    assert model.evaluate(texts, labels).skipped == 2


def test_missing_grades_are_skipped(model):
    with pytest.warns(pyaan.PyaanWarning, match="skipped 2 rows"):
        holed = fit(["a", "b", *TRAIN[0]], [None, np.nan, *TRAIN[1]])
    np.testing.assert_array_equal(holed.predict(TEST[0]), model.predict(TEST[0]))
    scores = model.evaluate(["a", *TEST[0]], [None, *TEST[1]])
    assert (scores.skipped, scores.rmse) == (1, model.evaluate(*TEST).rmse)


def test_grades_that_have_nothing_to_do_with_the_texts_warn():
    with pytest.warns(pyaan.PyaanWarning, match="always answering the mean"):
        fit(TRAIN[0], TRAIN[1][::-1])


def test_training_continues_in_the_same_bins(model, tmp_path):
    model.save(tmp_path / "model")
    further = fit(*rated(2000, seed=2), start_from=tmp_path / "model")
    assert further.classes_.tolist() == model.classes_.tolist()
    assert further.evaluate(*TEST).rmse < 0.5
    with pytest.raises(pyaan.SettingsError, match="graded cannot change"):
        fit(*TRAIN, start_from=model, graded=False)


def test_the_explanation_adds_up_to_the_grade(model):
    why = model.explain("level9 level9 level0")
    weights = dict(why.top(100))
    assert (
        why.label == pytest.approx(model.predict(why.text)) == pytest.approx(sum(weights.values()), abs=0.01)
    )
    assert weights["level9"] > 0 > weights["level0"]
    assert "expected grade" in repr(why) and "expected grade" in why._repr_html_()


def test_the_furthest_grades_are_the_likeliest_errors():
    labels, changed = list(TRAIN[1]), [row for row in range(100) if TRAIN[1][row] < 2]
    for row in changed:
        labels[row] += 6
    assert sorted(pyaan.find_label_errors(TRAIN[0], labels, len(changed))) == changed


def test_the_correlation_of_very_many_texts_takes_bounded_memory(monkeypatch):
    monkeypatch.setattr(grades, "_MOST_PAIRS", 2000)
    true, noise = np.random.default_rng(0).normal(size=(2, 50_000))
    meter = grades.GradeMeter()
    for part in np.array_split(np.arange(len(true)), 37):
        meter.add(true[part], (true + noise)[part])
    assert meter._pairs.shape[1] <= 2000
    assert meter.result() == (
        pytest.approx(spearmanr(true, true + noise)[0], abs=0.04),
        pytest.approx(noise.std(), 1e-3),
    )


def test_the_command_line_and_the_report_follow(model, tmp_path, capsys):
    data, saved = (
        str(synthetic.write({"text": TRAIN[0], "label": TRAIN[1]}, tmp_path / "d.csv")),
        str(tmp_path / "m"),
    )

    def run(*arguments):
        assert main(arguments) == 0
        return capsys.readouterr().out

    run("train", data, "--graded", "--threads", "1", "-o", saved)
    np.testing.assert_allclose(np.array(run("predict", saved, data).split(), float), model.predict(TRAIN[0]))
    assert json.loads(run("predict", saved, data, "--json").splitlines()[0]).keys() == {"prediction"}
    scores = model.evaluate(*TRAIN)
    assert json.loads(run("evaluate", saved, data, "--json"))["spearman"] == scores.spearman
    assert "expected grade" in run("explain", saved, "level3")
    assert main(["predict", saved, data, "-p"]) != 0 and "no probability" in capsys.readouterr().err
    run("report", saved, data, "-o", str(tmp_path / "page.html"))
    page = (tmp_path / "page.html").read_text()
    assert f"{scores.spearman:.3f}" in page and "Largest errors" in page and "Accuracy" not in page
    write_report(model, {"text": TEST[0]}, tmp_path / "page.html")
    write_report(model, {"text": TEST[0]}, tmp_path / "pair.html", compare=[other := fit(*TEST)])
    assert (
        f"{spearmanr(model.predict(TEST[0]), other.predict(TEST[0]))[0]:.3f}"
        in (tmp_path / "pair.html").read_text()
    )
    assert f"{np.median(model.predict(TEST[0])):.4g}" in (tmp_path / "page.html").read_text()
