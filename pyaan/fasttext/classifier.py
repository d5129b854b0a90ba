"""A pyaan model, with what fastText keeps beside the weights: its settings and its dictionary."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model import Model
from pyaan.errors import SettingsError
from pyaan.fasttext.arguments import Args, from_header
from pyaan.fasttext.file_format import LABEL_PREFIX, FastTextFile
from pyaan.fasttext.importing import ImportedModel, import_file
from pyaan.scbow.model import SCBow


@dataclass(frozen=True, eq=False)
class Classifier:
    model: Model
    args: Args
    labels: list[bytes]  # with their prefix, in the order of the model's classes
    counts: NDArray[np.int64] | None  # of the words, then of the labels; pyaan's own models keep none
    quantized_file: bytes | None = None

    @staticmethod
    def from_file(file: FastTextFile, name: str, content: bytes | None) -> Classifier:
        """A quantized file's `content` is kept for saving, since its weights are expanded."""
        model, args = import_file(file, name), from_header(file.header)
        if not model._label_prefix:  # A file does not record it.
            args.label = _shared_start(model.classes_.tolist())
        return Classifier(model, args, file.labels, file.counts, content)

    @staticmethod
    def from_model(model: Model, label_prefix: str | None = None) -> Classifier:
        names, settings = list(map(str, model.classes_.tolist())), model.settings
        if label_prefix is None and isinstance(model, ImportedModel):
            label_prefix = model._label_prefix
        elif label_prefix is None:
            label_prefix = "" if all(name.startswith(LABEL_PREFIX) for name in names) else LABEL_PREFIX
        args = Args(
            lr=settings.get("lr") or 0.05,
            epoch=settings.get("epochs") or 5,
            minCount=settings.get("min_count") or 1,
            loss=settings.get("loss") or "softmax",  # type: ignore[arg-type]
            label=label_prefix or _shared_start(names),
        )
        if isinstance(model, SCBow):
            features = model._weights.features
            args.dim = model._weights.width
            args.bucket, args.wordNgrams = features.buckets, features.word_ngrams
            args.minn, args.maxn = features.char_ngrams
        return Classifier(
            model, args, [(label_prefix + name).encode(errors="replace") for name in names], None
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return Classifier, (self.model, self.args, self.labels, self.counts, self.quantized_file)

    @property
    def bag(self) -> SCBow:
        """The model, for all that needs its rows."""
        if not isinstance(self.model, SCBow):
            raise SettingsError("this needs a bag of words: the AAN has no fastText vectors or dictionary")
        return self.model

    @cached_property
    def words(self) -> list[bytes]:
        return self.bag._weights.words()

    @cached_property
    def word_ids(self) -> dict[bytes, int]:
        return {word: index for index, word in enumerate(self.words)}

    @cached_property
    def label_ids(self) -> dict[bytes, int]:
        return {label: index for index, label in enumerate(self.labels)}

    @cached_property
    def label_names(self) -> NDArray[np.object_]:
        return np.array([label.decode(errors="backslashreplace") for label in self.labels], dtype=object)

    def stored_counts(self) -> NDArray[np.int64]:
        """For a file. Without real counts 1 will do: only a tree reads them, and it has its labels'."""
        if self.counts is not None:
            return self.counts
        counts = np.ones(len(self.words) + len(self.labels), np.int64)
        if isinstance(self.model, ImportedModel):
            counts[len(self.words) :] = self.model._label_counts
        return counts

    def answer(
        self, text: str | bytes, k: int, threshold: float, ended: bool
    ) -> tuple[tuple[str, ...], NDArray[np.float64]]:
        """One text's labels and probabilities. Only one that has `ended` gets the token that ends a text."""
        if type(k) is not int or (k < 1 and k != -1):
            k = self.model._checked_k(k, 0.0)
        if self._answerer:
            return self._answerer.answer(text, k, threshold, ended, self._names)
        texts = _core.Texts([text if isinstance(text, str) else text.decode(errors="replace")])
        codes, probabilities, kept = self.top(texts, k, threshold)
        return tuple(self.label_names[codes[kept]]), probabilities[kept].astype(np.float64)

    @cached_property
    def _names(self) -> tuple[str, ...]:
        return tuple(self.label_names)

    @cached_property
    def _answerer(self) -> _core.Answerer | None:
        model = self.model
        if isinstance(model, ImportedModel):
            return model._answerer()
        if isinstance(model, SCBow):
            return _core.Answerer(model._predictor, model._calibration, False, None, None)
        return None

    @property
    def is_tree(self) -> bool:
        return self.args.loss == "hs"

    def top(
        self, texts: _core.Texts, k: int, threshold: float
    ) -> tuple[NDArray[np.int32], NDArray[np.float32], NDArray[np.bool_]]:
        """The codes and probabilities of the k best labels, and which of them fastText would give."""
        k = self.model._checked_k(k, 0.0)
        if self._answerer:
            codes, probabilities = self._answerer.top(texts, k, threshold, self.bag._threads_for(texts))
            return codes, probabilities, codes >= 0
        codes, probabilities = self.model._top(texts, k, None)
        return codes, probabilities, probabilities >= threshold


def _shared_start(names: list[str]) -> str:
    start, last = min(names), max(names)
    while not last.startswith(start):
        start = start[:-1]
    return start
