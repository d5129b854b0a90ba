"""The native tokenizer against a plain reading of its rules on Python's Unicode tables."""

import random
import re
import unicodedata

import pytest

from pyaan import _core

# Characters from Unicode 3.2 whose category has not changed, so that any Python's tables agree.
POOLS = [
    [c for c in map(chr, range(low, high)) if unicodedata.ucd_3_2_0.category(c) == unicodedata.category(c) != "Cn"]
    for low, high in [
        (0, 0x80), (0, 0x80), (0x80, 0x250), (0x300, 0x370), (0x370, 0x530), (0x590, 0x700), (0x900, 0xE00),
        (0xF00, 0x1000), (0x1100, 0x1200), (0x1E00, 0x2200), (0xAC00, 0xAC40), (0xFB00, 0xFB50),
        (0x10400, 0x10450), (0x1D150, 0x1D1D0),
    ]
]  # fmt: skip


def random_texts(seed):
    rng = random.Random(seed)
    for _ in range(500):
        pools = rng.sample(POOLS, 3)
        yield "".join(rng.choice(rng.choice(pools)) for _ in range(rng.choice([1, 3, 8, 40, 130])))


def kind(character):
    category = unicodedata.category(character)
    if category[0] == "M" or character in "\u200c\u200d":
        return "m"
    if category[0] == "Z" or category == "Cc" or character == "\u200b":
        return " "
    if category[0] in "LN" or character == "_":
        return "w"
    return "" if category == "Cf" else "p" if character.isascii() else "s"


def reference(text):
    characters = [c for c in unicodedata.normalize("NFC", text) if kind(c)]
    lowered = "".join({"İ": "i", "ς": "σ", "’": "'"}.get(c, c.lower()) for c in characters)
    kinds = "".join(map(kind, lowered))
    # Marks stay with what they follow, but not with ASCII punctuation.
    return [lowered[match.start() : match.end()] for match in re.finditer("p|(?<=p)m+|sm*|[wm]+", kinds)]


def tokens(text, **options):
    return [token for token, _, _ in _core.tokenize(text, **options)]


@pytest.mark.parametrize("seed", range(3))
def test_tokens_follow_the_rules(seed):
    for text in random_texts(seed):
        assert tokens(text) == reference(text), ascii(text)


@pytest.mark.parametrize("seed", range(3))
def test_canonically_equivalent_texts_give_the_same_tokens(seed):
    for text in random_texts(seed):
        assert tokens(text) == tokens(unicodedata.normalize("NFD", text)), ascii(text)


@pytest.mark.parametrize("seed", range(3))
def test_a_span_holds_its_token(seed):
    for text in random_texts(seed):
        for token, start, end in _core.tokenize(text):
            assert token in "".join(tokens(text[start:end])), ascii(text)


def test_whitespace_mode_is_a_split_at_ascii_spaces():
    for text in random_texts(0):
        assert tokens(text, whitespace=True) == re.findall("[^ \t-\r\0]+", text)
