"""Runs the Ray Data recipe of docs/distributed.md on a cluster that stays on this machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pyaan
from pyaan.data import synthetic

PAGE = Path(__file__).parents[2] / "docs" / "distributed.md"


def private_cluster(home):
    # Without this file Ray asks cloud metadata services where it runs, even with its statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return os.environ | {
        "HOME": str(home),
        "RAY_ADDRESS": "local",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, 0 keeps the node on loopback
    }


@pytest.mark.slow
def test_the_ray_recipe_scores_every_text_as_one_process_does(tmp_path):
    pytest.importorskip("ray.data", reason="needs pyaan[ray]")
    reviews = synthetic.reviews()
    model = pyaan.train(reviews.train)
    model.save(tmp_path / "model.pyaan")
    texts = reviews.unseen["text"]
    (tmp_path / "texts").mkdir()
    for part in range(3):
        table = pa.table({"id": range(part, len(texts), 3), "text": texts[part::3]})
        pq.write_table(table, tmp_path / "texts" / f"{part}.parquet")

    [recipe] = [
        code for code in re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.S) if "ray.data" in code
    ]
    start = "import ray; ray.init(num_cpus=3, include_dashboard=False, object_store_memory=200 << 20)\n"
    subprocess.run(
        [sys.executable, "-c", start + recipe],
        cwd=tmp_path,
        env=private_cluster(tmp_path),
        check=True,
        timeout=300,
    )

    scored = pq.read_table(tmp_path / "scored").sort_by("id").to_pydict()
    assert scored["id"] == list(range(len(texts)))
    assert scored["label"] == model.predict(texts).tolist()
    assert scored["probability"] == pytest.approx(model.predict_proba(texts).max(axis=1), abs=1e-6)
