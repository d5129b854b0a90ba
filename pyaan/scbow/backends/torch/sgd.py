"""The native trainer's steps (csrc/scbow/trainer.h) in torch, in larger batches."""

from functools import cached_property

import numpy as np
import torch

from pyaan import _core
from pyaan.scbow.adversary.cells import CHANCE
from pyaan.scbow.backends.torch.adversary import GatedAdversary
from pyaan.scbow.backends.torch.batches import DeviceBatch, to_device
from pyaan.scbow.backends.torch.classifier import Classifier, RowGradient, merge_rows
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.fit import Epoch, Report
from pyaan.scbow.problem import Problem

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


class TorchSgd:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._ranks = classifier, classifier.ranks
        problem, device = classifier.problem, classifier.ranks.device
        self.batch_size = choose_batch_size(problem)
        self._gain = to_device(problem.examples.gain, device)
        texts, wanted = len(classifier.corpus), problem.recipe.calibration_texts
        self._calibration_texts = np.arange(0, texts, -(-texts // wanted)) if wanted else np.arange(0)
        # All other texts share a spare last slot.
        count = len(self._calibration_texts)
        slots = np.full(texts, count)
        slots[self._calibration_texts] = np.arange(count)
        self._slots = to_device(slots, device)
        self._own_updates = classifier.table.new_zeros(count + 1, problem.weights.width)

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        adversary = self._adversary if epoch.adversarial else None
        for done, batch in self._classifier.shuffled_batches(self.batch_size, report):
            self.step(batch, epoch.first_rate + (epoch.last_rate - epoch.first_rate) * done, adversary)
        return self._classifier.end_epoch(), adversary.lineups.end_epoch() if adversary else CHANCE

    def step(self, batch: DeviceBatch, rate: float, adversary: GatedAdversary | None = None) -> None:
        classifier, ranks, recipe = self._classifier, self._ranks, self._classifier.problem.recipe
        weights = classifier.weights_of(batch)
        if recipe.loss == "squared_hinge":
            weights = weights.clamp(max=1 / rate)  # A longer step overshoots its own text's margin.
        hidden, _ = classifier.pool(batch)
        loss = classifier.losses(hidden, batch.truth) @ weights
        of_hidden, of_table, *of_output = torch.autograd.grad(loss, [hidden, *classifier.parameters])

        gradient = RowGradient(of_table._indices()[0], of_table._values())
        if adversary:
            gradient = merge_rows(
                classifier.table, RowGradient(*map(torch.cat, zip(gradient, adversary(batch), strict=True)))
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

    def held_out(self) -> HeldOut | None:
        texts, own_updates = self._calibration_texts, self._own_updates[:-1].clone()
        if not len(texts):
            return None
        self._ranks.add_up([own_updates])
        examples, weights = self._classifier.problem.examples, self._classifier.problem.weights
        logits = _core.held_out_logits(
            examples, weights.table, weights.output, texts, own_updates.cpu().numpy()
        )
        return HeldOut(texts, logits.reshape(len(texts), -1))

    @cached_property
    def _adversary(self) -> GatedAdversary:
        return GatedAdversary(self._classifier)
