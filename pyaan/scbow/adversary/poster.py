"""`preset="paper"`: the poster's recipe. docs/method-adversary.md lists the choices that it leaves open."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.cells import Cells, find_source_labels
from pyaan.scbow.adversary.schedule import CHANCE
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import given

EPOCHS = 20  # half of them pretraining
ALPHA = 0.001
BETA = 0.05
LAMBDA = 1.0
BATCH = 64
GATE_START = 0.0
VIEW_SCALE = 10.0  # A mean of many small vectors is tiny, and the adversary would take long to see it.


class PosterTrainer(Protocol):
    def run_epoch(
        self, adversarial: bool, strength: float, report: Callable[[int], None], /
    ) -> tuple[float, float]:
        """Returns the label's loss and the adversary's, and leaves the problem's weights up to date."""


def native_poster_trainer(problem: Problem, cells: Cells) -> PosterTrainer:
    weights = problem.weights
    assert weights.output is not None
    copies = 6 if len(cells) else 3  # The embeddings and the gates, each with Adam's two moments.
    require_memory(
        copies * weights.table.nbytes, "training with Adam", "lower dim or buckets, or raise min_count"
    )
    return _core.PosterTrainer(
        problem.examples,
        problem.targets(),
        weights.table,
        weights.output,
        weights.width,
        cells,
        softmax=problem.recipe.loss == "softmax",
        alpha=given(problem.settings.lr, ALPHA),
        beta=BETA,
        gate_start=GATE_START,
        view_scale=VIEW_SCALE,
        batch=BATCH,
        seed=problem.settings.seed,
    )


def fit_poster(
    problem: Problem,
    monitor: Monitor,
    make_trainer: Callable[[Problem, Cells], PosterTrainer] = native_poster_trainer,
) -> None:
    settings = problem.settings
    epochs, strength = given(settings.epochs, EPOCHS), given(settings.adversary, LAMBDA)
    no_cells = Cells(np.full(len(problem.examples), -1, np.int32), np.zeros(0, np.int32))
    cells = (
        find_source_labels(
            problem.sources, problem.labels, problem.text_weights, problem.settings.seed
        ).cells()
        if strength
        else no_cells
    )
    trainer = make_trainer(problem, cells)
    monitor.adversary = strength if len(cells) else None
    with monitor.running(epochs):
        for epoch in range(epochs):
            adversarial = len(cells) > 0 and epoch >= epochs // 2
            loss, guess_loss = trainer.run_epoch(adversarial, strength, monitor.advance)
            measures = {"adversary_loss": guess_loss, "adversary_chance": CHANCE} if adversarial else {}
            monitor.end_epoch(
                loss, given(settings.lr, ALPHA), eligible=adversarial or not len(cells), **measures
            )
