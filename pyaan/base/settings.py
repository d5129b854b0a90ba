"""The settings that both models take, and the checks that all settings go through."""

import dataclasses
import difflib
import math
import numbers
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from pyaan.data.labels import match_labels
from pyaan.errors import SettingsError

S = TypeVar("S", bound="CommonSettings")

# Unless min_count says otherwise, so many texts must have a word before a model file spells it out.
SHARED_TEXTS = 2


def setting(default: Any, help: str, *, low: float | None = None, high: float | None = None) -> Any:
    """A field with its help text and, for numbers, its inclusive range. None means "chosen from the data"."""
    return dataclasses.field(default=default, metadata={"help": help, "low": low, "high": high})


@dataclass(frozen=True)
class CommonSettings:
    model_name: ClassVar[str] = "this model"

    preset: str | None = setting(None, "a published recipe; other settings override it")
    seed: int = setting(0, "the same data, seed and threads give the same model", low=0, high=2**63 - 1)
    threads: int | None = setting(None, "CPU threads (default and 0: all that the process may use)", low=0)
    device: str = setting("cpu", '"cpu", "cuda" or "cuda:N"')
    epochs: int | None = setting(None, "passes over the labelled texts", low=1, high=100_000)
    dim: int | None = setting(None, "width of the embeddings", low=1, high=10_000)
    lr: float | None = setting(
        None, "learning rate, or by default for SCBow an SVM's C", low=1e-12, high=1e12
    )
    min_count: int | None = setting(None, "leave out words that are rarer than this", low=1, high=2**31 - 1)
    class_weight: str | Mapping[Any, float] | None = setting(None, '"balanced", or a weight for each label')
    adversary: float | None = setting(None, "strength of the adversary; 0 turns it off", low=0, high=1e6)
    vectors: str | None = setting(
        None, "pretrained word vectors: a .vec file or a sentence-transformers model"
    )
    progress: bool | None = setting(None, "show a progress bar (default: only on a terminal)")

    @classmethod
    def from_options(cls: type[S], options: Mapping[str, Any]) -> S:
        """An option that is None takes its default."""
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - set(known):
            close = difflib.get_close_matches(name.lower(), known, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(known)}"
            raise SettingsError(f"{cls.model_name} has no setting {name!r}: {hint}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            if (value := getattr(self, field.name)) is not None:
                object.__setattr__(self, field.name, _checked(field, value))
        object.__setattr__(self, "device", str(self.device))
        if not re.fullmatch(r"cpu|cuda(:\d+)?", self.device):
            raise SettingsError(f'device must be "cpu", "cuda" or "cuda:N", not {self.device!r}')
        self.require_path("vectors")
        if not isinstance(self.class_weight, Mapping):
            self.require_choice("class_weight", ["balanced"], "a weight for each label")

    def require_choice(self, name: str, choices: Collection[str], *others: str) -> None:
        value = getattr(self, name)
        if value is not None and not (isinstance(value, str) and value in choices):
            raise SettingsError(
                f"{name} must be {' or '.join([*map(repr, choices), *others])}, not {value!r}"
            )

    def require_path(self, name: str) -> None:
        """Keeps it as a string."""
        if (value := getattr(self, name)) is None:
            return
        if not (isinstance(value, str | os.PathLike) and os.fspath(value)):
            raise SettingsError(f"{name} must be a name or a path, not {value!r}")
        object.__setattr__(self, name, os.fspath(value))

    def as_dict(self) -> dict[str, Any]:
        """The settings as a model stores them: plain JSON values."""
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        if isinstance(self.class_weight, Mapping):
            values["class_weight"] = {
                str(label): float(weight) for label, weight in self.class_weight.items()
            }
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}


def _checked(field: "dataclasses.Field[Any]", value: Any) -> Any:
    kinds = getattr(field.type, "__args__", (field.type,))
    is_flag = isinstance(value, (bool, np.bool_))
    if kinds[0] is bool:
        if not is_flag:
            raise SettingsError(f"{field.name} must be True or False, not {value!r}")
        return bool(value)
    if kinds[0] not in (int, float):
        return value
    whole = kinds[0] is int
    low, high = field.metadata["low"], field.metadata["high"]
    low, high = -math.inf if low is None else low, math.inf if high is None else high
    if (
        is_flag
        or not isinstance(value, numbers.Integral if whole else numbers.Real)
        or not low <= cast(float, value) <= high
    ):
        limits = f"of at least {low:,}" if high == math.inf else f"from {low:,} to {high:,}"
        raise SettingsError(f"{field.name} must be a {'whole ' * whole}number {limits}, not {value!r}")
    return kinds[0](value)


def whole_number(name: str, value: object, least: int) -> int:
    """Checks an argument that is no setting."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise SettingsError(f"{name} must be a whole number of at least {least:,}, not {value!r}")
    return int(value)


def class_weights(
    class_weight: str | Mapping[Any, float] | None, classes: Collection[Any], counts: NDArray[Any]
) -> NDArray[np.float32]:
    """One weight per class, given how many texts each has. Labels are matched by spelling.

    As in scikit-learn, a weight for every class may come with others: a fold can lack a rare class.
    """
    if class_weight is None:
        return np.ones(len(classes), np.float32)
    if isinstance(class_weight, str):
        balanced: NDArray[np.float64] = counts.sum() / (np.count_nonzero(counts) * np.maximum(counts, 1))
        return balanced.astype(np.float32)
    weights = np.ones(len(classes), np.float32)
    codes = match_labels(class_weight, classes)
    complete = len(set(codes[codes >= 0].tolist())) == len(classes)
    for (label, weight), code in zip(class_weight.items(), codes, strict=True):
        if code < 0 and not complete:
            raise SettingsError(
                f"class_weight names {label!r}, which is not among the labels: if it is only missing from "
                "this data, give a weight for every label"
            )
        if not isinstance(weight, numbers.Real) or not 0 <= float(weight) <= 1e12:
            raise SettingsError(f"class_weight of {label!r} must be a number from 0 to 1e12, not {weight!r}")
        if code >= 0:
            weights[code] = weight
    return weights
