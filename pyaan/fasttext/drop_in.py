"""fastText's functions and model class. The names are its own."""

from __future__ import annotations

import math
import os
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model import Model
from pyaan.data import Files, open_dataset
from pyaan.errors import DataError, SettingsError
from pyaan.fasttext.exporting import export_fasttext
from pyaan.fasttext.file_format import LABEL_PREFIX, read_file
from pyaan.fasttext.importing import import_file
from pyaan.runtime.atomic import atomic_write
from pyaan.runtime.messages import warn
from pyaan.scbow.model import SCBow
from pyaan.scbow.train import train_scbow

EOS = "</s>"

_PathLike = str | os.PathLike[str]
_ALIASES = {
    "min_count": "minCount",
    "word_ngrams": "wordNgrams",
    "lr_update_rate": "lrUpdateRate",
    "label_prefix": "label",
    "pretrained_vectors": "pretrainedVectors",
}
# In fastText's positional order, with its defaults.
_ARGUMENTS: dict[str, Any] = {
    "lr": 0.1, "dim": 100, "ws": 5, "epoch": 5, "minCount": 1, "minCountLabel": 0, "minn": 0, "maxn": 0,
    "neg": 5, "wordNgrams": 1, "loss": "softmax", "bucket": 2_000_000, "thread": None, "lrUpdateRate": 100,
    "t": 1e-4, "label": LABEL_PREFIX, "verbose": 2, "pretrainedVectors": "", "seed": 0,
    "autotuneValidationFile": "", "autotuneMetric": "f1", "autotunePredictions": 1, "autotuneDuration": 300,
    "autotuneModelSize": "",
}  # fmt: skip
_UNSUPPORTED_ARGUMENTS = {
    "minCountLabel": "remove the rare labels from the file",
    "pretrainedVectors": "train without them",
    "autotuneValidationFile": "pyaan.train(path) chooses its settings from the data",
    "autotuneModelSize": "pyaan.train(path).save(path, max_size=...) makes a small model",
}
_UNSUPPORTED_METHODS = [
    "get_analogies",
    "get_input_matrix",
    "get_input_vector",
    "get_line",
    "get_meter",
    "get_nearest_neighbors",
    "get_output_matrix",
    "get_subword_id",
    "get_subwords",
    "quantize",
    "set_matrices",
]


def train_supervised(input: _PathLike, *positional: Any, **named: Any) -> FastTextModel:
    """Trains fastText's model, with fastText's arguments and defaults."""
    given = dict(zip(_ARGUMENTS, positional, strict=False))
    for spelling, value in named.items():
        name = _ALIASES.get(spelling, spelling)
        if name not in _ARGUMENTS or name in given:
            raise TypeError(f"train_supervised() got an unexpected or repeated argument {spelling!r}")
        given[name] = value
    arguments = _ARGUMENTS | given
    for name, remedy in _UNSUPPORTED_ARGUMENTS.items():
        if arguments[name] and (name, arguments[name]) != ("minCountLabel", 1):
            raise SettingsError(f"pyaan.fasttext does not support {name}: {remedy}")
    loss = arguments["loss"]
    if loss in ("hs", "ns"):
        warn(f"pyaan.fasttext trains the exact softmax in place of its approximation, loss={loss!r}")
        loss = "softmax"
    shortest, longest = max(arguments["minn"], 1), arguments["maxn"]
    model = train_scbow(
        Files(input, format="fasttext", label_prefix=arguments["label"]),
        preset="fasttext",
        loss=loss,
        lr=arguments["lr"],
        dim=arguments["dim"],
        epochs=arguments["epoch"],
        min_count=arguments["minCount"] or 1,
        word_ngrams=arguments["wordNgrams"] or 1,
        char_ngrams=(shortest, longest) if shortest <= longest else None,
        buckets=arguments["bucket"] or None,
        threads=arguments["thread"],
        seed=arguments["seed"],
        progress=None if arguments["verbose"] > 1 else False,
    )
    trained = FastTextModel(model, arguments["label"])
    vars(trained).update(arguments)
    return trained


def load_model(path: _PathLike) -> FastTextModel:
    """Reads a supervised `.bin` or `.ftz` file."""
    file = read_file(path)
    model = import_file(file, os.fspath(path))
    return FastTextModel(model, model._label_prefix, Path(path).read_bytes() if file.quantized else None)


def export(model: Model, path: _PathLike) -> None:
    """Writes a model from `pyaan.train(..., preset="fasttext")` as a `.bin` file for fastText itself."""
    export_fasttext(model, path)


