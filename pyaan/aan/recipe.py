"""Every choice of a training run: the defaults, the presets, and a user's settings over them."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from pyaan.aan.settings import AANSettings

# The same for every recipe.
VECTOR_LENGTH = 3.0
HELPERS_PER_TARGET = 3  # in self-training, other unlabelled aspects together weigh at most this many targets
SURE_SHARE = 0.7  # of the texts that the model gives to a class, self-training keeps the surest
LEAST_SHARE = 0.02  # of the candidates, for a class that is hardly predicted
# Where the relevance loss takes all sentences, how much one with no keyword counts as irrelevant. Without it, the
# scorer would share such sentences out among the aspects, and a lone aspect would have no negatives at all.
DOUBTFUL_NEGATIVE = 0.1
STEPS_TO_ADAPT = 5000  # with fewer, an adversary alone has not settled on the authors' own tasks
_WARM_UP_SHARE = 0.5
_ROUNDS = 4  # of self-training; with more, the model drifts from the label towards the topic
_LEAST_STEPS, _MOST_STEPS = 260, 10_000
_LEAST_ADVERSARIAL_STEPS = 1500


@dataclass(frozen=True)
class SentencePooling:
    """A sentence weighs `base + gain * scorer output` in its document. Models store this.

    Both have an entry for a sentence with one of the aspect's keywords, one with only other aspects'
    keywords, one with none, and another aspect's part of a clause that it shares with this one.
    """

    base: tuple[float, ...]
    gain: tuple[float, ...]
    sigmoid: bool  # the scorer's last step; a ReLU only in format 1 models of the paper's preset
    eps: float  # added to the divisor, so that a text with nothing relevant pools to nearly zero
    mark_keywords: bool  # one learned vector, shared by all aspects, is added to the aspect's own keywords

    def expected(self) -> list[float]:
        """The weights for a typical scorer output. The n-gram term uses them, as it is fitted apart."""
        return [base + gain / 3 for base, gain in zip(self.base, self.gain, strict=True)]


@dataclass(frozen=True)
class AANRecipe:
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

    # The network.
    negates: bool  # whether negating words join lists and mark keywords
    pooling: SentencePooling
    batch_norm: bool
    stable: bool  # which adversary
    detached_relevance: bool  # the scorer learns from the keywords alone, and cannot serve the adversary
    initialisation: Literal["fan in", "wider side"]
    fine_tune: bool
    dropout: float
    word_dropout: tuple[float, float]  # on the labelled and the target side

    # The batches.
    class_balance: str | Mapping[Any, float] | None = dataclasses.field(
        repr=False
    )  # or the user's class_weight
    alternating_batches: bool  # every second step has no labels, and each epoch is a stage
    raw_target_side: bool  # otherwise the model's own labels balance its classes, even without self-training

    # The loss and the optimiser.
    label_weight: float
    relevance_loss: Literal["keywords only", "all sentences"]
    optimiser: Literal["Adam", "AdamW"]
    weight_decay: float
    annealing: float  # the exponent of the learning rate's decay
    averaging: float  # the share of the averaged weights that a step keeps
    # On the logits of aspects without labels. The network and the n-gram term each fit the whole label, and
    # self-training confirms both, so their sum is too sure.
    target_slope: float
    stages_per_refit: int = 1  # of the n-gram term

    # The stable adversary's remedies. 0 turns one off.
    marginal_until: float = 0.4  # the share of the run by which the marginal discriminator has faded out
    entropy: float = 0.2
    least_share: float = 0.2  # of an even share: a target class that is predicted less often is penalised

    @property
    def transforms(self) -> bool:
        return self.transform_penalty != math.inf

    @property
    def relabels(self) -> bool:
        return bool(self.self_training or (self.adversary and not self.raw_target_side))

    @property
    def loss_weights(self) -> dict[str, float]:
        return {
            "reconstruction": self.reconstruction,
            "relevance": 1.0,
            "transformation": self.transform_penalty,
            "label": self.label_weight,
            "self_training": self.self_training,
            "adversary": 0.4,
            "marginal_adversary": 0.4,
            "entropy": self.entropy,
            "class_floor": 0.15,
        }

    def initial_bound(self, inputs: int, outputs: int, window: int = 1) -> float:
        """A layer's weights start uniform between this and its negative."""
        return math.sqrt(
            1 / (window * inputs) if self.initialisation == "fan in" else 3 / max(inputs, outputs)
        )

    def schedule(self, progress: float) -> tuple[float, float]:
        """The adversary's strength and the learning rate, after Ganin and Lempitsky. `progress` runs from 0 to 1."""
        return self.adversary * math.tanh(5 * progress), self.lr * (1 + 10 * progress) ** -self.annealing

    def steps_per_epoch(self, labelled_texts: int) -> int:
        return math.ceil(labelled_texts / self.batch_size) * (2 if self.alternating_batches else 1)

    def stage_steps(self, per_epoch: int) -> list[int]:
        if self.alternating_batches:
            return [per_epoch] * (self.epochs or max(2, math.ceil(_LEAST_ADVERSARIAL_STEPS / per_epoch)))
        total = (
            self.epochs * per_epoch if self.epochs else max(_LEAST_STEPS, min(per_epoch // 2, _MOST_STEPS))
        )
        ends = np.linspace(_WARM_UP_SHARE * total, total, _ROUNDS + 1).round().astype(int)
        return [int(steps) for steps in np.diff(ends, prepend=0) if steps]

    def as_settings(self) -> dict[str, object]:
        values = {name: getattr(self, name) for name in _OVERRIDABLE}
        return values if self.transforms else values | {"transform_penalty": "inf"}  # JSON has no infinity


_OVERRIDABLE = [f.name for f in dataclasses.fields(AANRecipe) if f.name in AANSettings.__dataclass_fields__]

_DEFAULT = AANRecipe(
    epochs=None,
    dim=100,
    lr=0.005,
    min_count=2,
    adversary=0.0,
    hidden=64,
    batch_size=48,
    reconstruction=0.0,
    transform_penalty=math.inf,
    self_training=1.0,
    ngrams=6.0,
    clauses=True,
    exact=False,
    pooling=SentencePooling(
        base=(1, 0, 0, 0.35), gain=(0, 0.1, 0.6, 0), sigmoid=True, eps=0.01, mark_keywords=True
    ),
    negates=True,
    batch_norm=False,
    stable=False,
    detached_relevance=False,
    initialisation="fan in",
    fine_tune=False,
    dropout=0.0,
    word_dropout=(0.2, 0.35),
    class_balance="balanced",
    alternating_batches=False,
    raw_target_side=False,
    label_weight=1.0,
    relevance_loss="all sentences",
    optimiser="AdamW",
    weight_decay=1.0,
    annealing=0.0,
    averaging=0.95,
    target_slope=0.4,
)

# A new domain pools evenly and has no keywords to mark, and the labelled side should look much the same.
_DEFAULT_FOR_DOMAINS = dataclasses.replace(
    _DEFAULT,
    ngrams=12.0,
    stages_per_refit=2,
    clauses=False,
    fine_tune=True,
    word_dropout=(0.1, 0.3),
    pooling=SentencePooling(
        base=(1, 0.5, 0.5, 0.65), gain=(0, 0.01, 0.15, 0), sigmoid=True, eps=0.01, mark_keywords=False
    ),
)

_PAPER = AANRecipe(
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
    pooling=SentencePooling(base=(0,) * 4, gain=(1,) * 4, sigmoid=True, eps=1e-7, mark_keywords=False),
    negates=False,
    batch_norm=True,
    stable=False,
    detached_relevance=False,
    initialisation="wider side",
    fine_tune=True,
    dropout=0.2,
    word_dropout=(0.0, 0.0),
    class_balance=None,
    alternating_batches=True,
    raw_target_side=True,
    label_weight=2.0,  # since only every second step has labels
    relevance_loss="keywords only",
    optimiser="Adam",
    weight_decay=2e-5,
    annealing=0.75,
    averaging=0.0,
    target_slope=1.0,
)

# At the paper's width and length, the network learns a few thousand labelled texts by heart.
_STABLE = dataclasses.replace(
    _PAPER,
    stable=True,
    detached_relevance=True,
    reconstruction=0.1,
    averaging=0.99,
    epochs=None,
    lr=0.002,
    hidden=48,
    batch_size=32,
    exact=False,
    class_balance="balanced",
)
# For an aspect, and for a new domain.
_RECIPES = {
    None: (_DEFAULT, _DEFAULT_FOR_DOMAINS),
    "paper": (_PAPER, dataclasses.replace(_PAPER, transform_penalty=10.0)),
    "stable": (_STABLE, dataclasses.replace(_STABLE, transform_penalty=10.0, lr=0.004)),
}


def choose_recipe(settings: AANSettings, new_domain: bool) -> AANRecipe:
    recipe = _RECIPES[settings.preset][new_domain]
    given = {name: value for name in _OVERRIDABLE if (value := getattr(settings, name)) is not None}
    if settings.class_weight is not None:
        given["class_balance"] = settings.class_weight
    return dataclasses.replace(recipe, **given)
