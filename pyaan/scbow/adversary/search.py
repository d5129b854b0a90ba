"""Chooses the adversary's strength and when to stop, from the training data alone.

The sources are dealt into two halves, and a pilot model is trained on each. Every text is then new to one
pilot, source and all. A few probe texts are kept from both, so that they are also scored by a pilot that
knows their source but not them: what they gain by that is the leak. A plan's score is its accuracy on the
new sources with the leak turned against it, which is what sources with their labels reversed would get.
"""

import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Column
from pyaan.scbow.adversary.cells import NO_CELL, Cells, SourceLabels, find_source_labels
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.fit import Backend, fit_copy
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import affordable_epochs, sample_size, with_adversary
from pyaan.scbow.weights import Weights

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


_OTHER_SEED = 1 << 62


class Plan(NamedTuple):
    strength: float
    epochs: int  # in all


class Trial(NamedTuple):
    plan: Plan
    score: float  # -inf for a run that diverged
    on_new_sources: float


def oppose(problem: Problem, sources: Column, backend: Backend, progress: bool | None) -> Problem:
    """The problem with an adversary, at the strength and length that suit its sources."""
    recipe = problem.recipe
    source_labels = find_source_labels(sources, problem.labels, problem.text_weights, recipe.seed)
    cells = source_labels.cells()
    if recipe.optimizer == "sgd":
        plan = choose_plan(problem, source_labels, backend, progress)
        return replace(problem, recipe=with_adversary(recipe, *plan), cells=_with_pressure(cells, problem))
    if not cells:
        return problem
    return replace(
        problem, recipe=with_adversary(recipe, recipe.adversary or 0.0, recipe.epochs), cells=cells
    )


def second_run(problem: Problem, backend: Backend, progress: bool | None) -> Weights | None:
    """Each adversary also learns some noise of its own, so the mean of two runs is better than either.
    Tables can only be averaged where no output layer has learned along with them."""
    if not problem.recipe.adversary or problem.weights.output is not None:
        return None
    recipe = replace(problem.recipe, seed=problem.recipe.seed ^ _OTHER_SEED)
    return fit_copy(replace(problem, recipe=recipe), backend, Monitor("training, first run", progress))


def _with_pressure(cells: Cells, problem: Problem) -> Cells:
    """The more a feature keeps to a few sources, the harder the adversary may push it."""
    clustering = _core.source_clustering(problem.examples, cells, len(problem.labels.classes))
    clusters = clustering > 1e-6
    pressure = 1 + problem.recipe.clustering_weight * np.log1p(clustering * clusters)
    return replace(cells, pressure=np.where(clusters, pressure, 0).astype(np.float32))


class Pilots:
    def __init__(
        self, problem: Problem, source_labels: SourceLabels, backend: Backend, progress: bool | None
    ) -> None:
        self._backend, self._progress = backend, progress
        random = np.random.default_rng([problem.recipe.seed, 1])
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
            cells = _with_pressure(source_labels.cells(trains), problem)
            self._halves.append(replace(problem, text_weights=weights * trains, cells=cells))
        others = random.permutation(np.flatnonzero((weights > 0) & ~probe))[:most]
        self._scored = np.union1d(np.flatnonzero(probe), others)
        self._side, self._probe = side[self._scored], probe[self._scored]
        self._weights = weights[self._scored]

    @property
    def can_judge(self) -> bool:
        return int(self._probe.sum()) >= FEWEST_PROBES and all(half.cells for half in self._halves)

    @np.errstate(all="ignore")
    def run(self, plan: Plan) -> Trial:
        margins = np.stack([self._margins(half, plan) for half in self._halves])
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

    def _margins(self, half: Problem, plan: Plan) -> NDArray[np.float64]:
        """For each scored text, the best true label's logit less the best false one's."""
        problem = replace(half, recipe=with_adversary(half.recipe, *plan))
        monitor = Monitor(f"trying strength {plan.strength:.2g}", self._progress)
        weights = fit_copy(problem, self._backend, monitor)
        if weights is None:
            return np.full(len(self._scored), np.nan)
        hidden = _core.hidden_vectors(problem.examples, weights.table, self._scored, problem.threads)
        logits = hidden[:, : weights.width]
        logits = logits if weights.output is None else logits @ weights.output.T
        logits = logits + weights.prior.bias if weights.prior else logits
        truth, least = HeldOut(self._scored, logits).truth(problem.labels), logits.min(1, keepdims=True)
        best_true, best_false = np.where(truth, logits, least).max(1), np.where(truth, least, logits).max(1)
        margins: NDArray[np.float64] = best_true.astype(np.float64) - best_false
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


def choose_plan(
    problem: Problem, source_labels: SourceLabels, backend: Backend, progress: bool | None
) -> Plan:
    """Searches only for what the user left open."""
    recipe, plain = problem.recipe, Plan(0.0, problem.recipe.epochs)
    fixed_strength, fixed_epochs = "adversary" not in recipe.open, "epochs" not in recipe.open
    start = Plan(recipe.adversary or 1.0, plain.epochs if fixed_epochs else USUAL_EPOCHS)
    affordable = plain.epochs if fixed_epochs else affordable_epochs(len(problem.examples.rows))
    agreement = source_labels.agreement()
    if not len(source_labels.cells()) or (not fixed_strength and agreement < LEAST_AGREEMENT):
        logger.info("the source says next to nothing of the label, so the adversary stays off")
        return plain
    if fixed_epochs and fixed_strength:
        return start
    pilots = Pilots(problem, source_labels, backend, progress)
    if not pilots.can_judge:
        logger.info("too few sources or texts to hold some out, so the strength is %g", start.strength)
        return Plan(start.strength, max(start.epochs, affordable))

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
    if not fixed_strength:
        if math.isfinite(first.score):
            best = climb(first, [Plan(strength, start.epochs) for strength in STRONGER], GAIN_TO_STRENGTHEN)
        if best is first:
            best = climb(first, [Plan(strength, start.epochs) for strength in WEAKER], gain)
    if not fixed_epochs:
        longer = [epochs for epochs in LONGER if epochs <= 2 * max(start.epochs, affordable)]
        best = climb(best, [Plan(best.plan.strength, epochs) for epochs in longer], gain)
    if not fixed_strength:
        best = climb(best, [plain], 2 * gain)
    logger.info("chose strength %.2g and %d epochs", *best.plan)
    return best.plan
