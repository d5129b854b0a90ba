"""The one cross-validation, behind calibration, familiarity, wrong labels, the source adversary and the audit.

Its models share the problem's encoded texts. A fold's texts get a weight of 0, and copies share a fold.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.base.holding_out import rank_within
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.fit import Backend, fit_copy
from pyaan.scbow.held_out import FEWEST_TEXTS, HeldOut
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem

FOLDS = 5
ENOUGH_TEXTS = 2048  # to know the accuracy within about a point
ENOUGH_SOURCES = 20

Texts = NDArray[np.int64]


class SourceFold(NamedTuple):
    seen: Texts  # of sources that the fold's model trains on
    new: Texts  # all those of some other sources


def deal_folds(problem: Problem, *, every: bool = False) -> list[Texts]:
    """As many folds as it takes to have enough texts, or with `every`, to have them all."""
    texts = np.arange(len(problem.examples)) if every else _weighted(problem)
    groups = texts if problem.originals is None else problem.originals[texts]
    distinct = len(texts) if problem.originals is None else np.count_nonzero(np.bincount(groups))
    if distinct < FEWEST_TEXTS:
        return []
    # Steps of the golden ratio spread evenly over any order of the labels, and spare importing numpy.random.
    places = groups * 0.6180339887498949 + problem.recipe.seed % 2**20 * 0.4142135623730951
    share = 1 / FOLDS if every else min(1 / FOLDS, ENOUGH_TEXTS / distinct)
    fold = ((places - np.floor(places)) / share).astype(np.int64)
    wanted = FOLDS if every else min(round(ENOUGH_TEXTS / (share * distinct)), FOLDS)
    return [own for index in range(wanted) if 0 < len(own := texts[fold == index]) < len(texts)]


def deal_source_folds(problem: Problem, of_texts: SourceLabels, *, every: bool = False) -> list[SourceFold]:
    """A source is held out of one fold, and its texts take turns to be held out of each of the others.

    A text without a source counts as a source of its own.
    """
    random, texts = np.random.default_rng([problem.recipe.seed, 1]), _weighted(problem)
    has_source = of_texts.sources >= 0
    own = np.where(has_source, of_texts.sources, -1 - np.arange(len(has_source)))
    _, sources, sizes = np.unique(own, return_inverse=True, return_counts=True)
    several = int(np.count_nonzero(sizes > 1))
    folds = min(max(several, 3), FOLDS)

    # The folds get like shares of each label, where the label of one random text stands for a source's mix.
    label, order = np.zeros(len(sizes), np.int32), random.permutation(len(sources))
    label[sources[order]] = of_texts.labels[order]
    fold_of_source = np.empty(len(sizes), np.intp)
    dealt = np.lexsort((random.random(len(sizes)), sizes, label, sizes == 1))
    fold_of_source[dealt] = np.arange(len(sizes)) % folds
    turn = random.integers(folds - 1, size=len(sizes))[sources]
    turn[order] += rank_within(sources[order])

    first = texts if problem.originals is None else problem.originals[texts]
    as_new = fold_of_source[sources[first]]
    as_seen = (as_new + 1 + turn[first] % (folds - 1)) % folds
    needed = max(
        round(folds * ENOUGH_TEXTS / len(texts)), math.ceil(folds * ENOUGH_SOURCES / max(several, 1))
    )
    return [
        SourceFold(texts[as_seen == index], texts[as_new == index])
        for index in range(folds if every else min(needed, folds))
    ]


def cross_validate(
    problem: Problem,
    folds: Iterable[Texts],
    backend: Backend,
    title: str,
    progress: bool | None,
    step: int = 1,
) -> list[HeldOut]:
    """The scores of each fold, or of every `step`-th text of it, by a model that was trained without it."""
    return [
        problem.score(fold[::step], fit_copy(problem.without(fold), backend, Monitor(title, progress)))
        for fold in folds
    ]


def _weighted(problem: Problem) -> Texts:
    weights = problem.text_weights
    return np.arange(len(problem.examples)) if weights is None else np.flatnonzero(weights)
