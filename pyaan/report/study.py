"""A model run over a sample of labelled texts: the facts that the page shows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyaan.auditing import audit
from pyaan.data import Dataset
from pyaan.data.labels import LabelMatcher
from pyaan.explanation import Explanation
from pyaan.model import Model
from pyaan.report.sample import Example, read_sample

_EXPLAINED_PER_LABEL = 300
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
        """Those that the most texts have, kept in the model's order."""
        scores = self.scores.per_label
        chosen = set(sorted(scores, key=lambda label: -scores[label].support)[:count])
        return [label for label in scores if label in chosen]

    def confident_mistakes(self, count: int) -> list[tuple[Example, Explanation]]:
        wrong = np.flatnonzero(self.wrong)
        surest = wrong[np.argsort(-self._confidence[wrong], kind="stable")[:count]]
        return [(self.examples[index], self._explain(index)) for index in surest]

    def explanations_of(self, label: Any) -> list[Explanation]:
        """Of texts that the model gave this label, spread over the data."""
        given = np.flatnonzero(self._predicted == label)
        return [self._explain(index) for index in given[:: len(given) // _EXPLAINED_PER_LABEL + 1]]

    def _explain(self, index: int) -> Explanation:
        options = {"aspect": self.aspect} if self.aspect else {}
        return self.model.explain(self.texts[index], **options)
