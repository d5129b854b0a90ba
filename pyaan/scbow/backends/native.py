"""Training on the CPU. Each epoch is one call into csrc/scbow."""

from functools import cached_property

from pyaan import _core
from pyaan.runtime.machine import require_memory
from pyaan.scbow.adversary.source_groups import CHANCE, SourceGroups
from pyaan.scbow.backends.gated import gated_adversary
from pyaan.scbow.backends.sparse import sparse_trainer
from pyaan.scbow.calibration import HeldOut
from pyaan.scbow.fit import Epoch, Report, Trainer
from pyaan.scbow.problem import Problem


def native_backend(problem: Problem) -> Trainer:
    if problem.weights.csr_index:
        return sparse_trainer(problem)
    return NativeAdam(problem) if problem.recipe.optimizer == "adam" else NativeSgd(problem)


class NativeSgd:
    def __init__(self, problem: Problem) -> None:
        self._problem, recipe, weights = problem, problem.recipe, problem.weights
        self._trainer = _core.Trainer(
            problem.examples,
            problem.targets(),
            weights.table,
            weights.output,
            weights.width,
            weights.bias,
            loss=recipe.loss,
            margin=recipe.margin,
            skip_below=recipe.skip_below,
            output_rate=recipe.output_rate,
            highest_rate=recipe.highest_rate,
            longest_output=recipe.longest_output,
            draws_one_label=recipe.draws_one_label,
            seed=recipe.seed,
            calibration_count=recipe.calibration_texts,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        adversary = self._adversary if epoch.adversarial else None
        loss = self._trainer.run_epoch(epoch.first_rate, epoch.last_rate, report, adversary)
        return loss, adversary.loss if adversary else CHANCE

    def held_out(self) -> HeldOut | None:
        texts = self._trainer.calibration_texts()
        return HeldOut(texts, self._trainer.held_out_logits().reshape(len(texts), -1)) if len(texts) else None

    @cached_property
    def _adversary(self) -> _core.Adversary:
        return gated_adversary(self._problem)


class NativeAdam:
    """The poster's trainer."""

    def __init__(self, problem: Problem) -> None:
        recipe, weights = problem.recipe, problem.weights
        assert weights.output is not None
        copies = 6 if problem.groups else 3  # The embeddings and the gates, each with Adam's two moments.
        require_memory(
            copies * weights.table.nbytes, "training with Adam", "lower dim or buckets, or raise min_count"
        )
        self._strength = recipe.penalty * (recipe.adversary or 0.0)
        self._trainer = _core.PosterTrainer(
            problem.examples,
            problem.targets(),
            weights.table,
            weights.output,
            weights.width,
            problem.groups or SourceGroups.none(len(problem.examples)),
            softmax=recipe.loss == "softmax",
            alpha=recipe.lr,
            beta=recipe.gate_rate,
            gate_start=recipe.gate_start,
            view_scale=recipe.view_scale,
            batch=recipe.adam_batch,
            seed=recipe.seed,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> tuple[float, float]:
        return self._trainer.run_epoch(epoch.adversarial, self._strength, report)

    def held_out(self) -> None:
        return None
