"""What the user asked for: models that each score the records that the one before kept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model import Model
from pyaan.data.names import Name
from pyaan.data.request import Request
from pyaan.filtering.scores import label_scores


@dataclass(frozen=True)
class Step:
    """Its score is the grade, or the probability of the label `code`, or else that of the likeliest label."""

    name: str  # the model's, as it was given
    model: Model
    aspect: str | None
    code: int | None
    grade: bool
    above: float | None
    below: float | None
    top: float | None
    per: Name | None
    add: str | None  # the field that gets the score
    add_label: str | None

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The lowest and the highest score that there can be."""
        grades = self.model._grades if self.grade else None
        return (0.0, 1.0) if grades is None else (float(grades.min()), float(grades.max()))

    @property
    def score(self) -> str | None:
        """The label that is scored, as the model spells it."""
        return None if self.code is None else str(self.model.classes_[self.code])

    def judge(self, texts: _core.Texts) -> tuple[NDArray[np.float64], dict[str, NDArray[Any]]]:
        """The scores, and the cells of the fields that it adds."""
        added = {}
        if self.add_label:
            codes, probabilities = self.model._top(texts, 1, self.aspect)
            added[self.add_label] = self.model.classes_[codes[:, 0]]
        if self.grade:
            scores = self.model.predict_grade(texts, aspect=self.aspect).astype(np.float64)
        elif self.code is not None:
            scores = label_scores(self.model, texts, self.code, self.aspect)
        else:
            scores = probabilities[:, 0].astype(np.float64)
        return scores, added | ({self.add: scores} if self.add else {})

    def within_bounds(self, scores: NDArray[np.float64]) -> NDArray[np.bool_]:
        low = -np.inf if self.above is None else self.above
        return (scores >= low) & (scores < (np.inf if self.below is None else self.below))


class Job(NamedTuple):
    steps: list[Step]
    request: Request  # Its `others` are the records' own fields by which steps group them.
    skips_bad: bool

    @property
    def added(self) -> dict[str, np.dtype[Any]]:
        """The fields that kept records get, in order."""
        return {
            name: dtype
            for step in self.steps
            for name, dtype in ((step.add_label, step.model.classes_.dtype), (step.add, np.dtype(float)))
            if name
        }
