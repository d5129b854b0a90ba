"""SCBow's settings, as the user gave them. recipe.py fills in the rest."""

import numbers
from dataclasses import dataclass
from typing import ClassVar

from pyaan.base.settings import CommonSettings, setting
from pyaan.errors import SettingsError

LONGEST_NGRAM = 16


@dataclass(frozen=True)
class SCBowSettings(CommonSettings):
    model_name: ClassVar[str] = "SCBow"

    word_ngrams: int | None = setting(
        None, "longest run of words that is a feature", low=1, high=LONGEST_NGRAM
    )
    char_ngrams: tuple[int, int] | None = setting(None, "shortest and longest character n-gram; 0 0 for none")
    buckets: int | None = setting(None, "number of hash buckets for n-grams", low=2, high=2**30)
    loss: str | None = setting(None, '"softmax" or "ova" (one against all)')
    multilabel: bool | None = setting(None, "predict a list of labels (default: if a text has several)")
    allow_empty: bool | None = setting(None, "multi-label: no label is an answer, in training and prediction")
    graded: bool | None = setting(
        None, "the labels are numbers on a scale (default: if they are many floats)"
    )
    tokenizer: str | None = setting(None, '"unicode" (lower case, punctuation split off) or "whitespace"')

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_choice("preset", ["fasttext", "paper"])
        self.require_choice("loss", ["softmax", "ova"])
        self.require_choice("tokenizer", ["unicode", "whitespace"])
        if self.allow_empty and (self.loss == "softmax" or self.multilabel is False):
            raise SettingsError(
                "allow_empty needs a multi-label model that scores each label on its own, so it goes with "
                "neither multilabel=False nor loss='softmax'"
            )
        if self.graded and (self.multilabel or self.allow_empty):
            raise SettingsError(
                "a text has one grade, so graded goes with neither multilabel nor allow_empty"
            )
        if self.allow_empty:
            object.__setattr__(self, "loss", "ova")
        if self.vectors and self.preset:
            raise SettingsError(f"preset={self.preset!r} has no pretrained vectors: leave out one of the two")
        if self.char_ngrams is not None:
            object.__setattr__(self, "char_ngrams", _checked_lengths(self.char_ngrams))


def _checked_lengths(pair: object) -> tuple[int, int]:
    if (
        isinstance(pair, tuple | list)
        and len(pair) == 2
        and all(isinstance(n, numbers.Integral) for n in pair)
    ):
        shortest, longest = map(int, pair)
        if shortest == longest == 0 or 1 <= shortest <= longest <= LONGEST_NGRAM:
            return shortest, longest
    raise SettingsError(
        f"char_ngrams must be (shortest, longest), from 1 to {LONGEST_NGRAM}, or (0, 0) for none, not {pair!r}"
    )
