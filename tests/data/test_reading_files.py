"""A file as people save it reads the same as a clean one, or is refused with its line and the cause."""

import bz2
import codecs
import csv
import gzip
import io
import json
import lzma
import random
import subprocess
import sys
import threading
import unicodedata
import warnings

import pytest
from rows_read import read

from pyaan import DataError, FileError, Files, PyaanWarning, SettingsError
from pyaan.data import decoding, open_dataset
from pyaan.data import table as rows

pytestmark = pytest.mark.filterwarnings("error::pyaan.PyaanWarning")

ROWS = [("Café, très “bon”", "sûr"), ('He said "no"', "007"), ("plain", "NA"), ("", "None")]


def table(records=ROWS, header=("text", "label"), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows([header, *records])
    return text.getvalue()


CLEAN = {
    "txt": "".join(f"__label__{label} {text}\n" for text, label in ROWS),
    "csv": table(),
    "tsv": table(delimiter="\t"),
    "jsonl": "".join(json.dumps({"text": t, "label": y}, ensure_ascii=False) + "\n" for t, y in ROWS),
    "json": json.dumps([{"text": t, "label": y} for t, y in ROWS], ensure_ascii=False, indent=1),
}


def zstd(data):
    import pyarrow

    return pyarrow.compress(data, "zstd", asbytes=True)


SAVED = {
    "clean": str.encode,
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-16 without bom": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.rstrip("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("suffix", CLEAN)
def test_any_encoding_line_end_and_compression_reads_the_same(save, suffix, how):
    content = SAVED[how](CLEAN[suffix])
    for name in (f"data.{suffix}", "no_suffix"):
        assert read(save(content, name)) == ROWS


@pytest.mark.parametrize("suffix", CLEAN)
def test_the_size_of_chunks_changes_nothing(save, suffix, monkeypatch):
    for size in (64, 65, 67, 101):
        monkeypatch.setattr(rows, "CHUNK_BYTES", size)
        for how in ("crlf", "utf-16", "cr", "gzip"):
            assert read(save(SAVED[how](CLEAN[suffix]), f"data.{suffix}")) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        table(delimiter=";"),
        table(delimiter="|"),
        table(quoting=csv.QUOTE_ALL),
        table(header=(" Text ", "LABEL")),
        "sep=;\n" + table(delimiter=";"),
        "Reviews, as of March\n\n" + table(),
        "Text\n" + table(),
        table([(t, "", y) for t, y in ROWS], ("text", "a wrapped\nname", "label")),
        table().replace("\n", "\n\n,\n"),
        table().replace("\n", ",\n"),
        table().replace("\n", "\r\r\n"),
        table(ROWS[:2]) + "\ufeff" + table(ROWS[2:]),
        table([(i, y, t) for i, (t, y) in enumerate(ROWS)], ("", "label", "text")),
    ],
)
def test_tables_read_the_same_however_they_are_laid_out(save, content):
    assert read(save(content)) == ROWS


@pytest.mark.parametrize("seed", range(20))
def test_whatever_a_csv_writer_wrote_comes_back(save, seed, monkeypatch):
    warnings.filterwarnings("ignore", ".*quotes join these")
    rng = random.Random(seed)
    monkeypatch.setattr(rows, "CHUNK_BYTES", rng.choice([32, 200, 1 << 20]))
    pieces = ["a", "word ", '"', ",", ";", "\t", "\n", "\r\n", "\r", "é", "日本", "\\", "\u2028", "\x85"]
    records = [("".join(rng.choices(pieces, k=rng.randrange(9))), rng.choice("xy")) for _ in range(60)]
    assert read(save(table(records, delimiter=rng.choice(",;\t"), lineterminator="\r\n"))) == records


def test_stray_quotes_swallow_no_rows(save):
    records = [('"Great', "a"), ("fine", "b"), ('a 5" disk', "c"), ('"So" bad', "d"), ('"open', "e")]
    for delimiter in ",\t":
        assert (
            read(save("".join(delimiter.join(row) + "\n" for row in [("text", "label"), *records])))
            == records
        )


def test_quotes_around_what_looks_like_rows_are_text_only_in_a_file_known_to_be_unquoted(save):
    doubtful = '"one\ta\ntwo"\tb\n'
    with pytest.warns(PyaanWarning, match="lines 2 to 3: quotes join these"):
        assert read(save(f"text\tlabel\n{doubtful}")) == [("one\ta\ntwo", "b")]
    assert read(save(f'text\tlabel\n"So" so\tc\n{doubtful}'))[1:] == [('"one', "a"), ('two"', "b")]


