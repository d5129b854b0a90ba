"""Columns by name, by number and inside objects, and several of them as one text."""

import json
import pickle

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from rows_read import read

import pyaan
from pyaan import DataError, Files, PyaanWarning, SettingsError
from pyaan.data import open_dataset

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

ROWS = [("a good, fine film", "yes"), ("a bad film", "no"), ("so good", "yes"), ("so bad", "no")] * 10


def saved_in_every_format(frame, folder, **options):
    frame.to_csv(folder / "data.csv", index=False, **options)
    frame.to_csv(folder / "no_suffix", index=False, sep="\t", **options)
    frame.to_csv(folder / "data.txt", index=False, sep=";", **options)
    frame.to_excel(folder / "data.xlsx", index=False, **options)
    if not options:
        frame.to_parquet(folder / "data.parquet")
        frame.to_feather(folder / "data.feather")
        frame.to_json(folder / "data.jsonl", orient="records", lines=True)
        frame.to_json(folder / "data.json", orient="records")
    return sorted(folder.iterdir())


def test_a_table_without_a_header_is_read_by_the_call_that_its_error_shows(tmp_path):
    frame = pandas.DataFrame([(i, label, text) for i, (text, label) in enumerate(ROWS)])
    paths = saved_in_every_format(frame, tmp_path, header=False)
    frame.to_json(tmp_path / "data.json", orient="values")
    for path in [*paths, tmp_path / "data.json"]:
        with pytest.raises(DataError, match="text=2, label=1 or --text 2 --label 1"):
            read(path)
        assert read(path, 2, 1) == ROWS
        with pytest.raises(DataError, match="no column 3"):
            read(path, 3, 1)
    with pytest.raises(DataError, match="text=2, label=1"):
        read(frame)
    rows = frame.to_numpy()
    for data in (frame, rows, rows.tolist(), map(tuple, rows), pyarrow.table(frame.add_prefix("c"))):
        assert read(data, 2, 1) == ROWS


def test_a_column_of_that_very_name_wins(tmp_path):
    frame = pandas.DataFrame(ROWS, columns=["1", "0"])
    for data in (frame, *saved_in_every_format(frame, tmp_path)):
        assert read(data, 1, 0) == ROWS
    assert read([{"text": "a", "m.y": 1, "m": {"y": 2}}], label="m.y") == [("a", 1)]


def test_a_header_that_numbers_turn_into_data_is_flagged(tmp_path):
    pandas.DataFrame(ROWS, columns=["review", "verdict"]).to_csv(tmp_path / "data.csv", index=False)
    with pytest.warns(PyaanWarning, match="first row .* is read as data"):
        read(tmp_path / "data.csv", 0, 1)
    assert read(tmp_path / "data.csv", "review", 1) == ROWS


def test_fields_inside_objects_are_reached_in_any_table(tmp_path):
    records = [{"id": 1, "doc": {"body": text, "meta": {"topic": label}}} for text, label in ROWS]
    frame = pandas.DataFrame(records)
    paths = saved_in_every_format(frame, tmp_path)
    frames = [frame, polars.DataFrame(records), polars.LazyFrame(records), pyarrow.table(frame)]
    for data in (records, *frames, *paths):
        assert read(data, "doc.body", "doc.meta.topic") == ROWS
        with pytest.raises(DataError, match=r"no column 'doc.meta.topik'.*'doc.meta.topic'"):
            read(data, "doc.body", "doc.meta.topik")


def test_a_field_of_a_list_of_objects_is_a_list():
    records = [{"text": "a", "votes": [{"tag": "x"}, {"tag": "y"}]}, {"text": "b", "votes": []}]
    assert read(records, label="votes.tag") == [("a", ["x", "y"]), ("b", None)]
    assert read(records, label="votes.1.tag") == [("a", "y"), ("b", None)]


def test_a_field_is_reached_through_lists_within_lists(tmp_path):
    rounds = [
        [{"votes": [{"tags": ["x", "y"]}, {"tags": ["z"]}]}, {"votes": [{"tags": ["w"]}]}],
        [{"votes": []}],
    ]
    records = [{"text": "a", "rounds": cell} for cell in rounds]
    for data in (
        records,
        pyarrow.Table.from_pylist(records),
        *saved_in_every_format(pandas.DataFrame(records), tmp_path),
    ):
        assert read(data, label="rounds.votes.tags") == [("a", ["x", "y", "z", "w"]), ("a", None)]


