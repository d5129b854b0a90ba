"""No output replaces an input, and a failed write leaves what was there."""

import gzip
import os
import resource
import subprocess
import sys

import pytest

import pyaan
from pyaan.data import synthetic
from pyaan.report import write_report


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    synthetic.write(synthetic.reviews(200).train, "data.csv")
    pyaan.train("data.csv").save("model")
    return lambda line: subprocess.run(
        f"{sys.executable} -m pyaan {line}", shell=True, capture_output=True, text=True, timeout=60
    )


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line",
    [
        "predict model data.csv '--output=~/data.csv'",
        "predict '~/model' data.csv -o model",
        "predict model -o data.csv < data.csv",
        "predict model data.csv >> data.csv",
        "predict model data.csv -o /dev/stdout >> data.csv",
        "train - -o link < data.csv",
        "report model '*.csv' -o hard",
    ],
)
def test_an_input_is_known_under_any_name(shell, tmp_path, line):
    os.symlink("data.csv", "link")
    os.link("data.csv", "hard")
    before, done = contents(tmp_path), shell(line)
    assert (done.returncode, contents(tmp_path)) == (1, before)
    assert "it is also an input" in done.stderr


def test_python_refuses_too(shell, tmp_path):
    synthetic.write(synthetic.reviews(16_000).unseen, "u.jsonl")
    (tmp_path / "u.jsonl.gz").write_bytes(gzip.compress((tmp_path / "u.jsonl").read_bytes()))
    synthetic.write(synthetic.reviews(200).train, "data.txt")
    before, model = contents(tmp_path), pyaan.train("~/*.csv")
    for write in (
        lambda: model.save("data.csv"),
        lambda: model.save("u.jsonl", data="*.jsonl"),
        lambda: pyaan.train("data.csv", unlabeled=["a"], checkpoint="~/data.csv"),
        lambda: pyaan.fasttext.export(pyaan.train("data.txt", preset="fasttext"), "data.txt"),
        lambda: pyaan.fasttext.train_supervised("data.txt", verbose=0).save_model("./data.txt"),
        lambda: write_report(model, "*.csv", "~/data.csv"),
        lambda: pyaan.split("*.gz", source="product").save("."),
    ):
        with pytest.raises(pyaan.FileError, match="it is also an input"):
            write()
    assert contents(tmp_path) == before


def test_a_descriptor_is_written_as_the_shell_opened_it(shell, tmp_path):
    (tmp_path / "log").write_text("earlier\n")
    assert shell("predict model data.csv -o /dev/stdout >> log").returncode == 0
    assert (tmp_path / "log").read_text() == "earlier\n" + shell("predict model data.csv").stdout


def test_a_closed_stream_gives_no_traceback(shell):
    done = shell("predict model data.csv >&-")
    assert (done.returncode, done.stderr) == (
        1,
        "pyaan: error: cannot write the output: Bad file descriptor\n",
    )
    done = shell("train data.csv '--output=~/new' >&- 2>&-")
    assert (done.returncode, pyaan.load("new").kind) == (0, "scbow")


def test_a_failed_split_leaves_the_old_sets_together(tmp_path):
    table = synthetic.reviews(16_000).unseen
    old, new = (pyaan.split(table, source="product", kept=5, unseen=100, seed=seed) for seed in (0, 1))
    old.save(tmp_path)
    before, limits = contents(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    room = len(before[tmp_path / "u.jsonl.gz"]) // 2
    assert room > len(before[tmp_path / "k_train.jsonl.gz"])
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(pyaan.FileError, match=r"u\.jsonl\.gz: File too large"):
            new.save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == before
