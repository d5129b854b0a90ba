"""A model as a `.bin` file that fastText itself loads."""

import os

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import SettingsError
from pyaan.fasttext.arguments import to_header
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.file_format import write_dictionary, write_matrix
from pyaan.runtime.atomic import InputFiles, atomic_write
from pyaan.runtime.messages import listed, warn
from pyaan.scbow.model import SCBow


def write_model(classifier: Classifier, path: str | os.PathLike[str]) -> None:
    trained_on = classifier.args.input
    inputs = InputFiles(trained_on if isinstance(trained_on, list | tuple) else [trained_on])
    if classifier.quantized_file is not None:
        with atomic_write(path, inputs) as file:
            file.write(classifier.quantized_file)
        return
    table, rows, output = matrices(classifier)
    words, labels = classifier.words, classifier.labels
    if any(b"\0" in label or not label for label in labels) or not set(labels).isdisjoint(words):
        raise _refusal("a label is empty, holds a zero byte or is spelt like a word")
    if spaced := [label.decode() for label in labels if len(label.split()) > 1]:
        warn(f"fastText will predict {listed(spaced, 3)}, but cannot read a label with spaces from a file")
    with atomic_write(path, inputs) as file:
        write_dictionary(file, to_header(classifier.args), words, labels, classifier.stored_counts().tolist())
        write_matrix(file, table, rows)
        write_matrix(file, output, np.arange(len(labels), dtype=np.int32))


def matrices(classifier: Classifier) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
    """A table, the row of it that each of fastText's input rows is (-1 for zeros), and the output matrix."""
    model = _expressible(classifier)
    weights = model._weights
    output = np.eye(weights.width, dtype=np.float32) if weights.output is None else weights.output
    rows = np.concatenate([weights.row_of_word, weights.row_of_key[: weights.features.buckets]])
    return weights.vectors, rows, output * np.float32(model._calibration.slope)


def _refusal(reason: str) -> SettingsError:
    return SettingsError(f"fastText's format cannot express this model: {reason}")


def _expressible(classifier: Classifier) -> SCBow:
    model, remedy = classifier.model, 'train with preset="fasttext"'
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
