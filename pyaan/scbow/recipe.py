"""Fills in what the user left open, from the preset or from the size and shape of the data.

docs/method-scbow.md gives the evidence for each rule.
"""

import math
from dataclasses import dataclass
from typing import Literal, TypeVar

from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import Features

T = TypeVar("T")


NO_CHARS = (0, 0)
MANY_LABELS = 16
SHORT_TEXT_TOKENS, TINY_TEXT_TOKENS = 64, 4  # with the token that ends each text
FEW_TOKENS = 20_000
WIDE_ROW = 256

FEWEST_BUCKETS, MOST_BUCKETS = 1 << 18, 1 << 21
LARGEST_FULL_TABLE = 32 << 20  # floats
EMBEDDED_WIDTH = 64
FEATURE_VISITS = 4_000_000
MARGIN, SKIP_BELOW, OUTPUT_RATE = 4.0, 0.01, 0.005


@dataclass(frozen=True)
class Shape:
    """What the rules may know of the data."""

    texts: int
    tokens: int
    classes: int
    multilabel: bool


@dataclass(frozen=True)
class Recipe:
    width: int
    has_output: bool  # without an output matrix, the width is the number of classes
    loss: Literal["softmax", "logistic", "squared_hinge"]
    lr: float
    epochs: int
    margin: float = 0.0  # taken off the true labels' logits
    skip_below: float = 0.0  # errors too small to be worth an update
    output_rate: float = 1.0  # the output matrix's learning rate, as a share of lr
    highest_rate: float = math.inf
    longest_output: float = math.inf


def given(value: T | None, default: T) -> T:
    return default if value is None else value


def choose_tokenizer(settings: SCBowSettings) -> str:
    return given(settings.tokenizer, "whitespace" if settings.preset == "fasttext" else "unicode")


def choose_features(settings: SCBowSettings, shape: Shape) -> Features:
    word_ngrams = given(settings.word_ngrams, 1 if settings.preset == "fasttext" else 2)
    # Short texts with many labels have too few words to go on, as have names and codes, so parts of words help.
    enough_tokens = SHORT_TEXT_TOKENS if shape.classes > MANY_LABELS else TINY_TEXT_TOKENS
    sparse = shape.tokens < enough_tokens * shape.texts
    chars = given(settings.char_ngrams, (3, 4) if sparse and not settings.preset else NO_CHARS)
    ngrams = shape.tokens * (word_ngrams - 1 + 2 * (chars != NO_CHARS))
    if not ngrams:
        buckets = 0
    elif settings.preset == "fasttext":
        buckets = given(settings.buckets, 2_000_000)
    else:
        buckets = given(settings.buckets, min(max(1 << ngrams.bit_length(), FEWEST_BUCKETS), MOST_BUCKETS))
    return Features(
        choose_tokenizer(settings), word_ngrams, chars, buckets, "mean" if settings.preset else "idf"
    )


def choose_min_count(settings: SCBowSettings, shape: Shape) -> int:
    """Features of a single text are most of the table and add nothing, unless there is little else."""
    if settings.preset == "fasttext" or shape.tokens < FEW_TOKENS or shape.texts < 4 * shape.classes:
        return given(settings.min_count, 1)
    # Wide rows are dear enough to ask for one more text.
    return given(settings.min_count, 3 if WIDE_ROW < shape.classes < shape.texts / 10 else 2)


def choose_idf_power(features: Features, *, sources_leak: bool) -> float:
    if sources_leak:
        return 2.0  # The adversary does better with still more weight on rare features.
    # A rare word already weighs more through its character n-grams.
    return 1.5 if features.char_ngrams == NO_CHARS else 1.0


def choose_width(settings: SCBowSettings, shape: Shape, features: Features, rows: int) -> int | None:
    """None for a table with one column per class and no output matrix."""
    if settings.preset:
        return given(settings.dim, 100 if settings.preset == "fasttext" else 16)
    if settings.dim is not None:
        return settings.dim if settings.dim < shape.classes else None
    fits = rows * shape.classes <= LARGEST_FULL_TABLE
    if shape.classes > WIDE_ROW:
        return None if fits else 2 * EMBEDDED_WIDTH
    # Short texts say little about each label, and an output matrix lets like labels share what they learn.
    shares = features.char_ngrams != NO_CHARS and not shape.multilabel
    return EMBEDDED_WIDTH if shape.classes > EMBEDDED_WIDTH and (shares or not fits) else None


def choose_recipe(
    settings: SCBowSettings, shape: Shape, features: Features, dim: int | None, entries: int
) -> Recipe:
    """`entries` is the number of table rows that one epoch visits."""
    width, has_output = given(dim, shape.classes), dim is not None
    if features.pooling != "idf":
        loss: Literal["softmax", "logistic"] = "logistic" if settings.loss == "ova" else "softmax"
        return Recipe(width, has_output, loss, given(settings.lr, 0.1), given(settings.epochs, 5))
    softmax = given(settings.loss, "ova" if shape.multilabel else "softmax") == "softmax"
    visits = FEATURE_VISITS if softmax else FEATURE_VISITS / 2
    epochs = given(settings.epochs, min(max(math.ceil(visits / entries), 2), 25))
    if not softmax:
        return Recipe(
            width,
            has_output,
            "squared_hinge",
            given(settings.lr, 0.5),
            epochs,
            0.0,
            0.0,
            OUTPUT_RATE,
            1.0,
            3.0,
        )
    return Recipe(
        width,
        has_output,
        "softmax",
        given(settings.lr, 2.0),
        epochs,
        MARGIN,
        SKIP_BELOW,
        OUTPUT_RATE,
        16.0 if has_output else math.inf,
        3.0,
    )
