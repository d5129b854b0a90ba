"""fastText's model class. The names are its own."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pyaan
from pyaan import _core
from pyaan.base.model import Model
from pyaan.errors import FileError, SettingsError
from pyaan.fasttext import vectors
from pyaan.fasttext.arguments import Args, to_header
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.exporting import matrices, write_model
from pyaan.fasttext.file_format import FastTextFile, is_fasttext_file, read_file, take_rows
from pyaan.fasttext.lines import CannotOpenError, read_labelled
from pyaan.fasttext.meter import Meter
from pyaan.runtime.atomic import PathName
from pyaan.scbow.weights import packed

EOS, BOW, EOW = "</s>", "<", ">"

_TOKEN = re.compile(r"[^ \t\n\v\f\r\0]+|\n")


def tokenize(text: str) -> list[str]:
    """Words between ASCII white space. A newline gives `EOS`."""
    return [EOS if token == "\n" else token for token in _TOKEN.findall(text)]


def load(path: PathName) -> Classifier:
    try:
        if not is_fasttext_file(path):
            return Classifier.from_model(pyaan.load(path))
        file = read_file(path)
    except FileError as error:
        raise CannotOpenError(str(error)) from error
    return Classifier.from_file(file, os.fspath(path), Path(path).read_bytes() if file.quantized else None)


class FastTextModel:
    """What `train_supervised` and `load_model` return. `model` is the pyaan model behind it."""

    _classifier: Classifier

    def _hold(self, classifier: Classifier) -> None:
        self._classifier = classifier
        for name in ("words", "_word_vectors"):
            vars(self).pop(name, None)

    @property
    def model(self) -> Model:
        return self._classifier.model

    @property
    def f(self) -> _Inner:
        return _Inner(self)

    def predict(
        self, text: str | list[str], k: int = 1, threshold: float = 0.0, on_unicode_error: str = "strict"
    ) -> tuple[Any, Any]:
        """A tuple of labels and an array of probabilities; for a list of texts, a list of each."""
        if isinstance(text, str):
            return self._classifier.answer(text, k, threshold, True)
        codes, probabilities, kept = self._classifier.top(_core.Texts(text), k, threshold)
        labels = self._classifier.label_names[codes].tolist()
        if kept.all():
            return labels, list(probabilities)
        counts = kept.sum(axis=1).tolist()
        return (
            [row[:count] for row, count in zip(labels, counts, strict=True)],
            [row[:count] for row, count in zip(probabilities, counts, strict=True)],
        )

    def test(self, path: PathName, k: int = 1, threshold: float = 0.0) -> tuple[int, float, float]:
        """The number of examples, and the precision and recall at `k`."""
        meter = self._meter(path, k, threshold)
        return meter.examples, meter.measures()["precision"], meter.measures()["recall"]

    def test_label(self, path: PathName, k: int = 1, threshold: float = 0.0) -> dict[str, dict[str, float]]:
        """Each label's "precision", "recall" and "f1score"; NaN where there is nothing to divide by."""
        return self._meter(path, k, threshold).measures_by_label()

    def get_meter(self, path: PathName, k: int = -1) -> Meter:
        return self._meter(path, k, 0.0, keeps_scores=True)

    def _meter(self, path: PathName, k: int, threshold: float, keeps_scores: bool = False) -> Meter:
        return Meter(
            self._classifier, read_labelled(path, self._classifier.args.label), k, threshold, keeps_scores
        )

    def save_model(self, path: PathName) -> None:
        """Writes a file that fastText itself loads."""
        write_model(self._classifier, path)

    def quantize(
        self,
        input: PathName | None = None,
        qout: bool = False,
        cutoff: int = 0,
        retrain: bool = False,
        epoch: int | None = None,
        lr: float | None = None,
        thread: int | None = None,
        verbose: int | None = None,
        dsub: int = 2,
        qnorm: bool = False,
    ) -> None:
        """Makes the model what `save_model` writes as an `.ftz`. `retrain` acts only with a `cutoff`."""
        from pyaan.fasttext.quantizing import quantize

        if retrain and not input:
            raise SettingsError("retrain needs the training file, as input")
        old = self._classifier.args
        args = replace(old, qout=qout, cutoff=cutoff, retrain=retrain, dsub=dsub, qnorm=qnorm)
        args.input, args.epoch, args.lr = input or old.input, epoch or old.epoch, lr or old.lr
        args.thread, args.verbose = thread or old.thread, old.verbose if verbose is None else verbose
        self._hold(quantize(self._classifier, args))

    def is_quantized(self) -> bool:
        return self._classifier.quantized_file is not None

    # The dictionary.

    @property
    def labels(self) -> list[str]:
        return list(self._classifier.label_names)

    @cached_property
    def words(self) -> list[str]:
        return _decoded(self._classifier.words, "strict")

    def get_labels(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        labels = (
            self.labels
            if on_unicode_error == "strict"
            else _decoded(self._classifier.labels, on_unicode_error)
        )
        return (labels, self._counts()[-len(labels) :]) if include_freq else labels

    def get_words(self, include_freq: bool = False, on_unicode_error: str = "strict") -> Any:
        words = _decoded(self._classifier.words, on_unicode_error)
        return (words, self._counts()[: len(words)]) if include_freq else words

    def _counts(self) -> NDArray[np.int64]:
        if self._classifier.counts is None:
            raise SettingsError(
                "include_freq needs a model from train_supervised or fastText: this one has no counts"
            )
        return self._classifier.counts.copy()

    def get_word_id(self, word: str) -> int:
        return self._classifier.word_ids.get(_encoded(word), -1)

    def get_label_id(self, label: str) -> int:
        return self._classifier.label_ids.get(_encoded(label), -1)

    def __contains__(self, word: str) -> bool:
        return isinstance(word, str) and self.get_word_id(word) >= 0

    def get_line(
        self, text: str | list[str], on_unicode_error: str = "strict"
    ) -> tuple[list[Any], list[Any]]:
        """The words, with `EOS` last, and the known labels; for a list of texts, a list of each."""
        if not isinstance(text, str):
            pairs = [self.get_line(line) for line in text]
            return [words for words, _ in pairs], [labels for _, labels in pairs]
        tokens, prefix = tokenize(text.replace("\n", " ") + "\n"), self._classifier.args.label or "__label__"
        tokens = tokens[: tokens.index(EOS) + 1]
        labels = [token for token in tokens if self.get_label_id(token) >= 0]
        return [token for token in tokens if not token.startswith(prefix) and token not in labels], labels

    def get_subwords(self, word: str, on_unicode_error: str = "strict") -> tuple[list[str], NDArray[Any]]:
        pieces, rows = vectors.subwords(self._classifier, _encoded(word))
        return _decoded(pieces, on_unicode_error), np.array(rows)

    def get_subword_id(self, subword: str) -> int:
        if not self._classifier.args.bucket:
            raise SettingsError("the model has no n-grams")
        return len(self._classifier.words) + _core.hash_word(_encoded(subword)) % self._classifier.args.bucket

    # The vectors.

    def get_dimension(self) -> int:
        return self._classifier.bag._weights.width

    def get_sentence_vector(self, text: str) -> NDArray[np.float32]:
        return self._classifier.bag._hidden(_core.Texts([text])).reshape(-1)

    def get_word_vector(self, word: str) -> NDArray[np.float32]:
        return vectors.word_vector(self._classifier, word)

    __getitem__ = get_word_vector

    def get_input_vector(self, ind: int) -> NDArray[np.float32]:
        return vectors.input_vectors(self._classifier, [ind]).reshape(-1)

    def get_input_matrix(self) -> NDArray[np.float32]:
        table, rows, _ = self._dense_matrices()
        return take_rows(table, rows)

    def get_output_matrix(self) -> NDArray[np.float32]:
        return self._dense_matrices()[2]

    def _dense_matrices(self) -> tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.float32]]:
        if self.is_quantized():
            raise SettingsError("a quantized model has no matrices")
        return matrices(self._classifier)

    def set_matrices(self, input_matrix: NDArray[Any], output_matrix: NDArray[Any]) -> None:
        old, given = self._classifier, [np.asarray(m, np.float32) for m in (input_matrix, output_matrix)]
        args = replace(old.args, dim=given[0].shape[-1])
        shapes = [(len(matrices(old)[1]), args.dim), (len(old.labels), args.dim)]
        if [matrix.shape for matrix in given] != shapes:
            raise SettingsError(f"the matrices must have the shapes {shapes[0]} and {shapes[1]}")
        dictionary = *packed(old.words), old.labels, old.stored_counts()
        file = FastTextFile(to_header(args), *dictionary, None, given[0], given[1], False)
        self._hold(replace(Classifier.from_file(file, "the given matrices", None), args=args))

    def get_nearest_neighbors(
        self, word: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        return self._nearest(self[word], k, [word])

    def get_analogies(
        self, wordA: str, wordB: str, wordC: str, k: int = 10, on_unicode_error: str = "strict"
    ) -> list[tuple[float, str]]:
        return self._nearest(self[wordA] - self[wordB] + self[wordC], k, [wordA, wordB, wordC])

    def _nearest(self, query: NDArray[np.float32], k: int, left_out: list[str]) -> list[tuple[float, str]]:
        cosines = self._word_vectors @ query / (np.linalg.norm(query) or 1)
        best = np.argsort(-cosines, kind="stable")[: k + len(left_out)].tolist()
        return [(float(cosines[i]), self.words[i]) for i in best if self.words[i] not in left_out][:k]

    @cached_property
    def _word_vectors(self) -> NDArray[np.float32]:
        return np.array([self[word] for word in self.words])


class _Inner:
    """`model.f`: in fastText, the C++ object. Scripts reach for these of its methods."""

    def __init__(self, owner: FastTextModel) -> None:
        self._owner = owner

    def getArgs(self) -> Args:
        return replace(self._owner._classifier.args)

    def predict(
        self, text: str | bytes, k: int, threshold: float, on_unicode_error: str
    ) -> list[tuple[float, str]]:
        """Reads one line. As in fastText, only a newline adds the `EOS` that every training text had."""
        line, newline, _ = _encoded(text).partition(b"\n")
        classifier = self._owner._classifier
        # pyaan's own models, which have no counts, owe fastText no such quirk.
        ended = bool(newline) or classifier.counts is None or (b"</s>" in line and b"</s>" in line.split())
        labels, probabilities = classifier.answer(line, k, threshold, ended)
        return list(zip(probabilities.tolist(), labels, strict=True))

    def multilinePredict(
        self, lines: list[str], k: int, threshold: float, on_unicode_error: str
    ) -> tuple[list[list[str]], list[NDArray[np.float32]]]:
        answers = [self.predict(line, k, threshold, on_unicode_error) for line in lines]
        return (
            [[label for _, label in answer] for answer in answers],
            [np.array([probability for probability, _ in answer], np.float32) for answer in answers],
        )

    def getLabels(self, on_unicode_error: str) -> tuple[list[str], list[int]]:
        labels, counts = self._owner.get_labels(True, on_unicode_error)
        return labels, counts.tolist()

    def getVocab(self, on_unicode_error: str) -> tuple[list[str], list[int]]:
        words, counts = self._owner.get_words(True, on_unicode_error)
        return words, counts.tolist()

    def loadModel(self, path: PathName) -> None:
        self._owner._hold(load(path))

    def saveModel(self, path: PathName) -> None:
        self._owner.save_model(path)

    def isQuant(self) -> bool:
        return self._owner.is_quantized()


def _encoded(text: str | bytes) -> bytes:
    return text.encode(errors="replace") if isinstance(text, str) else text


def _decoded(names: list[bytes], on_unicode_error: str) -> list[str]:
    """A word that is not UTF-8 should not keep a script from listing the others, so "strict" replaces."""
    errors = "replace" if on_unicode_error == "strict" else on_unicode_error
    return [name.decode(errors=errors) for name in names]
