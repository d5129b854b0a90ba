"""Training a sparse table, on the CPU.

Among many labels a text's own steps cannot be taken back out of its scores, since the other texts have made
up for them. So the calibration texts are scored by a table that really has not learned them.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.runtime.background import Background
from pyaan.scbow.adversary.source_groups import CHANCE
from pyaan.scbow.backends.gated import gated_adversary
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.fit import Epoch, Report, Trainer
from pyaan.scbow.problem import Problem
from pyaan.scbow.sparse_calibration import shortlisted

# At the full rate the late texts would override the others, which have no further turn to answer. So each
# gets its share of its labels' texts, and at least this.
_LATE_RATE = 0.25


def sparse_trainer(problem: Problem) -> Trainer:
    held = problem.calibration_texts()
    if not held.any():
        return SparseSgd(problem)
    return HoldoutTwin(problem, held) if problem.recipe.has_holdout_twin else DeferredHoldout(problem, held)


class SparseSgd:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._trainer = _native_trainer(problem)

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        adversary = self._adversary if epoch.adversarial else None
        loss = self._trainer.run_epoch(epoch.first_rate, epoch.last_rate, report, adversary)
        return loss, adversary.loss if adversary else CHANCE

    def held_out(self) -> HeldOut | None:
        return None

    @cached_property
    def _adversary(self) -> _core.Adversary:
        return gated_adversary(self.problem)


class HoldoutTwin(SparseSgd):
    """For small data: a second table trains alongside, without the `held` texts."""

    def __init__(self, problem: Problem, held: NDArray[np.bool_]) -> None:
        # Two runs that never meet gain more from the threads than each would from all of them.
        self._held, self._threads = held, problem.threads
        super().__init__(replace(problem, threads=(problem.threads + 1) // 2))
        self._twin = SparseSgd(replace(self.problem.weighted(~held), weights=problem.weights.copy()))

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        with Background(self._threads) as background:
            background.start(lambda: self._twin.run_epoch(epoch, lambda _: None))
            return super().run_epoch(epoch, report)

    def held_out(self) -> HeldOut:
        return shortlisted(self.problem, self._twin.problem.weights, np.flatnonzero(self._held))


class DeferredHoldout(SparseSgd):
    """For large data: the few `held` texts wait, and catch up once they have been scored."""

    def __init__(self, problem: Problem, held: NDArray[np.bool_]) -> None:
        self.problem, self._held = problem, held
        self._trainer = _native_trainer(problem.weighted(~held))
        labels = problem.labels
        fellows = np.diff(np.append(0, np.cumsum(labels.counts[labels.codes]))[labels.offsets])
        self._late_rates = held * np.maximum(np.diff(labels.offsets) / np.maximum(fellows, 1), _LATE_RATE)
        self._epochs: list[Epoch] = []
        self._unspoilt: NDArray[np.float32] | None = None

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        if self._unspoilt is not None:
            self.problem.weights.table[:], self._unspoilt = self._unspoilt, None
        self._epochs.append(epoch)
        return super().run_epoch(epoch, report)

    def held_out(self) -> HeldOut:
        """A further epoch starts from the table as it was before they caught up."""
        held_out = shortlisted(self.problem, self.problem.weights, np.flatnonzero(self._held))
        if self._epochs[-1].last_rate:
            self._unspoilt = self.problem.weights.table.copy()
        trainer = _native_trainer(self.problem.weighted(self._late_rates))
        for first_rate, last_rate, adversarial in self._epochs:
            adversary = self._adversary if adversarial else None
            trainer.run_epoch(first_rate, last_rate, lambda _: None, adversary)
        return held_out


def _native_trainer(problem: Problem) -> _core.SparseTrainer:
    recipe, weights = problem.recipe, problem.weights
    assert weights.prior
    return _core.SparseTrainer(
        problem.examples,
        problem.targets(),
        weights.csr_index,
        weights.table,
        weights.prior.bias,
        softmax=recipe.loss == "softmax",
        margin=recipe.margin,
        skip_below=recipe.skip_below,
        highest_rate=recipe.highest_rate,
        seed=recipe.seed,
        threads=problem.threads,
    )
