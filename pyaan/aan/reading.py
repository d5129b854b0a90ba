"""How a model reads text: where clauses end, and which words negate a keyword."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from pyaan.data import read_keywords
from pyaan.errors import SettingsError
from pyaan.runtime.messages import listed

# In the order of csrc/aan/negations.h's Kind.
_ENGLISH = {
    "before": "no, not, without, never, neither, nor, cannot, can't, couldn't, don't, doesn't, didn't, won't,"
    " wouldn't, hardly, negative for, free of, free from, clear of, absence of, lack of, absent, denies, denied,"
    " deny, resolution of, resolved, ruled out, there is not, there are not",
    "after": "is not, are not, was not, were not, isn't, aren't, wasn't, weren't, not seen, not identified,"
    " not present, not found, not detected, absent, negative, resolved, ruled out, no longer, : no, : none, : not",
    "beside": "normal, unremarkable",
    "until": "but, however, although, though, yet, except, apart from, aside from, other than, whereas, while,"
    " which, there is, there are, positive for",
    "ignore": "not only, no doubt, no change, no significant change, no interval change, without change,"
    " without significant change, not changed, not significantly changed, no increase, not excluded,"
    " not be excluded, cannot be excluded, cannot exclude, not exclude, not ruled out, not be ruled out,"
    " cannot be ruled out, cannot rule out, not resolved, gram negative, gram-negative",
    "last_item": "or, nor, and",
    "verb": "is, are, was, were, has, have, had, will, would, 's",
}
_COMMAS = [",", "\uff0c", "\u3001", "\u060c"]


@dataclass(frozen=True)
class ReadingRules:
    """Models store this. One of format 1 has no negations, no wildcards and an older sentence splitter."""

    format: int
    clauses: bool
    negations: dict[str, list[str]]

    def phrases(self) -> list[list[str]]:
        return [*(self.negations.get(kind, []) for kind in _ENGLISH), _COMMAS] if self.negations else []


def read_negations(given: Any) -> dict[str, list[str]]:
    """None is English. A list holds words that stand before what they negate; a mapping or file has any kinds."""
    if given is None:
        return read_keywords({kind: words.split(", ") for kind, words in _ENGLISH.items()})
    if not isinstance(given, str | os.PathLike | Mapping):
        if not isinstance(given, Iterable):
            raise SettingsError(f"negations must be a list of words, a mapping or a file, not {given!r}")
        given = {"before": list(given)}
    if isinstance(given, Mapping):
        given = {kind: words for kind, words in given.items() if words}
        if not given:
            return {}
    negations = {kind.lower().replace(" ", "_"): words for kind, words in read_keywords(given).items()}
    if unknown := negations.keys() - _ENGLISH.keys():
        raise SettingsError(f"negations has no kind {listed(unknown)}: it takes {', '.join(_ENGLISH)}")
    return negations
