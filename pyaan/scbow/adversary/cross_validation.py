"""Estimates what a schedule would score on known, new and reversed sources, from the training data alone.

The sources are dealt into two folds, and a model is trained on each. Every text is then new to one model,
source and all. A few probe texts are kept from both, so that they are also scored by a model that
knows their source but not them: what they gain by that is the leak. Turned against the new sources, it gives
what sources with their labels reversed would get. Each label counts the same, or a model that had forgotten
everything but the commonest would look sound.
"""

from __future__ import annotations

import logging
import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.scbow.adversary.constants import CLUSTERING_WEIGHT, COST
from pyaan.scbow.adversary.source_groups import NO_GROUP, SourceGroups, SourceLabels
from pyaan.scbow.fit import Backend, fit_copy
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import Recipe

logger = logging.getLogger(__name__)

# Large data is dealt into more folds than two, while each keeps this many texts, and sources per label.
ENOUGH_TEXTS, ENOUGH_SOURCES = 25_000, 20
PROBE_SHARE = 0.15
FEWEST_PROBES, MOST_PROBES = 30, 8192
SOFTNESS = 0.25  # of the margins' spread. Counting near misses in part makes scores much less noisy.


class Schedule(NamedTuple):
    strength: float
    epochs: int  # in all


class Trial(NamedTuple):
    """Balanced accuracies."""

    schedule: Schedule
    score: float  # on reversed sources; -inf for a run that diverged
    on_new_sources: float
    on_known_sources: float


def with_adversary(recipe: Recipe, strength: float, epochs: int) -> Recipe:
    """At strength 0 the run is plain training, on the features that the recipe has."""
    if strength and recipe.optimizer == "dual":
        recipe = recipe.choosing(lr=COST)
    return replace(
        recipe, adversary=strength, epochs=epochs, open=recipe.open - {"epochs"} if strength else recipe.open
    )


def with_penalty_weights(groups: SourceGroups, problem: Problem) -> SourceGroups:
    """The more a feature keeps to a few sources, the harder the adversary may push it."""
    clustering = _core.source_clustering(problem.examples, groups, len(problem.labels.classes))
    clusters = clustering > 1e-6
    penalty_weight = 1 + CLUSTERING_WEIGHT * np.log1p(clustering * clusters)
    return replace(groups, penalty_weight=np.where(clusters, penalty_weight, 0).astype(np.float32))


