"""SCBow's one training loop, for every recipe and back end."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from pyaan.errors import SettingsError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.source_groups import CHANCE
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.weights import Weights

Report = Callable[[int], None]  # takes the number of texts done in the epoch


class Epoch(NamedTuple):
    first_rate: float
    last_rate: float
    adversarial: bool


class Trainer(Protocol):
    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        """Returns the label's loss and the adversary's, and leaves the problem's weights up to date."""

    def held_out(self) -> HeldOut | None:
        """None if the recipe has no calibration texts."""


Backend = Callable[[Problem], Trainer]


class DivergedError(SettingsError):
    pass


def fit(
    problem: Problem, backend: Backend, monitor: Monitor, partner: Weights | None = None
) -> HeldOut | None:
    """Trains the problem's weights in place, and in the end averages the table with `partner`'s."""
    recipe, table, trainer = problem.recipe, problem.weights.table, backend(problem)
    opposed = bool(recipe.adversary and problem.groups)
    kept = None
    with monitor.running(problem):
        for index in range(recipe.epochs):
            # A run that stops early first lets the rate fall to 0, which takes out the noise of a high one.
            last = index + 1 == recipe.epochs or (monitor.stalled and recipe.stops_early)
            epoch = Epoch(
                first_rate=recipe.lr * (1 - index / recipe.epochs),
                last_rate=0.0 if last else recipe.lr * (1 - (index + 1) / recipe.epochs),
                adversarial=opposed and index >= recipe.pretraining,
            )
            loss, source_loss = trainer.run_epoch(epoch, monitor.advance)
            if not math.isfinite(loss):
                remedy = f"adversary, which was {recipe.adversary:g}, or " if epoch.adversarial else ""
                raise DivergedError(
                    f"training diverged in epoch {index + 1}: lower {remedy}lr, which was {recipe.lr:g}"
                )
            may_keep = last or (monitor.validates and index >= recipe.first_to_keep)
            held_out = trainer.held_out() if may_keep else None
            if held_out and problem.text_weights is not None:
                held_out = held_out.among(problem.text_weights[held_out.texts] > 0)
            if held_out and problem.weights.prior and held_out.candidates is None:
                np.add(held_out.logits, problem.weights.prior.bias, out=held_out.logits)
            if last and partner:
                table += partner.table
                table /= 2
            measures = (
                {"adversary_loss": source_loss, "adversary_chance": CHANCE} if epoch.adversarial else {}
            )
            if monitor.end_epoch({"loss": loss, **measures}, may_keep):
                kept = held_out
            if last:
                break
    problem.weights.finish(problem.examples.first_merged_row)
    return kept


def fit_copy(problem: Problem, backend: Backend, monitor: Monitor) -> Weights | None:
    """Trains a copy of the problem's weights and returns it, or None if the run diverged."""
    start = problem.weights
    require_memory(2 * start.table.nbytes, "a second table for the source adversary", "lower dim or buckets")
    weights = start.copy()
    recipe = replace(problem.recipe, calibration_texts=0)
    try:
        fit(replace(problem, recipe=recipe, weights=weights), backend, monitor)
    except DivergedError:
        return None
    return weights
