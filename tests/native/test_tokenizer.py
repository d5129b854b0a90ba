import unicodedata

import pytest

from pyaan import _core


def words(text, **options):
    return [token for token, _, _ in _core.tokenize(text, **options)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        ("Don't STOP_me, now!!", ["don", "'", "t", "stop_me", ",", "now", "!", "!"]),
        ("Don’t", ["don", "'", "t"]),
        ("ÉCOLE\u00a0«Straße»", ["école", "«", "straße", "»"]),
        ("ΟΔΟΣ οδος İz", ["οδοσ", "οδοσ", "iz"]),
        ("東京はbig。", ["東", "京", "は", "big", "。"]),
        ("น้ำดี", ["น้", "ำ", "ดี"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("soft\u00adware a\x00b\ud800", ["software", "a", "b", "?"]),
        ("x" * 64 + "." + "y" * 63, ["x" * 64, ".", "y" * 63]),
    ],
)
def test_text_is_lowered_and_split_at_punctuation(text, expected):
    assert words(text) == expected


@pytest.mark.parametrize("text", ["Crème brûlée", "한국어 문장", "Việt Nam", "கொடு", "がぎ", "a≠b"])
def test_composed_and_decomposed_text_give_the_same_tokens(text):
    assert words(unicodedata.normalize("NFD", text)) == words(text)


def test_spans_point_into_the_original_text():
    text = "Cafe\u0301, 東京 OK"
    assert [text[start:end] for _, start, end in _core.tokenize(text)] == [
        "Cafe\u0301",
        ",",
        "東",
        "京",
        "OK",
    ]


def test_whitespace_mode_changes_nothing_and_splits_at_ascii_spaces_only():
    assert words("Hi, É\u00a0x\tb\x00c\x1fd", whitespace=True) == ["Hi,", "É\u00a0x", "b", "c\x1fd"]


def test_word_hashes_are_fasttexts():
    assert [_core.hash_word(word) for word in ("</s>", "é", "日本")] == [3617362777, 1023043777, 4164387409]
