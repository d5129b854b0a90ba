"""What a user can set on the AAN. Whatever is left as None comes from the recipe."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

from pyaan.aan.reading import read_negations
from pyaan.base.settings import CommonSettings, setting
from pyaan.data.columns import plain
from pyaan.errors import SettingsError


@dataclass(frozen=True)
class AANSettings(CommonSettings):
    model_name: ClassVar[str] = "the AAN"

    unmentioned: str | int | float | bool | None = setting(
        None, "the label of texts that never mention the aspect (default: learned)"
    )
    hidden: int | None = setting(None, "filters, and width of the hidden layers", low=1, high=4096)
    batch_size: int | None = setting(None, "texts on each side of a step", low=1, high=65_536)
    reconstruction: float | None = setting(None, "weight of the word reconstruction loss", low=0, high=1e6)
    transform_penalty: float | None = setting(
        None, "pull of the transformation towards the identity; inf removes the layer", low=0
    )
    self_training: float | None = setting(
        None, "weight of the model's own surest labels for the target; 0 turns it off", low=0, high=100
    )
    ngrams: float | None = setting(
        None, "weight of the linear word and bigram term; 0 turns it off", low=0, high=100
    )
    clauses: bool | None = setting(None, 'also split sentences at commas, semicolons and "but"')
    negations: str | Iterable[str] | None = setting(
        None, "a file, list or mapping of negating words (default: English ones)"
    )
    exact: bool | None = setting(None, "drop out and reconstruct token by token, not by cheaper estimates")
    checkpoint: str | None = setting(None, "a file that keeps the run's progress, and from which it resumes")

    def __post_init__(self) -> None:
        if isinstance(self.transform_penalty, str) and self.transform_penalty == "inf":  # as models store it
            object.__setattr__(self, "transform_penalty", math.inf)
        super().__post_init__()
        self.require_choice("preset", ["paper", "stable"])
        self.require_path("checkpoint")
        if isinstance(self.negations, Iterator):  # It is read more than once.
            object.__setattr__(self, "negations", list(self.negations))
        if self.unmentioned is not None:
            label = plain(self.unmentioned)
            if label is None or isinstance(self.unmentioned, list | tuple | set | dict):
                raise SettingsError(f"unmentioned must be one label, not {self.unmentioned!r}")
            object.__setattr__(self, "unmentioned", label)

    def as_dict(self) -> dict[str, Any]:
        values = super().as_dict()
        if self.negations is not None:
            values["negations"] = read_negations(self.negations)
        return values
