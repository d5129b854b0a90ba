"""A model that fastText trained, run on SCBow's kernels."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.decisions import Lists
from pyaan.base.model import Model
from pyaan.base.model_file import Tensors, unchanged
from pyaan.errors import DataError, ModelFileError
from pyaan.fasttext.file_format import LABEL_PREFIX, LOSSES, FastTextFile, read_file, take_rows
from pyaan.runtime.machine import require_memory, thread_count
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.model import SCBow
from pyaan.scbow.shrinking import Saved
from pyaan.scbow.weights import NO_ROW, Features, Weights

_SHORT_LIST = 8
_LARGEST_WEIGHT = 1e15  # sums of products of smaller ones stay finite; training never comes near it
SHARED_BYTES = 64 << 20  # of rows. Fewer are copied, which aligns them and lets the file be overwritten.


class ImportedModel(SCBow):
    """Like fastText, it gives one label per text whatever its loss; `predict_top` gives more."""

    kind: ClassVar[str] = "fasttext"

    _label_prefix: str  # what was taken off the labels
    _label_counts: list[int]

    @cached_property
    def _tree(self) -> _core.LabelTree:
        return _core.LabelTree(self._label_counts)

    def _answerer(self) -> _core.Answerer:
        if self.settings["loss"] != "hs":
            calibration = self._calibration if self._calibration.softmax else None
            return _core.Answerer(self._predictor, calibration, True, None, None)
        if len(self.classes_) < self._weights.width:  # Then all the forks' logits cost little.
            return _core.Answerer(self._predictor, None, True, self._tree, None)
        return _core.Answerer(self._encoder, None, True, self._tree, self._weights.output)

    def predict(self, texts: Any, *, aspect: str | None = None) -> Any:
        """An array with each text's label."""
        if isinstance(texts, str) and not self._calibration.softmax:  # the largest logit may not be the label
            return super().predict([texts], aspect=aspect).item()
        return super().predict(texts, aspect=aspect)

    def save(self, path: str | os.PathLike[str], **options: Any) -> Saved:
        return SCBow.save(self._in_memory(), path, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return SCBow.__reduce__(self._in_memory())

    def _in_memory(self) -> SCBow:
        return self._with(_copied(self._weights)) if _core.is_mapped(self._weights.table) else self

    def _probabilities(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        if self._calibration.softmax:
            return super()._probabilities(texts, aspect)
        if self.settings["loss"] == "hs":
            return self._tree.probabilities(self._logits(texts), self._threads_for(texts))
        return _core.stepped_sigmoid(self._logits(texts))

    def _scores(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        if self.settings["loss"] == "hs":  # A tree's logits belong to its turns, not to its labels.
            return Model._scores(self, texts, aspect)
        return super()._scores(texts, aspect)

    def _top(
        self, texts: _core.Texts, k: int, aspect: str | None
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """A tree is searched, not swept, and a stepped sigmoid's many ties are broken as fastText breaks them."""
        if self._calibration.softmax:
            return super()._top(texts, k, aspect)
        return self._answerer().top(texts, k, -1.0, self._threads_for(texts))

    def _best(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.int32]:
        return (SCBow if self._calibration.softmax else Model)._best(self, texts, aspect)

    def _rankers(self, texts: _core.Texts, aspect: str | None) -> Iterator[tuple[slice, _core.Ranker]]:
        return (SCBow if self._calibration.softmax else Model)._rankers(self, texts, aspect)

    def _top_k_above(
        self, texts: _core.Texts, least: int, most: int, threshold: float, aspect: str | None
    ) -> Lists:
        if self._calibration.softmax:
            return super()._top_k_above(texts, least, most, threshold, aspect)
        if threshold and most > _SHORT_LIST:  # Counting is much cheaper than sorting a long list.
            most = int(super()._top_k_above(texts, least, most, threshold, aspect).counts.max(initial=1))
        codes, probabilities = self._top(texts, most, aspect)
        kept = probabilities >= threshold
        kept[:, :least] = True
        return Lists(kept.sum(1), codes[kept], probabilities[kept])

    def _direction(self, code: int) -> NDArray[np.float32]:
        """In a tree, a label's score is the sum of the logits of the turns that lead to it."""
        if self.settings["loss"] != "hs":
            return super()._direction(code)
        return np.array(self._tree.turns(code), np.float32)

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        metadata, tensors = super()._state()
        return metadata | {"label_prefix": self._label_prefix, "label_counts": self._label_counts}, tensors

    @classmethod
    def _from_state(cls, metadata: dict[str, Any], tensors: Tensors) -> ImportedModel:
        model = super()._from_state(metadata, tensors)
        assert isinstance(model, cls)
        model._label_prefix, model._label_counts = str(metadata["label_prefix"]), metadata["label_counts"]
        if len(model._label_counts) != len(model.classes_) or model.settings["loss"] not in LOSSES.values():
            raise ValueError("the loss does not fit the labels")
        model._tree  # noqa: B018 - building it checks the counts
        return model


def load_fasttext(path: str | os.PathLike[str]) -> ImportedModel:
    return import_file(read_file(path), os.fspath(path))


def import_file(file: FastTextFile, name: str) -> ImportedModel:
    weights, header = _weights_of(file, name), file.header
    labels = [label.decode(errors="backslashreplace") for label in file.labels]
    prefix = LABEL_PREFIX if all(label.startswith(LABEL_PREFIX) for label in labels) else ""
    settings = {
        "preset": "fasttext",
        "loss": LOSSES[header.loss],
        "dim": header.dim,
        "epochs": header.epoch,
        "min_count": header.minCount,
        "word_ngrams": weights.features.word_ngrams,
        "char_ngrams": list(weights.features.char_ngrams),
        "buckets": weights.features.buckets or None,
    }
    calibration = Calibration(softmax=settings["loss"] == "softmax")
    model = ImportedModel(weights, calibration, [label.removeprefix(prefix) for label in labels], settings)
    model._label_prefix, model._label_counts = prefix, file.counts[-len(labels) :].tolist()
    try:
        model._predictor  # noqa: B018 - building it checks the features, and later calls are then quick
    except DataError as error:
        raise ModelFileError(f"{name} is a fastText model that pyaan cannot run: {error}") from error
    return model


def _weights_of(file: FastTextFile, name: str) -> Weights:
    header, words, pruned = file.header, len(file.word_offsets) - 1, file.kept_buckets is not None
    shortest, longest = max(header.minn, 1), header.maxn
    char_ngrams = (shortest, longest) if shortest <= longest else (0, 0)
    word_ngrams = max(header.wordNgrams, 1)
    buckets = header.bucket if word_ngrams > 1 or char_ngrams != (0, 0) else 0
    features = Features(
        "whitespace", word_ngrams, char_ngrams, buckets, "mean_of_known" if pruned else "mean"
    )
    require_memory(4 * buckets, name, "unless it is damaged, load it on a larger machine")

    table = file.input if buckets else file.input[:words]
    magnitudes = _checked_magnitudes(table, name)
    row_of_key = np.full(buckets + words, NO_ROW, np.int32)
    row_of_key[buckets:] = np.arange(words)
    if file.kept_buckets is None:
        used = np.flatnonzero(magnitudes[words:])  # A bucket that training never met may be all zeros.
        row_of_key[used] = words + used
    elif buckets:
        row_of_key[file.kept_buckets[:, 0]] = words + file.kept_buckets[:, 1]
    output, no_idf_squared = take_rows(file.output, np.arange(len(file.output))), np.zeros(0, np.float32)
    _checked_magnitudes(output, name)
    spellings = file.word_bytes, file.word_offsets
    weights = Weights(features, *spellings, row_of_key, table, header.dim, output, no_idf_squared)
    size = 4 * header.dim * np.count_nonzero(row_of_key != NO_ROW)
    return weights if _core.is_mapped(table) and size >= SHARED_BYTES else _copied(weights)


def _checked_magnitudes(matrix: NDArray[np.float32], name: str) -> NDArray[np.float32]:
    with unchanged(matrix):
        magnitudes = _core.row_magnitudes(matrix, thread_count(None))
    if not magnitudes.max(initial=0) < _LARGEST_WEIGHT:  # NaN fails too
        raise ModelFileError(f"{name} is a damaged fastText model: some weights are huge or not numbers")
    return magnitudes


def _copied(weights: Weights) -> Weights:
    """With a table of its own, of the rows that are in use."""
    row_of_key, width = weights.row_of_key.copy(), weights.width
    rows, row_of_key[weights.row_of_key != NO_ROW] = np.unique(
        row_of_key[row_of_key != NO_ROW], return_inverse=True
    )
    require_memory(4 * len(rows) * width, "a copy of the model's weights", "use a larger machine")
    table, step = _core.new_table(len(rows), width), 1 + 2**16 // width
    for start in range(0, len(rows), step):
        table[start : start + step, :width] = take_rows(weights.table, rows[start : start + step])
    return replace(weights, row_of_key=row_of_key, table=table)
