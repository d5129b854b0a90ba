"""A folder for each class, saved data sets, and files that are left out or would be read twice."""

import os
from pathlib import Path

import datasets
import pytest
from rows_read import read, save, texts_of

import pyaan
from pyaan import DataError, FileError, Files, PyaanWarning

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

LETTERS = [(f"Dear all,\n\nletter {n} is {mood}", mood) for mood in ("glum", "merry") for n in range(3)]
TEXTS, MOODS = map(list, zip(*LETTERS, strict=True))


def save_letters(root="post", ending=".txt", encode=str.encode):
    for number, (text, mood) in enumerate(LETTERS):
        save(f"{root}/{mood}/{number}{ending}", encode(text))


@pytest.mark.parametrize("ending", [".txt", "", ".md", ".2.eml"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_file_is_a_text_and_its_folder_is_its_class(ending, encoding):
    save_letters("post", ending, lambda text: f"{text}\n".encode(encoding))
    save("post/README.md", "Letters")
    assert read("post") == read("post/*/*") == read(["post/glum", "post/merry"]) == LETTERS


def test_such_a_folder_is_predicted_by_file_or_by_line_as_the_warning_says():
    save_letters()
    with pytest.warns(PyaanWarning, match="each line is read as a text.*'documents'"):
        assert texts_of("post") == texts_of(Files("post", format="lines")) == "\n".join(TEXTS).split("\n")
    assert texts_of(Files("post", format="documents")) == TEXTS


def test_one_file_in_each_classs_folder_is_read_only_when_told_how():
    save("post/glum/all.txt", "rain\nfog\n")
    save("post/merry/all.txt", "sun\n")
    with pytest.raises(DataError, match=r"'documents' if each file is a text, or 'lines'"):
        read("post")
    assert read(Files("post", format="lines")) == [("rain", "glum"), ("fog", "glum"), ("sun", "merry")]
    assert read(Files("post", format="documents")) == [("rain\nfog", "glum"), ("sun", "merry")]


def test_the_folder_above_the_sets_is_refused_and_a_file_in_no_class_is_named():
    save_letters("post/first")
    save_letters("post/second")
    with pytest.raises(DataError, match="name the one that holds a folder for each class"):
        read("post")
    save("post/first/addresses.txt", "1 High Street")
    with pytest.warns(PyaanWarning, match=r"left out 1 file.*'addresses\.txt'"):
        assert read("post/first") == LETTERS


def test_files_with_labels_of_their_own_take_none_from_their_folders():
    for name in ("a/1.txt", "a/2.txt", "b/1.txt"):
        save(f"parts/{name}", "__label__x one\n__label__y two\n")
    assert read("parts") == [("one", "x"), ("two", "y")] * 3


def test_an_8_bit_text_among_them_is_named():
    save_letters()
    save("post/merry/9.txt", b"one\ncaf\xe9")
    with pytest.raises(DataError, match=r"9\.txt, line 2: not valid UTF-8"):
        read("post")
    assert read("post", encoding="cp1252") == [*LETTERS, ("one\ncafé", "merry")]


@pytest.mark.parametrize("name", ["_b.csv", ".b.csv", "_temporary/b.csv", "b.bak"])
def test_a_file_that_is_left_out_is_named(name):
    for path in ("a.csv", name):
        save(f"parts/{path}", f"text,label\n{path},x\n")
    with pytest.warns(PyaanWarning, match=f"left out 1 file.*'{name}'"):
        assert read("parts") == [("a.csv", "x")]
    assert read(f"parts/{name}") == [(name, "x")]


def test_a_shard_may_be_called_license():
    for name in ("billing", "license", "readme"):
        save(f"parts/{name}.csv", f"text,label\na,{name}\n")
    assert [label for _, label in read("parts")] == ["billing", "license", "readme"]


def test_no_file_is_read_twice_without_a_word():
    save("parts/a.csv", "text,label\na,x\n")
    os.symlink("a.csv", "parts/latest.csv")
    for name in ("parts", "parts/*.csv"):
        with pytest.warns(PyaanWarning, match=r"left out 1 file.*latest\.csv"):
            assert read(name) == [("a", "x")]
    os.remove("parts/latest.csv")
    with pytest.warns(PyaanWarning, match=r"a\.csv.*both read"):
        read(["parts", "parts/a.csv"])
    save("parts/a.jsonl", '{"text": "a", "label": "x"}\n')
    with pytest.warns(PyaanWarning, match=r"a\.csv and .*a\.jsonl are both read"):
        read("parts")


def data_set():
    return datasets.Dataset.from_dict({"text": TEXTS, "label": MOODS})


def test_a_saved_data_set_is_read_once_whatever_else_its_folder_has_gathered():
    data_set().save_to_disk("saved", num_shards=3)
    assert read("saved") == LETTERS
    datasets.load_from_disk("saved").map(lambda row: {"size": len(row["text"])}).shuffle(seed=0)
    with pytest.warns(PyaanWarning, match="left out 2 files.*'cache-"):
        assert read("saved") == LETTERS
    data_set().select([0, 5]).save_to_disk("saved", num_shards=1)
    with pytest.warns(PyaanWarning, match="left out 5 files"):
        assert read("saved") == [LETTERS[0], LETTERS[5]]


def test_a_saved_data_set_that_lacks_a_shard_is_an_error():
    data_set().save_to_disk("saved", num_shards=2)
    next(Path("saved").glob("data-00001*")).unlink()
    with pytest.raises(FileError, match="data-00001"):
        read("saved")


def test_saved_splits_are_flagged_and_can_be_read_apart():
    datasets.DatasetDict(train=data_set(), test=data_set().select([0])).save_to_disk("saved")
    with pytest.warns(PyaanWarning, match="are read as one set"):
        assert len(read("saved")) == 7
    assert read("saved/train") == LETTERS


@pytest.mark.parametrize("format", [None, "numpy", "pandas", "arrow"])
def test_a_data_sets_columns_are_texts_and_labels(format):
    rows = data_set().shuffle(seed=0).with_format(format)
    model = pyaan.train(rows["text"], rows["label"], threads=1)
    assert model.predict(rows["text"]).tolist() == list(rows.with_format(None)["label"])
    assert model.evaluate(rows["text"], rows["label"]).accuracy == model.evaluate(rows).accuracy == 1


def test_a_column_of_class_labels_has_minus_one_for_none():
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["n", "y"]))
    rows = datasets.Dataset.from_dict({"text": TEXTS, "label": [0, 0, -1, 1, 1, 1]}, features)
    for data in (rows, rows.to_iterable_dataset()):
        with pytest.warns(PyaanWarning, match="skipped 1 row"):
            assert pyaan.train(data["text"], data["label"], threads=1).classes_.tolist() == [0, 1]
