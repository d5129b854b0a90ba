"""The native trainer's steps (csrc/scbow/trainer.h) in torch, in larger batches."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from pyaan import _core
from pyaan.scbow.backends.native import calibration_count
from pyaan.scbow.backends.torch.batches import DeviceBatch, to_device
from pyaan.scbow.backends.torch.classifier import Classifier, RowGradient, merge_rows
from pyaan.scbow.problem import Problem

Penalty = Callable[[DeviceBatch], RowGradient]

_SMALLEST_BATCH, _LARGEST_BATCH = 32, 4096
_FEWEST_STEPS = 64  # in an epoch, where the corpus allows
_SAMPLED_TEXTS = 4096


def choose_batch_size(problem: Problem) -> int:
    """The largest batch that keeps the native loop's accuracy.

    A batch's steps are summed, so together they move a text by about size * lr * the texts' likeness.
    The hinge overshoots once that passes 1; the softmax saturates, and bears several times more.
    """
    if problem.weights.features.pooling != "idf":
        return _SMALLEST_BATCH  # With no idf to damp the common words, all texts are alike.
    bearable = 8 if problem.recipe.loss == "softmax" else 1
    size = min(
        bearable / (problem.recipe.lr * _likeness(problem.examples)), len(problem.examples) / _FEWEST_STEPS
    )
    return int(min(max(size, _SMALLEST_BATCH), _LARGEST_BATCH))


def _likeness(examples: _core.Examples) -> float:
    """The mean cosine of two texts, which is the squared length of their mean."""
    texts = np.arange(0, len(examples), -(-len(examples) // _SAMPLED_TEXTS))
    bounds = examples.offsets[:: examples.shards]
    rows = [examples.rows[bounds[text] : bounds[text + 1]] for text in texts]
    scales = np.repeat(examples.scale[texts], [len(own) for own in rows])
    mean = np.bincount(np.concatenate(rows), scales, len(examples.gain)) / len(texts)
    return max(float(np.sum(mean**2 * examples.gain)), 1e-9)


class SgdTrainer:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._ranks = classifier, classifier.ranks
        problem, device = classifier.problem, classifier.ranks.device
        self.batch_size = choose_batch_size(problem)
        self._gain = to_device(problem.examples.gain, device)
        texts, watched = len(classifier.corpus), calibration_count(problem)
        self._watched = np.arange(0, texts, -(-texts // watched)) if watched else np.arange(0)
        # The texts that are not watched share a spare last slot.
        slots = np.full(texts, len(self._watched))
        slots[self._watched] = np.arange(len(self._watched))
        self._slots = to_device(slots, device)
        self._own_updates = classifier.table.new_zeros(len(self._watched) + 1, problem.weights.width)

    def run_epoch(
        self,
        first_rate: float,
        last_rate: float,
        report: Callable[[int], None],
        penalty: Penalty | None = None,
        /,
    ) -> float:
        classifier = self._classifier
        for done, batch in classifier.shuffled_batches(self.batch_size, report):
            self.step(batch, first_rate + (last_rate - first_rate) * done, penalty)
        return classifier.end_epoch()

    def step(self, batch: DeviceBatch, rate: float, penalty: Penalty | None = None) -> None:
        classifier, ranks, recipe = self._classifier, self._ranks, self._classifier.problem.recipe
        weights = classifier.weights_of(batch)
        if recipe.loss == "squared_hinge":
            weights = weights.clamp(max=1 / rate)  # A longer step overshoots its own text's margin.
        hidden, _ = classifier.pool(batch)
        loss = classifier.losses(hidden, batch.truth) @ weights
        of_hidden, of_table, *of_output = torch.autograd.grad(loss, [hidden, *classifier.parameters])

        gradient = RowGradient(of_table._indices()[0], of_table._values())
        if penalty:
            gradient = merge_rows(
                classifier.table, RowGradient(*map(torch.cat, zip(gradient, penalty(batch), strict=True)))
            )
        if ranks.size > 1:
            gradient = merge_rows(classifier.table, RowGradient(*ranks.gather_rows(*gradient)))
        ranks.add_up(of_output)

        gains = self._gain.index_select(0, gradient.rows)
        classifier.table.detach().index_add_(
            0, gradient.rows, gradient.values.mul_(gains[:, None]), alpha=-rate
        )
        if classifier.output is not None:
            classifier.output.detach().add_(of_output[0], alpha=-rate * recipe.output_rate)
        self._own_updates.index_add_(0, self._slots[batch.texts], of_hidden, alpha=-rate)

    def calibration_texts(self) -> NDArray[np.int64]:
        return self._watched

    def held_out_logits(self) -> NDArray[np.float32]:
        problem, own_updates = self._classifier.problem, self._own_updates[:-1].clone()
        self._ranks.add_up([own_updates])
        weights = problem.weights
        return _core.held_out_logits(
            problem.examples, weights.table, weights.output, self._watched, own_updates.cpu().numpy()
        )
