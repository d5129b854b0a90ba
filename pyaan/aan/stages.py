"""A training run as a sequence of stages. Between two, the target is relabelled and progress is kept."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from pyaan.aan import sampling
from pyaan.aan.assertion_status import AssertionStatus, fit_assertion_status
from pyaan.aan.batches import Batches
from pyaan.aan.calibration import calibrate
from pyaan.aan.corpus import TrainingData
from pyaan.aan.cross_fitting import cross_fit_pseudo_labels
from pyaan.aan.folded import Encoded, FoldedNetwork
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.network import Network
from pyaan.aan.ngrams import NgramTerm
from pyaan.aan.recipe import STEPS_TO_ADAPT, AANRecipe
from pyaan.aan.sampling import Group, Scorer, Selection
from pyaan.aan.settings import AANSettings
from pyaan.aan.step import NetworkTrainer
from pyaan.aan.swap_check import ngram_agreement
from pyaan.aan.task import WHOLE_TEXT
from pyaan.base.model_file import Tensors
from pyaan.errors import SettingsError
from pyaan.runtime.background import Background
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import warn

_TOKENS_AT_ONCE = 5_000_000  # per side, for relabelling and the n-gram term: it bounds a stage's memory
_STEPS_AHEAD = 16  # Between two steps, a batch takes twice as long to assemble: the caches are cold.
_ATTEMPTS = 3  # of a run whose classes end swapped
_SEED_STRIDE = 1_000_003  # so that a second attempt is not the next seed's first

_log = logging.getLogger(__name__)


class Stages:
    def __init__(self, data: TrainingData, recipe: AANRecipe, settings: AANSettings, ranks: Ranks) -> None:
        self._data, self._recipe, self._ranks = data, recipe, ranks
        self._first_seed, self._threads = settings.seed, thread_count(settings.threads)
        self._most_documents = max(1000, int(_TOKENS_AT_ONCE / data.mean_length))

        self._labelled = sampling.labelled_groups(data, recipe.class_balance)
        self._status = AssertionStatus(0.0, 0.0, {})
        if recipe.pooling.mark_keywords:
            self._status = fit_assertion_status(data, self._labelled, self._threads)
        self._targets = (
            sampling.candidates(data, self._status.settled)
            if recipe.relabels
            else sampling.target_texts(data)
        )
        self._steps_per_epoch = recipe.steps_per_epoch(sum(len(group.documents) for group in self._labelled))
        self.stage_steps = recipe.stage_steps(self._steps_per_epoch)
        steps = sum(self.stage_steps)
        self._adversary_alone = bool(self._targets and recipe.adversary and not recipe.relabels)
        if self._adversary_alone and not recipe.stable and steps < STEPS_TO_ADAPT:
            warn(
                f"the paper's preset gets {steps:,} steps here, and its adversary needs over {STEPS_TO_ADAPT:,} to "
                f"adapt: set epochs={math.ceil(STEPS_TO_ADAPT / self._steps_per_epoch)} or more, or drop the preset"
            )

        self._batches = Batches(data, recipe, ranks)
        self._ngrams, self._ngram_arrays = None, Tensors()
        if recipe.ngrams:
            rng = np.random.default_rng(settings.seed)
            sample = [*self._sampled(self._labelled, rng), *self._sampled(self._targets, rng)]
            self._ngrams = NgramTerm(data, recipe, sample, self._threads)
        self._start(attempt=0)

    def _start(self, attempt: int) -> None:
        data, self._attempt = self._data, attempt
        self._seed = self._first_seed + attempt * _SEED_STRIDE
        network = Network(self._recipe, data.vectors, len(data.task.keywords), len(data.classes), self._seed)
        self._trainer = NetworkTrainer(network, self._ranks)
        self.history: list[dict[str, Any]] = []
        self._best: Tensors = {}

    @property
    def steps_done(self) -> int:
        return self._trainer.steps_done

    def train_stage(self, after_step: Callable[[], None]) -> None:
        """All of a stage's randomness comes from the seed and its number, so a run can resume at any."""
        stage, recipe = len(self.history), self._recipe
        steps, rng = self.stage_steps[stage], np.random.default_rng([self._seed, stage])
        if recipe.relabels:
            targets = self._relabel(rng) if stage else self._first_labels(rng)
        else:
            targets = self._targets if recipe.raw_target_side else []
        refits = recipe.self_training and stage % recipe.stages_per_refit == 0
        with Background(self._threads) as background:
            if self._ngrams is not None and (stage == 0 or refits):
                # The term needs nothing of the network, whose small steps leave a core free.
                fit = partial(self._fit_ngrams, self._ngrams, self._sampled(self._labelled, rng), targets)
                background.start(lambda: self._ngram_arrays.update(fit()))
            self._take_steps(steps, targets, rng, after_step)
        self._trainer.agree_on_statistics()
        self._record(self._trainer.take_losses())
        if self._adversary_alone and len(self.history) == len(self.stage_steps):
            self._start_again_if_swapped(rng)

    def _start_again_if_swapped(self, rng: np.random.Generator) -> None:
        sides = self._sampled(self._labelled, rng), self._sampled(self._targets, rng)
        agreement = ngram_agreement(self._data, self._recipe, *sides, self._scorer(self._best), self._threads)
        agreement = self._agreed(np.array([agreement], np.float32)).item()
        self.history[-1] |= {"ngram_agreement": agreement, "attempt": self._attempt + 1}
        if agreement > 0:  # 0 if every text gets one class
            return
        finding = f"the answers correlate at {agreement:.2f} with the words that both sides use"
        if self._attempt + 1 < _ATTEMPTS:
            _log.info("starting again with another seed: %s", finding)
            self._start(self._attempt + 1)
        else:
            warn(
                f"the adversary may have swapped or merged the target's classes in all {_ATTEMPTS} attempts: "
                f"{finding}. Train without the preset, or label some of the target's texts"
            )

    def _take_steps(
        self, steps: int, targets: Sequence[Group], rng: np.random.Generator, after_step: Callable[[], None]
    ) -> None:
        labelled_batches = self._labelled_batches(steps, rng)
        target_batches = [sampling.draw(targets, steps, self._recipe.batch_size, rng)] if targets else []
        sides, total_steps = zip(labelled_batches, *target_batches, strict=True), sum(self.stage_steps)
        batches = (self._batches.assemble(own, int(rng.integers(2**62))) for own in sides)
        while ahead := list(islice(batches, _STEPS_AHEAD)):
            for batch in ahead:
                self._trainer.step(batch, self.steps_done / total_steps)
                after_step()

    def result(self) -> Tensors:
        """The last stage's model. If validation has labels for a target, the best one, calibrated on them."""
        task, arrays = self._data.task, self._best or self._arrays()
        # A row for each aspect, and the last for WHOLE_TEXT.
        calibration = np.zeros((len(task.keywords) + 1, 1 + len(self._data.classes)), np.float32)
        calibration[:, 0] = np.interp(self._status.weight, (0, 1), (self._recipe.target_slope, 1))
        calibration[
            [task.number(name) for name in task.labelled if task.keywords or not self._targets], 0
        ] = 1
        for name, logits, labels in self._held_out(self._scorer(arrays)) if self._best else ():
            if name in task.targets:
                calibration[task.number(name)] = calibrate(logits, labels)
        return arrays | {"calibration": calibration}

    def state(self) -> dict[str, Any]:
        def as_tensors(arrays: Tensors) -> dict[str, torch.Tensor]:
            return {name: torch.from_numpy(array) for name, array in arrays.items()}

        return {
            "trainer": self._trainer.state(),
            "attempt": self._attempt,
            "history": self.history,
            "ngrams": as_tensors(self._ngram_arrays),
            "best": as_tensors(self._best),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._start(state["attempt"])
        self._trainer.restore(state["trainer"])
        self.history = state["history"]
        self._ngram_arrays = {name: tensor.numpy() for name, tensor in state["ngrams"].items()}
        self._best = {name: tensor.numpy() for name, tensor in state["best"].items()}

    def _labelled_batches(self, steps: int, rng: np.random.Generator) -> list[Selection]:
        size = self._recipe.batch_size
        if not self._recipe.alternating_batches:
            return sampling.draw(self._labelled, steps, size, rng)
        with_labels = sampling.draw(self._labelled, steps // 2, size, rng)
        without = sampling.draw(sampling.labelled_side_texts(self._data), steps // 2, size, rng)
        return [batch for pair in zip(with_labels, without, strict=True) for batch in pair]

    def _sampled(self, groups: Sequence[Group], rng: np.random.Generator) -> list[Group]:
        return sampling.at_most(groups, self._most_documents, rng)

    def _relabel(self, rng: np.random.Generator) -> list[Group]:
        candidates = self._sampled(self._targets, rng)
        return sampling.pseudo_label(self._data, candidates, self._scorer(), self._recipe.class_balance)

    def _first_labels(self, rng: np.random.Generator) -> list[Group]:
        """Usually none: the first stage learns from the labelled aspects what the classes mean."""
        if self._ngrams is None or not self._recipe.self_training or self._status.settled == 1:
            return []
        task, most = self._data.task, self._most_documents // 5
        wanted = [
            group for group in self._targets if group.aspect in (*map(task.number, task.targets), WHOLE_TEXT)
        ]
        term, labelled = self._ngrams, sampling.at_most(self._labelled, most, rng)

        def fit(targets: Sequence[Group]) -> Scorer:
            arrays = self._fit_ngrams(term, labelled, targets)
            return lambda selection: self._agreed(term.scores(arrays, selection))

        sample, need = sampling.at_most(wanted, 2 * most, rng), 1 - self._status.settled
        return cross_fit_pseudo_labels(self._data, sample, fit, self._recipe.class_balance, need)

    def _fit_ngrams(self, term: NgramTerm, labelled: Sequence[Group], targets: Sequence[Group]) -> Tensors:
        groups = _with_total_weight(labelled, 1.0)
        if self._recipe.self_training:
            groups += _with_total_weight(targets, self._recipe.self_training)
        return dict(term.fit(groups))

    def _agreed(self, logits: NDArray[np.float32]) -> NDArray[np.float32]:
        self._ranks.broadcast([torch.from_numpy(logits)])  # rounding must not send the ranks apart
        return logits

    def _arrays(self) -> Tensors:
        return self._trainer.network.export(self._trainer.weights) | self._ngram_arrays | self._status.arrays

    def _scorer(self, arrays: Tensors | None = None) -> Scorer:
        """The logits of the model as it stands, by the code that will serve it."""
        ngrams = self._ngrams.native if self._ngrams else None
        folded = FoldedNetwork(self._data.lexicon, self._recipe.pooling, arrays or self._arrays(), ngrams)

        def logits_of(selection: Selection) -> NDArray[np.float32]:
            corpus, (documents, aspects, _) = self._data.corpus, selection
            logits = folded.logits(
                Encoded(*folded.encoder.encode_corpus(corpus, documents, aspects, self._threads))
            )
            return self._agreed(logits)

        return logits_of

    def _record(self, losses: dict[str, torch.Tensor]) -> None:
        self._ranks.average(losses.values())
        entry = {"epoch": round(self.steps_done / self._steps_per_epoch, 2), "step": self.steps_done}
        entry |= {"loss" if name == "label" else f"{name}_loss": float(loss) for name, loss in losses.items()}
        if "adversary" in losses:
            entry["adversary_chance"] = 2 * math.log(2)  # a coin toss on each side
        first = self._labelled[0]
        sample = sampling.gather([replace(first, documents=first.documents[:16])])
        with np.errstate(all="ignore"):
            # The last update comes after the last loss, so the final weights need a look of their own.
            is_last = len(self.history) + 1 == len(self.stage_steps)
            logits = self._scorer()(sample) if is_last else 0.0
        if not (all(map(math.isfinite, entry.values())) and np.isfinite(logits).all()):
            raise SettingsError(
                f"training diverged by step {self.steps_done:,}: lower lr ({self._recipe.lr}) or the losses' weights"
            )
        if self._data.held_out.any():
            entry["validation_balanced_accuracy"], of_targets = self._validate()
            earlier = [past["validation_balanced_accuracy"] for past in self.history]
            if of_targets and entry["validation_balanced_accuracy"] >= max(earlier, default=0.0):
                self._best = self._arrays()
        self.history.append(entry)

    def _validate(self) -> tuple[float, bool]:
        """Mean recall on the held-out texts, of the targets if they have labels there, and whether they do."""
        recalls = {
            name: np.mean([np.mean(logits[labels == c].argmax(1) == c) for c in np.unique(labels)])
            for name, logits, labels in self._held_out(self._scorer())
        }
        targets = [name for name in recalls if name in self._data.task.targets]
        return float(np.mean([recalls[name] for name in targets or recalls])), bool(targets)

    def _held_out(self, logits_of: Scorer) -> Iterator[tuple[str, NDArray[np.float32], NDArray[np.int32]]]:
        """Each aspect that has held-out labels, with its logits for those texts, and the labels."""
        data = self._data
        for name, labels in data.held_out_labels.items():
            if (known := labels != UNKNOWN).any():
                texts = Group(np.flatnonzero(data.held_out)[known], data.task.number(name), UNKNOWN, 1)
                yield name, logits_of(sampling.gather([texts])), labels[known]


def _with_total_weight(groups: Sequence[Group], total: float) -> list[Group]:
    whole = sum(group.weight for group in groups)
    return [replace(group, weight=group.weight * total / whole) for group in groups]
