"""A large model stays in its file, which workers share and which may be overwritten under them."""

import os
import pickle
import shutil
import signal
import subprocess
import sys

import fasttext
import numpy as np
import pytest
from recipes import RECIPES, TEXTS

import pyaan
import pyaan.fasttext as drop_in
from pyaan import _core
from pyaan.fasttext import importing

DENSE = [name for name, (_, _, quantize) in RECIPES.items() if not quantize]


@pytest.fixture
def mapped(peer_file, tmp_path, monkeypatch):
    """Loads a copy of a small model as if it were large."""

    def load(recipe):
        path = shutil.copy2(peer_file(recipe), tmp_path / "model.bin")
        with monkeypatch.context() as patch:
            patch.setattr(importing, "SHARED_BYTES", 0)
            model = drop_in.load_model(path)
        assert _core.is_mapped(model.model._weights.table)
        return model, path

    return load


def write_large(folder, path, dim, label_count):
    """80 MB of weights."""
    data = str(folder / ("few.txt" if label_count == "few" else "many.txt"))
    settings = {"dim": dim, "wordNgrams": 2, "bucket": 20_000_000 // dim, "thread": 1, "verbose": 0}
    model = fasttext.train_supervised(data, epoch=1, **settings)
    matrices, random = (model.get_input_matrix(), model.get_output_matrix()), np.random.default_rng(0)
    model.set_matrices(*(random.random(matrix.shape, np.float32) - 0.5 for matrix in matrices))
    model.save_model(str(path))
    return model


def python(script, *arguments):
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("recipe", DENSE)
def test_a_mapped_model_does_all_that_a_copied_one_does(mapped, peer_file, folder, tmp_path, recipe):
    def saved(model, **options):
        model.model.save(tmp_path / "model.pyaan", **options)
        return (tmp_path / "model.pyaan").read_bytes()

    def quantized(model):
        model.quantize(folder / f"{RECIPES[recipe][0]}.txt", cutoff=280, retrain=True, thread=1, verbose=0)
        return model.predict(TEXTS)[0]

    (ours, path), copied = mapped(recipe), drop_in.load_model(peer_file(recipe))
    ours.save_model(path)  # over its own file
    assert path.read_bytes()[92:] == peer_file(recipe).read_bytes()[92:]
    np.testing.assert_allclose(*(m.model.predict_proba(TEXTS) for m in (ours, copied)), atol=1e-4)
    np.testing.assert_allclose(*(m.get_sentence_vector(TEXTS[0]) for m in (ours, copied)), atol=1e-6)
    for call in [
        lambda m: m.predict(TEXTS, k=3)[0],
        lambda m: [m.predict(text)[0] for text in TEXTS],
        lambda m: m.get_word_vector("w1"),
        lambda m: m.get_input_matrix(),
        lambda m: [span.weight for span in m.model.explain("w1 w2").spans],
        lambda m: pickle.loads(pickle.dumps(m)).predict(TEXTS, k=3),
        saved,
        lambda m: saved(m, quantize=True),
        quantized,
    ]:
        np.testing.assert_equal(call(ours), call(copied))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("dim", "labels"), [(101, "few"), (20, "few"), (50, "many")])
def test_a_worker_keeps_little_of_its_own(folder, tmp_path, dim, labels):
    peer, path = write_large(folder, tmp_path / "model.bin", dim, labels), tmp_path / "model.bin"
    script = r"""
import re, sys, pyaan.fasttext
own = lambda: 1024 * int(re.search(r"RssAnon:\s*(\d+)", open("/proc/self/status").read())[1])
before = own()
model = pyaan.fasttext.load_model(sys.argv[1])
for word in range(5000):
    model.predict(f"w1 w{word}")
print(own() - before)
"""
    assert int(python(script, path).stdout) < path.stat().st_size / 4
    model = drop_in.load_model(path)
    assert model.predict(TEXTS)[0] == peer.predict(TEXTS)[0]
    np.testing.assert_allclose(model.predict(TEXTS)[1], peer.predict(TEXTS)[1], atol=1e-4)


