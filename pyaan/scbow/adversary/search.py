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
from pyaan.scbow.adversary.cells import NO_CELL, Cells, SourceLabels
from pyaan.scbow.adversary.schedule import Game, MakeTrainer, Plan, find_pressure, play_aside
from pyaan.scbow.calibration import sample_size
from pyaan.scbow.problem import Problem

logger = logging.getLogger(__name__)

USUAL_EPOCHS = 4
# Large data is dealt into more hands than two, while each keeps this many texts, and sources per label.
ENOUGH_TEXTS, ENOUGH_SOURCES = 25_000, 20
PROBE_SHARE = 0.15
FEWEST_PROBES = 30
SOFTNESS = 0.25  # of the margins' spread. Counting near misses in part makes scores much less noisy.
STRONGER, WEAKER = (3.0, 10.0, 30.0, 100.0), (0.3, 0.1, 0.03)
LONGER = (8, 16, 32)
LEAST_AGREEMENT = 0.01
# What a plan must gain to replace the one in hand. Pilots see half of the data, and their new sources have
# one label as the training ones do, which flatters weak plans and long ones where sources leak.
GAIN_TO_STRENGTHEN = 0.002
GAIN_TO_LEAVE = 0.005  # for a weaker or longer plan, times the agreement


class Trial(NamedTuple):
    plan: Plan
    score: float  # -inf for a run that diverged
    on_new_sources: float


@dataclass(frozen=True, eq=False)
class _Half:
    weights: NDArray[np.float32]  # per text, 0 for those that this pilot does not train on
    cells: Cells
    pressure: NDArray[np.float32]


