"""The default source adversary, for either of the native trainers."""

import numpy as np

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.scbow.problem import Problem


def gated_adversary(problem: Problem) -> _core.Adversary:
    recipe, groups = problem.recipe, problem.groups
    assert groups and groups.penalty_weight is not None and recipe.adversary
    gated = int(np.count_nonzero(groups.penalty_weight))
    require_memory(4 * _core.GATES * gated, f"gating {gated:,} features", "lower buckets or raise min_count")
    return _core.Adversary(
        problem.examples,
        problem.targets(),
        problem.weights.table,
        problem.weights.width,
        groups,
        groups.penalty_weight,
        strength=recipe.penalty * recipe.adversary,
        gate_start=recipe.gate_start,
        gate_rate=recipe.gate_rate,
        discriminator_start=recipe.discriminator_start,
        discriminator_rate=recipe.discriminator_rate,
        seed=recipe.seed,
        csr_index=problem.weights.csr_index,
    )
