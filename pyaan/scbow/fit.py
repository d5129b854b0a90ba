"""SCBow's one training loop, for every recipe and back end."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import SettingsError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.source_groups import CHANCE
from pyaan.scbow.held_out import HeldOut
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import Recipe, fit_to_scores
from pyaan.scbow.weights import Weights

SOLVED = 0.12  # The solver stops after an epoch that adds less than this share to the dual objective.
_SAMPLED_ROWS = 4096

Report = Callable[[int], None]  # takes the number of texts done in the epoch


class Epoch(NamedTuple):
    lr: float
    first_share: float  # of `lr`, for a rate that falls in a line to 0
    last_share: float
    adversarial: bool
    among: NDArray[np.float32] | None = None  # 0 for a text to pass over; only the solver reads it
    relearns: bool = False  # whether the solver first sets the rows' variances anew

    @property
    def rates(self) -> tuple[float, float]:
        return self.lr * self.first_share, self.lr * self.last_share


class Measures(NamedTuple):
    loss: float
    adversary_loss: float = CHANCE
    gain: float = math.inf  # the share of the dual objective that the epoch added
    best_scale: float = 1.0  # for the scores that the texts had before their steps


class Trainer(Protocol):
    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        """Leaves the problem's weights up to date."""


Backend = Callable[[Problem], Trainer]


class DivergedError(SettingsError):
    pass


def fit(
    problem: Problem,
    backend: Backend,
    monitor: Monitor,
    late: NDArray[np.int64] | None = None,
) -> tuple[Recipe, HeldOut | None]:
    """Trains the problem's weights in place.

    The `late` texts wait until an epoch or so before the end, are scored, and then join the rest. Only the solver
    can do that, since its optimum does not depend on the order.
    """
    recipe, weights, trainer = problem.recipe, problem.weights, backend(problem)
    solving, opposed = recipe.optimizer == "dual", bool(recipe.adversary and problem.groups)
    converges, afresh = solving and "epochs" in recipe.open, solving and not problem.anchor
    # The adversary must have had its say, or the features that it opposes would be the ones to gain.
    relearning = max(recipe.epochs // 2, 2) if opposed else 1
    waiting = None if late is None else _Waiting(problem, late)
    with monitor.running(problem):
        for index in range(recipe.epochs):
            # A run that stops early first lets the rate fall to 0, which takes out the noise of a high one.
            last = index + 1 == recipe.epochs or (monitor.stalled and recipe.optimizer != "adam")
            shares = 1 - index / recipe.epochs, 0.0 if last else 1 - (index + 1) / recipe.epochs
            adversarial, others = (
                opposed and index >= pretraining_epochs(recipe),
                waiting.others if waiting else None,
            )
            epoch = Epoch(recipe.lr, *shares, adversarial, others, afresh and index == relearning)
            measures = trainer.run_epoch(epoch, monitor.advance)
            _require_finite(measures.loss, recipe, index, adversarial)
            if afresh and index == 0 and not opposed:
                recipe = fit_to_scores(recipe, measures.best_scale)
            if waiting and others is not None:
                if index + 2 >= recipe.epochs or (converges and index >= relearning):
                    waiting.join(trainer, recipe.lr)
            elif converges and measures.gain < SOLVED:
                why = f"the last added only {measures.gain:.1%} to the dual objective"
                recipe, last = recipe.choosing(why, epochs=index + 1), True
            if problem.anchor:
                problem.anchor.restore_mean(weights)
            losses = {"loss": measures.loss}
            if adversarial:
                losses |= {"adversary_loss": measures.adversary_loss, "adversary_chance": CHANCE}
            # Validation data from the training sources would pick the epoch that leaks most.
            monitor.end_epoch(losses, last or not opposed or (recipe.optimizer == "adam" and adversarial))
            if last:
                break
    weights.finish(problem.examples.first_merged_row)
    return recipe, waiting.held_out() if waiting else None


class _Waiting:
    """Texts that are held out for the first part of a run."""

    def __init__(self, problem: Problem, texts: NDArray[np.int64]) -> None:
        self._problem, self._texts = problem, texts
        rows = problem.examples.rows
        self._some_rows = np.unique(rows[:: 1 + len(rows) // _SAMPLED_ROWS], return_counts=True)
        #: Until they have joined, the weights of the other texts.
        self.others = problem.without(texts).text_weights

    def join(self, trainer: Trainer, lr: float) -> None:
        """They get a first step at once, so that the next epoch can answer it."""
        self._scored, self._variance = self._problem.score(self._texts), self._score_variance()
        marks, self.others = np.zeros(len(self._problem.examples), np.float32), None
        marks[self._texts] = 1
        trainer.run_epoch(Epoch(lr, 0.0, 0.0, False, marks), lambda _: None)

    def held_out(self) -> HeldOut:
        """The scores have spread since they were taken. About half of that, in logarithms, came with more
        accuracy, and the other half would make the model too sure."""
        factor = (self._score_variance() / self._variance) ** 0.25
        return self._scored._replace(logits=self._scored.logits * np.float32(factor))

    def _score_variance(self) -> float:
        """Of a text whose features had nothing to do with each other, up to a factor."""
        table, index = self._problem.weights.table, self._problem.weights.csr_index
        rows, counts = self._some_rows
        owners, entries = index.entries_of(rows) if index else (slice(None), rows)
        squares = np.square(table[entries])
        return float((squares.T * counts[owners]).sum()) + 1e-9


def _require_finite(loss: float, recipe: Recipe, index: int, adversarial: bool) -> None:
    if not math.isfinite(loss):
        remedy = f"adversary, which was {recipe.adversary:g}, or " if adversarial else ""
        raise DivergedError(
            f"training diverged in epoch {index + 1}: lower {remedy}lr, which was {recipe.lr:g}"
        )


def pretraining_epochs(recipe: Recipe) -> int:
    """Those before the adversary joins."""
    return recipe.epochs // 2 if recipe.optimizer == "adam" else (recipe.epochs + 2) // 4


def fit_copy(problem: Problem, backend: Backend, monitor: Monitor) -> Weights:
    """Trains a copy of the problem's weights."""
    require_memory(2 * problem.weights.table.nbytes, "a second table", "lower dim or buckets")
    weights = problem.weights.copy()
    fit(replace(problem, weights=weights), backend, monitor)
    return weights