def test_backslash_escapes_spaces_after_commas_and_long_cells_are_read(save):
    assert read(save('text,label\n"a \\"b\\", c",x\n')) == [('a "b", c', "x")]
    assert read(save('label, text\nx, "a, b"\n')) == [("a, b", "x")]
    assert read(save(f"text,label\n{'a' * 200_000},x\n")) == [("a" * 200_000, "x")]


@pytest.mark.parametrize("size", [16, 1 << 20])
def test_sparks_escaped_quotes_may_stand_in_a_cell_of_several_lines(save, monkeypatch, size):
    monkeypatch.setattr(rows, "CHUNK_BYTES", size)
    texts = ['one "two"\nthree', 'one\n"two", three\nfour', 'ends in "\nnext', '5"', "plain", '"a", "b", c']
    content = "".join('"{}",x\n'.format(text.replace('"', '\\"')) for text in texts)
    assert read(save(f"text,label\n{content}")) == [(text, "x") for text in texts]


def test_zstd_may_have_the_longest_window(save):
    content = CLEAN["csv"].encode()
    header = b"\x28\xb5\x2f\xfd\0" + bytes([(31 - 10) << 3])
    last_raw_block = (len(content) << 3 | 1).to_bytes(3, "little") + content
    assert read(save(header + last_raw_block)) == ROWS


def test_polars_categories_are_read_from_a_file(tmp_path):
    import polars

    frame = polars.DataFrame(ROWS, ["text", "label"], orient="row").cast(polars.Categorical)
    for write in (frame.write_ipc, frame.write_ipc_stream, frame.write_parquet):
        write(tmp_path / "data")
        assert read(tmp_path / "data") == ROWS


def test_cr_ends_lines_only_in_a_file_without_lf(save):
    assert read(save("__label__a one\rtwo\n", "data.txt")) == [("one\rtwo", "a")]
    assert read(save("text,label\none\rtwo,a\n")) == [("one\rtwo", "a")]
    assert read(save('text,label\r"one\ntwo",a\rthree,b\r')) == [("one\ntwo", "a"), ("three", "b")]


def test_labels_may_stand_anywhere_in_a_line_and_leave_the_text(save):
    lines = "a __label__x b __label__y\n\n__label__y\t__label__y  c__label__z _ __label\nd  __label__x"
    assert read(save(lines, "data.txt")) == [
        ("a b", ["x", "y"]),
        ("", None),
        ("c__label__z _ __label", "y"),
        ("d", "x"),
    ]
    assert read(save("__label__x\xa0a\xa0b\n__label__x\xa0y c\n", "d.txt")) == [
        ("a\xa0b", "x"),
        ("c", "x\xa0y"),
    ]
    assert read(Files(save("#x a #y\n", "data.txt"), label_prefix="#")) == [("a", ["x", "y"])]
    (chunk,) = open_dataset(Files(save("__label__x a\n", "data.txt"), format="lines")).chunks()
    assert chunk.texts.tolist() == ["__label__x a"]


@pytest.mark.parametrize(
    "first", ["[citation needed] so", "{sic} text", "I read the label, text, and all", "text", "[1]"]
)
def test_prose_is_not_mistaken_for_a_table_or_json(save, first):
    (chunk,) = open_dataset(save(f"{first}\nsecond line\n", "data.txt")).chunks()
    assert chunk.texts.tolist() == [first, "second line"]


def test_a_table_of_one_column_keeps_its_commas_and_empty_texts(save):
    (chunk,) = open_dataset(save('text\ncall, text, or write\n""\n"a ""b"""\n')).chunks()
    assert chunk.texts.tolist() == ["call, text, or write", "", 'a "b"']


