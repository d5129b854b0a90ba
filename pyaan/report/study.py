"""A model run over a sample of labelled texts: the facts that the page shows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyaan.base.explanation import Explanation
from pyaan.base.model import Model
from pyaan.data import Dataset
from pyaan.data.labels import LabelMatcher
from pyaan.report.sample import SampledText, read_sample
from pyaan.sources.audit import audit

_EXPLAINED_PER_LABEL, _EXPLAINED_IN_ALL = 300, 6000
_AUDITED_FEATURES = 4


class Study:
    def __init__(self, model: Model, dataset: Dataset, aspect: str | None, audits: bool) -> None:
        self.model, self.aspect = model, aspect
        self.examples, self.labelled_texts = read_sample(dataset)
        self.texts = [example.text for example in self.examples]
        labels = [example.labels for example in self.examples]
        self.scores = model.evaluate(self.texts, labels, aspect=aspect, progress=False)
        self.audit = None
        if audits:
            sources = [example.source for example in self.examples]
            self.audit = audit(
                self.texts, labels, source=sources, features=_AUDITED_FEATURES, threads=model.threads
            )

        best, probabilities = model.predict_top(self.texts, aspect=aspect)
        self._predicted, self._confidence = best[:, 0], probabilities[:, 0]
        match = LabelMatcher(model.classes_)
        codes = match(self._predicted).tolist()
        self.wrong = np.array([code not in match(true) for code, true in zip(codes, labels, strict=True)])

    def commonest_labels(self, count: int) -> list[Any]:
        scores = self.scores.per_label
        return sorted(scores, key=lambda label: -scores[label].support)[:count]

    def confident_mistakes(self, count: int) -> list[tuple[SampledText, Explanation]]:
        wrong = np.flatnonzero(self.wrong)
        surest = wrong[np.argsort(-self._confidence[wrong], kind="stable")[:count]]
        return [(self.examples[index], self._explain(index)) for index in surest]

    def explanations_by_label(self, labels: list[Any]) -> dict[Any, list[Explanation]]:
        """Of texts that the model gave each label, spread over the data."""
        most = min(_EXPLAINED_PER_LABEL, _EXPLAINED_IN_ALL // len(labels))
        given = {label: np.flatnonzero(self._predicted == label) for label in labels}
        return {
            label: list(map(self._explain, rows[:: len(rows) // most + 1])) for label, rows in given.items()
        }

    def _explain(self, index: int) -> Explanation:
        options = {"aspect": self.aspect} if self.aspect else {}
        return self.model.explain(self.texts[index], **options)
