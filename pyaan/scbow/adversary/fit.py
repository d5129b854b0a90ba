"""Training with `source=`: check the sources, choose a plan on held-out ones, and play it on all texts."""

import dataclasses
import math

from pyaan.errors import SettingsError
from pyaan.scbow.adversary.cells import find_source_labels
from pyaan.scbow.adversary.poster import fit_poster
from pyaan.scbow.adversary.schedule import (
    CHANCE,
    Game,
    MakeTrainer,
    NativeGameTrainer,
    find_pressure,
    play_aside,
)
from pyaan.scbow.adversary.search import choose_plan
from pyaan.scbow.backends.native import calibration_count
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import HeldOut, Problem
from pyaan.scbow.weights import Weights

_OTHER_SEED = 1 << 62


def fit_adversarial(problem: Problem, monitor: Monitor) -> HeldOut | None:
    if problem.settings.preset == "paper":
        fit_poster(problem, monitor)
        return None
    return fit_robustly(problem, monitor, NativeGameTrainer)


def fit_robustly(problem: Problem, monitor: Monitor, make_trainer: MakeTrainer) -> HeldOut | None:
    source_labels = find_source_labels(
        problem.sources, problem.labels, problem.text_weights, problem.settings.seed
    )
    plan = choose_plan(problem, source_labels, make_trainer)
    cells = source_labels.cells()
    game = Game.set_up(problem, cells, find_pressure(problem, cells), plan)
    twin = _play_twin(game, make_trainer)
    trainer, table, held_out = make_trainer(game), problem.weights.table, None
    monitor.adversary = plan.strength
    with monitor.running(plan.epochs):
        for index, epoch in enumerate(game.schedule(), 1):
            loss, guess_loss = trainer.run_epoch(epoch, monitor.advance)
            if epoch.adversarial and not math.isfinite(loss):
                raise SettingsError(
                    f"training diverged in epoch {index}: lower adversary, which was {plan.strength:g}, "
                    f"or lr, which was {game.problem.recipe.lr:g}"
                )
            last = index == plan.epochs
            if last and calibration_count(problem):
                logits = trainer.held_out_logits().reshape(-1, len(problem.labels.classes))
                held_out = HeldOut(trainer.calibration_texts(), logits)
            if last and twin:
                table += twin.table
                table /= 2
            measures = {"adversary_loss": guess_loss, "adversary_chance": CHANCE} if epoch.adversarial else {}
            # Validation data from the training sources would pick the epoch that leaks most.
            monitor.end_epoch(loss, game.problem.recipe.lr, eligible=last, **measures)
    return held_out


def _play_twin(game: Game, make_trainer: MakeTrainer) -> Weights | None:
    """Each adversary also learns some noise of its own, so the mean of two runs is better than either.
    Tables can only be averaged where no output layer has learned along with them."""
    problem = game.problem
    if not game.plan.strength or problem.weights.output is not None:
        return None
    settings = dataclasses.replace(problem.settings, seed=problem.settings.seed ^ _OTHER_SEED)
    twin = dataclasses.replace(game, problem=dataclasses.replace(problem, settings=settings))
    return play_aside(twin, make_trainer, "training, first run")
