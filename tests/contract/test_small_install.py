"""With NumPy alone, SCBow trains, both models predict, and the rest names the package that it needs."""

import gzip
import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import pyaan
from pyaan.data import synthetic

REVIEWS, REPORTS = synthetic.reviews(size=400), synthetic.reports(200)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    (folder / "packages").mkdir()
    for package in (np, pyaan):
        (folder / "packages" / package.__name__).symlink_to(package.__path__[0])
    for suffix in ("txt", "csv", "jsonl"):
        synthetic.write(REVIEWS.train, folder / f"reviews.{suffix}")
    synthetic.write(REPORTS.train, folder / "reports.csv")
    (folder / "keywords.txt").write_text("carcinoma: carcinoma\nnecrosis: necrosis\n")
    (folder / "reviews.txt.gz").write_bytes(gzip.compress((folder / "reviews.txt").read_bytes()))
    (folder / "utf16.txt").write_text((folder / "reviews.txt").read_text(), encoding="utf-16")
    (folder / "reviews.parquet").write_bytes(b"PAR1\x15")
    pyaan.train(REVIEWS.train).save(folder / "scbow.pyaan")
    aan = pyaan.train(REPORTS.train, label="carcinoma", target="necrosis", keywords=REPORTS.keywords)
    aan.save(folder / "aan.pyaan")
    return folder


def python(folder, *arguments, stderr=subprocess.PIPE):
    """-S hides every installed package."""
    variables = os.environ | {"PYTHONPATH": str(folder / "packages")}
    command = [sys.executable, "-S", *arguments]
    return subprocess.run(
        command, cwd=folder, env=variables, stdout=subprocess.PIPE, stderr=stderr, text=True
    )


@pytest.mark.parametrize(
    "command",
    [
        "--help",
        "info",
        "train reviews.txt -o new.pyaan",
        "train utf16.txt -o new.pyaan",
        "train reviews.jsonl -o new.pyaan --source product",
        "train reviews.csv -o new.pyaan --preset fasttext",
        "evaluate scbow.pyaan reviews.csv",
        "evaluate aan.pyaan reports.csv --label carcinoma",
        "explain scbow.pyaan good",
        "explain aan.pyaan necrosis",
        "audit reviews.csv",
        "audit reviews.csv --source product",
        "shrink scbow.pyaan -o small.pyaan",
        "filter scbow.pyaan reviews.jsonl --score positive --above 0.5 -o kept",
    ],
)
def test_these_commands_work(folder, command):
    result = python(folder, "-m", "pyaan", *command.split())
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("name", ["scbow.pyaan", "aan.pyaan"])
def test_a_model_predicts_as_in_the_full_install(folder, name):
    script = f"import pyaan; print(pyaan.load({name!r}).predict_proba(pyaan.Files('reports.csv')).tolist())"
    expected = pyaan.load(folder / name).predict_proba(folder / "reports.csv")
    np.testing.assert_allclose(eval(python(folder, "-c", script).stdout), expected, atol=1e-6)


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_large_table_is_read_without_arrow(folder, suffix):
    table = {"text": ["good " * 1000, "poor " * 1000] * 800, "label": ["a", "b"] * 800}
    synthetic.write(table, folder / f"large.{suffix}")
    result = python(folder, "-c", f"import pyaan; print(pyaan.train('large.{suffix}').predict('poor'))")
    assert result.stdout == "b\n", result.stderr


def test_slow_work_on_a_terminal_goes_on_without_a_bar(folder):
    script = (
        "import pyaan; pyaan.runtime.progress._DELAY_SECONDS = 0; pyaan.train('reviews.txt'); print('done')"
    )
    ours, theirs = pty.openpty()
    with open(ours), open(theirs, "w") as terminal:
        assert python(folder, "-c", script, stderr=terminal).stdout == "done\n"


@pytest.mark.parametrize(
    ("command", "package"),
    [
        ("train reports.csv --label carcinoma --keywords keywords.txt -o new.pyaan", "torch"),
        ("train reviews.txt --preset paper --device cuda -o new.pyaan", "torch"),
        ("train reviews.txt.gz -o new.pyaan", "xopen"),
        ("train reviews.parquet -o new.pyaan", "pyarrow"),
        ("filter scbow.pyaan reviews.txt.gz --score positive --above 0.5 -o packed", "xopen"),
        ("report scbow.pyaan reviews.csv -o report.html", "jinja2"),
    ],
)
def test_a_missing_package_is_named_in_one_line(folder, command, package):
    result = python(folder, "-m", "pyaan", *command.split())
    assert result.returncode == 1
    assert (
        result.stderr == f"pyaan: error: this needs a package that is not installed: pip install {package}\n"
    )


def test_a_missing_part_of_python_is_not_taken_for_a_package(folder):
    script = "import sys, pyaan.cli; sys.modules['zipfile'] = None; pyaan.cli.main(sys.argv[1:])"
    (folder / "a.zip").write_bytes(b"PK\x03\x04")
    said = python(folder, "-c", script, "train", "a.zip", "-o", "new.pyaan").stderr
    assert said.startswith("pyaan: error: ") and "zipfile" in said and "pip install" not in said
