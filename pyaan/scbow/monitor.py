"""Follows a training run: progress, history, validation and early stopping."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from pyaan.runtime.machine import require_memory
from pyaan.runtime.progress import Progress
from pyaan.scbow.problem import Problem
from pyaan.scbow.validation import Validation

logger = logging.getLogger(__name__)

PATIENCE = 3
USUAL_EPOCHS = 4  # for the progress bar, where the solver decides


class Monitor:
    def __init__(self, title: str, progress: bool | None, validation: Validation | None = None) -> None:
        self.history: list[dict[str, float]] = []
        self._title, self._progress, self._validation = title, progress, validation
        self._best_accuracy, self._best_epoch, self._last_gain = -math.inf, 0, 0
        self._best: list[NDArray[np.float32]] = []

    @contextmanager
    def running(self, problem: Problem) -> Iterator[None]:
        """Shows progress, and on leaving puts back the best epoch that validation saw."""
        self._problem, weights = problem, problem.weights
        if self._validation:
            require_memory(2 * weights.table.nbytes, "keeping the best epoch", "lower dim or drop validation")
        recipe = problem.recipe
        epochs = USUAL_EPOCHS if recipe.optimizer == "dual" and "epochs" in recipe.open else recipe.epochs
        self._total = epochs * len(problem.examples)
        with Progress(self._title, self._total, self._progress, " texts") as self._bar:
            yield
        if self._best and self._best_epoch < len(self.history):
            logger.info("keeping epoch %d, the best on the validation data", self._best_epoch)
            for matrix, best in zip(weights.matrices, self._best, strict=True):
                matrix[:] = best

    def advance(self, texts_in_epoch: int) -> None:
        self._bar.update(min(len(self.history) * len(self._problem.examples) + texts_in_epoch, self._total))

    def end_epoch(self, losses: dict[str, float], may_keep: bool) -> None:
        """The problem's weights must be up to date."""
        epoch = len(self.history) + 1
        self.history.append({"epoch": epoch, **losses})
        if self._validation:
            problem = self._problem
            accuracy = self._validation.accuracy(problem.weights, problem.labels, problem.threads)
            self.history[-1]["validation_accuracy"] = accuracy
            if may_keep and accuracy > self._best_accuracy:
                self._last_gain = epoch
            if may_keep and accuracy >= self._best_accuracy:
                self._best_accuracy, self._best_epoch = accuracy, epoch
                self._best.clear()  # first, so that there are never three tables
                self._best += [matrix.copy() for matrix in self._problem.weights.matrices]
        logger.debug("%s", self.history[-1])

    @property
    def kept_epoch(self) -> int:
        return self._best_epoch or len(self.history)

    @property
    def stalled(self) -> bool:
        """Whether validation has stopped improving."""
        return bool(self._best) and len(self.history) - self._last_gain >= PATIENCE
