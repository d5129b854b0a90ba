"""A trained SCBow model."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.decisions import THRESHOLD
from pyaan.base.explanation import Explanation, Span
from pyaan.base.grades import expected
from pyaan.base.model import Model
from pyaan.base.model_file import Tensors, file_size, unchanged
from pyaan.data.dataset import as_files
from pyaan.data.labels import LabelMatcher
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.machine import thread_count
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.familiarity import FEWEST_HELD_OUT, Familiarity
from pyaan.scbow.shrinking import Saved, parse_size, shrink
from pyaan.scbow.weights import Weights, with_inferred_counts

_PATH_STEPS = 512
_QUICK_TEXTS = 8  # Up to here, even counting the usable CPUs would show in the time.


class SCBow(Model):
    """A linear classifier over a text's words and n-grams."""

    kind: ClassVar[str] = "scbow"

    def __init__(
        self,
        weights: Weights,
        calibration: Calibration,
        classes: Iterable[Any],
        settings: Mapping[str, Any],
        multilabel: bool = False,
        history: Iterable[Mapping[str, Any]] = (),
        texts_seen: int = 0,
        asked_min_count: int | None = None,
        source_verdict: str | None = None,
        threshold: float = THRESHOLD,
        familiarity: Familiarity | None = None,
    ) -> None:
        super().__init__(classes, settings, multilabel, history)
        self._weights, self._calibration, self._texts_seen = weights, calibration, texts_seen
        self._asked_min_count, self._threshold, self._familiarity = asked_min_count, threshold, familiarity
        #: After training with `source=`: whether the adversary was used, and its cost and gain.
        self.source_verdict_ = source_verdict
        self._labels = self.classes_.tolist()

    def predict(self, texts: Any, *, aspect: str | None = None) -> Any:
        """An array with each text's label; for a multi-label model, a list of labels per text."""
        if type(texts) is str and aspect is None and not self.multilabel and not self._graded:
            return self._labels[self._predictor.best(texts)]
        return super().predict(texts, aspect=aspect)

    def explain(self, text: str, label: Any = None) -> Explanation:
        """Each feature's exact share of the score of `label`, which defaults to the predicted one.

        Under a softmax the score is the label's logit less the mean of all logits; otherwise it is the logit.
        For grades, unless `label` names a bin, the shares add up to the grade.
        """
        if not isinstance(text, str):
            raise DataError(f"explain takes one text, not a {type(text).__name__}")
        one = _core.Texts([text])
        if self._graded and label is None:
            direction, start = self._grade_direction(self._logits(one)[0])
            totals = self._contributions(text, direction)
            place = len(text), len(text), "<prior>"
            totals[place] = totals.get(place, 0.0) + start
            spans = [Span(*place, weight) for place, weight in sorted(totals.items())]
            return Explanation(text, self._expected(one, None).item(), None, "grade", spans)
        code = int(self._top(one, 1, None)[0][0, 0] if label is None else self._matcher([label])[0])
        if code < 0:
            raise SettingsError(f"the model has no label {label!r}")
        totals = self._contributions(text, self._direction(code))
        # A calibration that bends has its own slope from 0 to each logit.
        logit = sum(totals.values())
        slope = float(self._calibration.rise(logit) / logit) if logit else self._calibration.slope
        spans = [Span(*place, slope * weight) for place, weight in sorted(totals.items())]
        return Explanation(
            text, self._labels[code], float(self._probability_of(one, code, None)[0]), "contribution", spans
        )

    def familiarity(self, texts: Any) -> Any:
        if not (scale := self._familiarity):
            raise SettingsError(f"this model cannot give familiarity, because {self._why_no_familiarity()}")
        parts = []
        for batch in self._batches(texts, None):
            threads = self._threads_for(batch)
            _, best = self._predictor.ranker(batch, None, threads).top(min(2, len(self._labels)))
            parts.append(scale.rank(best, self._predictor.known_shares(batch, threads)))
        return float(parts[0][0]) if isinstance(texts, str) else np.concatenate(parts)

    def save(
        self,
        path: str | os.PathLike[str],
        *,
        quantize: bool = False,
        max_size: int | str | None = None,
        data: Any = None,
    ) -> Saved:
        """Writes one file. If that fails or is cut off, a file already at `path` stays whole.

        `quantize` stores 8-bit weights. `max_size`, in bytes or as "2MB", does that and also drops the weakest
        features until the file fits. With labelled `data`, the result gives the accuracy before and after.
        The model in memory does not change.
        """
        if files := as_files(data, strings_too=True):
            InputFiles(files.paths).refuse(path)
        data = list(data) if isinstance(data, Iterator) else data  # It is read twice.
        saved = self
        if quantize or max_size is not None:
            limit = None if max_size is None else parse_size(max_size)
            with unchanged(self._weights.table):
                saved = self._with(
                    shrink(self._weights, limit, lambda weights: self._with(weights)._file_size())
                )
        accuracies = [] if data is None else [model.evaluate(data).accuracy for model in (saved, self)]
        state = saved._full_state()
        with unchanged(saved._weights.table):
            self._write(path, state)
        return Saved(file_size(*state), saved._weights.rows, self._weights.rows, *accuracies)

    def _with(self, weights: Weights) -> SCBow:
        other = object.__new__(type(self))
        vars(other).update(
            {
                name: value
                for name, value in vars(self).items()
                if name not in ("_predictor", "_encoder", "_vocabulary")
            }
        )
        other._weights = weights
        if weights.rows < self._weights.rows or len(weights.table) < len(self._weights.table):
            other._familiarity = None  # It no longer knows the words that the held-out texts had.
        return other

    def _why_no_familiarity(self) -> str:
        if self._weights.features.pooling != "idf":
            return (
                "fastText's recipe and the poster's hold out no texts to compare with: train without a preset"
            )
        if self._texts_seen < FEWEST_HELD_OUT:
            return f"it was trained on fewer than {FEWEST_HELD_OUT} texts, too few to compare with"
        return (
            "it has no held-out scores to compare with. Saving with max_size drops them, pyaan 0.2 kept none, "
            f"and they take {FEWEST_HELD_OUT} distinct texts: train it afresh"
        )

    def _file_size(self) -> int:
        return file_size(*self._full_state())

    def _contributions(self, text: str, direction: NDArray[np.float32]) -> dict[tuple[int, int, str], float]:
        """What each feature, by its place and name, adds to the product of the logits with `direction`."""
        features, listed, scale = self._predictor.features(text)
        rows = [row for *_, row in features]
        with unchanged(self._weights.table):
            shares = self._weights.scores_of(rows, direction) * scale
        # A repeated feature may count fewer times than it occurs, and its occurrences then share its weight.
        counted, occurs = Counter(listed.tolist()), Counter(rows)
        shares = shares * np.array([counted[row] / occurs[row] for row in rows])
        # A word and its character n-grams have one span, and are shown as one.
        totals: dict[tuple[int, int, str], float] = {}
        for (start, end, name, _), share in zip(features, shares.tolist(), strict=True):
            totals[start, end, name] = totals.get((start, end, name), 0.0) + share
        if prior := self._weights.prior:
            logits = prior.bias if features else prior.blank_logits
            totals[len(text), len(text), "<prior>"] = float(logits @ direction)
        return totals

    def _grade_direction(self, logits: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
        """The grade's mean gradient on the way from logits of 0 (integrated gradients), and the grade there."""
        assert self._grades is not None
        calibration, path = self._calibration, (np.arange(_PATH_STEPS)[:, None] + 0.5) / _PATH_STEPS * logits
        if calibration.softmax:
            shares = slopes = np.exp(calibration.rise(path - path.max(1, keepdims=True)))
        else:
            shares = calibration.chances(path) + 1e-30
            slopes = shares * (1 - shares)
        gradients = (
            slopes * (self._grades - expected(shares, self._grades)[:, None]) / shares.sum(1, keepdims=True)
        )
        return (calibration.slope * gradients.mean(0)).astype(np.float32), float(self._grades.mean())

    def _direction(self, code: int) -> NDArray[np.float32]:
        """A label's score is the product of the logits with this."""
        direction = np.full(len(self._labels), -self._calibration.softmax / len(self._labels), np.float32)
        direction[code] += 1
        return direction

    def _known_words(self, text: str) -> frozenset[str]:
        """Those of the vocabulary, and those whose character n-grams it nearly all has."""
        shortest, longest = self._weights.features.char_ngrams
        found = Counter(
            feature[:3] for feature in self._predictor.features(text)[0] if feature[0] < feature[1]
        )

        def is_known(word: str, rows: int) -> bool:
            ngrams = sum(max(len(word) + 3 - length, 0) for length in range(shortest, longest + 1))
            return word.encode() in self._vocabulary or bool(longest and rows > max(0.75 * ngrams, 2))

        return frozenset(word for (_, _, word), rows in found.items() if is_known(word, rows))

    @cached_property
    def _vocabulary(self) -> frozenset[bytes]:
        return frozenset(self._weights.words())

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.classes_)

    @cached_property
    def _predictor(self) -> _core.Predictor:
        return self._weights.predictor(thread_count(self.threads))

    @cached_property
    def _encoder(self) -> _core.Predictor:
        return self._weights.predictor(1, hidden=True)

    def _threads_for(self, texts: _core.Texts) -> int:
        return 1 if len(texts) <= _QUICK_TEXTS else thread_count(self.threads)

    def _hidden(self, texts: _core.Texts) -> NDArray[np.float32]:
        return self._encoder.scores(texts, None, self._threads_for(texts))

    def _logits(self, texts: _core.Texts) -> NDArray[np.float32]:
        return self._predictor.scores(texts, None, self._threads_for(texts))

    def _probabilities(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        return self._predictor.scores(texts, self._calibration, self._threads_for(texts))

    def _scores(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        calibration = self._calibration
        scores: NDArray[np.float32] = calibration.rise(self._logits(texts))
        return (
            scores - scores.mean(1, keepdims=True)
            if calibration.softmax
            else scores + np.float32(calibration.shift)
        )

    def _best(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.int32]:
        """The logits have the probabilities' order, and cost less."""
        return self._predictor.ranker(texts, None, self._threads_for(texts)).top(1)[0][:, 0]

    def _rankers(self, texts: _core.Texts, aspect: str | None) -> Iterator[tuple[slice, _core.Ranker]]:
        yield slice(0, len(texts)), self._predictor.ranker(texts, self._calibration, self._threads_for(texts))

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        with unchanged(self._weights.table):
            metadata, tensors = self._weights.state()
        metadata |= {"link": self._calibration._asdict(), "texts_seen": self._texts_seen}
        metadata |= {"asked_min_count": self._asked_min_count, "source_verdict": self.source_verdict_}
        return metadata | {"threshold": self._threshold, "familiarity": self._familiarity}, tensors

    @classmethod
    def _from_state(cls, metadata: dict[str, Any], tensors: Tensors) -> SCBow:
        weights = Weights.from_state(metadata, tensors)
        link = metadata["link"]
        calibration = Calibration(
            bool(link["softmax"]),
            float(link["slope"]),
            float(link["shift"]),
            float(link.get("bend", 0)),
            float(link.get("knee", 1)),
        )
        # Format 1 does not say who chose the count, but its rules never chose more than 3.
        used = metadata["settings"].get("min_count") or 0
        metadata = {
            "asked_min_count": used if used > 3 else None,
            "source_verdict": None,
            "threshold": THRESHOLD,
        } | metadata
        if weights.features.pooling == "idf" and not weights.features.idf_power:
            weights = with_inferred_counts(weights, metadata["texts_seen"], used)
        names = (
            "classes",
            "settings",
            "multilabel",
            "history",
            "texts_seen",
            "asked_min_count",
            "source_verdict",
            "threshold",
        )
        model = cls(weights, calibration, *(metadata[name] for name in names))
        if scale := metadata.get("familiarity"):
            rival, usual, spread, (lowest, *others) = scale
            quantiles = sorted(map(float, [lowest, *others]))
            model._familiarity = Familiarity(float(rival), float(usual), float(spread), quantiles)
        if model._predictor.classes != len(model.classes_):
            raise ValueError("the weights do not fit the labels")
        return model
