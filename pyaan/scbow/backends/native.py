"""Plain training on the CPU. Each epoch is one call into csrc/scbow/trainer.cpp."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.scbow.calibration import sample_size
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import HeldOut, Problem


def native_trainer(problem: Problem) -> _core.Trainer:
    recipe, weights = problem.recipe, problem.weights
    return _core.Trainer(
        problem.examples,
        problem.targets(),
        weights.table,
        weights.output,
        weights.width,
        loss=recipe.loss,
        margin=recipe.margin,
        skip_below=recipe.skip_below,
        output_rate=recipe.output_rate,
        highest_rate=recipe.highest_rate,
        longest_output=recipe.longest_output,
        seed=problem.settings.seed,
        calibration_count=calibration_count(problem),
    )


def fit_natively(problem: Problem, monitor: Monitor) -> HeldOut | None:
    weights = problem.weights
    held_out = run_epochs(native_trainer(problem), problem, monitor)
    # A merged row has held the sum of its features' equal vectors, and from here on stands for each of them.
    merged = slice(problem.examples.first_merged_row, None)
    np.divide(weights.table[merged], weights.gain[merged, None], out=weights.table[merged])
    return held_out


class PlainTrainer(Protocol):
    """csrc/scbow/trainer.h describes these. torch_loop/training.py has the other implementation."""

    def run_epoch(self, first_rate: float, last_rate: float, report: Callable[[int], None], /) -> float: ...
    def calibration_texts(self) -> NDArray[np.int64]: ...
    def held_out_logits(self) -> NDArray[np.float32]: ...


def calibration_count(problem: Problem) -> int:
    """How many texts calibration needs. The presets keep their own probabilities."""
    return sample_size(len(problem.labels.classes)) if problem.weights.features.pooling == "idf" else 0


def run_epochs(trainer: PlainTrainer, problem: Problem, monitor: Monitor) -> HeldOut | None:
    recipe, classes, calibrates = problem.recipe, len(problem.labels.classes), calibration_count(problem) > 0
    held_out = None
    with monitor.running(recipe.epochs):
        for epoch in range(recipe.epochs):
            # The rate falls in a line to 0. A run that stops early first lets it fall within one epoch,
            # which takes out the noise of a high rate.
            last = monitor.stalled or epoch + 1 == recipe.epochs
            first_rate = recipe.lr * (1 - epoch / recipe.epochs)
            last_rate = 0.0 if last else recipe.lr * (1 - (epoch + 1) / recipe.epochs)
            monitor.end_epoch(trainer.run_epoch(first_rate, last_rate, monitor.advance), recipe.lr)
            if calibrates and monitor.at_best and (last or monitor.validates):
                held_out = HeldOut(
                    trainer.calibration_texts(), trainer.held_out_logits().reshape(-1, classes)
                )
            if last:
                break
    return held_out
