"""Which aspects there are, which have labels, and which are wanted."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pyaan.data import read_keywords
from pyaan.errors import SettingsError
from pyaan.runtime.messages import listed

WHOLE_TEXT = -1  # in place of an aspect's number: every sentence counts the same


@dataclass(frozen=True)
class Task:
    keywords: dict[str, list[str]]
    labelled: list[str]
    targets: list[str]  # empty when the target is a new domain as a whole

    @staticmethod
    def from_arguments(
        label: Any, labels: Any, target: Any, keywords: Any, has_unlabeled: bool, encoding: str | None = None
    ) -> Task:
        is_unnamed = label is None and not isinstance(labels, Mapping)
        if label is None:
            label = list(labels) if isinstance(labels, Mapping) else "label"
        labelled = _names(label, "label")
        if keywords is None:
            if target is not None or len(labelled) > 1:
                raise SettingsError("aspects are told apart by their keywords: pass keywords= as well")
            return Task({}, labelled, [])

        words = read_keywords(keywords, encoding)
        if is_unnamed and label not in words:
            raise SettingsError(
                f"with keywords, label must name the aspect that has labels: one of {listed(words)}"
            )
        if target is not None:
            targets = _names(target, "target")
        elif has_unlabeled:
            targets = []
        else:
            targets = [aspect for aspect in words if aspect not in labelled] or labelled
        task = Task(words, labelled, targets)
        for role, aspects in (("label", labelled), ("target", targets)):
            for aspect in aspects:
                task._require(aspect, role)
        return task

    @property
    def new_domain(self) -> bool:
        return not self.targets

    def number(self, aspect: str | None) -> int:
        """An aspect as native code knows it. None stands for the only target."""
        if aspect is None:
            if len(self.targets) > 1:
                raise SettingsError(
                    f"the model has several targets, {listed(self.targets)}: name one as aspect"
                )
            return self.number(self.targets[0]) if self.targets else WHOLE_TEXT
        if not self.keywords:
            if aspect not in self.labelled:
                raise SettingsError("this model has no aspects: it was trained without keywords")
            return WHOLE_TEXT
        self._require(aspect, "aspect")
        return list(self.keywords).index(aspect)

    def _require(self, aspect: object, role: str) -> None:
        if not isinstance(aspect, str) or aspect not in self.keywords:
            close = difflib.get_close_matches(str(aspect), self.keywords, n=1)
            hint = (
                f"did you mean {close[0]!r}?" if close else f"there are keywords for {listed(self.keywords)}"
            )
            raise SettingsError(f"{role} {aspect!r} has no keywords: {hint}")


def _names(value: Any, role: str) -> list[str]:
    names = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not names or not all(isinstance(name, str) for name in names):
        raise SettingsError(f"{role} must be an aspect's name or a list of them, not {value!r:.60}")
    return list(dict.fromkeys(names))
