"""Chooses the adversary's strength and when to stop, from the training data alone.

The sources are dealt into two halves, and a pilot model is trained on each. Every text is then new to one
pilot, source and all. A few probe texts are kept from both, so that they are also scored by a pilot that
knows their source but not them: what they gain by that is the leak. A plan's score is its accuracy on the
new sources with the leak turned against it, which is what sources with their labels reversed would get.
"""

import dataclasses
import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.machine import require_memory
from pyaan.progress import Progress
from pyaan.scbow.adversary_game import Game, MakeTrainer, Plan, find_pressure
from pyaan.scbow.calibration import sample_size
from pyaan.scbow.problem import HeldOut, Problem
from pyaan.scbow.sources import NO_CELL, Cells, Origins

logger = logging.getLogger(__name__)

USUAL_EPOCHS = 4
PROBE_SHARE = 0.15
SOFTNESS = 0.25  # of the margins' spread. Counting near misses in part makes scores much less noisy.
STRENGTH_FACTOR = 3
STRONGEST, WEAKEST = 3.0**5, 3.0**-2
# What a plan must gain to replace the one in hand. Pilots see half of the data and so favour weak plans.
GAIN_TO_WEAKEN = 0.005
GAIN_TO_GO_ON = 0.002


class Trial(NamedTuple):
    plan: Plan
    score: float
    held_out: HeldOut


@dataclass(frozen=True, eq=False)
class _Half:
    weights: NDArray[np.float32]  # per text, 0 for those that this pilot does not train on
    cells: Cells
    pressure: NDArray[np.float32]


class Pilots:
    def __init__(self, problem: Problem, origins: Origins, make_trainer: MakeTrainer) -> None:
        self._problem, self._make_trainer = problem, make_trainer
        random = np.random.default_rng([problem.settings.seed, 1])
        count = len(origins.sources)
        weights = np.ones(count, np.float32) if problem.text_weights is None else problem.text_weights
        side = deal_sources(origins, random)
        probe = (origins.cells().of_text != NO_CELL) & (random.random(count) < PROBE_SHARE)
        most = 2 * sample_size(len(problem.labels.classes))
        probe[random.permutation(np.flatnonzero(probe))[most:]] = False
        self._halves = []
        for half in (0, 1):
            trains = (side == half) & ~probe
            cells = origins.cells(trains)
            self._halves.append(_Half(weights * trains, cells, find_pressure(problem, cells)))
        others = random.permutation(np.flatnonzero((weights > 0) & ~probe))[:most]
        self._scored = np.union1d(np.flatnonzero(probe), others)
        self._side, self._probe, self._weights = (
            side[self._scored],
            probe[self._scored],
            weights[self._scored],
        )

    @property
    def can_judge(self) -> bool:
        return bool(self._probe.any()) and all(len(half.cells) for half in self._halves)

    def run(self, plan: Plan) -> Trial:
        logits = np.stack([self._logits(half, plan) for half in self._halves])
        margins = np.stack([self._margins(of_half) for of_half in logits])
        for half in (0, 1):
            margins[half] /= margins[half, self._side != half].std() + 1e-30
        everyone = np.arange(len(self._scored))
        new, known = margins[1 - self._side, everyone], margins[self._side, everyone]
        leak = np.average((known - new)[self._probe], weights=self._weights[self._probe])
        # A negative leak is a model that learns the sources backwards, which is no better.
        score = self._soft_accuracy(new - abs(leak))
        logger.info(
            "strength %.2g, %d epochs: about %.1f%% on new sources, %.1f%% on known ones, %.1f%% at worst",
            *plan,
            *(100 * value for value in (self._soft_accuracy(new), self._soft_accuracy(new + leak), score)),
        )
        held_out = HeldOut(self._scored, logits[1 - self._side, everyone])
        return Trial(plan, score if math.isfinite(score) else -math.inf, held_out)

    def _logits(self, half: _Half, plan: Plan) -> NDArray[np.float32]:
        start = self._problem.weights
        require_memory(
            2 * start.table.nbytes,
            "choosing the adversary's strength",
            "lower dim, or set adversary and epochs",
        )
        table = _core.new_table(len(start.table), start.width)
        table[:] = start.table
        output = None if start.output is None else start.output.copy()
        weights = dataclasses.replace(start, table=table, output=output)
        problem = dataclasses.replace(self._problem, weights=weights, text_weights=half.weights)
        game = Game(problem, half.cells, half.pressure, plan)
        trainer, texts = self._make_trainer(game), len(problem.examples)
        with Progress(
            f"trying strength {plan.strength:.2g}", plan.epochs * texts, problem.settings.progress
        ) as bar:
            for index, epoch in enumerate(game.schedule()):
                trainer.run_epoch(epoch, lambda done, before=index * texts: bar.update(before + done))  # type: ignore[misc]
        hidden = _core.hidden_vectors(problem.examples, table, self._scored, problem.threads)[
            :, : start.width
        ]
        with np.errstate(all="ignore"):
            return hidden if output is None else hidden @ output.T

    def _margins(self, logits: NDArray[np.float32]) -> NDArray[np.float64]:
        """The best true label's logit less the best false one's."""
        labels = self._problem.labels
        starts = labels.offsets[self._scored]
        counts = labels.offsets[self._scored + 1] - starts
        firsts = np.cumsum(counts) - counts
        owners = np.repeat(np.arange(len(counts)), counts)
        codes = labels.codes[np.arange(len(owners)) + (starts - firsts)[owners]]
        false = logits.copy()
        false[owners, codes] = logits.min(1)[owners]
        margins: NDArray[np.float64] = np.maximum.reduceat(logits[owners, codes], firsts).astype(
            np.float64
        ) - false.max(1)
        return margins

    def _soft_accuracy(self, margins: NDArray[np.float64]) -> float:
        return float(np.average(0.5 + 0.5 * np.tanh(0.85 * margins / SOFTNESS), weights=self._weights))