class FastTextModel:
    """What `train_supervised` and `load_model` return. `model` is the pyaan model behind it."""

    def __init__(self, model: SCBow, label_prefix: str, quantized_file: bytes | None = None) -> None:
        self.model, self._prefix, self._quantized_file = model, label_prefix, quantized_file
        self._labels = np.array([f"{label_prefix}{label}" for label in model.classes_], dtype=object)

    def predict(
        self, text: str | list[str], k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> tuple[Any, Any]:
        """A tuple of labels and an array of probabilities; for a list of texts, a list of each."""
        codes, probabilities, kept = self._top(
            _core.Texts([text] if isinstance(text, str) else text), k, threshold
        )
        labels = self._labels[codes].tolist()
        if isinstance(text, str):
            return tuple(labels[0][: kept.sum()]), probabilities[kept].astype(np.float64)
        if kept.all():
            return labels, list(probabilities)
        counts = kept.sum(axis=1).tolist()
        return (
            [row[:count] for row, count in zip(labels, counts, strict=True)],
            [row[:count] for row, count in zip(probabilities, counts, strict=True)],
        )

    def test(self, path: _PathLike, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of examples, and the precision and recall at `k`."""
        examples, counts = self._count(path, k, threshold)
        hits, predicted, true = counts.sum(axis=1).tolist()
        return examples, _ratio(hits, predicted), _ratio(hits, true)

    def test_label(self, path: _PathLike, k: int = 1, threshold: float = 0.0) -> dict[str, dict[str, float]]:
        """Each label's "precision", "recall" and "f1score"; NaN where there is nothing to divide by."""
        counts = self._count(path, k, threshold)[1].T.tolist()
        return {
            label: {
                "precision": _ratio(hits, predicted),
                "recall": _ratio(hits, true),
                "f1score": _ratio(2 * hits, predicted + true),
            }
            for label, (hits, predicted, true) in zip(self._labels, counts, strict=True)
        }

    def save_model(self, path: _PathLike) -> None:
        """Writes a file that fastText itself loads."""
        if self._quantized_file is None:
            return export_fasttext(self.model, path, self._prefix)
        with atomic_write(path) as file:
            file.write(self._quantized_file)

    @property
    def labels(self) -> list[str]:
        return list(self._labels)

    @cached_property
    def words(self) -> list[str]:
        return [word.decode(errors="replace") for word in self.model._weights.words()]

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> list[str]:
        return _no_frequencies() if include_freq else self.labels

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> list[str]:
        return _no_frequencies() if include_freq else list(self.words)

    def get_word_id(self, word: str) -> int:
        return self._word_ids.get(word, -1)

    def get_label_id(self, label: str) -> int:
        return self._label_ids.get(label, -1)

    def get_dimension(self) -> int:
        return self.model._weights.width

    def is_quantized(self) -> bool:
        return self._quantized_file is not None

    def get_sentence_vector(self, text: str) -> NDArray[np.float32]:
        return self.model._hidden(_core.Texts([text])).reshape(-1)

    def get_word_vector(self, word: str) -> NDArray[np.float32]:
        """The word's own row plus those of its character n-grams, at length 1 as in fasttext-community."""
        rows = [row for _, _, name, row in self.model._predictor.features(word)[0] if name == word]
        vector: NDArray[np.float32] = self.model._weights.vectors[rows].sum(axis=0)
        vector /= np.linalg.norm(vector) or 1
        return vector

    __getitem__ = get_word_vector

    def __contains__(self, word: str) -> bool:
        return word in self._word_ids

    def __getattr__(self, name: str) -> NoReturn:
        if name not in _UNSUPPORTED_METHODS:
            raise AttributeError(f"a fastText model has no attribute {name!r}")
        remedy = ": .model.save(path, max_size=...) makes a small model" if name == "quantize" else ""
        raise AttributeError(f"pyaan.fasttext does not support {name}{remedy}")

    @cached_property
    def _word_ids(self) -> dict[str, int]:
        return {word: index for index, word in enumerate(self.words)}

    @cached_property
    def _label_ids(self) -> dict[str, int]:
        return {label: index for index, label in enumerate(self._labels)}

    def _top(
        self, texts: _core.Texts, k: int, threshold: float
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.bool_]]:
        codes, probabilities = self.model._top(texts, self.model._checked_k(k, 0.0), None)
        return codes, probabilities, probabilities >= threshold

    def _count(self, path: _PathLike, k: int, threshold: float) -> tuple[int, NDArray[np.int64]]:
        """The examples, and each label's hits, predictions and true occurrences.

        Unlike `evaluate`, fastText drops the labels that it doesn't know, and lines with no other.
        """
        prefix = self._prefix or os.path.commonprefix(self.labels)  # noqa: RUF071 - these are no paths
        if not prefix:
            raise DataError(
                "the model's labels share no prefix, so a file's labels cannot be told from its words"
            )
        dataset = open_dataset(
            Files(path, format="fasttext", label_prefix=prefix), columns={"label": "label"}
        )
        classes = len(self._labels)
        examples, counts = 0, np.zeros((3, classes), np.int64)
        for chunk in dataset.chunks():
            column = chunk.columns["label"]
            ids = np.array([self.get_label_id(f"{prefix}{value}") for value in column.values], np.int64)
            rows, true = np.repeat(np.arange(len(chunk)), np.diff(column.offsets)), ids[column.codes]
            rows, true = rows[true >= 0], true[true >= 0]
            scored = np.unique(rows)
            codes, _, kept = self._top(chunk.texts.take(scored), k, threshold)
            hit = kept & np.isin(scored[:, None] * classes + codes, rows * classes + true)
            counts += [np.bincount(found, minlength=classes) for found in (codes[hit], codes[kept], true)]
            examples += len(scored)
        return examples, counts


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else math.nan


def _no_frequencies() -> NoReturn:
    raise SettingsError("pyaan.fasttext does not support include_freq: its models keep no counts")