@pytest.mark.parametrize("value", [np.nan, -np.inf, -1e20])
@pytest.mark.parametrize("column", [0, 7, 10])
def test_one_bad_weight_is_found_at_once(mapped, value, column):
    model, path = mapped("hs")
    content, row = path.read_bytes(), model.get_input_matrix()[-1]
    damaged = row.copy()
    damaged[column] = value
    path.write_bytes(content.replace(row.tobytes() + b"\0", damaged.tobytes() + b"\0"))
    with pytest.raises(pyaan.ModelFileError, match="huge or not numbers"):
        drop_in.load_model(path)


def test_renaming_another_file_over_it_or_removing_it_changes_nothing(mapped, peer_file, tmp_path):
    model, path = mapped("softmax-ngrams")
    before = model.predict(TEXTS, k=3)
    path.chmod(0o400)
    os.replace(shutil.copy(peer_file("ova"), tmp_path / "new.bin"), path)
    np.testing.assert_equal(model.predict(TEXTS, k=3), before)
    path.unlink()
    np.testing.assert_equal(model.predict(TEXTS, k=3), before)


@pytest.mark.parametrize("recipe", ["softmax-ngrams", "hs-many", "ns"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_after_an_overwrite_every_call_says_so(mapped, folder, tmp_path, recipe, share):
    model, path = mapped(recipe)
    path.write_bytes(np.random.default_rng(0).bytes(int(path.stat().st_size * share)))
    for call in [
        lambda: model.predict(TEXTS[0], k=3),
        lambda: model.predict(TEXTS, k=3),
        lambda: model.f.predict("w1", 1, 0.0, "strict"),
        lambda: model.test(folder / "test.txt"),
        lambda: model.get_sentence_vector("w1"),
        lambda: model.get_word_vector("w1"),
        lambda: model.get_input_vector(1),
        lambda: model.get_input_matrix(),
        lambda: model.save_model(tmp_path / "saved"),
        lambda: model.quantize(cutoff=300),
        lambda: model.model.predict("w1"),
        lambda: model.model.predict_proba(TEXTS),
        lambda: model.model.explain("w1"),
        lambda: model.model.save(tmp_path / "saved"),
        lambda: pickle.dumps(model),
    ]:
        with pytest.raises(pyaan.ModelFileError, match=r"model\.bin was overwritten.*load it again"):
            call()
    assert not (tmp_path / "saved").exists()


def test_a_small_model_outlives_an_overwrite(peer_file, tmp_path):
    model = drop_in.load_model(shutil.copy(peer_file("hs"), tmp_path / "model.bin"))
    before = model.predict(TEXTS), model.get_input_matrix()
    (tmp_path / "model.bin").write_bytes(b"")
    np.testing.assert_equal((model.predict(TEXTS), model.get_input_matrix()), before)


_LOAD = """
import faulthandler, mmap, os, sys, threading, pyaan.fasttext
pyaan.fasttext.importing.SHARED_BYTES = 0
model = pyaan.fasttext.load_model(sys.argv[1])
faulthandler.enable()  # It displaces the handler.
"""


def test_a_file_cut_in_the_middle_of_a_call_gives_an_error_and_no_wrong_label(mapped):
    script = """
texts = [f"w{i % 270} é{i % 300}本" for i in range(50_000)]
expected = model.predict(texts)[0]
threading.Timer(0.02, os.truncate, [sys.argv[1], 0]).start()
while model.predict(texts)[0] == expected:
    pass
"""
    done = python(_LOAD + script, mapped("softmax-ngrams")[1])
    assert done.returncode == 1
    assert "model.bin was overwritten" in done.stderr.splitlines()[-1]


def test_a_fault_in_another_file_still_reaches_its_handler_and_ends_the_process(mapped, tmp_path):
    script = """
model.predict("w1")
with open(sys.argv[2], "r+b") as file:
    other = mmap.mmap(file.fileno(), 0)
    file.truncate(0)
other[0]
"""
    (tmp_path / "other").write_text("content")
    done = python(_LOAD + script, mapped("softmax-ngrams")[1], tmp_path / "other")
    assert done.returncode == -signal.SIGBUS
    assert "Fatal Python error: Bus error" in done.stderr
