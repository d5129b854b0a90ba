"""An SCBow model as a `.bin` file that fastText itself loads."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from pyaan.base.model import Model
from pyaan.errors import SettingsError
from pyaan.fasttext.file_format import (
    LABEL_PREFIX,
    LOSSES,
    SUPERVISED,
    Arguments,
    write_dictionary,
    write_matrix,
)
from pyaan.fasttext.importing import ImportedModel
from pyaan.runtime.atomic import atomic_write
from pyaan.runtime.messages import listed, warn
from pyaan.scbow.model import SCBow
from pyaan.scbow.weights import Weights


def export_fasttext(model: Model, path: str | os.PathLike[str], label_prefix: str | None = None) -> None:
    """Writes a model trained with `preset="fasttext"`, or says why fastText could not run this one."""
    model = _expressible(model)
    weights, calibration = model._weights, model._calibration
    # pyaan keeps no counts, and only hierarchical softmax, which it doesn't train, reads them.
    own_prefix, label_counts = LABEL_PREFIX, [1] * len(model.classes_)
    if isinstance(model, ImportedModel):
        own_prefix, label_counts = model._label_prefix, model._label_counts
    label_prefix = own_prefix if label_prefix is None else label_prefix
    labels = [f"{label_prefix}{label}".encode(errors="replace") for label in model.classes_.tolist()]
    words = weights.words()
    if any(b"\0" in label or not label for label in labels) or not set(labels).isdisjoint(words):
        raise _refusal("a label is empty, holds a zero byte or is spelt like a word")
    if spaced := [label.decode() for label in labels if len(label.split()) > 1]:
        warn(f"fastText will predict {listed(spaced, 3)}, but cannot read a label with spaces from a file")

    output = np.eye(weights.width, dtype=np.float32) if weights.output is None else weights.output
    input_rows = np.concatenate([weights.row_of_word, weights.row_of_key[: weights.features.buckets]])
    with atomic_write(path) as file:
        write_dictionary(
            file, _arguments(weights, model.settings), words, labels, [1] * len(words) + label_counts
        )
        write_matrix(file, weights.vectors, input_rows)
        write_matrix(file, output * np.float32(calibration.slope), np.arange(len(labels), dtype=np.int32))


def _refusal(reason: str) -> SettingsError:
    return SettingsError(f"fastText's format cannot express this model: {reason}")


def _expressible(model: Model) -> SCBow:
    remedy = 'train with preset="fasttext"'
    if not isinstance(model, SCBow):
        raise _refusal("fastText has only a bag of words, with no convolution or aspects")
    features = model._weights.features
    if features.pooling == "idf":
        raise _refusal(f"it weights features by their rarity, where fastText takes a plain mean; {remedy}")
    if features.tokenizer != "whitespace":
        raise _refusal(
            f"it lower-cases and splits off punctuation, where fastText splits at spaces; {remedy}"
        )
    if features.pooling == "mean_of_known":
        raise _refusal("it is pruned, which a .bin file cannot be; keep the .ftz file")
    if model._calibration.shift and not model._calibration.softmax:
        raise _refusal("its probabilities have a calibrated bias, and fastText's have none")
    return model


def _arguments(weights: Weights, settings: dict[str, Any]) -> Arguments:
    features = weights.features
    return Arguments(
        dim=weights.width,
        epochs=settings.get("epochs") or 5,
        min_count=settings.get("min_count") or 1,
        word_ngrams=features.word_ngrams,
        loss=next(code for code, name in LOSSES.items() if name == settings["loss"]),
        model=SUPERVISED,
        buckets=features.buckets,
        min_char_ngram=features.char_ngrams[0],
        max_char_ngram=features.char_ngrams[1],
        # fastText's defaults, which prediction never reads.
        window=5,
        negatives=5,
        lr_update_rate=100,
        sampling_threshold=1e-4,
    )
