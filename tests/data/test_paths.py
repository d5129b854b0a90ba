"""Patterns, folders and archives stand for all of their data files."""

import gzip
import os
import zipfile

import pandas
import polars
import pyarrow.dataset
import pytest
from rows_read import read

from pyaan import DataError, FileError, Files, PyaanWarning
from pyaan.data.paths import expand
from pyaan.filtering.inputs import find_inputs

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "x/b.csv", "x/y/c.csv", "_SUCCESS", "README.md", ".cache/d.csv", "x/.b.csv.crc"):
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text(f"text,label\n{name},1\n")
    return tmp_path / "data"


@pytest.mark.parametrize("name", ["~/data", "~/data/", "~/data/**/*.csv", "~/data/**.csv"])
def test_every_depth_is_read_once_in_order(folder, name):
    os.symlink(folder / "x", folder / "z")
    assert [file.relative for file in find_inputs([name])] == ["a.csv", "x/b.csv", "x/y/c.csv"]
    assert [text for text, _ in read([name])] == ["a.csv", "x/b.csv", "x/y/c.csv"]


def test_folders_that_a_pattern_matches_beside_files_are_not_left_out_in_silence(folder):
    with pytest.warns(PyaanWarning, match="also matches folders.*'data/x'"):
        assert len(expand("data/[ax]*")) == 1
    assert len(expand("data/x/**")) == len(expand("data/x*")) == 2


def test_other_files_in_a_folder_are_named(folder):
    (folder / "model.pyaan").write_bytes(b"\0")
    with pytest.warns(PyaanWarning, match="left out 1 file.*'model.pyaan'"):
        assert len(Files(folder).paths) == 3


def test_a_folder_that_holds_training_and_test_data_is_flagged(folder):
    for name in ("train-0.csv", "test-0.csv"):
        (folder / name).write_text("text,label\na,1\n")
    with pytest.warns(PyaanWarning, match="'train-0.csv' and 'test-0.csv' are read as one"):
        read(folder)


def test_a_partitioned_data_set_gives_the_columns_in_its_paths(tmp_path):
    frame = pandas.DataFrame({"text": ["a", "b"], "label": ["x/y z", "z"]})
    frame.to_parquet(tmp_path / "pandas", partition_cols=["label"])
    polars.from_pandas(frame).write_parquet(tmp_path / "polars", partition_by="label")
    opened = pyarrow.dataset.dataset(tmp_path / "pandas", partitioning="hive")
    assert (
        read(tmp_path / "pandas") == read(tmp_path / "polars") == read(opened) == [("a", "x/y z"), ("b", "z")]
    )
    (tmp_path / "label=7").mkdir()
    (tmp_path / "label=7/a.jsonl").write_text('{"text": "a"}\n')
    (tmp_path / "label=7/b.csv").write_text("text,label\nb,own\n")
    (tmp_path / "label=7/c.txt").write_text("c\n")
    (tmp_path / "label=7/d.txt").write_text("__label__own d\n")
    assert read(tmp_path / "label=7") == [("a", 7), ("b", "own"), ("c", 7), ("d", "own")]


def test_a_zip_archive_is_read_as_a_folder_is(tmp_path):
    with zipfile.ZipFile(tmp_path / "data.csv.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("b.jsonl.gz", gzip.compress(b'{"text": "b", "label": 2}\n'))
        archive.writestr("a.csv", "text,label\na,x\n")
        archive.writestr("__MACOSX/._a.csv", b"\0\5\26\7")
    assert read(tmp_path / "data.csv.zip") == [("a", "x"), ("b", 2)]
    (tmp_path / "cut.zip").write_bytes((tmp_path / "data.csv.zip").read_bytes()[:-30])
    with pytest.raises(DataError, match=r"cut\.zip is not a whole"):
        read(tmp_path / "cut.zip")


def test_a_pattern_that_matches_nothing_is_refused(folder):
    with pytest.raises(FileError, match="no such file"):
        Files(folder / "a.csv", folder / "**/*.tsv")
