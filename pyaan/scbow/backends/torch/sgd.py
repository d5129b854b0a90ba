"""The native trainer's steps (csrc/scbow/trainer.h) in torch, in larger batches."""

import math
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from pyaan import _core
from pyaan.scbow.adversary.cells import CHANCE
from pyaan.scbow.backends.torch.adversary import GatedAdversary
from pyaan.scbow.backends.torch.batches import DeviceBatch, to_device
from pyaan.scbow.backends.torch.classifier import Classifier, RowGradient, merge_rows
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.fit import Epoch, Report
from pyaan.scbow.problem import Problem

NATIVE_BATCH, _LARGEST_BATCH = 32, 4096
_FEWEST_STEPS = 64  # in an epoch, where the corpus allows


def choose_batch_size(problem: Problem, rate: float) -> int:
    """The largest batch that keeps the native loop's accuracy.

    A batch's steps are summed, so together they move a text by about size * rate * the texts' likeness.
    The hinge overshoots once that passes 1; the softmax saturates, and bears several times more.
    """
    recipe, likeness = problem.recipe, problem.examples.likeness()
    if recipe.pooling != "idf":
        return int(min(max(_core.STABLE_STEP / (rate * likeness), 1), NATIVE_BATCH))
    bearable = 8 if recipe.loss == "softmax" else 1
    size = min(bearable / (recipe.lr * likeness), len(problem.examples) / _FEWEST_STEPS)
    return int(min(max(size, NATIVE_BATCH), _LARGEST_BATCH))


class TorchSgd:
    def __init__(self, classifier: Classifier) -> None:
        self._classifier, self._ranks = classifier, classifier.ranks
        problem, device = classifier.problem, classifier.ranks.device
        self._gain = to_device(problem.examples.gain, device)
        texts, wanted = len(classifier.corpus), problem.recipe.calibration_texts
        self._calibration_texts = _spread(texts, wanted) if wanted else np.arange(0)
        # All other texts share a spare last slot.
        count = len(self._calibration_texts)
        slots = np.full(texts, count)
        slots[self._calibration_texts] = np.arange(count)
        self._slots = to_device(slots, device)
        self._own_updates = classifier.table.new_zeros(count + 1, problem.weights.width)
        self._total_rate = 0.0

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        adversary = self._adversary if epoch.adversarial else None
        self._total_rate += (epoch.first_rate + epoch.last_rate) / 2
        size = choose_batch_size(self._classifier.problem, epoch.first_rate)
        for done, batch in self._classifier.shuffled_batches(size, report):
            self.step(batch, epoch.first_rate + (epoch.last_rate - epoch.first_rate) * done, adversary)
        return self._classifier.end_epoch(), adversary.lineups.end_epoch() if adversary else CHANCE

    def step(self, batch: DeviceBatch, rate: float, adversary: GatedAdversary | None = None) -> None:
        classifier, ranks, recipe = self._classifier, self._ranks, self._classifier.problem.recipe
        hidden, _ = classifier.pool(batch)
        logits = classifier.logits(hidden, batch.truth)
        weights = classifier.weights_of(batch).clamp(max=recipe.highest_rate / rate)
        if recipe.skip_below:
            errors = logits.detach().softmax(1) - batch.truth / batch.truth.sum(1, keepdim=True)
            weights = weights * ((errors.abs() * batch.truth).amax(1) > recipe.skip_below)
        loss = classifier.losses(logits, batch.truth) @ weights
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
            output = classifier.output.detach().add_(of_output[0], alpha=-rate * recipe.output_rate)
            if math.isfinite(recipe.longest_output):
                output.renorm_(2, 0, recipe.longest_output)
        self._own_updates.index_add_(0, self._slots[batch.texts], of_hidden, alpha=-rate)

    def held_out(self) -> HeldOut | None:
        texts, own_updates = self._calibration_texts, self._own_updates[:-1].clone()
        if not len(texts):
            return None
        self._ranks.add_up([own_updates])
        examples, weights = self._classifier.problem.examples, self._classifier.problem.weights
        logits = _core.held_out_logits(
            examples,
            weights.table,
            weights.output,
            texts,
            own_updates.cpu().numpy(),
            self._total_rate,
            self._classifier.problem.recipe.loss == "softmax",
        )
        return HeldOut(texts, logits.reshape(len(texts), -1))

    @cached_property
    def _adversary(self) -> GatedAdversary:
        return GatedAdversary(self._classifier)


def _spread(texts: int, wanted: int) -> NDArray[np.int64]:
    """The texts that the native loop calibrates on."""
    step = -(-texts // wanted)
    runs = np.arange(-(-texts // step))
    return np.minimum(runs * step + (runs * 2654435769 % 2**32 * step >> 32), texts - 1)
