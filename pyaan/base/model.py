"""What every trained model can do. A subclass supplies probabilities and its state."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base import grades
from pyaan.base.decisions import THRESHOLD, LabelRanks, Lists, split_by
from pyaan.base.evaluation import MAX_DETAILED_LABELS, Evaluation, Meter
from pyaan.base.explanation import Explanation
from pyaan.base.model_file import Tensors, write_model_file
from pyaan.base.settings import CommonSettings, whole_number
from pyaan.base.suggestions import Suggester, doubts
from pyaan.base.threshold import ThresholdFinder
from pyaan.data import Column, Dataset, open_dataset
from pyaan.data.labels import LabelMatcher
from pyaan.data.memory import as_texts
from pyaan.data.names import TEXT, Name, Names, if_present, named
from pyaan.errors import SettingsError
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.messages import listed
from pyaan.runtime.progress import Progress

_SCORES_AT_ONCE = 1 << 20  # bounds the [texts, labels] arrays that are only a means to an end
_MOST_WEIGHED = 1000  # of a text's labels, in the search for a threshold


class TopLabels(NamedTuple):
    """Best first. Places that fall below the threshold hold None and 0."""

    labels: NDArray[np.object_]
    probabilities: NDArray[np.float32]


class Model(ABC):
    """A trained classifier, from `pyaan.train` or `pyaan.load`.

    Where a method takes `texts`, a str is one text and gives one result. Several texts may come
    as a list, an array, a series, a generator, a `Path`, or a table with the text columns of training
    or a column "text".
    """

    kind: ClassVar[str]
    takes_aspect: ClassVar[bool] = False
    _threshold = THRESHOLD  # from which a multi-label model gives a label

    def __init__(
        self,
        classes: Iterable[Any],
        settings: Mapping[str, Any],
        multilabel: bool = False,
        history: Iterable[Mapping[str, Any]] = (),
    ) -> None:
        #: The labels, in the order of `predict_proba`'s columns.
        self.classes_ = _label_array(classes)
        self.settings = dict(settings)
        self.multilabel = bool(multilabel)
        #: What training measured, one entry per epoch.
        self.history_ = [dict(epoch) for epoch in history]
        self._threads: int | None = None
        self._columns: dict[str, list[Name]] = {}  # those that training named for "text" and "label"
        self._inputs = InputFiles()  # the files that it was trained on, in this process
        self._replica = False  # under torchrun, the copy that a rank other than 0 holds

    @property
    def threads(self) -> int | None:
        """How many threads predict; None or 0 means all that the process may use."""
        return self._threads

    @threads.setter
    def threads(self, count: int | None) -> None:
        self._threads = CommonSettings(threads=count).threads

    def predict(self, texts: Any, *, aspect: str | None = None) -> Any:
        """An array with each text's label; for a multi-label model, a list of labels per text; for grades, numbers."""
        if self._graded:
            return self.predict_grade(texts, aspect=aspect)
        batches = self._batches(texts, aspect)
        if self.multilabel:
            lists = (self._top_k_above(batch, *self._rule, aspect) for batch in batches)
            found: Any = [row for part in lists for row in self._label_lists(part)]
        else:
            found = self.classes_[_join([self._best(batch, aspect) for batch in batches])]
        if not isinstance(texts, str):
            return found
        return found[0] if self.multilabel else found.item()

    def predict_grade(self, texts: Any, *, aspect: str | None = None) -> Any:
        """Each text's expected label, for a model whose labels are numbers or spell them."""
        if self._grades is None:
            problem = (
                "gives a text several" if self.multilabel else f"has {listed(self.classes_.tolist(), 5)}"
            )
            raise SettingsError(
                f"a grade needs labels that are numbers, one for a text, and this model {problem}"
            )
        found = _join([self._expected(batch, aspect) for batch in self._batches(texts, aspect)])
        return found.item() if isinstance(texts, str) else found

    def predict_proba(self, texts: Any, *, aspect: str | None = None) -> NDArray[np.float32]:
        """[texts, len(classes_)]. A multi-label model's rows need not sum to 1."""
        found = _join([self._probabilities(batch, aspect) for batch in self._batches(texts, aspect)])
        return found.reshape(len(self.classes_)) if isinstance(texts, str) else found

    def decision_function(self, texts: Any, *, aspect: str | None = None) -> NDArray[np.float32]:
        """Shaped as `predict_proba`: the scores whose softmax, or else sigmoids, are the probabilities.

        They still tell texts apart whose probabilities round to 0 or 1.
        """
        found = _join([self._scores(batch, aspect) for batch in self._batches(texts, aspect)])
        return found.reshape(len(self.classes_)) if isinstance(texts, str) else found

    def predict_top(
        self, texts: Any, k: int = 1, threshold: float = 0.0, *, aspect: str | None = None
    ) -> TopLabels:
        """The `k` likeliest labels (all for -1) and their probabilities, each as [texts, k]."""
        k = self._checked_k(k, threshold)
        tops = [self._top_labels(batch, k, threshold, aspect) for batch in self._batches(texts, aspect)]
        labels, probabilities = _join([top[0] for top in tops]), _join([top[1] for top in tops])
        return (
            TopLabels(labels[0], probabilities[0])
            if isinstance(texts, str)
            else TopLabels(labels, probabilities)
        )

    def predict_batches(
        self,
        data: Any,
        *,
        keep: Sequence[Name] = (),
        k: int | None = None,
        threshold: float | None = None,
        score: Any = None,
        text: Names = TEXT,
        encoding: str | None = None,
        aspect: str | None = None,
    ) -> Iterator[dict[Any, Any]]:
        """Streams any data in constant memory. Here a str is a path.

        Each batch is a dict of columns: those in `keep`, then "prediction" and "probability", and
        "score", the probability of the label `score`, if that is given. With `k`, `threshold` or
        a multi-label model, a row's prediction and probability are lists. A grade has no probability.
        """
        self._check_aspect(aspect)
        dataset = self._open(data, text=text, keep=keep, encoding=encoding)
        if clash := {"prediction", "probability", *["score"] * (score is not None)} & set(dataset.keep):
            raise SettingsError(f"cannot keep {listed(clash)}: a column of the result has that name")
        if k is not None or threshold is not None:
            k = self._checked_k(-1 if k is None else k, threshold or 0.0)
        scored = None if score is None else int(LabelMatcher(self.classes_)([score])[0])
        if scored == -1:
            raise SettingsError(f"the model has no label {score!r}; it has {listed(self.classes_.tolist())}")

        longest = min(k or 1, math.ceil(1 / max(threshold or 0, 1e-9)))  # Few lists are longer.

        def batches() -> Iterator[dict[Any, Any]]:
            for chunk in dataset.chunks():
                for rows, part in self._parts(chunk.texts, longest):
                    kept = {name: cells[rows] for name, cells in chunk.kept.items()}
                    yield kept | self._prediction_columns(part, k, threshold or 0.0, scored, aspect)

        return batches()

    def evaluate(
        self,
        data: Any,
        labels: Any = None,
        *,
        k: int = 1,
        threshold: float = 0.0,
        precision: float | None = None,
        text: Names = TEXT,
        label: Names | None = None,
        encoding: str | None = None,
        aspect: str | None = None,
        progress: bool | None = None,
    ) -> Evaluation:
        """Scores the model on labelled data. `k` and `threshold` apply to P@k and R@k.

        With `precision`, the result also has the lowest threshold at which P@k reaches it, and the share of
        texts that are then answered.
        """
        finder = None if precision is None else ThresholdFinder(precision)
        self._check_aspect(aspect)
        k = self._checked_k(k, threshold)
        columns = {"label": self._truth(labels, label, aspect)}
        dataset = self._open(data, text=text, columns=columns, encoding=encoding)
        meter = Meter(self.classes_.tolist(), k, self.multilabel)
        grade_meter = grades.GradeMeter() if meter.is_detailed and self._grades is not None else None
        weighed = min(k, _MOST_WEIGHED) if finder else 1
        width = len(self.classes_) if meter.is_detailed else weighed
        with Progress("evaluating", None, progress, " texts") as bar:
            for chunk in dataset.chunks():
                given = chunk.columns["label"]
                if self._graded:
                    given = grades.without_missing(given)
                    true_grades = grades.grades_of(given, f"the labels' column of {dataset.name}")
                    given = grades.in_nearest_bins(given, true_grades, self.classes_.tolist())
                elif grade_meter:
                    true_grades = grades.numbers_in(given)
                truth = meter.recode(given)
                labelled = np.flatnonzero(np.diff(truth.offsets) + self._allows_empty)
                for rows, part in self._parts(chunk.texts.take(labelled), width):
                    if not len(part):
                        continue
                    own = truth.take(labelled[rows])
                    probabilities = self._probabilities(part, aspect) if meter.is_detailed else None
                    self._measure(part, own, meter, probabilities, threshold, aspect)
                    if grade_meter and probabilities is not None and self._grades is not None:
                        first = given.offsets[labelled[rows]]
                        grade_meter.add(true_grades[first], grades.expected(probabilities, self._grades))
                    if finder:
                        finder.add(own, *self._top(part, weighed, aspect))
                bar.update(meter.rows)
        scores = meter.result(dataset.name)
        if grade_meter:
            correlation, error = grade_meter.result()
            scores = dataclasses.replace(scores, spearman=correlation, rmse=error, graded=self._graded)
        if finder:
            found, answered = finder.result()
            scores = dataclasses.replace(scores, threshold=found, answered=answered)
        return scores

    def suggest_texts(self, texts: Any, count: int = 30, *, aspect: str | None = None) -> NDArray[np.int64]:
        """The positions of the texts most worth labelling, best first: doubtful ones, unlike each other."""
        wording_of = partial(self._deciding_words, aspect=aspect)
        suggester = Suggester(whole_number("count", count, 1), wording_of, self._known_words)
        for batch in self._batches(texts, aspect):
            suggester.add(batch, self._doubts(batch, aspect))
        return suggester.positions()

    def _doubts(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        return doubts(self._top(texts, min(5, len(self.classes_)), aspect)[1], self.multilabel)

    def familiarity(self, texts: Any) -> Any:
        """From 0 to 1 for each text, how much it is like the training texts. About 5% of those score under 0.05."""
        raise SettingsError(
            "this model cannot give familiarity, because only SCBow holds out texts to compare with. "
            "For an AAN, relevance says whether a text mentions the aspect"
        )

    @abstractmethod
    def explain(self, text: str) -> Explanation:
        """What in the text led to its label."""

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        quantize: bool = False,
        max_size: int | str | None = None,
        data: Any = None,
    ) -> Any:
        """Writes one file. If that fails or is cut off, a file already at `path` stays whole."""
        if quantize or max_size is not None or data is not None:
            raise SettingsError(
                "only SCBow models can be shrunk: save this one without quantize, max_size or data"
            )
        self._write(path, self._full_state())

    def __reduce__(self) -> tuple[Any, ...]:
        # Self-contained, unlike a path; pickle protocol 5 passes the tensors on without a copy.
        return (
            type(self)._from_state,
            self._full_state(),
            {"_threads": self._threads, "_columns": self._columns},
        )

    def __repr__(self) -> str:
        kind = "multi-label " if self.multilabel else ""
        return f"<{kind}{type(self).__name__} with labels {listed(self.classes_.tolist(), 5)}>"

    # What a subclass provides.

    @abstractmethod
    def _probabilities(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]: ...

    @abstractmethod
    def _state(self) -> tuple[dict[str, Any], Tensors]: ...

    @classmethod
    @abstractmethod
    def _from_state(cls, metadata: dict[str, Any], tensors: Tensors) -> Model:
        """The inverse of `_full_state`. Raises ValueError or KeyError if the parts do not fit."""

    def _scores(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        """For a softmax, whose smallest probabilities keep their precision. Each row has a mean of 0."""
        logs = np.log(np.maximum(self._probabilities(texts, aspect), np.finfo(np.float32).tiny))
        centred: NDArray[np.float32] = logs - logs.mean(1, keepdims=True)
        return centred

    def _rankers(self, texts: _core.Texts, aspect: str | None) -> Iterator[tuple[slice, _core.Ranker]]:
        for rows, part in self._parts(texts, len(self.classes_)):
            yield rows, _core.Ranker(np.ascontiguousarray(self._probabilities(part, aspect), np.float32))

    def _deciding_words(self, text: str, aspect: str | None) -> str:
        return text

    def _known_words(self, text: str) -> frozenset[str]:
        return frozenset(word for word, _, _ in _core.tokenize(text))

    def _label_column(self, aspect: str | None) -> str:
        return "label"

    # Shared machinery.

    def _top(
        self, texts: _core.Texts, k: int, aspect: str | None
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The codes and probabilities of the k best labels, best first."""
        codes, probabilities = zip(
            *[ranker.top(k) for _, ranker in self._rankers(texts, aspect)], strict=True
        )
        return _join(codes), _join(probabilities)

    def _best(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.int32]:
        return self._top(texts, 1, aspect)[0][:, 0]

    def _top_k_above(
        self, texts: _core.Texts, least: int, most: int, threshold: float, aspect: str | None
    ) -> Lists:
        """Each text's `least` best labels, and up to `most` if they reach the threshold."""
        found = [ranker.top_k_above(least, most, threshold) for _, ranker in self._rankers(texts, aspect)]
        return Lists(*map(_join, zip(*found, strict=True)))

    def _ranks(
        self,
        texts: _core.Texts,
        offsets: NDArray[np.int64],
        codes: NDArray[np.int32],
        threshold: float,
        aspect: str | None,
    ) -> LabelRanks:
        """Of each text's `codes`."""
        found = []
        for rows, ranker in self._rankers(texts, aspect):
            own = offsets[rows.start : rows.stop + 1]
            asked = _core.Targets(own - own[0], codes[own[0] : own[-1]], None, len(self.classes_))
            found.append(ranker.ranks(asked, threshold))
        return LabelRanks(*map(_join, zip(*found, strict=True)))

    @property
    def _allows_empty(self) -> bool:
        return bool(self.settings.get("allow_empty"))

    @cached_property
    def _graded(self) -> bool:
        return bool(self.settings.get("graded"))

    @cached_property
    def _grades(self) -> NDArray[np.float64] | None:
        """The labels as numbers, if they are."""
        numbers = grades.numbers_of(self.classes_.tolist())
        return None if self.multilabel or np.isnan(numbers).any() else numbers

    def _expected(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float64]:
        assert self._grades is not None
        parts = self._parts(texts, len(self.classes_))
        return _join([grades.expected(self._probabilities(part, aspect), self._grades) for _, part in parts])

    def _full_state(self) -> tuple[dict[str, Any], Tensors]:
        metadata, tensors = self._state()
        shared = {
            "kind": self.kind,
            "classes": self.classes_.tolist(),
            "settings": self.settings,
            "multilabel": self.multilabel,
            "history": self.history_,
        }
        return shared | ({"columns": self._columns} if self._columns else {}) | metadata, tensors

    def _write(self, path: str | os.PathLike[str], state: tuple[dict[str, Any], Tensors]) -> None:
        if not self._replica:
            write_model_file(path, *state, self._inputs)

    def _text_names(self, text: Names = TEXT) -> Names:
        """Unless the caller names the texts' columns, those of training come first."""
        return if_present(self._columns.get("text", TEXT)) if text is TEXT else text

    def _open(self, data: Any, *, text: Names = TEXT, **options: Any) -> Dataset:
        return open_dataset(data, text=self._text_names(text), classes=self.classes_, **options)

    def _truth(self, labels: Any, label: Names | None, aspect: str | None) -> Any:
        """The true labels, or where the data has them."""
        if labels is None and label is None and "label" in self._columns:
            return if_present(self._columns["label"])
        column = named(self._label_column(aspect) if label in (None, "") else label)
        if labels is None:
            return column
        return labels.get(column.names[0], labels) if isinstance(labels, Mapping) else labels

    def _check_aspect(self, aspect: str | None) -> None:
        if aspect is not None and not self.takes_aspect:
            raise SettingsError("this model has no aspects: it was trained without keywords")

    def _checked_k(self, k: int, threshold: float) -> int:
        if isinstance(k, bool) or not isinstance(k, numbers.Integral) or not (k >= 1 or k == -1):
            raise SettingsError(f"k must be a whole number of at least 1, or -1 for all labels, not {k!r}")
        if not isinstance(threshold, numbers.Real) or not 0 <= threshold <= 1:
            raise SettingsError(f"threshold must be a number from 0 to 1, not {threshold!r}")
        return len(self.classes_) if k == -1 else min(int(k), len(self.classes_))

    def _batches(self, texts: Any, aspect: str | None) -> Iterator[_core.Texts]:
        """At least one batch, so that no texts give an empty result of the right shape."""
        self._check_aspect(aspect)
        whole = _core.Texts([texts]) if isinstance(texts, str) else as_texts(texts, "texts")
        if whole is not None:
            yield whole
            return
        chunks = (chunk.texts for chunk in self._open(texts).chunks())
        yield next(chunks, _core.Texts([]))
        yield from chunks

    @staticmethod
    def _parts(texts: _core.Texts, width: int) -> Iterator[tuple[slice, _core.Texts]]:
        """Runs of texts for which `width` scores each take little memory."""
        step = max(1, _SCORES_AT_ONCE // width)
        if len(texts) <= step:
            yield slice(0, len(texts)), texts
            return
        for start in range(0, len(texts), step):
            end = min(start + step, len(texts))
            yield slice(start, end), texts.take(np.arange(start, end))

    @cached_property
    def _label_objects(self) -> NDArray[np.object_]:
        return self.classes_.astype(object, copy=False)

    @property
    def _rule(self) -> tuple[int, int, float]:
        """The fewest and the most labels that a text gets, and the probability that those beyond the fewest need."""
        return (
            (int(not self._allows_empty), len(self.classes_), self._threshold)
            if self.multilabel
            else (1, 1, 0.0)
        )

    def _top_labels(self, texts: _core.Texts, k: int, threshold: float, aspect: str | None) -> TopLabels:
        """In parts, between which Ctrl-C is noticed."""
        labels, probabilities = np.empty((len(texts), k), object), np.zeros((len(texts), k), np.float32)
        for rows, part in self._parts(texts, k):
            if threshold:
                counts, codes, found = self._top_k_above(part, 0, k, threshold, aspect)
                shown = np.arange(k) < counts[:, None]
                labels[rows][shown], probabilities[rows][shown] = self._label_objects[codes], found
            else:
                codes, probabilities[rows] = self._top(part, k, aspect)
                labels[rows] = self._label_objects[codes]
        return TopLabels(labels, probabilities)

    def _probability_of(self, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float32]:
        if len(self.classes_) <= MAX_DETAILED_LABELS:
            parts = self._parts(texts, len(self.classes_))
            return np.concatenate([self._probabilities(part, aspect)[:, code] for _, part in parts])
        codes = np.full(len(texts), code, np.int32)
        return self._ranks(texts, np.arange(len(texts) + 1), codes, 0.0, aspect).probabilities

    def _measure(
        self,
        texts: _core.Texts,
        truth: Column,
        meter: Meter,
        probabilities: NDArray[np.float32] | None,
        threshold: float,
        aspect: str | None,
    ) -> None:
        known, (least, most, bar) = meter.known(truth), self._rule
        if probabilities is not None and not self.multilabel:  # Several sigmoids can round to 1, and tie.
            ranker = _core.Ranker(np.ascontiguousarray(probabilities, np.float32))
            ranks = LabelRanks(*ranker.ranks(_core.Targets(*known, None, len(self.classes_)), threshold))
            meter.add(truth, Lists(*ranker.top_k_above(least, most, bar)), ranks, probabilities)
        else:
            decided = self._top_k_above(texts, least, most, bar, aspect)
            meter.add(truth, decided, self._ranks(texts, *known, threshold, aspect), probabilities)

    def _label_lists(self, found: Lists) -> list[list[Any]]:
        return split_by(self.classes_[found.codes], found.counts)

    def _prediction_columns(
        self, texts: _core.Texts, k: int | None, threshold: float, scored: int | None, aspect: str | None
    ) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        if k is None and self._graded:
            columns["prediction"] = self._expected(texts, aspect)
        elif k is None and not self.multilabel:
            codes, scores = self._top(texts, 1, aspect)
            columns["prediction"], columns["probability"] = self.classes_[codes[:, 0]], scores[:, 0]
        else:
            found = self._top_k_above(texts, *(self._rule if k is None else (0, k, threshold)), aspect)
            columns["prediction"] = self._label_lists(found)
            columns["probability"] = split_by(found.probabilities, found.counts)
        if scored is not None:
            columns["score"] = self._probability_of(texts, scored, aspect)
        return columns


def _label_array(classes: Iterable[Any]) -> NDArray[Any]:
    """Numbers of one type get their own dtype. Strings stay objects, which never cuts or pads them."""
    labels = [label.item() if isinstance(label, np.generic) else label for label in classes]
    kinds = set(map(type, labels))
    if not labels or not all(issubclass(kind, str | int | float) for kind in kinds):
        raise ValueError("a model's labels must be strings or numbers")
    if kinds in ({bool}, {float}) or (kinds == {int} and max(map(abs, labels)) < 2**63):
        return np.array(labels)
    return np.array(labels, dtype=object)


def _join(arrays: Sequence[NDArray[Any]]) -> NDArray[Any]:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
