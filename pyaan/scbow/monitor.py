"""Follows a training run for any of SCBow's trainers: progress, history, validation and early stopping."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Column, Dataset
from pyaan.data.labels import match_labels
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.machine import require_memory
from pyaan.runtime.progress import Progress
from pyaan.scbow.problem import Problem

logger = logging.getLogger(__name__)

PATIENCE = 3


class Validation:
    """Labelled texts, held in memory, on which a model in training is scored."""

    def __init__(self, dataset: Dataset) -> None:
        chunks = list(dataset.chunks())
        self._name = dataset.name
        self._texts: list[_core.Texts] = [chunk.texts for chunk in chunks]
        self._labels = Column.concatenate([chunk.columns["label"] for chunk in chunks])
        if not len(self._labels.codes):
            raise DataError(f"validation has no labelled texts: {dataset.name}")

    def accuracy(self, problem: Problem) -> float:
        """The share of labelled texts whose best label is one of theirs."""
        truth = match_labels(self._labels.values, problem.labels.classes)[self._labels.codes]
        if truth.max() < 0:
            raise DataError(f"validation shares no label with the training data: {self._name}")
        predictor = problem.weights.predictor(problem.threads)
        best = np.concatenate(
            [predictor.top(texts, None, 1, problem.threads)[0][:, 0] for texts in self._texts]
        )
        counts = np.diff(self._labels.offsets)
        return float(np.count_nonzero(np.repeat(best, counts) == truth) / np.count_nonzero(counts))


class Monitor:
    def __init__(self, problem: Problem, validation: Validation | None) -> None:
        self.history: list[dict[str, float]] = []
        self.lr = problem.recipe.lr
        self.adversary = problem.settings.adversary  # a trainer that chooses the strength puts it here
        self._problem, self._validation = problem, validation
        self._bar: Progress | None = None
        self._best_accuracy, self._best_epoch, self._last_gain = -math.inf, 0, 0
        self._best: list[NDArray[np.float32]] = []
        if validation:
            require_memory(
                2 * problem.weights.table.nbytes, "keeping the best epoch", "lower dim or drop validation"
            )

    @contextmanager
    def running(self, epochs: int) -> Iterator[None]:
        """Shows progress, and on leaving puts back the best epoch that validation saw."""
        total = epochs * len(self._problem.examples)
        with Progress("training", total, self._problem.settings.progress, " texts") as self._bar:
            yield
        if self._best and self._best_epoch < len(self.history):
            logger.info("keeping epoch %d, the best on the validation data", self._best_epoch)
            for array, best in zip(self._arrays(), self._best, strict=True):
                array[:] = best

    def advance(self, texts_in_epoch: int) -> None:
        if self._bar:
            self._bar.update(len(self.history) * len(self._problem.examples) + texts_in_epoch)

    def end_epoch(self, loss: float, lr: float, *, eligible: bool = True, **measures: float) -> None:
        """The problem's weights must be up to date. An epoch that is not `eligible` is never the one kept."""
        epoch, self.lr = len(self.history) + 1, lr
        if not math.isfinite(loss):
            raise SettingsError(f"training diverged in epoch {epoch}: lower lr, which was {lr:g}")
        self.history.append({"epoch": epoch, "loss": loss, **measures})
        if self._validation:
            accuracy = self.history[-1]["validation_accuracy"] = self._validation.accuracy(self._problem)
            if eligible and accuracy > self._best_accuracy:
                self._last_gain = epoch
            if eligible and accuracy >= self._best_accuracy:
                self._best_accuracy, self._best_epoch = accuracy, epoch
                self._best = [array.copy() for array in self._arrays()]
        logger.debug("%s", self.history[-1])

    @property
    def validates(self) -> bool:
        return self._validation is not None

    @property
    def stalled(self) -> bool:
        """Whether validation has stopped improving."""
        return bool(self._best) and len(self.history) - self._last_gain >= PATIENCE

    @property
    def at_best(self) -> bool:
        """Whether the epoch just ended is the one to keep, so far."""
        return not self._validation or self._best_epoch == len(self.history)

    def _arrays(self) -> list[NDArray[np.float32]]:
        weights = self._problem.weights
        return [weights.table] if weights.output is None else [weights.table, weights.output]
