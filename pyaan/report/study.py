"""A model run over a sample of texts: the facts that the page shows."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.model import AAN
from pyaan.base.explanation import Explanation
from pyaan.base.grades import numbers_of, spearman
from pyaan.base.model import Model
from pyaan.data import open_dataset
from pyaan.data.labels import LabelMatcher
from pyaan.errors import DataError, PyaanWarning, SettingsError
from pyaan.report.phrases import Ranking, strongest_features, typical_wording
from pyaan.report.sample import SampledText
from pyaan.scbow.label_errors import suspects
from pyaan.scbow.settings import SCBowSettings
from pyaan.sources.audit import audit

_EXPLAINED_PER_LABEL, _EXPLAINED_IN_ALL = 300, 6000
_RANKED_LABELS = 300
_AUDITED_FEATURES = 4
_TEXTS_TO_JUDGE = 50  # for each label


class Study:
    MATRIX_LABELS = 12
    LISTED = 10  # features, keywords or mistakes
    UNFAMILIAR = 0.05

    def __init__(
        self,
        model: Model,
        sample: tuple[list[SampledText], int],
        has_labels: bool,
        aspect: str | None,
        audits: bool,
        others: Sequence[Model],
    ) -> None:
        self.model, self.aspect, self._others = model, aspect, others
        has_target = isinstance(model, AAN) and (aspect or model.targets_)
        self.target = model._label_column(aspect) if has_target else None
        self.examples, self.all_texts = sample
        self.texts = [example.text for example in self.examples]
        labels = [example.labels for example in self.examples]
        self.scores, self.commonest_labels = None, model.classes_.tolist()
        if has_labels:
            self.scores = model.evaluate(self.texts, labels, aspect=aspect, progress=False)
            per_label = self.scores.per_label
            self.commonest_labels = sorted(per_label, key=lambda label: -per_label[label].support)
        self.audit = None
        if audits:
            sources = [example.source for example in self.examples]
            self.audit = audit(
                self.texts, labels, source=sources, features=_AUDITED_FEATURES, threads=model.threads
            )

        best, probabilities = model.predict_top(
            self.texts, threshold=model._threshold * model._allows_empty, aspect=aspect
        )
        self._predicted, self._confidence = best[:, 0], probabilities[:, 0]
        match = LabelMatcher(model.classes_)
        codes = match(self._predicted).tolist()
        if model._graded:
            self._grades = model.predict_grade(self.texts)
            self.commonest_labels = model.classes_.tolist()
            if self.scores:
                self._errors = np.abs(self._grades - numbers_of(own[0] for own in labels))
        elif not self.scores:
            counts = Counter(self._predicted.tolist())
            self.commonest_labels.sort(key=lambda label: -counts[label])
        self.wrong = np.array(
            [
                bool(true) if code < 0 else code not in match(true)
                for code, true in zip(codes, labels, strict=True)
            ]
        )

    @cached_property
    def _familiarity(self) -> NDArray[np.float32]:
        return np.asarray(self.model.familiarity(self.texts))

    def unfamiliar_share(self) -> float | str:
        """Or why the model cannot tell."""
        try:
            return float(np.mean(self._familiarity < self.UNFAMILIAR))
        except SettingsError as error:
            return str(error)

    def least_familiar_texts(self) -> list[tuple[SampledText, Explanation]]:
        rows = np.argsort(self._familiarity, kind="stable")[: self.LISTED]
        return self._shown(rows[self._familiarity[rows] < self.UNFAMILIAR])

    def wrong_labels(self) -> list[tuple[SampledText, list[Any]]]:
        """With the likelier ones. Cross-validation finds them even in texts that the model has learned by heart."""
        if isinstance(self.model, AAN):  # A bag of words cannot judge one aspect of a text.
            return []
        dataset = open_dataset(self.texts, columns={"label": [example.labels for example in self.examples]})
        settings = SCBowSettings(
            threads=self.model.threads, allow_empty=self.model._allows_empty, graded=False, progress=False
        )
        with warnings.catch_warnings():
            # They are about training, which the user did not ask for.
            warnings.simplefilter("ignore", PyaanWarning)
            try:
                found = suspects(dataset, "label", settings, len(self.texts))
            except DataError:  # Too few texts or labels to train on.
                return []
        # A model of few texts disputes many sound labels, so the reported one must then dispute them too.
        is_reliable = len(self.texts) >= _TEXTS_TO_JUDGE * len(self.commonest_labels)
        disputed = (
            each
            for each in found
            if each.likelier != each.given and (is_reliable or self.wrong[each.position])
        )
        return [(self.examples[each.position], each.likelier) for each in islice(disputed, self.LISTED)]

    def shares(self) -> list[tuple[Any, int, float]]:
        """For each label, how many texts get it, and their mean probability."""
        given = {label: self._confidence[self._predicted == label] for label in self.commonest_labels}
        return [(label, len(found), found.mean() if len(found) else 0) for label, found in given.items()]

    def grade_quantiles(self) -> list[tuple[float, float]]:
        shares = [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]
        return list(zip(shares, np.quantile(self._grades, shares).tolist(), strict=True))

    def correlations(self) -> list[tuple[Model, float | None]]:
        """For each other model, the rank correlation of its grades with this one's."""
        return [(other, spearman(self._grades, other.predict_grade(self.texts))) for other in self._others]

    def agreements(self) -> list[tuple[Model, float, float | None]]:
        """For each other model, the share of texts that get the same label, and Cohen's kappa if it is defined."""
        match, found = LabelMatcher(self.model.classes_), []
        ours = match(self._predicted)
        for other in self._others:
            aspect = (self.aspect or self.target) if other.takes_aspect else None
            top = other.predict_top(
                self.texts, threshold=other._threshold * other._allows_empty, aspect=aspect
            )
            theirs = match(top.labels[:, 0])
            same, chance = (
                np.mean(ours == theirs),
                np.bincount(theirs + 1, minlength=ours.max() + 2)[ours + 1].mean() / len(ours),
            )
            found.append((other, same, (same - chance) / (1 - chance) if chance < 1 else None))
        return found

    def typical_texts(self) -> list[tuple[SampledText, Explanation]]:
        """For each label, texts at even ranks of its probabilities, without the extremes."""
        rows, labels = [], self.commonest_labels[: self.LISTED]
        for label in labels:
            given = np.flatnonzero(self._predicted == label)
            ranked = given[np.argsort(-self._confidence[given], kind="stable")]
            if len(ranked):
                places = np.linspace(0, len(ranked), self.LISTED // len(labels) + 2)[1:-1]
                rows += ranked[np.unique(places.astype(int))].tolist()
        return self._shown(rows)

    def doubtful_texts(self) -> list[tuple[SampledText, Explanation]]:
        return self._shown(self.model.suggest_texts(self.texts, self.LISTED, aspect=self.aspect))

    def confusions(self) -> tuple[list[Any], list[list[int]], list[tuple[Any, Any, int]]]:
        """The labels of the matrix, its counts [true, predicted], and the commonest confusions of all."""
        assert self.scores is not None
        confusion, labels = np.asarray(self.scores.confusion), list(self.scores.per_label)
        counts = np.pad(confusion, [(0, 0), (0, len(labels) - confusion.shape[1])])  # unseen labels' columns
        errors = (counts - np.diag(counts.diagonal())).ravel()
        cells = np.argsort(-errors, kind="stable")[: self.MATRIX_LABELS**2]
        worst = [divmod(cell, len(labels)) for cell in cells.tolist() if errors[cell]]
        shown = list(range(len(labels)))
        if len(shown) > self.MATRIX_LABELS:
            shown = list(dict.fromkeys(chain(*worst, shown)))[: self.MATRIX_LABELS]
        commonest = [
            (labels[true], labels[given], counts[true, given]) for true, given in worst[: self.MATRIX_LABELS]
        ]
        return [labels[index] for index in shown], counts[np.ix_(shown, shown)].tolist(), commonest

    def confident_mistakes(self) -> list[tuple[SampledText, Explanation]]:
        if self.model._graded:
            return self._shown(np.argsort(-self._errors)[: self.LISTED])
        wrong = np.flatnonzero(self.wrong)
        return self._shown(wrong[np.argsort(-self._confidence[wrong], kind="stable")[: self.LISTED]])

    def rankings(self) -> dict[Any, Ranking]:
        """What speaks for each label, in texts that the model gave it, spread over the data."""
        if self.model._graded:
            explained = list(
                map(self._explain, range(0, len(self.texts), len(self.texts) // _EXPLAINED_IN_ALL + 1))
            )
            turned = [
                replace(each, spans=[replace(s, weight=-s.weight) for s in each.spans]) for each in explained
            ]
            return strongest_features({"raise the grade": explained, "lower it": turned}, self.LISTED)
        labels = self.commonest_labels[:_RANKED_LABELS]
        most = min(_EXPLAINED_PER_LABEL, _EXPLAINED_IN_ALL // len(labels))
        given = {label: np.flatnonzero(self._predicted == label) for label in labels}
        of_label = {
            label: list(map(self._explain, rows[:: len(rows) // most + 1])) for label, rows in given.items()
        }
        rank = typical_wording if isinstance(self.model, AAN) else strongest_features
        return rank(of_label, self.LISTED)

    def _shown(self, rows: Iterable[int]) -> list[tuple[SampledText, Explanation]]:
        return [(self.examples[row], self._explain(row)) for row in rows]

    def _explain(self, index: int) -> Explanation:
        options = {"aspect": self.aspect} if self.aspect else {}
        return self.model.explain(self.texts[index], **options)
