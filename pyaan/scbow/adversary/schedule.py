"""One run of the default source adversary: its rates, its schedule and its native trainer.

docs/method-adversary.md explains the method and gives the evidence for these values.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.runtime.progress import Progress
from pyaan.scbow.adversary.cells import Cells
from pyaan.scbow.backends.native import native_trainer
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import given
from pyaan.scbow.weights import Weights

CHANCE = math.log(_core.LINEUP)
# Smaller steps towards a wider margin than in plain training keep the label's gradient alive, so that it
# moves the weight that the adversary takes away onto other features.
LR, MARGIN = 1.25, 6.0
PENALTY = 4.5  # at strength 1
GATE_START = -4.5  # Nearly closed, so that the adversary opens only the gates that pay.
GATE_RATE = 0.4
GUESS_START = 0.35
GUESS_RATE = 0.05
USUAL_ROUNDS = 3  # the number of adversarial epochs that the rates are meant for
CLUSTERING_WEIGHT = 2.0


class Plan(NamedTuple):
    strength: float
    epochs: int  # in all


class Epoch(NamedTuple):
    first_rate: float
    last_rate: float
    adversarial: bool


@dataclass(frozen=True, eq=False)
class Game:
    """All that a trainer needs for a run. It fills in `problem.weights`."""

    problem: Problem
    cells: Cells
    pressure: NDArray[np.float32]  # per row of the table, a factor on the penalty; with 0 it has no gates
    plan: Plan

    @staticmethod
    def set_up(problem: Problem, cells: Cells, pressure: NDArray[np.float32], plan: Plan) -> Game:
        """At strength 0 the run is plain training, step for step."""
        if plan.strength and problem.weights.features.pooling == "idf" and problem.recipe.loss == "softmax":
            recipe = dataclasses.replace(problem.recipe, lr=given(problem.settings.lr, LR), margin=MARGIN)
            problem = dataclasses.replace(problem, recipe=recipe)
        return Game(problem, cells, pressure, plan)

    @property
    def pretraining(self) -> int:
        return (self.plan.epochs + 2) // 4

    @property
    def penalty(self) -> float:
        return PENALTY * self.plan.strength

    # In a longer run the adversary learns more slowly, or it would end by knowing the texts by heart.
    @property
    def gate_rate(self) -> float:
        return GATE_RATE * self._pace

    @property
    def guess_rate(self) -> float:
        return GUESS_RATE * math.sqrt(self._pace)

    @property
    def _pace(self) -> float:
        return USUAL_ROUNDS / (self.plan.epochs - self.pretraining)

    def schedule(self) -> Iterator[Epoch]:
        """The classifier's rate falls in one line to 0, across the switch."""
        lr, count = self.problem.recipe.lr, self.plan.epochs
        plays = self.plan.strength > 0 and len(self.cells) > 0
        for epoch in range(count):
            yield Epoch(
                lr * (1 - epoch / count), lr * (1 - (epoch + 1) / count), plays and epoch >= self.pretraining
            )


def find_pressure(problem: Problem, cells: Cells) -> NDArray[np.float32]:
    """The more a feature keeps to a few sources, the harder the adversary may push it."""
    clustering = _core.source_clustering(problem.examples, cells, len(problem.labels.classes))
    clusters = clustering > 1e-6
    return np.where(clusters, 1 + CLUSTERING_WEIGHT * np.log1p(clustering * clusters), 0).astype(np.float32)


class GameTrainer(Protocol):
    def run_epoch(self, epoch: Epoch, report: Callable[[int], None], /) -> tuple[float, float]:
        """Returns the label's loss and the adversary's, and leaves the problem's weights up to date."""

    def calibration_texts(self) -> NDArray[np.int64]: ...
    def held_out_logits(self) -> NDArray[np.float32]: ...


MakeTrainer = Callable[[Game], GameTrainer]


def play_aside(game: Game, make_trainer: MakeTrainer, title: str) -> Weights | None:
    """Trains a copy of the game's weights and returns it, or None if the run diverged."""
    start, texts = game.problem.weights, len(game.problem.examples)
    require_memory(2 * start.table.nbytes, "a second table for the source adversary", "lower dim or buckets")
    table = _core.new_table(len(start.table), start.width)
    table[:] = start.table
    weights = dataclasses.replace(
        start, table=table, output=None if start.output is None else start.output.copy()
    )
    trainer = make_trainer(
        dataclasses.replace(game, problem=dataclasses.replace(game.problem, weights=weights))
    )
    with Progress(title, game.plan.epochs * texts, game.problem.settings.progress, " texts") as bar:
        for index, epoch in enumerate(game.schedule()):
            loss, _ = trainer.run_epoch(epoch, partial(_advance, bar, index * texts))
            if not math.isfinite(loss):
                return None
    return weights


def _advance(bar: Progress, before: int, done: int) -> None:
    bar.update(before + done)


class NativeGameTrainer:
    """csrc/scbow/adversary/gated.h on the plain trainer."""

    def __init__(self, game: Game) -> None:
        self._game = game
        self._trainer = native_trainer(game.problem)
        self._adversary: _core.Adversary | None = None

    def run_epoch(self, epoch: Epoch, report: Callable[[int], None], /) -> tuple[float, float]:
        if not epoch.adversarial:
            return self._trainer.run_epoch(epoch.first_rate, epoch.last_rate, report), CHANCE
        adversary = self._adversary = self._adversary or self._make_adversary()
        return self._trainer.run_epoch(epoch.first_rate, epoch.last_rate, report, adversary), adversary.loss

    def calibration_texts(self) -> NDArray[np.int64]:
        return self._trainer.calibration_texts()

    def held_out_logits(self) -> NDArray[np.float32]:
        return self._trainer.held_out_logits()

    def _make_adversary(self) -> _core.Adversary:
        game, problem = self._game, self._game.problem
        gated = int(np.count_nonzero(game.pressure))
        require_memory(
            4 * _core.GATES * gated, f"gating {gated:,} features", "lower buckets or raise min_count"
        )
        return _core.Adversary(
            problem.examples,
            problem.targets(),
            problem.weights.table,
            problem.weights.width,
            game.cells,
            game.pressure,
            strength=game.penalty,
            gate_start=GATE_START,
            gate_rate=game.gate_rate,
            guess_start=GUESS_START,
            guess_rate=game.guess_rate,
            seed=problem.settings.seed,
        )