def test_the_aan_takes_numbered_columns_for_a_new_domain(tmp_path):
    pandas.DataFrame(ROWS).to_csv(tmp_path / "data.csv", index=False, header=False)
    model = pyaan.train(tmp_path / "data.csv", text=0, label=1, unlabeled=["good", "bad"] * 9, threads=1)
    assert model.evaluate(tmp_path / "data.csv").accuracy == 1
    with pytest.raises(SettingsError, match="only SCBow models can be shrunk"):
        model.save(tmp_path / "model", quantize=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keywords": {"food": ["soup"]}}, "label must name the aspect that has labels: one of 'food'"),
        ({"label_separator": ","}, r"pass pyaan.Files\(path, label_separator="),
    ],
)
def test_a_misplaced_argument_is_named(options, message):
    with pytest.raises(SettingsError, match=message):
        pyaan.train(ROWS, **options)


def test_several_text_columns_are_joined(tmp_path):
    frame = pandas.DataFrame({"subject": ["Hi", None], "label": ["a", "b"], "body": ["there", "alone"]})
    for data in (frame, polars.from_pandas(frame), *saved_in_every_format(frame, tmp_path)):
        assert read(data, ["subject", "body"]) == [("Hi\n\nthere", "a"), ("alone", "b")]
        with pytest.raises(DataError, match="no column 'footer'"):
            read(data, ["subject", "footer"])


def test_a_model_remembers_its_columns(tmp_path):
    texts, labels = map(list, zip(*ROWS, strict=True))
    wide = {"yes": [y == "yes" for y in labels], "no": [y == "no" for y in labels]}
    frame = pandas.DataFrame({"subject": "Re", "body": texts, **wide})
    trained = pyaan.train(frame, text=["subject", "body"], label=["yes", "no"], validation=frame)
    trained.save(tmp_path / "model")
    (tmp_path / "lines").write_text("\n".join(texts))
    frame.to_csv(tmp_path / "data.csv")
    frame.to_json(tmp_path / "data.jsonl", orient="records", lines=True)
    continued = pyaan.train(frame, start_from=trained)
    for model in (pyaan.load(tmp_path / "model"), pickle.loads(pickle.dumps(trained)), continued):
        for data in (frame, tmp_path / "data.csv", tmp_path / "data.jsonl", {"text": texts, "label": labels}):
            assert model.predict(data).tolist() == labels
            assert model.evaluate(data).accuracy == 1
        for data in (tmp_path / "lines", np.array(texts), iter(texts), pandas.Series(texts)):
            assert model.predict(data).tolist() == labels
    assert trained.predict(frame.assign(text="")).tolist() == labels
    assert trained.evaluate(frame.assign(text=""), text="text").accuracy == 0.5
    with pytest.raises(DataError, match="no column 'body'"):
        trained.predict(frame.drop(columns="body"))


def test_remembered_numbers_give_way_to_names_and_to_plain_lines(tmp_path):
    (tmp_path / "messages").write_text("".join(f"{label}\t{text}\n" for text, label in ROWS))
    model = pyaan.train(tmp_path / "messages", text=1, label=0)
    pandas.DataFrame(ROWS, columns=["text", "label"]).to_csv(tmp_path / "named.csv", index=False)
    named = list(pandas.read_csv(tmp_path / "named.csv").itertuples(index=False))
    for data in (tmp_path / "messages", tmp_path / "named.csv", [row[::-1] for row in ROWS], named):
        scores = model.evaluate(data)
        assert (scores.examples, scores.accuracy) == (len(ROWS), 1)
    (tmp_path / "lines").write_text("good, I say\nbad, I say\n")
    assert model.predict(tmp_path / "lines").tolist() == ["yes", "no"]


def test_a_named_column_is_not_ignored(tmp_path):
    (tmp_path / "new.txt").write_text("remark\tid\nmy cat\t1\n")
    with pytest.raises(DataError, match="no header with a column 'comment': it starts with 'remark"):
        list(open_dataset(tmp_path / "new.txt", text="comment").chunks())
    (chunk,) = open_dataset(Files(tmp_path / "new.txt", format="lines"), text="comment").chunks()
    assert len(chunk) == 2
    (tmp_path / "marked.txt").write_text("__label__yes good\n")
    with pytest.warns(PyaanWarning, match="no header with a column 'comment'"):
        assert read(tmp_path / "marked.txt", "comment") == [("good", "yes")]
    frame = pandas.DataFrame(ROWS, columns=["comment", "stars"])
    pyaan.train(frame, text="comment", label="stars", validation=tmp_path / "marked.txt")


def test_keeping_the_text_drops_no_line(tmp_path):
    lines = ["Text", "my cat", "text", "a dog"]
    (tmp_path / "new.txt").write_text("\n".join(lines))
    chunks = open_dataset(tmp_path / "new.txt", keep=["text"]).chunks()
    assert [text for chunk in chunks for text in chunk.kept["text"]] == lines


@pytest.mark.parametrize("name", [[], -1, True, 1.5, [["a"]]], ids=json.dumps)
def test_what_names_no_column_is_refused(name):
    for role in ("text", "label"):
        with pytest.raises(SettingsError, match="column"):
            pyaan.train(ROWS, **{role: name})
