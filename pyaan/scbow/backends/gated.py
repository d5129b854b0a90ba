"""The default source adversary, for either of the native trainers."""

import numpy as np

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.scbow.problem import Problem


def gated_adversary(problem: Problem) -> _core.Adversary:
    recipe, cells = problem.recipe, problem.cells
    assert cells and cells.pressure is not None and recipe.adversary
    gated = int(np.count_nonzero(cells.pressure))
    require_memory(4 * _core.GATES * gated, f"gating {gated:,} features", "lower buckets or raise min_count")
    return _core.Adversary(
        problem.examples,
        problem.targets(),
        problem.weights.table,
        problem.weights.width,
        cells,
        cells.pressure,
        strength=recipe.penalty * recipe.adversary,
        gate_start=recipe.gate_start,
        gate_rate=recipe.gate_rate,
        guess_start=recipe.guess_start,
        guess_rate=recipe.guess_rate,
        seed=recipe.seed,
        pattern=problem.weights.pattern,
    )
