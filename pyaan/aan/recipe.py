"""Every choice of a training run: the defaults, the paper's, and a user's settings over either."""

import dataclasses
import math
from dataclasses import dataclass

from pyaan.aan.settings import AANSettings


@dataclass(frozen=True)
class Pooling:
    """A sentence weighs `base + gain * scorer output` in its document. Models store this.

    Both have an entry for a sentence with one of the aspect's keywords, one with only other aspects'
    keywords, and one with none.
    """

    base: tuple[float, ...]
    gain: tuple[float, ...]
    sigmoid: bool  # the scorer's last step; otherwise a ReLU
    eps: float  # added to the divisor, so that a text with nothing relevant pools to nearly zero
    mark_keywords: bool  # one learned vector, shared by all aspects, is added to the aspect's own keywords

    def expected(self) -> list[float]:
        """The weights for a typical scorer output. The n-gram term uses them, as it is fitted apart."""
        return [base + gain / 3 for base, gain in zip(self.base, self.gain, strict=True)]


@dataclass(frozen=True)
class Recipe:
    # Settings of the same names override these.
    epochs: int | None  # None: as many steps as the data's size calls for
    dim: int
    lr: float
    min_count: int
    adversary: float
    hidden: int
    batch_size: int
    reconstruction: float
    transform_penalty: float
    self_training: float
    ngrams: float
    clauses: bool
    exact: bool

    published: bool  # the paper's batch norm, initialisation, loss weights, optimiser and batches
    pooling: Pooling
    fine_tune: bool
    dropout: float
    word_dropout: tuple[float, float]  # on the labelled and the target side
    weight_decay: float
    averaging: float  # the share of the averaged weights that a step keeps

    @property
    def transforms(self) -> bool:
        return self.transform_penalty != math.inf

    def as_settings(self) -> dict[str, object]:
        values = {name: getattr(self, name) for name in _OVERRIDABLE}
        return values if self.transforms else values | {"transform_penalty": "inf"}  # JSON has no infinity


_OVERRIDABLE = [f.name for f in dataclasses.fields(Recipe) if f.name in AANSettings.__dataclass_fields__]

_DEFAULT = Recipe(
    epochs=None,
    dim=100,
    lr=0.005,
    min_count=2,
    adversary=0.1,
    hidden=64,
    batch_size=48,
    reconstruction=0.1,
    transform_penalty=1.0,
    self_training=1.0,
    ngrams=6.0,
    clauses=True,
    exact=False,
    published=False,
    pooling=Pooling(base=(1, 0, 0), gain=(0, 0.02, 0.3), sigmoid=True, eps=0.01, mark_keywords=True),
    fine_tune=False,
    dropout=0.0,
    word_dropout=(0.1, 0.3),
    weight_decay=1.0,
    averaging=0.95,
)

# A new domain pools evenly and has no keywords to mark, and the labelled side should look much the same.
_DEFAULT_FOR_DOMAINS = dataclasses.replace(
    _DEFAULT,
    fine_tune=True,
    pooling=Pooling(base=(1, 0.5, 0.5), gain=(0, 0.01, 0.15), sigmoid=True, eps=0.01, mark_keywords=False),
)

_PAPER = Recipe(
    epochs=20,
    dim=100,
    lr=0.001,
    min_count=3,
    adversary=1.0,
    hidden=150,
    batch_size=64,
    reconstruction=1.0,
    transform_penalty=0.1,
    self_training=0.0,
    ngrams=0.0,
    clauses=False,
    exact=True,
    published=True,
    pooling=Pooling(base=(0, 0, 0), gain=(1, 1, 1), sigmoid=False, eps=1e-7, mark_keywords=False),
    fine_tune=True,
    dropout=0.2,
    word_dropout=(0.0, 0.0),
    weight_decay=2e-5,
    averaging=0.0,
)

_PAPER_FOR_DOMAINS = dataclasses.replace(_PAPER, transform_penalty=10.0)


def choose_recipe(settings: AANSettings, new_domain: bool) -> Recipe:
    if settings.preset == "paper":
        recipe = _PAPER_FOR_DOMAINS if new_domain else _PAPER
    else:
        recipe = _DEFAULT_FOR_DOMAINS if new_domain else _DEFAULT
    given = {name: value for name in _OVERRIDABLE if (value := getattr(settings, name)) is not None}
    return dataclasses.replace(recipe, **given)