def test_a_chunk_of_blank_lines_does_not_end_a_file(save, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_BYTES", 64)
    for suffix in ("csv", "jsonl", "json"):
        assert read(save("\n" * 128 + CLEAN[suffix], f"data.{suffix}")) == ROWS


def test_json_lines_may_be_rows_and_records_without_a_text_are_reported(save):
    assert read(save('["text", "label"]\n["a", 1]\n', "data.jsonl")) == [("a", 1)]
    with pytest.warns(PyaanWarning, match="1 record without the field 'text'"):
        assert read(save('{"Text": "a", "label": 1}\n{"body": "b"}\n', "data.jsonl")) == [
            ("a", 1),
            ("", None),
        ]


def test_decomposed_accents_in_headers_and_labels_are_composed(save):
    path = save(unicodedata.normalize("NFD", "résumé,label\nbon,sûr\n"))
    assert read(path, text="résumé") == [("bon", "sûr")]


@pytest.mark.parametrize("suffix", CLEAN)
@pytest.mark.parametrize("size", [64, 1 << 20])
def test_an_8_bit_file_is_refused_until_its_encoding_is_named(save, monkeypatch, suffix, size):
    monkeypatch.setattr(rows, "CHUNK_BYTES", size)
    content = CLEAN[suffix].encode("cp1252")
    path, line = save(content, f"data.{suffix}"), content[: content.index(b"\xe9")].count(b"\n") + 1
    with pytest.raises(DataError, match=f"line {line}: not valid UTF-8.*encoding=.*cp1252.*cp1250"):
        read(path)
    assert read(path, encoding="cp1252") == read(Files(path, encoding="windows-1252")) == ROWS


@pytest.mark.parametrize("size", [64, 1 << 20])
def test_bad_bytes_are_replaced_and_counted_only_where_utf8_is_named(save, monkeypatch, size):
    monkeypatch.setattr(rows, "CHUNK_BYTES", size)
    path = save("__label__a déjà vu\n".encode() * 5000 + b"__label__b\x81 caf\xe9 \xff\n", "data.txt")
    with pytest.raises(DataError, match=r"line 5,001: not valid UTF-8.*give utf-8"):
        read(path)
    with pytest.warns(PyaanWarning, match=r"3 bad bytes.*line 5,001"):
        assert read(path, encoding="utf-8")[-2:] == [("déjà vu", "a"), ("caf\ufffd \ufffd", "b\ufffd")]
    with pytest.raises(DataError, match=r"line 5,001: .*not valid cp1252"):
        read(path, encoding="cp1252")


@pytest.mark.parametrize("how", ["bom", "utf-16", "utf-16 big-endian", "utf-32"])
def test_a_byte_order_mark_outranks_a_named_encoding(save, how):
    assert read(save(SAVED[how](CLEAN["csv"])), encoding="cp1252") == ROWS


def test_utf16_that_its_first_character_does_not_show_is_refused_until_it_is_named(save):
    path = save("текст,label\nкот,a\n".encode("utf-16-le"))
    with pytest.raises(DataError, match=r"UTF-16 with no byte order mark.*encoding="):
        read(path, text="текст")
    assert read(path, text="текст", encoding="utf-16") == [("кот", "a")]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8"])
def test_a_character_that_straddles_the_end_of_a_sample_does_no_harm(save, encoding):
    for shift in range(4):
        text = "a" * shift + "so good 😊 " * 2000 + "end"
        assert read(save(f"__label__a {text}\n".encode(encoding), "data.txt")) == [(text, "a")]


def test_compression_is_known_by_the_content_and_starts_no_thread_or_process(save, monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", None)
    monkeypatch.setattr(subprocess, "Popen", None)
    for how in ("clean", "gzip", "zstd", "bzip2", "xz"):
        assert read(save(SAVED[how](CLEAN["csv"]), "data.csv.gz")) == ROWS


def test_another_legacy_encoding_is_refused_until_it_is_named(save):
    path = save("text,label\nочень хороший фильм,a\n".encode("cp1251"))
    with pytest.raises(DataError, match=r"line 2.*give its encoding"):
        read(path)
    assert read(path, encoding="cp1251") == [("очень хороший фильм", "a")]
    with pytest.raises(SettingsError, match="unknown encoding"):
        read(path, encoding="base64")


def test_json_keeps_types_and_takes_any_text(save):
    records = [("a\0b\nc", 1), ("\ud800", True), ("2020-01-01", "007"), (None, [2.5, "x"]), (12, None)]
    path = save("".join(json.dumps({"text": t, "label": y}) + "\n" for t, y in records), "data.jsonl")
    assert repr(read(path)) == repr(
        [("a\0b\nc", 1), ("?", True), ("2020-01-01", "007"), ("", [2.5, "x"]), ("12", None)]
    )


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "table"])
def test_every_json_layout_of_pandas_is_read(save, orient):
    import pandas

    assert (
        read(save(pandas.DataFrame(ROWS, columns=["text", "label"]).to_json(orient=orient), "data.json"))
        == ROWS
    )


