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
from pyaan.base.model_file import Tensors
from pyaan.errors import DataError, ModelFileError
from pyaan.fasttext.file_format import LABEL_PREFIX, LOSSES, FastTextFile, read_file
from pyaan.runtime.machine import require_memory
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.model import SCBow
from pyaan.scbow.weights import NO_ROW, Features, Weights, packed

_SHORT_LIST = 8
_LARGEST_WEIGHT = 1e15  # sums of products of smaller ones stay finite; training never comes near it


class ImportedModel(SCBow):
    """Like fastText, it gives one label per text whatever its loss; `predict_top` gives more."""

    kind: ClassVar[str] = "fasttext"

    _label_prefix: str  # what was taken off the labels
    _label_counts: list[int]

    @cached_property
    def _tree(self) -> _core.LabelTree:
        return _core.LabelTree(self._label_counts)

    @property
    def _tree_inputs(self) -> tuple[_core.Predictor, NDArray[np.float32] | None]:
        """What gives a text's scores, and the forks' rows unless those scores are already their logits."""
        if len(self.classes_) < self._weights.width:  # Then the table is folded, and logits are the cheaper.
            return self._predictor, None
        return self._encoder, self._weights.output

    def predict(self, texts: Any, *, aspect: str | None = None) -> Any:
        """An array with each text's label."""
        if isinstance(texts, str) and not self._calibration.softmax:  # the largest logit may not be the label
            return super().predict([texts], aspect=aspect).item()
        return super().predict(texts, aspect=aspect)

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
        width = (
            min(len(self.classes_), self._weights.width)
            if self.settings["loss"] == "hs"
            else len(self.classes_)
        )
        codes, probabilities = zip(
            *(self._top_of_part(part, k) for _, part in self._parts(texts, width)), strict=True
        )
        return np.concatenate(codes), np.concatenate(probabilities)

    def _top_of_part(self, texts: _core.Texts, k: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        threads = self._threads_for(texts)
        if self.settings["loss"] != "hs":
            return _core.stepped_sigmoid_top(self._logits(texts), k, threads)
        predictor, forks = self._tree_inputs
        return self._tree.top(predictor.scores(texts, None, threads), forks, k, threads)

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


def load_for_scoring(path: str | os.PathLike[str]) -> ImportedModel:
    """The same scores, without the vectors: with few labels, a row of logits is a small part of a row."""
    file = read_file(path)
    labels, dim = file.output.shape
    if labels < dim:
        name, logits, step = (
            os.fspath(path),
            np.empty((len(file.input), labels), np.float32),
            2**16 // dim + 1,
        )
        columns = _checked_copy(file.output, name).T.copy()
        with np.errstate(all="ignore"):  # What is not finite is refused below.
            for start in range(0, len(logits), step):
                np.matmul(file.input[start : start + step].copy(), columns, out=logits[start : start + step])
        header, output = file.header._replace(dim=labels), np.eye(labels, dtype=np.float32)
        file = replace(file, header=header, input=logits, output=output)
    return import_file(file, os.fspath(path))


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
    model._label_prefix, model._label_counts = prefix, file.counts[len(file.words) :].tolist()
    try:
        model._predictor  # noqa: B018 - building it checks the features, and later calls are then quick
    except DataError as error:
        raise ModelFileError(f"{name} is a fastText model that pyaan cannot run: {error}") from error
    return model


def _weights_of(file: FastTextFile, name: str) -> Weights:
    header, words, pruned = file.header, len(file.words), file.kept_buckets is not None
    shortest, longest = max(header.minn, 1), header.maxn
    char_ngrams = (shortest, longest) if shortest <= longest else (0, 0)
    word_ngrams = max(header.wordNgrams, 1)
    buckets = header.bucket if word_ngrams > 1 or char_ngrams != (0, 0) else 0
    features = Features(
        "whitespace", word_ngrams, char_ngrams, buckets, "mean_of_known" if pruned else "mean"
    )
    require_memory(file.input.nbytes + 4 * buckets, name, "unless it is damaged, load it on a larger machine")

    rows = file.input if buckets else file.input[:words]
    table, places = _copy_rows(rows, len(rows) if pruned else words, name)
    row_of_key = np.full(buckets + words, NO_ROW, np.int32)
    row_of_key[buckets:] = places[:words]
    if file.kept_buckets is None:
        row_of_key[:buckets] = places[words:]
    elif buckets:
        row_of_key[file.kept_buckets[:, 0]] = words + file.kept_buckets[:, 1]
    output, no_idf_squared = _checked_copy(file.output, name), np.zeros(0, np.float32)
    return Weights(features, *packed(file.words), row_of_key, table, header.dim, output, no_idf_squared)


def _copy_rows(
    rows: NDArray[np.float32], always: int, name: str
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """A table of the first `always` rows and the later ones that are not all zeros, and each row's place."""
    count, dim = rows.shape
    table, places = _core.new_table(count, dim), np.full(count, NO_ROW, np.int32)
    filled, step = 0, max(1, 2**16 // dim)
    for start in range(0, count, step):
        block = _checked_copy(rows[start : start + step], name)
        kept = np.flatnonzero(block.any(axis=1) | (np.arange(start, start + len(block)) < always))
        table[filled : filled + len(kept), :dim] = block if len(kept) == len(block) else block[kept]
        places[start + kept] = np.arange(filled, filled + len(kept))
        filled += len(kept)
    return table[:filled], places


def _checked_copy(rows: NDArray[np.float32], name: str) -> NDArray[np.float32]:
    copy = rows.copy()
    if not -_LARGEST_WEIGHT < copy.min() <= copy.max() < _LARGEST_WEIGHT:  # NaN fails too
        raise ModelFileError(f"{name} is a damaged fastText model: some weights are huge or not numbers")
    return copy
