"""Where a block of a file happens to end changes nothing, on ordinary files and on odd ones."""

import json
import warnings

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import pyaan
from pyaan.data import open_dataset, table

reuses_fixtures = settings(max_examples=100, deadline=None, suppress_health_check=list(HealthCheck))


def outcome(path, block_bytes, monkeypatch):
    """The rows or the error, and the warnings."""
    monkeypatch.setattr(table, "CHUNK_BYTES", block_bytes)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            chunks = open_dataset(path, columns={"label": "label"}, keep=["label"]).chunks()
            rows = [
                row
                for chunk in chunks
                for row in zip(
                    chunk.texts.tolist(), chunk.columns["label"].tolist(), chunk.kept["label"], strict=True
                )
            ]
        except pyaan.DataError as error:
            rows = str(error)
    return repr(rows), [str(warning.message) for warning in caught]


def assert_same_both_ways(path, content, monkeypatch):
    path.write_bytes(content.encode())
    assert outcome(path, 96, monkeypatch) == outcome(path, 1 << 20, monkeypatch)


CELLS = ["plain", "é", '"a,b"', '"say ""hi"""', '"two\nlines"', '"two\r\nlines"', "007", "NA", '""', ""]
ODD_CELLS = [
    " ",
    '5" disk',
    '"open',
    '"a" b',
    '"a\\"b"',
    "a\rb",
    "a\0b",
    "label",
    "text",
    "\ufeffx",
    "a,b",
    "a\tb",
]


@reuses_fixtures
@given(
    rows=st.lists(st.lists(st.sampled_from(CELLS * 8 + ODD_CELLS), min_size=3, max_size=3), max_size=20),
    odd_row=st.sampled_from([None, [], ["short"], ["text", "id", "label"]]),
    delimiter=st.sampled_from(",\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    ends_whole=st.booleans(),
)
def test_csv(tmp_path, monkeypatch, rows, odd_row, delimiter, end, ends_whole):
    rows = [["text", "id", "label"], *[["some words", "1", "a"]] * 5, *rows]
    if odd_row is not None:
        rows.insert(-1, odd_row)
    assert_same_both_ways(
        tmp_path / "d.csv", end.join(map(delimiter.join, rows)) + end * ends_whole, monkeypatch
    )


RECORDS = [
    json.dumps({"text": text, "label": "b", "more": [1, {"a": None}]}) for text in ("", "é😀\n", "2020-01-01")
]
ODD_RECORDS = [
    *("", "null", '"bare"', "[1]", "{", '{"text": "a",\n"label": "b"}', '{"text": "a", "label": "b"},'),
    *(
        '{"text": "a"}',
        '{"Text": "a", "label": "b"}',
        '{"text": null, "label": "b"}',
        '{"text": 1.50, "label": "b"}',
    ),
    *(
        '{"text": "a", "label": 1}',
        '{"text": "a", "label": ["b"]}',
        '{"text": "a", "text": "b", "label": "b"}',
    ),
    *(
        '{"text": "\\udc00", "label": "b"}',
        '{"text": "\\ud800", "label": "b"}',
        '{"text": "a\tb", "label": "b"}',
    ),
    '{"text": "a", "label": "b", "score": NaN}',
]


@reuses_fixtures
@given(
    label=st.sampled_from(["a", 1, ["a", "b"], True, 0.5]),
    lines=st.lists(st.sampled_from(RECORDS * 10 + ODD_RECORDS), max_size=10),
)
def test_json_lines(tmp_path, monkeypatch, label, lines):
    usual = [json.dumps({"text": "some words", "label": label})] * 5
    assert_same_both_ways(tmp_path / "d.jsonl", "\n".join(usual + lines), monkeypatch)
