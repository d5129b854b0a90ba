"""Models named hf://..., from a cache that is laid out as huggingface_hub lays it out."""

import json
import os
import subprocess
import sys

import pytest

import pyaan
import pyaan.fasttext
from pyaan.cli import main

COMMIT = "0" * 40
NAME = "hf://someone/models/deep/model.pyaan"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    repository = tmp_path / "models--someone--models"
    files = repository / "snapshots" / COMMIT
    (files / "deep").mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(COMMIT)
    model = pyaan.train(["good", "bad"] * 20, ["yes", "no"] * 20, preset="fasttext", epochs=50)
    model.save(repository / "blob")
    os.symlink(repository / "blob", files / "deep" / "model.pyaan")
    pyaan.fasttext.export(model, files / "model.bin")


@pytest.mark.parametrize("name", [NAME, "hf://someone/models/model.bin"])
def test_such_a_name_serves_wherever_a_model_is_named(name, tmp_path, capsys):
    assert pyaan.load(name).predict("good") == "yes"
    assert pyaan.fasttext.load_model(name).predict("good")[0] == ("__label__yes",)
    (tmp_path / "a.jsonl").write_text('{"text": "good", "label": "yes"}\n{"text": "bad", "label": "no"}\n')
    steps = ["--add-label", "a", "--then", name, "--score", "yes", "--above", "0.5"]
    assert main(["filter", name, "a.jsonl", *steps, "-o", "kept", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["kept"] == 1
    assert main(["predict", name, "a.jsonl"]) == main(["evaluate", name, "a.jsonl"]) == 0
    assert main(["shrink", name, "-o", "small.pyaan"]) == 0


def test_training_can_start_from_one():
    assert pyaan.train(["good", "bad"] * 9, ["yes", "no"] * 9, start_from=NAME).predict("bad") == "no"


@pytest.mark.parametrize("name", ["hf://someone/models", "hf://someone/models/lost.bin", "hf://a b/c/d"])
def test_a_wrong_name_is_a_file_error(name):
    with pytest.raises(pyaan.FileError, match=f"cannot read {name}: "):
        pyaan.load(name)


def test_the_missing_package_is_named():
    script = "import sys, pyaan.cli; sys.modules['huggingface_hub'] = None; pyaan.cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "explain", NAME, "good"], capture_output=True, text=True
    )
    assert run.stderr.endswith("pip install huggingface_hub\n")
