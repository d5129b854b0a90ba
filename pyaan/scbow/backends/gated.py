"""The default source adversary, for either of the native trainers."""

import math

import numpy as np

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary import constants
from pyaan.scbow.fit import pretraining_epochs
from pyaan.scbow.problem import Problem


def gated_adversary(problem: Problem) -> _core.Adversary:
    recipe, groups = problem.recipe, problem.groups
    assert groups and groups.penalty_weight is not None and recipe.adversary
    gated = int(np.count_nonzero(groups.penalty_weight))
    require_memory(4 * _core.GATES * gated, f"gating {gated:,} features", "lower buckets or raise min_count")
    # In a longer run the adversary learns more slowly, or it would end by knowing the texts by heart.
    pace = constants.ADVERSARIAL_EPOCHS / (recipe.epochs - pretraining_epochs(recipe))
    return _core.Adversary(
        problem.examples,
        problem.targets(),
        problem.weights,
        groups,
        groups.penalty_weight,
        strength=constants.PENALTY * recipe.adversary,
        gate_start=constants.GATE_START,
        gate_rate=constants.GATE_RATE * pace,
        discriminator_start=constants.DISCRIMINATOR_START,
        discriminator_rate=constants.DISCRIMINATOR_RATE * math.sqrt(pace),
        seed=recipe.seed,
    )
