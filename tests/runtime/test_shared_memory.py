"""Workers that load one model file share its weights."""

import subprocess
import sys

import numpy as np
import pytest

import pyaan

# Pages of a mapped file are shared between processes; anonymous ones are each worker's own.
WORKER = """
import re, sys, pyaan
own = lambda: 1024 * int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
pyaan.load(sys.argv[1]).predict(["w1"])
before = own()
model = pyaan.load(sys.argv[2])
model.predict(f"w{word}" for word in range(20_000))
print(own() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_worker_keeps_no_copy_of_the_table(tmp_path):
    words = np.arange(100_000).reshape(-1, 50)
    texts = [" ".join(f"w{word}" for word in text) for text in words]
    labels, paths = np.arange(len(texts)) % 80, [tmp_path / "small.pyaan", tmp_path / "large.pyaan"]
    for path, count in zip(paths, (160, len(texts)), strict=True):
        options = {"word_ngrams": 1, "char_ngrams": (0, 0), "min_count": 1, "epochs": 1}
        pyaan.train(texts[:count], labels[:count], **options).save(path)
    grown = int(
        subprocess.run([sys.executable, "-c", WORKER, *paths], capture_output=True, check=True).stdout
    )
    assert paths[1].stat().st_size > 30e6
    assert grown < paths[1].stat().st_size / 3
