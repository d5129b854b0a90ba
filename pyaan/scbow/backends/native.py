"""Training on the CPU. Each epoch is one call into csrc/scbow."""

import math
from functools import cached_property

import numpy as np

from pyaan import _core
from pyaan.errors import SettingsError
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary import constants
from pyaan.scbow.adversary.source_groups import CHANCE, SourceGroups
from pyaan.scbow.backends.gated import gated_adversary
from pyaan.scbow.fit import Epoch, Measures, Report, Trainer
from pyaan.scbow.problem import Problem
from pyaan.scbow.tables import WIDE_OUTPUT

# The hinge is the same at any margin. These put the logits near the log odds.
MARGINS = {"softmax": 4.0, "ova": 2.0}
_FEW_TEXTS = 5  # With fewer to go by, the best scale stays near 1.


def native_backend(problem: Problem) -> Trainer:
    return _TRAINERS[problem.recipe.optimizer](problem)


class _Opposable:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    @cached_property
    def _adversary(self) -> _core.Adversary:
        return gated_adversary(self._problem)


class Solver(_Opposable):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe, self._objective = problem.recipe, 0.0
        self._margin = MARGINS[recipe.loss]
        variances = problem.anchor.variances if problem.anchor else problem.variances
        self._solver = _core.Solver(
            problem.examples,
            problem.targets(),
            problem.weights,
            problem.examples.idf_squared if variances is None else variances,
            recipe.loss == "softmax",
            self._margin,
            recipe.seed,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        adversary = self._adversary if epoch.adversarial else None
        if epoch.relearns:
            self._solver.relearn_variances()
        first, last = constants.RATE * epoch.first_share, constants.RATE * epoch.last_share
        loss, gain, slope, curvature = self._solver.run_epoch(
            epoch.lr, epoch.among, first, last, report, adversary
        )
        self._objective += gain
        among = self._problem.text_weights if epoch.among is None else epoch.among
        texts = len(self._problem.examples) if among is None else int(np.count_nonzero(among))
        return Measures(
            loss / max(texts, 1),
            adversary.loss if adversary else CHANCE,
            gain / self._objective if gain else 0.0,
            1 + slope / (curvature + _FEW_TEXTS * self._margin**2),  # a step of Newton's method
        )


class Sgd(_Opposable):
    """Through an output matrix. At a high rate that and the table would feed each other's growth, so its rows
    have a longest length, and a weighted text a highest rate."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        recipe = problem.recipe
        softmax = recipe.loss == "softmax"
        if recipe.pooling == "mean":
            # Beyond the rates that fastText's autotuning tries, a limit would only hide a run that learns nothing.
            longest = math.inf if recipe.lr > 5 else 16.0 if softmax else 8.0
            loss, margin, skip_below, output_rate = "softmax" if softmax else "logistic", 0.0, 0.0, 1.0
            highest = max(recipe.lr, 2.0)
        elif softmax:
            loss, margin, skip_below, output_rate, highest, longest = (
                "softmax",
                MARGINS["softmax"],
                0.01,
                0.005,
                16,
                3,
            )
        else:  # Beyond a rate of 1, a step overshoots its own text's margin.
            loss, margin, skip_below, output_rate, highest, longest = "squared_hinge", 0.0, 0.0, 0.005, 1, 3
            output_rate *= 10 if len(problem.labels.classes) > WIDE_OUTPUT else 1
        self._trainer = _core.Trainer(
            problem.examples,
            problem.targets(),
            problem.weights,
            loss=loss,
            margin=margin,
            skip_below=skip_below,
            output_rate=output_rate,
            highest_rate=highest,
            longest_output=longest,
            draws_one_label=softmax and recipe.pooling == "mean",
            seed=recipe.seed,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        adversary = self._adversary if epoch.adversarial else None
        loss = self._trainer.run_epoch(*epoch.rates, report, adversary)
        return Measures(loss, adversary.loss if adversary else CHANCE)


class Adam:
    """The poster's trainer."""

    def __init__(self, problem: Problem) -> None:
        recipe, weights = problem.recipe, problem.weights
        if len(problem.labels.classes) == 1:
            raise SettingsError(
                'preset="paper" needs at least two labels: give the texts without one a label of their own, '
                "or drop the preset"
            )
        copies = 6 if problem.groups else 3  # The embeddings and the gates, each with Adam's two moments.
        require_memory(
            copies * weights.table.nbytes, "training with Adam", "lower dim or buckets, or raise min_count"
        )
        self._strength = recipe.adversary or 0.0
        self._trainer = _core.PosterTrainer(
            problem.examples,
            problem.targets(),
            weights,
            problem.groups or SourceGroups.none(len(problem.examples)),
            softmax=recipe.loss == "softmax",
            alpha=recipe.lr,
            beta=constants.POSTER_BETA,
            gate_start=constants.POSTER_GATE_START,
            view_scale=constants.POSTER_VIEW_SCALE,
            batch=constants.POSTER_BATCH,
            seed=recipe.seed,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        return Measures(*self._trainer.run_epoch(epoch.adversarial, self._strength, report))


_TRAINERS: dict[str, type[Solver | Sgd | Adam]] = {"dual": Solver, "sgd": Sgd, "adam": Adam}
