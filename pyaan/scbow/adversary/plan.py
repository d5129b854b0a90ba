"""Sets the adversary's strength from a trial, and says what it costs and gains."""

import logging
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.scbow.adversary import constants
from pyaan.scbow.adversary.estimates import Estimate
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.adversary.trial import SourceTrial
from pyaan.scbow.held_out import HeldOut
from pyaan.scbow.problem import Problem

logger = logging.getLogger(__name__)

_SAMPLED_ROWS = 1 << 16


class Plan(NamedTuple):
    problem: Problem
    verdict: str | None = None
    held_out: HeldOut | None = None  # the trial's scores with the adversary
    known: NDArray[np.bool_] = np.zeros(0, bool)  # which of those came from a model that knew the source
    lean: Any = 0.0  # to add to the trained model's bias; those scores include it


def plan_adversary(trial: SourceTrial) -> Plan:
    problem, sources = trial.problem, trial.of_texts
    if poster := problem.recipe.optimizer == "adam":  # Its adversary has no place for texts without a label.
        sources = replace(sources, sources=np.where(problem.labels.labelled, sources.sources, np.int32(-1)))
    if not (groups := sources.groups()):
        return plain_plan(problem, "No label has several sources for it to tell apart.")
    if poster:
        return Plan(replace(problem, groups=groups), "The source adversary was used, as on the poster.")
    if problem.recipe.adversary:
        return _tried(trial, problem.recipe.adversary)

    strength, reason = sources.agreement, "The source says next to nothing of the label, so there is no leak."
    if strength >= constants.LEAST_STRENGTH and trial.can_measure:
        strength *= float(np.interp(trial.reach(), constants.REACH, (0, 1)))
        reason = "The sources share too few words for anything to be left."
    while strength >= constants.LEAST_STRENGTH:
        plan = _tried(trial, float(f"{strength:.2g}"))
        if not (harm := _harm(trial, plan)):
            return plan
        logger.info("strength %.2g is too much. %s", strength, harm)
        strength, reason = strength / 10, harm
    return plain_plan(problem, reason)


def _harm(trial: SourceTrial, plan: Plan) -> str | None:
    """Where the sources share few words, as languages do, all that a model knows looks like a leak."""
    if not plan.held_out:
        return None
    if trial.loss_within_sources(plan.held_out).low > constants.MOST_LOSS * trial.of_texts.agreement:
        return "The sources have words of their own for each label, which it would take out."
    if (
        trial.share_kept(plan.held_out) < constants.LEAST_KEPT
        and trial.effects(plan.held_out).on_new.low <= 0
    ):
        return "It would take out most of what the model knows, for no sure gain on new sources."
    return None


def plain_plan(problem: Problem, reason: str | None = None) -> Plan:
    plain = replace(problem, recipe=replace(problem.recipe, adversary=0.0))
    return Plan(plain, reason and f"The source adversary was not used. {reason}")


def _tried(trial: SourceTrial, strength: float) -> Plan:
    robust = _opposed(trial.problem, trial.of_texts, strength)
    used = f"The source adversary was used at strength {strength:g}."
    if not trial.can_measure:
        return Plan(robust, f"{used} There are too few texts to measure its cost and gain.")
    held_out, lean = trial.run(robust)
    known, new, changed = map(_in_points, trial.effects(held_out))
    verdict = (
        f"{used} In points of balanced accuracy, with 95% intervals, it {known} on known sources, "
        f"{new} on new ones, and {changed} when a source's label changes."
    )
    return Plan(robust, verdict, held_out, ~trial.is_new, lean)


def _opposed(problem: Problem, of_texts: SourceLabels, strength: float) -> Problem:
    recipe, examples, groups = problem.recipe, problem.examples, of_texts.groups()
    if recipe.optimizer == "dual":
        shares = np.bincount(of_texts.labels) / len(of_texts.labels) + 1e-12
        recipe = recipe.choosing(lr=round(constants.COST * max(float(-shares @ np.log2(shares)), 1), 1))
    recipe = recipe.choosing(epochs=constants.EPOCHS).fixing(adversary=strength)
    # The more a feature keeps to a few sources, the harder the adversary may push it.
    clustering = _core.source_clustering(examples, groups, len(problem.labels.classes) + 1)
    clusters = clustering > constants.LEAST_CLUSTERING * math.sqrt(2 * groups.chance_of_sharing())
    push = clusters * (1 + constants.CLUSTERING_WEIGHT * np.log1p(clustering * clusters))
    variances = None
    if recipe.optimizer == "dual" and not problem.anchor:
        # Common words mark a kind of source, which the adversary cannot tell from the label as it can a name.
        tilt = examples.idf_squared ** (max(of_texts.agreement, 0) / recipe.idf_power)
        rows = examples.rows[:: 1 + len(examples.rows) // _SAMPLED_ROWS]
        tilt /= np.average(tilt[rows], weights=examples.idf_squared[rows])  # which keeps a text's length
        variances, push = (examples.idf_squared * tilt).astype(np.float32), push * tilt
    groups = replace(groups, penalty_weight=push.astype(np.float32))
    return replace(problem, recipe=recipe, groups=groups, variances=variances)


def _in_points(change: Estimate) -> str:
    if change.value < 0:
        return f"costs {Estimate(-change.value, -change.high, -change.low)}"
    return f"gains {change}"