class Pilots:
    def __init__(self, problem: Problem, source_labels: SourceLabels, make_trainer: MakeTrainer) -> None:
        self._problem, self._make_trainer = problem, make_trainer
        random = np.random.default_rng([problem.settings.seed, 1])
        count = len(source_labels.sources)
        weights = np.ones(count, np.float32) if problem.text_weights is None else problem.text_weights
        # A text without a source may come from a held-out one, and would make that look new when it is not.
        weights = weights * (source_labels.sources >= 0)
        cells = source_labels.cells()
        sources = len(np.unique(source_labels.sources[cells.of_text != NO_CELL])) // len(
            problem.labels.classes
        )
        hands = min(int(np.count_nonzero(weights)) // ENOUGH_TEXTS, sources // ENOUGH_SOURCES)
        side = deal_sources(source_labels, random, max(hands, 2))
        weights = weights * (side < 2)
        probe = (cells.of_text != NO_CELL) & (side < 2) & (random.random(count) < PROBE_SHARE)
        most = 2 * sample_size(len(problem.labels.classes))
        probe[random.permutation(np.flatnonzero(probe))[most:]] = False
        self._halves = []
        for half in (0, 1):
            trains = (side == half) & ~probe
            cells = source_labels.cells(trains)
            self._halves.append(_Half(weights * trains, cells, find_pressure(problem, cells)))
        others = random.permutation(np.flatnonzero((weights > 0) & ~probe))[:most]
        self._scored = np.union1d(np.flatnonzero(probe), others)
        self._side, self._probe = side[self._scored], probe[self._scored]
        self._weights = weights[self._scored]

    @property
    def can_judge(self) -> bool:
        return int(self._probe.sum()) >= FEWEST_PROBES and all(len(half.cells) for half in self._halves)

    @np.errstate(all="ignore")
    def run(self, plan: Plan) -> Trial:
        margins = np.stack([self._margins(self._logits(half, plan)) for half in self._halves])
        for half in (0, 1):
            margins[half] /= margins[half, self._side != half].std() + 1e-30
        everyone = np.arange(len(self._scored))
        new, known = margins[1 - self._side, everyone], margins[self._side, everyone]
        leak = np.average((known - new)[self._probe], weights=self._weights[self._probe])
        # A negative leak is a model that learns the sources backwards, which is no better.
        on_new, on_known, score = (self._soft_accuracy(new + shift) for shift in (0, leak, -abs(leak)))
        logger.info(
            "strength %.2g, %d epochs: about %.1f%% on new sources, %.1f%% on known ones, %.1f%% at worst",
            *plan,
            *(100 * value for value in (on_new, on_known, score)),
        )
        return Trial(plan, score if math.isfinite(score) else -math.inf, on_new)

    def _logits(self, half: _Half, plan: Plan) -> NDArray[np.float32]:
        problem = dataclasses.replace(self._problem, text_weights=half.weights)
        game = Game.set_up(problem, half.cells, half.pressure, plan)
        weights = play_aside(game, self._make_trainer, f"trying strength {plan.strength:.2g}")
        if weights is None:
            return np.full((len(self._scored), len(problem.labels.classes)), np.nan, np.float32)
        hidden = _core.hidden_vectors(problem.examples, weights.table, self._scored, problem.threads)
        hidden = hidden[:, : weights.width]
        return hidden if weights.output is None else hidden @ weights.output.T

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


def deal_sources(source_labels: SourceLabels, random: np.random.Generator, hands: int) -> NDArray[np.intp]:
    """Each text's hand. Sources stay whole, and the hands get like shares of each label."""
    _, sources, sizes = np.unique(source_labels.sources, return_inverse=True, return_counts=True)
    # The label of one random text stands for the source's mix.
    label, order = np.zeros(len(sizes), np.int32), random.permutation(len(sources))
    label[sources[order]] = source_labels.labels[order]
    hand = np.empty(len(sizes), np.intp)
    hand[np.lexsort((random.random(len(sizes)), sizes, label))] = np.arange(len(sizes)) % hands
    return hand[sources]


def choose_plan(problem: Problem, source_labels: SourceLabels, make_trainer: MakeTrainer) -> Plan:
    """Searches only for what the user left open."""
    settings, plain = problem.settings, Plan(0.0, problem.recipe.epochs)
    fixed_epochs = settings.epochs is not None or settings.preset is not None
    start = Plan(settings.adversary or 1.0, plain.epochs if fixed_epochs else USUAL_EPOCHS)
    agreement = source_labels.agreement()
    if not len(source_labels.cells()) or (settings.adversary is None and agreement < LEAST_AGREEMENT):
        logger.info("the source says next to nothing of the label, so the adversary stays off")
        return plain
    if fixed_epochs and settings.adversary is not None:
        return start
    pilots = Pilots(problem, source_labels, make_trainer)
    if not pilots.can_judge:
        logger.info("too few sources or texts to hold some out, so the strength is %g", start.strength)
        return Plan(start.strength, max(start.epochs, plain.epochs))

    def climb(best: Trial, plans: Iterable[Plan], least: float) -> Trial:
        for plan in plans:
            trial = pilots.run(plan)
            if trial.score < best.score + least:
                break
            # More epochs are for a model that has not finished learning, which shows on the new sources.
            longer = plan.strength == best.plan.strength
            if longer and trial.on_new_sources < best.on_new_sources + least:
                break
            best = trial
        return best

    best = first = pilots.run(start)
    gain = GAIN_TO_LEAVE * max(agreement, 0)
    if settings.adversary is None:
        if math.isfinite(first.score):
            best = climb(first, [Plan(strength, start.epochs) for strength in STRONGER], GAIN_TO_STRENGTHEN)
        if best is first:
            best = climb(first, [Plan(strength, start.epochs) for strength in WEAKER], gain)
    if not fixed_epochs:
        longer = [epochs for epochs in LONGER if epochs <= 2 * max(start.epochs, plain.epochs)]
        best = climb(best, [Plan(best.plan.strength, epochs) for epochs in longer], gain)
    if settings.adversary is None:
        best = climb(best, [plain], 2 * gain)
    logger.info("chose strength %.2g and %d epochs", *best.plan)
    return best.plan
