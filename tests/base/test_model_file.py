"""Saving never harms an existing file, and loading refuses by name whatever is not a whole model."""

import json
import os
import pickle
import random
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors

import pyaan
from pyaan import FileError, ModelFileError, _core
from pyaan.base.model_file import file_size, read_model_file, write_model_file
from pyaan.runtime.atomic import atomic_write, check_writable

TEXTS = ["good film", "très bon", "bad film", "awful food", "so so", "日本"] * 5
LABELS = ["a", "a", "b", "b", "c", "c"] * 5


@pytest.fixture
def path(tmp_path):
    pyaan.train(TEXTS, LABELS).save(tmp_path / "model.pyaan")
    return tmp_path / "model.pyaan"


def random_tensors(rng):
    dtypes = ["f8", "f4", "f2", "i8", "i4", "i1", "u4", "u1", "?"]
    return {
        f'"{i}" é': rng.integers(100, size=rng.integers(6, size=rng.integers(4))).astype(rng.choice(dtypes)).T
        for i in range(rng.integers(8))
    }


@pytest.mark.parametrize("seed", range(20))
def test_any_tensors_come_back_and_safetensors_reads_them_too(seed, tmp_path):
    tensors, metadata = (
        random_tensors(np.random.default_rng(seed)),
        {"labels": ["é\0\ud800", 2**70, 0.1, True]},
    )
    write_model_file(tmp_path / "file", metadata, tensors)
    assert (tmp_path / "file").stat().st_size == file_size(metadata, tensors)
    with safetensors.safe_open(tmp_path / "file", "numpy") as file:
        theirs = json.loads(file.metadata()["model"]), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    for found_metadata, found in (read_model_file(tmp_path / "file"), theirs):
        assert found_metadata == metadata
        assert found.keys() == tensors.keys()
        for name, tensor in tensors.items():
            np.testing.assert_array_equal(found[name], tensor, strict=True)


@pytest.mark.parametrize("seed", range(12))
def test_a_loaded_model_predicts_and_saves_exactly_as_the_trained_one(seed, tmp_path):
    rng = random.Random(seed)
    choices = {
        "preset": [None, "fasttext"],
        "dim": [None, 1, 2, 17],
        "word_ngrams": [None, 1, 3],
        "char_ngrams": [None, (2, 4)],
        "buckets": [2, 1000],
        "loss": [None, "ova"],
        "min_count": [None, 6],
        "source": [None, None, ["x", "y", "z"] * 10],
    }
    model = pyaan.train(TEXTS, LABELS, seed=seed, **{name: rng.choice(c) for name, c in choices.items()})
    model.save(tmp_path / "first")
    loaded = pyaan.load(tmp_path / "first")
    loaded.save(tmp_path / "second")
    texts = [*TEXTS, "", "unseen films"]
    assert np.array_equal(loaded.predict_proba(texts), model.predict_proba(texts))
    assert (loaded.settings, loaded.history_) == (model.settings, model.history_)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_a_large_file_is_mapped_so_that_processes_share_it(tmp_path):
    write_model_file(tmp_path / "file", {}, {"table": np.ones(2 << 20, np.float32)})
    table = read_model_file(tmp_path / "file")[1]["table"]
    assert _core.is_mapped(table)
    write_model_file(tmp_path / "file", {}, {})
    assert table.sum() == 2 << 20


def test_every_truncation_and_every_changed_byte_is_refused_by_name(path):
    whole = path.read_bytes()
    for position in [*range(100), *range(100, len(whole), 13)]:
        flipped = whole[:position] + bytes([whole[position] ^ 1 << position % 8]) + whole[position + 1 :]
        for content in (whole[:position], flipped):
            path.write_bytes(content)
            with pytest.raises(ModelFileError, match=r"model\.pyaan"):
                pyaan.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda whole: whole[:-1], "is truncated"),
        (lambda whole: whole + b"\0", "is corrupt"),
        (lambda whole: whole.replace(b'"version":"3"', b'"version":"4"'), "version 4.*upgrade pyaan"),
        (lambda whole: b"\xff" * 7 + whole[7:], "ends inside its header"),
        (lambda whole: b"", "it is empty"),
        (lambda whole: b"__label__a text\n", "not a pyaan model: it is a text file"),
        (lambda whole: pickle.dumps(print), "it is a pickle"),
    ],
    ids=range(7),
)
def test_a_file_that_is_no_whole_model_is_refused_with_the_cause_and_little_memory(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    tracemalloc.start()
    with pytest.raises(ModelFileError, match=message):
        pyaan.load(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 20


def test_a_full_disk_leaves_the_old_model_and_no_litter(path):
    resource = pytest.importorskip("resource")
    old, model = path.read_bytes(), pyaan.train(TEXTS, LABELS, dim=300)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(FileError, match=r"cannot write .*model\.pyaan"):
            model.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_kill_or_ctrl_c_while_saving_leaves_the_old_model(path, number):
    old = path.read_bytes()
    script = (
        "import signal, sys; from pyaan.runtime.atomic import atomic_write\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"with atomic_write(sys.argv[1]) as file: file.write(bytes(99999)); signal.raise_signal({int(number)})"
    )
    assert subprocess.run([sys.executable, "-c", script, path], capture_output=True).returncode == -number
    assert path.read_bytes() == old
    if number == signal.SIGINT:  # A kill gives no chance to remove the temporary file.
        assert list(path.parent.iterdir()) == [path]


def test_saving_follows_a_link_and_keeps_the_files_permissions(path):
    link = path.with_name("link")
    link.symlink_to(path)
    path.chmod(0o600)
    with atomic_write(link) as file:
        file.write(b"new")
    assert (link.is_symlink(), path.read_bytes(), path.stat().st_mode & 0o777) == (True, b"new", 0o600)


def test_an_unwritable_path_is_refused_with_the_cause(tmp_path):
    causes = {tmp_path: "it is a folder", tmp_path / "no/model": "folder does not exist", "": "not a path"}
    for path, cause in {**causes, Path(tmp_path, "x" * 300): "too long"}.items():
        with pytest.raises(FileError, match=cause):
            check_writable(path)
    check_writable(tmp_path / "model")
    assert os.listdir(tmp_path) == []
