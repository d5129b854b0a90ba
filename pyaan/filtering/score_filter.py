"""What decides about each record, and keeps the count."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model import Model
from pyaan.errors import DataError
from pyaan.filtering.scores import label_scores


@dataclass(frozen=True)
class Rule:
    model: Model
    code: int  # of the label that is scored
    aspect: str | None
    above: float | None
    below: float | None
    add: str | None  # the field that gets the score
    skips_bad: bool


class Stopped(Exception):
    pass


class ScoreFilter:
    """For one shard."""

    def __init__(self, rule: Rule, stop: threading.Event) -> None:
        self.rule, self._stop = rule, stop
        self.read = self.kept = self.bad = 0
        self.first_bad = ""
        self.bytes_read = 0  # as stored

    def keep(self, texts: _core.Texts) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The positions of the texts that pass, and their scores."""
        rule, scores = self.rule, np.zeros(0)
        if self._stop.is_set():
            raise Stopped
        if len(texts):
            scores = label_scores(rule.model, texts, rule.code, rule.aspect)
        kept = np.flatnonzero(
            (scores >= (rule.above or 0)) & (scores < (2 if rule.below is None else rule.below))
        )
        self.read, self.kept = self.read + len(texts), self.kept + len(kept)
        return kept, scores[kept]

    def reject(self, error: DataError) -> None:
        """For a bad line."""
        if not self.rule.skips_bad:
            raise DataError(f"{error}. --skip-bad goes on past such lines")
        self.bad, self.first_bad = self.bad + 1, self.first_bad or str(error)

    def without(self, faults: dict[int, DataError], count: int) -> NDArray[np.intp]:
        """Rejects those of `count` records, and returns the positions of the others."""
        for at in sorted(faults):
            self.reject(faults[at])
        return np.delete(np.arange(count), list(faults))
