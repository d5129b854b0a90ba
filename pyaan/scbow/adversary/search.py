"""Chooses whether to use the adversary, at what strength and for how long, and says why."""

import math
from collections.abc import Iterable
from dataclasses import replace

from pyaan.runtime.messages import counted
from pyaan.scbow.adversary.cross_validation import (
    Schedule,
    SourceCrossValidation,
    Trial,
    with_adversary,
    with_penalty_weights,
)
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.fit import Backend, fit_copy
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import affordable_epochs
from pyaan.scbow.weights import Weights

USUAL_EPOCHS = 5
STRONGER, WEAKER = (3.0, 10.0, 30.0, 100.0), (0.3, 0.1, 0.03)
LONGER = (10, 20, 40)
LEAST_AGREEMENT, LEAST_GAIN = 0.01, 0.002
# What a schedule must gain to replace the one in hand. The folds' models see half of the data, and their
# new sources have one label as the training ones do, which flatters weak schedules and long ones where sources leak.
GAIN_TO_STRENGTHEN = 0.01
GAIN_TO_LEAVE = 0.01  # for a weaker or longer schedule, times the agreement


_OTHER_SEED = 1 << 62
_AS_ASKED = "That was fixed by the settings, so its cost and gain were not measured."


def tune_adversary(
    problem: Problem, source_labels: SourceLabels, backend: Backend, progress: bool | None
) -> tuple[Problem, str]:
    """The problem with an adversary at the strength and length that suit its sources, and the verdict."""
    recipe = problem.recipe
    groups = source_labels.groups()
    if not groups:
        schedule, reason = Schedule(0.0, recipe.epochs), "No label has several sources for it to tell apart."
        if recipe.optimizer == "adam":
            return problem, _verdict(schedule, reason)
    elif recipe.optimizer == "adam":
        schedule, reason = Schedule(recipe.adversary or 0.0, recipe.epochs), _AS_ASKED
    else:
        schedule, reason = choose_schedule(problem, source_labels, backend, progress)
    groups = with_penalty_weights(groups, problem) if recipe.optimizer != "adam" else groups
    return replace(problem, recipe=with_adversary(recipe, *schedule), groups=groups), _verdict(
        schedule, reason
    )


def second_run(problem: Problem, backend: Backend, progress: bool | None) -> Weights | None:
    """Each adversary also learns some noise of its own, so the mean of two runs is better than either.
    Tables can only be averaged where no output layer has learned along with them."""
    if not problem.recipe.adversary or problem.weights.output is not None:
        return None
    recipe = replace(problem.recipe, seed=problem.recipe.seed ^ _OTHER_SEED)
    return fit_copy(replace(problem, recipe=recipe), backend, Monitor("training, first run", progress))


def choose_schedule(
    problem: Problem, source_labels: SourceLabels, backend: Backend, progress: bool | None
) -> tuple[Schedule, str]:
    """Searches only for what the user left open. Returns the reason too."""
    recipe, plain = problem.recipe, Schedule(0.0, problem.recipe.epochs)
    fixed_strength, fixed_epochs = "adversary" not in recipe.open, "epochs" not in recipe.open
    start = Schedule(recipe.adversary or 1.0, plain.epochs if fixed_epochs else USUAL_EPOCHS)
    most_epochs = (
        plain.epochs if fixed_epochs else max(start.epochs, affordable_epochs(len(problem.examples.rows)))
    )
    agreement = source_labels.agreement()
    if not fixed_strength and agreement < LEAST_AGREEMENT:
        return plain, "The source says next to nothing of the label, so there is no leak to remove."
    if fixed_epochs and fixed_strength:
        return start, _AS_ASKED
    trials = SourceCrossValidation(problem, source_labels, backend, progress)
    if not trials.can_train_adversary:
        if not fixed_strength and trials.can_train:
            without = trials.run(plain)
            # At best, the adversary makes every source score as a new one does.
            ideal = Trial(start, *[without.on_new_sources] * 3)
            cost, gain = _cost_and_gain(ideal, without, trials.chance)
            if not _pays(cost, gain, agreement):
                return plain, f"By a trial without it, at best it {_effects(cost, gain)}."
        return Schedule(
            start.strength, most_epochs
        ), "There are too few sources or texts to measure its cost and gain."

    def climb(best: Trial, schedules: Iterable[Schedule], least: float) -> Trial:
        for schedule in schedules:
            trial = trials.run(schedule)
            if trial.score < best.score + least:
                break
            # More epochs are for a model that has not finished learning, which shows on the new sources.
            longer = schedule.strength == best.schedule.strength
            if longer and trial.on_new_sources < best.on_new_sources + least:
                break
            best = trial
        return best

    best = first = trials.run(start)
    to_leave = GAIN_TO_LEAVE * max(agreement, 0)
    if not fixed_strength:
        if math.isfinite(first.score):
            best = climb(
                first, [Schedule(strength, start.epochs) for strength in STRONGER], GAIN_TO_STRENGTHEN
            )
        if best is first:
            best = climb(first, [Schedule(strength, start.epochs) for strength in WEAKER], to_leave)
    if not fixed_epochs:
        longer = [Schedule(best.schedule.strength, epochs) for epochs in LONGER if epochs <= 2 * most_epochs]
        best = climb(best, longer, to_leave)
    without = trials.run(plain)
    if not math.isfinite(best.score + without.score):
        return (best.schedule if fixed_strength else plain), "Its trials diverged."
    cost, gain = _cost_and_gain(best, without, trials.chance)
    used = fixed_strength or _pays(cost, gain, agreement)
    return best.schedule if used else plain, f"In trials on half of the data it {_effects(cost, gain)}."


def _cost_and_gain(opposed: Trial, plain: Trial, chance: float) -> tuple[float, float]:
    """Rising from below chance to chance is no gain: a model that knows nothing gets as far."""
    return plain.on_known_sources - opposed.on_known_sources, max(opposed.score, chance) - max(
        plain.score, chance
    )


def _pays(cost: float, gain: float, agreement: float) -> bool:
    """Where a source has several labels, part of what seems a leak is its own way of saying each, which a
    change of label would not turn against the model."""
    return gain * math.sqrt(agreement) > max(cost, LEAST_GAIN)


def _effects(cost: float, gain: float) -> str:
    on_known = f"{_change(-cost)} points of balanced accuracy on known sources"
    return f"{on_known}, and {_change(gain)} when a source's label changes"


def _change(difference: float) -> str:
    return f"{'costs' if difference < 0 else 'gains'} {100 * abs(difference):.1f}"


def _verdict(schedule: Schedule, reason: str) -> str:
    use = (
        f"used, at strength {schedule.strength:g} for {counted(schedule.epochs, 'epoch')}"
        if schedule.strength
        else "not used"
    )
    return f"The source adversary was {use}. {reason}"