class SourceCrossValidation:
    def __init__(
        self, problem: Problem, source_labels: SourceLabels, backend: Backend, progress: bool | None
    ) -> None:
        self._backend, self._progress = backend, progress
        random = np.random.default_rng([problem.recipe.seed, 1])
        count = len(source_labels.sources)
        weights = np.ones(count, np.float32) if problem.text_weights is None else problem.text_weights
        # A text without a source may come from a held-out one, and would make that look new when it is not.
        weights = weights * (source_labels.sources >= 0)
        groups = source_labels.groups()
        sources = len(np.unique(source_labels.sources[groups.of_text != NO_GROUP])) // len(
            problem.labels.classes
        )
        folds = min(int(np.count_nonzero(weights)) // ENOUGH_TEXTS, sources // ENOUGH_SOURCES)
        side = deal_sources(source_labels, random, max(folds, 2))
        weights, self._share = weights * (side < 2), 1 / max(folds, 2)
        probe = (groups.of_text != NO_GROUP) & (weights > 0) & (random.random(count) < PROBE_SHARE)
        probe[random.permutation(np.flatnonzero(probe))[MOST_PROBES:]] = False
        self._halves = []
        for half in (0, 1):
            trains = (side == half) & ~probe
            groups = with_penalty_weights(source_labels.groups(trains), problem)
            self._halves.append(replace(problem, text_weights=weights * trains, groups=groups))
        others = random.permutation(np.flatnonzero((weights > 0) & ~probe))[:MOST_PROBES]
        self._scored = np.union1d(np.flatnonzero(probe), others)
        self._side, self._probe = side[self._scored], probe[self._scored]
        self._labels, self._weights = source_labels.labels[self._scored], weights[self._scored]
        self.chance = 1 / max(len(np.unique(self._labels)), 1)

    @property
    def can_train(self) -> bool:
        """Whether plain training can be judged."""
        labels_of_halves = (np.unique(self._labels[self._side == half]) for half in (0, 1))
        return int(self._probe.sum()) >= FEWEST_PROBES and all(len(own) > 1 for own in labels_of_halves)

    @property
    def can_train_adversary(self) -> bool:
        return self.can_train and all(half.groups for half in self._halves)

    @np.errstate(all="ignore")
    def run(self, schedule: Schedule) -> Trial:
        margins = np.stack([self._margins(half, schedule) for half in (0, 1)])
        for half in (0, 1):
            margins[half] /= margins[half, self._side != half].std() + 1e-30
        everyone = np.arange(len(self._scored))
        new, known = margins[1 - self._side, everyone], margins[self._side, everyone]
        leak = np.average(known - new, weights=self._balanced(self._probe))
        # A negative leak is a model that learns the sources backwards, which is no better.
        on_new, score = (self._soft_accuracy(new + shift, True) for shift in (0, -abs(leak)))
        on_known = self._soft_accuracy(known, self._probe)
        logger.info(
            "%s: about %.1f%% on new sources, %.1f%% on known ones, %.1f%% at worst",
            "strength {:.2g}, {} epochs".format(*schedule) if schedule.strength else "no adversary",
            *(100 * value for value in (on_new, on_known, score)),
        )
        return Trial(schedule, score if math.isfinite(score) else -math.inf, on_new, on_known)

    def _margins(self, half: int, schedule: Schedule) -> NDArray[np.float64]:
        """For each scored text, the best true label's logit less the best false one's."""
        # Fewer sources are easier to tell apart, so the same strength would do more in a fold than on all texts.
        recipe = with_adversary(self._halves[half].recipe, schedule.strength * self._share, schedule.epochs)
        problem = replace(self._halves[half], recipe=recipe)
        monitor = Monitor(f"trying strength {schedule.strength:.2g}", self._progress)
        weights = fit_copy(problem, self._backend, monitor)
        if weights is None:
            return np.full(len(self._scored), np.nan)
        scored = problem.score(self._scored, weights)
        logits, truth = scored.logits, scored.has(problem.labels, scored.labels)
        if scored.labels.shape[1] == weights.classes:
            # This takes out the labels' shares, whether the bias holds them or the common words.
            shares = self._balanced(self._side != half)[:, None]
            logits = logits - np.bincount(scored.labels.ravel(), (shares * logits).ravel())[scored.labels]
        least = logits.min(1, keepdims=True)
        best_true, best_false = np.where(truth, logits, least).max(1), np.where(truth, least, logits).max(1)
        margins: NDArray[np.float64] = best_true.astype(np.float64) - best_false
        return margins

    def _soft_accuracy(self, margins: NDArray[np.float64], among: NDArray[np.bool_] | bool) -> float:
        return float(self._balanced(among) @ (0.5 + 0.5 * np.tanh(0.85 * margins / SOFTNESS)))

    def _balanced(self, among: NDArray[np.bool_] | bool) -> NDArray[np.float64]:
        """Weights for those of the scored texts, which add up to 1 and are the same for each label."""
        weights = self._weights.astype(np.float64) * among
        weights = weights / np.maximum(np.bincount(self._labels, weights), 1e-30)[self._labels]
        shares: NDArray[np.float64] = weights / weights.sum()
        return shares


def deal_sources(source_labels: SourceLabels, random: np.random.Generator, folds: int) -> NDArray[np.intp]:
    """Each text's fold. Sources stay whole, and the folds get like shares of each label."""
    _, sources, sizes = np.unique(source_labels.sources, return_inverse=True, return_counts=True)
    # The label of one random text stands for the source's mix.
    label, order = np.zeros(len(sizes), np.int32), random.permutation(len(sources))
    label[sources[order]] = source_labels.labels[order]
    fold = np.empty(len(sizes), np.intp)
    fold[np.lexsort((random.random(len(sizes)), sizes, label))] = np.arange(len(sizes)) % folds
    return fold[sources]
