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
FOUND, MISSING, BLANK, NO_OBJECT = range(4)


def check(line):
    lines = _core.Texts([line])
    (texts, others), [(state, begin, end, _)] = (
        _core.json_texts(lines, "a.b"),
        _core.json_places(lines, "a.b"),
    )
    try:
        record = json.loads(line, strict=False)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        assert (state, others) == (NO_OBJECT if line.strip() else BLANK, [0])
        return
    inner = record["a"] if isinstance(record.get("a"), dict) else {}
    if "a.b" not in record and "b" not in inner:
        assert (state, line.encode()[begin : end + 1], others) == (MISSING, b"}", [0])
        return
    value = record.get("a.b", inner.get("b"))
    assert state == FOUND and repr(json.loads(line.encode()[begin:end], strict=False)) == repr(value)
    assert (
        others == [0] if not isinstance(value, str) else texts[0] == value.encode(errors="replace").decode()
    )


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
    data = b"".join(parts)
    bounds, undecodable = _core.split_lines(data)
    lines = [data[start:end] for start, end in pairwise(bounds)]
    assert lines == data.splitlines(keepends=True)
    assert undecodable == [i for i, line in enumerate(lines) if line.decode(errors="ignore").encode() != line]


def test_deep_nesting_is_refused_rather_than_overflowing_the_stack():
    for opening in ("[", '{"a":'):
        assert _core.json_places(_core.Texts(['{"a":' + opening * 10**6]), "a.a.a")[0, 0] == NO_OBJECT