def test_parquet_feather_and_excel_are_read(tmp_path):
    import openpyxl
    import pandas

    frame = pandas.DataFrame(ROWS, columns=["Text", "label"])
    frame.to_parquet(tmp_path / "data.parquet")
    frame.to_feather(tmp_path / "data.feather")
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("reviews")
    for row in [["Reviews"], [], [None, "text", "Label"], *([None, *row] for row in ROWS), []]:
        sheet.append(row)
    book.save(tmp_path / "data.xlsx")
    for path in sorted(tmp_path.iterdir()):
        assert read(path) == ROWS
        path.write_bytes(path.read_bytes()[:-30])
        with pytest.raises(DataError, match=f"{path.name} is not a whole"):
            read(path)


def test_several_files_of_different_formats_are_read_as_one(save, tmp_path):
    paths = [save(CLEAN["csv"], "part1.csv"), save(CLEAN["txt"], "part2.txt")]
    assert read(paths) == read([str(path) for path in paths]) == read(tmp_path / "part*") == ROWS * 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.csv", "review,stars\na,1\n", "d.csv has no column 'text'; its columns are 'review', 'stars'"),
        ("d.jsonl", '{"text": "a", "stars": 1}\n', "no column 'label'; its columns are 'text', 'stars'"),
        ("d.csv", "text,label,label\na,1,2\n", "2 columns called 'label'"),
        ("d.csv", 'text,label\n"a\nb",x\nwell, no,y\n', "d.csv, line 4: 3 cells, but the header has 2"),
        ("d.csv", 'text,label\na,x\n"b, "c" d",y\n', "line 3: a quoted cell is not closed"),
        ("d.jsonl", '{"text": "a", "label": 1}\n\n{"text": "b", "la', "line 3, column 15: not valid JSON"),
        ("d.jsonl", '{"text": ["a"], "label": 1}\n' * 2, "a text must be a string"),
        ("d.jsonl", '{"text": "a", "label": [["b"]]}\n', "expected a string or a number"),
        ("d.json", "[" * 100_000, "cannot read this JSON"),
        ("d.txt", "just some\nlines\n", "d.txt has no labels"),
        ("d.txt.gz", gzip.compress(CLEAN["txt"].encode())[:-9], "truncated or damaged"),
        ("d.txt", CLEAN["txt"].encode("utf-16")[:-1], "not valid utf-16"),
        ("d.txt", random.Random(0).randbytes(5000), "not valid UTF-8"),
        ("d.xls", b"\xd0\xcf\x11\xe0" + bytes(600), "save it as .xlsx"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_the_cause(save, name, content, message):
    with pytest.raises(DataError, match=message):
        read(save(content, name))


def test_a_truncated_zstd_file_is_refused(save):
    with pytest.raises(DataError, match="truncated or damaged"):
        read(save(zstd(CLEAN["txt"].encode() * 50)[:-5], "data.txt.zst"))


def test_short_rows_are_padded_and_reported(save):
    with pytest.warns(PyaanWarning, match=r"1 row with fewer cells.*line 3"):
        assert read(save("text,label\na,x\nb\n")) == [("a", "x"), ("b", None)]


def test_a_line_above_the_limit_is_refused(save, monkeypatch):
    monkeypatch.setattr(decoding, "MAX_LINE_BYTES", 1 << 20)
    with pytest.raises(DataError, match="longer than the limit of 1 MB"):
        read(save("a" * (2 << 20), "data.txt"))


def test_a_missing_file_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(FileError, match=r"nope\.csv: no such file"):
        read(tmp_path / "nope.csv")
    with pytest.raises(FileError, match="holds no data files"):
        read(tmp_path)


def test_text_formats_import_no_heavy_library(save):
    paths = [str(save(CLEAN[suffix], f"data.{suffix}")) for suffix in CLEAN]
    heavy = {"pyarrow", "torch", "tqdm", "pandas", "openpyxl", "xopen", "jinja2"}
    script = (
        f"import sys, pyaan; list(pyaan.data.open_dataset(pyaan.Files(*{paths})).chunks());"
        f"print(sorted({heavy} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("padding", range(4))
def test_a_character_across_the_edge_of_a_checked_piece_is_whole(save, padding):
    text = "x" * padding + "😀" * 40_000
    assert read(save(f"__label__a {text}\n".encode(), "data.txt")) == [(text, "a")]