def deal_sources(origins: Origins, random: np.random.Generator, hands: int = 2) -> NDArray[np.intp]:
    """Each text's hand. Sources stay whole, and the hands get like shares of each label."""
    sources = origins.sources.astype(np.int64)
    missing = sources < 0
    sources[missing] = -1 - np.arange(np.count_nonzero(missing))
    _, sources, sizes = np.unique(sources, return_inverse=True, return_counts=True)
    # The label of one random text stands for the source's mix.
    label, order = np.zeros(len(sizes), np.int32), random.permutation(len(sources))
    label[sources[order]] = origins.labels[order]
    hand = np.empty(len(sizes), np.intp)
    hand[np.lexsort((random.random(len(sizes)), sizes, label))] = np.arange(len(sizes)) % hands
    return hand[sources]


def choose_plan(problem: Problem, origins: Origins, make_trainer: MakeTrainer) -> tuple[Plan, HeldOut | None]:
    """Searches only for what the user left open. Also returns the chosen plan's logits on new sources."""
    settings = problem.settings
    fixed_epochs = settings.epochs is not None or settings.preset is not None
    plan = Plan(settings.adversary or 1.0, problem.recipe.epochs if fixed_epochs else USUAL_EPOCHS)
    pilots = Pilots(problem, origins, make_trainer)
    if not pilots.can_judge:
        logger.info(
            "there are too few sources to hold some out, so the adversary's strength is %g", plan.strength
        )
        return plan if fixed_epochs else plan._replace(epochs=max(plan.epochs, problem.recipe.epochs)), None

    def climb(best: Trial, plans: Iterable[Plan], gain: float) -> Trial:
        for plan in plans:
            trial = pilots.run(plan)
            if trial.score < best.score + gain:
                break
            best = trial
        return best

    best = first = pilots.run(plan)
    if settings.adversary is None:
        stronger = (Plan(s, plan.epochs) for s in _steps(plan.strength, STRENGTH_FACTOR, STRONGEST))
        weaker = (Plan(s, plan.epochs) for s in _steps(plan.strength, 1 / STRENGTH_FACTOR, WEAKEST))
        best = climb(first, stronger, GAIN_TO_GO_ON)
        if best is first:
            best = climb(first, weaker, GAIN_TO_WEAKEN)
        if best.plan.strength < plan.strength:
            best = climb(best, [Plan(0, plan.epochs)], GAIN_TO_WEAKEN)
    if not fixed_epochs:
        longest = 2 * max(plan.epochs, problem.recipe.epochs)
        best = climb(
            best, [Plan(best.plan.strength, int(e)) for e in _steps(plan.epochs, 2, longest)], GAIN_TO_GO_ON
        )
    logger.info("chose strength %.2g and %d epochs", *best.plan)
    return best.plan, best.held_out


def _steps(start: float, factor: float, limit: float) -> list[float]:
    return [start * factor**step for step in range(1, int(math.log(limit / start, factor) + 1e-9) + 1)]
