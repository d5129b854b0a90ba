"""What cannot be read one way only is refused or named, and doing as the message says gives the right rows."""

import csv
import gzip
import io
import json
import pickle
import sqlite3

import openpyxl
import pytest
from rows_read import read, save, texts_of

import pyaan
from pyaan import DataError, Files, PyaanWarning
from pyaan.cli import main

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

ROWS = [
    (f"the {thing} was {mood} on day {day}", mood)
    for day in range(6)
    for thing in ("sea", "sky")
    for mood in ("calm", "wild")
]


def table(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def classes(data, **options):
    return pyaan.train(data, threads=1, **options).classes_.tolist()


OTHER_FORMATS = [
    ("WARC", "WARC/1.1\r\nWARC-Type: response\r\nContent-Length: 4\r\n\r\ncalm\r\n\r\n"),
    ("WET", "WARC/1.0\nWARC-Type: conversion\n\nthe sea\n"),
    ("ARFF", "% Weather\n%\n\n@RELATION sea\n\n% columns\n@ATTRIBUTE text STRING\n@DATA\n'calm'\n"),
    ("XML", '<?xml version="1.0"?>\n<rows><row>calm</row></rows>\n'),
    ("HTML", "<!DOCTYPE html>\n<p>calm</p>\n"),
    ("PDF", "%PDF-1.7\n1 0 obj\n"),
    ("image", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"),
    ("pickle", pickle.dumps(ROWS)),
]


@pytest.mark.parametrize(("name", "content"), OTHER_FORMATS, ids=[name for name, _ in OTHER_FORMATS])
@pytest.mark.parametrize("path", ["data.txt", "data.csv", "data.gz"])
def test_other_formats_are_refused_by_name(capsys, name, content, path):
    save(path, gzip.compress(save(path, content).read_bytes()) if path.endswith("gz") else content)
    for reader in (read, texts_of):
        with pytest.raises(DataError, match=name):
            reader(path)
    pyaan.train(ROWS, threads=1).save("model")
    assert main(["filter", "model", path, "--score", "calm", "--above", "0.5", "-o", "out"]) == 1
    assert name in capsys.readouterr().err


def test_a_database_and_a_model_are_refused_by_name():
    database = sqlite3.connect("data.db")
    database.execute("create table rows (text)")
    database.close()
    pyaan.train(ROWS, threads=1).save("model")
    for path, name in (("data.db", "SQLite"), ("model", "a pyaan model")):
        with pytest.raises(DataError, match=name):
            texts_of(path)


@pytest.mark.parametrize(
    ("encoding", "label"),
    [
        ("cp1252", "brûlée"),
        ("cp1250", "příliš"),
        ("cp1251", "буря"),
        ("shift_jis", "嵐"),
        ("gb18030", "风暴"),
    ],
)
def test_each_encoding_that_the_error_lists_reads_its_files(encoding, label):
    save("data.csv", f"text,label\nsea,{label}\n".encode(encoding))
    with pytest.raises(DataError, match=f"line 2: .*encoding=.*{encoding}"):
        read("data.csv")
    assert read("data.csv", encoding=encoding) == [("sea", label)]


@pytest.mark.parametrize("gap", [" ", "  "])
def test_a_label_and_a_space_are_read_as_the_error_says(gap):
    rows = [*ROWS, ('a 5" swell, "rising', "wild"), ('"flat" they say', "calm")]
    save("data.train", "".join(f"{label}{gap}{text}\n" for text, label in rows))
    with pytest.raises(DataError, match="delimiter ' ' with text=1, label=0"):
        read("data.train")
    with pytest.raises(DataError, match="give the delimiter ' '"):
        read("data.train", 1, 0)
    assert read(Files("data.train", delimiter=" "), 1, 0) == rows


@pytest.mark.parametrize("between", [" | ", " |", "\t", " ; ", ", "])
def test_spaces_beside_a_delimiter_are_no_part_of_a_cell(between):
    save("data", "".join(f"{label}{between}{text}\n" for text, label in ROWS))
    with pytest.raises(DataError, match="text=1, label=0"):
        read("data")
    assert read("data", 1, 0) == ROWS


@pytest.mark.parametrize("separator", "|;,")
@pytest.mark.parametrize("delimiter", ",;\t")
def test_joined_labels_are_split_as_the_warning_says(separator, delimiter):
    rows = [(text, [mood, text.split()[1]][:: 1 if n % 3 else -1]) for n, (text, mood) in enumerate(ROWS)]
    save(
        "named.csv",
        table([("text", "label"), *((t, separator.join(y)) for t, y in rows)], delimiter=delimiter),
    )
    with pytest.warns(PyaanWarning, match=f"label_separator='[{separator}]'"):
        classes("named.csv")
    assert read(Files("named.csv", label_separator=separator)) == rows
    save("bare.csv", table(((separator.join(y), t) for t, y in rows), delimiter=delimiter))
    assert read(Files("bare.csv", label_separator=separator), 1, 0) == rows


@pytest.mark.parametrize(
    ("row", "advice", "mended", "text"),
    [
        ("calm, then not,wild", "in double quotes", '"calm, then not",wild', "calm, then not"),
        ('"a, "big" one",wild', "must be doubled", '"a, ""big"" one",wild', 'a, "big" one'),
    ],
)
def test_a_broken_row_is_mended_as_the_error_says(row, advice, mended, text):
    with pytest.raises(DataError, match=f"line 2: .*{advice}"):
        read(save("data.csv", f"text,label\n{row}\n"))
    assert read(save("data.csv", f"text,label\n{mended}\n")) == [(text, "wild")]


def test_an_object_is_read_by_the_field_that_the_error_shows():
    records = [{"text": {"body": text}, "label": {"mood": mood}} for text, mood in ROWS]
    with pytest.raises(DataError, match=r"as in 'column\.field'"):
        read(records, label="label.mood")
    with pytest.raises(DataError, match=r"as in 'label\.mood'"):
        read(records, "text.body")
    assert read(records, "text.body", "label.mood") == ROWS


def test_a_table_that_was_taken_for_lines_is_read_once_its_format_is_given():
    save("data.txt", "text\nsea\n")
    with pytest.raises(DataError, match="If it is a table, give its format"):
        texts_of("data.txt", keep="id")
    assert texts_of(Files("data.txt", format="csv")) == ["sea"]


@pytest.mark.parametrize(
    "second",
    [("Number", "Text", "Label"), ("Entry", "What did you see?", "How was it?")],
    ids=["names", "questions"],
)
def test_a_second_header_row_is_named(second):
    rows = [("id", "text", "label"), second, *((n, *row) for n, row in enumerate(ROWS))]
    with pytest.warns(PyaanWarning, match=f"{second[2][:5]}.*delete all but"):
        read(save("data.csv", table(rows)))
    assert read(save("data.csv", table(rows[:1] + rows[2:]))) == ROWS


@pytest.mark.parametrize("header", [("remark", "mood"), ("Say what you saw out there", "How did it feel?")])
def test_a_header_that_numbers_make_a_class_is_named(header):
    save("data.csv", table([header, *ROWS]))
    with pytest.warns(PyaanWarning, match=f"{header[1][:4]}.*header"):
        classes("data.csv", text=0, label=1)
    assert read("data.csv", *header) == ROWS


@pytest.mark.parametrize("marker", ["NA", "NULL", "\\N"])
def test_a_bare_marker_among_quoted_strings_is_missing(marker):
    save("data.csv", f'"text","label"\n"sea",{marker}\n{marker},"{marker}"\n')
    assert read("data.csv") == [("sea", None), ("", marker)]


def test_a_quoted_header_alone_makes_no_marker():
    assert read(save("data.csv", '"text","label"\nWindhoek,NA\nLyon,FR\n'))[0] == ("Windhoek", "NA")


def test_rs_row_names_have_no_heading():
    save("data.tsv", '"text"\t"label"\n"1"\t"sea"\t"calm"\n"2"\t"sky"\tNA\n')
    assert read("data.tsv") == [("sea", "calm"), ("sky", None)]


@pytest.mark.parametrize("marker", ["NA", "N/A", "nan", "null", "<NA>", "?"])
def test_any_other_marker_is_a_class_and_is_named(marker):
    with pytest.warns(PyaanWarning, match="as a class.*leave those cells empty"):
        assert marker in classes(save("data.csv", table([("text", "label"), *ROWS, ("fog", marker)])))


def test_commas_between_fasttexts_labels_are_named():
    lines = [f"__label__{mood}, __label__{text.split()[1]} {text}\n" for text, mood in ROWS]
    with pytest.warns(PyaanWarning, match="'calm,'"):
        classes(save("data.txt", "".join(lines)))
    assert classes(Files("data.txt", label_separator=",")) == ["calm", "sea", "sky", "wild"]


def test_the_sheet_that_a_warning_names_can_be_chosen():
    book = openpyxl.Workbook()
    for sheet, rows in ((book.active, ROWS[:2]), (book.create_sheet("later"), ROWS[2:])):
        for row in [("text", "label"), *rows]:
            sheet.append(row)
    book.save("data.xlsx")
    with pytest.warns(PyaanWarning, match="left out 'later'"):
        assert read("data.xlsx") == ROWS[:2]
    assert read(Files("data.xlsx", sheet="later")) == ROWS[2:]


@pytest.mark.parametrize("block_bytes", [50, 1 << 20])
def test_records_with_the_models_field_and_with_text_are_refused_wherever_blocks_end(
    monkeypatch, block_bytes
):
    model = pyaan.train([{"body": text, "label": mood} for text, mood in ROWS], text="body", threads=1)
    monkeypatch.setattr("pyaan.data.table.CHUNK_BYTES", block_bytes)
    records = [{"text": text} for text, _ in ROWS] + [{"text": text, "body": ""} for text, _ in ROWS]
    for ordered in (records, records[::-1]):
        path = save("data.jsonl", "\n".join(map(json.dumps, ordered)))
        with pytest.raises(DataError, match="name the one to read"):
            model.predict(path)
        assert (
            model.evaluate(
                path, [mood for _, mood in ROWS * 2][:: 1 if ordered is records else -1], text="text"
            ).accuracy
            == 1
        )
