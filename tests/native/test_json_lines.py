"""The core's scanner of JSON Lines, held against Python's parser."""

import json
from itertools import pairwise

from hypothesis import example, given, settings
from hypothesis import strategies as st

from pyaan import _core

TEXTS = st.text(st.sampled_from('a."\\/\n\t\x01é語😀\ud83d\ude00{}'), max_size=12)
KEYS = st.sampled_from(["a", "b", "a.b", "ab", "", 'a"'])
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
)


def check(line):
    data = bytearray(line.replace("\n", " "), "utf-8")
    lines = _core.JsonLines(data, b"\n", ["a.b"], None)
    try:
        record = json.loads(data.decode(), strict=False)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        assert (len(lines.records()), len(lines.bad_lines())) == (0, int(bool(line.strip())))
        return
    assert lines.records().tolist() == [[0, len(data), 0]]
    inner = record["a"] if isinstance(record.get("a"), dict) else {}
    fields = {f"a.{key}": value for key, value in inner.items()} | record
    assert set(lines.keys()) >= fields.keys()
    for name in fields.keys() & {"a", "b", "a.b", 'a"', ""}:
        key, value = lines.keys().index(name), fields[name]
        [(start, end)] = lines.places(key)
        assert lines.values(key)[0] == data[start:end].decode()
        assert repr(json.loads(lines.values(key)[0], strict=False)) == repr(value)
        if isinstance(value, str | None):
            assert lines.strings(key)[0] == (value or "").encode(errors="replace").decode()
        else:
            assert lines.strings(key) is None


@settings(max_examples=300, deadline=None)
@given(st.dictionaries(KEYS, VALUES), TEXTS, st.booleans(), st.data())
def test_it_agrees_on_records_and_on_damaged_ones(record, text, escapes, data):
    for value in (record, {"a": {"b": text}} | record):
        line = json.dumps(value, ensure_ascii=escapes).encode(errors="replace").decode()
        check(line)
        place = data.draw(st.integers(0, len(line)))
        check(line[:place] + data.draw(st.sampled_from(["", *'"\\,:{}[]0-.eu '])) + line[place + 1 :])
        check(line[:place])


@given(
    st.lists(st.sampled_from([b"a" * 31, b"\n", b"\xc3", b"\xa9", b"\xef\xbf\xbd", b"\xed\xa0\x80", b"b"]))
)
@example([b"a" * 31, b"\xc3", b"\xa9"])
def test_lines_that_are_not_utf8_are_found(parts):
    data = bytearray().join(parts)
    bounds = _core.split_lines(data, b"\n")
    undecodable = _core.undecodable(_core.Texts(data, bounds[:-1], bounds[1:]))
    lines = [data[start:end] for start, end in pairwise(bounds)]
    assert lines == data.splitlines(keepends=True)
    assert undecodable == [i for i, line in enumerate(lines) if line.decode(errors="ignore").encode() != line]


def test_deep_nesting_is_refused_rather_than_overflowing_the_stack():
    for opening in ("[", '{"a":'):
        data = bytearray('{"a":' + opening * 10**6, "utf-8")
        assert len(_core.JsonLines(data, b"\n", ["a." * 10**6], None).bad_lines()) == 1
