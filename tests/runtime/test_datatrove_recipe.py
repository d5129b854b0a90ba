"""Runs datatrove's own classes on the drop-in, with local models only."""

import gzip
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pyaan
import pyaan.fasttext
from pyaan.data import synthetic

PAGE = Path(__file__).parents[2] / "docs" / "filter.md"
pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path):
    pytest.importorskip("datatrove", reason="needs pyaan[datatrove]")

    def run(script, **environment):
        (tmp_path / "script.py").write_text(script)
        private = os.environ | {"HF_HOME": str(tmp_path / "cache"), "HF_HUB_OFFLINE": "1"} | environment
        command = [sys.executable, "script.py"]
        return subprocess.check_output(command, cwd=tmp_path, env=private, text=True, timeout=300)

    return run


def run_as_slurm_would(run, script, folder):
    """Its `sbatch` takes the job and does nothing. Each task then starts afresh, from datatrove's entry point."""
    for program, answer in {"sbatch": "Submitted batch job 1", "scontrol": "node1"}.items():
        (folder / program).write_text(f"#!/bin/sh\necho {answer}\n")
        (folder / program).chmod(0o755)
    path = f"{folder}{os.pathsep}{os.environ['PATH']}"
    run(script, PATH=path)
    (job,) = folder.rglob("launch_script.slurm")
    arguments = re.search(r"launch_pickled_pipeline .*", job.read_text())[0].split()
    entry = "from datatrove.tools.launch_pickled_pipeline import main"
    for task in range(2):
        node = {"PATH": path, "SLURM_ARRAY_TASK_ID": str(task), "SLURM_NODELIST": "node1"}
        run(f"import sys; sys.argv = {arguments}; {entry}; main()", **node)


@pytest.mark.parametrize("engine", ["slurm", "local"])
def test_the_recipe_keeps_the_texts_that_the_model_likes(run, tmp_path, engine):
    reviews = synthetic.reviews()
    labels = ["good" if label == "positive" else "bad" for label in reviews.train["label"]]
    model, texts = pyaan.train(reviews.train["text"], labels), reviews.unseen["text"]
    model.save(tmp_path / "quality.pyaan")
    (tmp_path / "crawl").mkdir()
    for part in range(2):
        lines = (json.dumps({"id": str(i), "text": texts[i]}) + "\n" for i in range(part, len(texts), 2))
        (tmp_path / "crawl" / f"{part}.jsonl").write_text("".join(lines))

    script = re.search(r"```python\n(.*?)```", PAGE.read_text(), re.S)[1]
    if engine == "slurm":
        run_as_slurm_would(run, script, tmp_path)
    else:
        run(re.sub(r", time=.*?\)", ")", script.replace("Slurm", "Local")))

    lines = b"".join(
        gzip.decompress(path.read_bytes()) for path in (tmp_path / "kept").iterdir()
    ).splitlines()
    scores = model.predict_proba(texts)[:, model.classes_.tolist().index("good")]
    assert 0 < len(lines) < len(texts)
    assert sorted(int(json.loads(line)["id"]) for line in lines) == (scores >= 0.9).nonzero()[0].tolist()


def test_the_language_filter_runs_on_a_quantized_model(run, tmp_path):
    (tmp_path / "train").write_text("__label__en the cat is here\n__label__de die Katze ist hier\n" * 50)
    model = pyaan.fasttext.train_supervised(tmp_path / "train", loss="hs", lr=1.0, dim=8, maxn=3, bucket=1000)
    model.quantize()
    model.save_model(tmp_path / "lid.ftz")
    script = """
import pyaan.fasttext
pyaan.fasttext.install()
from datatrove.data import Document
from datatrove.pipeline.filters import LanguageFilter
from datatrove.utils.lid import FT176LID
FT176LID.MODEL_URL = "lid.ftz"
german = LanguageFilter(["de"])
print(*(german.filter(Document(text, "0")) for text in ["die Katze\\nist hier", "the cat"]))
"""
    assert run(script) == "True False\n"
