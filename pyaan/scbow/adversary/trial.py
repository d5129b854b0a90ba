"""Tries a problem on held-out texts and sources, without and with the adversary.

docs/method-adversary.md gives the reason for each measure.
"""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.scbow.adversary.estimates import Estimate, estimate
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.calibration import sigmoid, solve
from pyaan.scbow.cross_validation import FOLDS, cross_validate, deal_source_folds
from pyaan.scbow.fit import Backend
from pyaan.scbow.held_out import FEWEST_TEXTS, HeldOut
from pyaan.scbow.problem import Problem

_MOST_SCORED = 1 << 16
_MOST_LEAN = 3.0  # of the bias against the common labels, in logits for each factor of e in their shares
_STRAY = 0.05  # of the usual size of a label, at which one counts half
_SOFTNESS = 0.1  # of the leads' spread. Counting near misses in part makes an accuracy less noisy.
_INFERENCE_ERROR = 0.5  # of an effect on known sources, which changes with the number of their texts

Floats = NDArray[np.floating]


class Effects(NamedTuple):
    """What the adversary adds to balanced accuracy."""

    on_known: Estimate
    on_new: Estimate
    where_labels_change: Estimate


class SourceTrial:
    """Each held-out text is scored by a model that knows its source, one that does not, or once by each."""

    def __init__(
        self,
        problem: Problem,
        of_texts: SourceLabels,
        backend: Backend,
        progress: bool | None,
        *,
        every_fold: bool = False,
    ) -> None:
        self.problem, self.of_texts, self._backend, self._progress = problem, of_texts, backend, progress
        folds = deal_source_folds(problem, of_texts, every=every_fold)
        self._folds = [np.concatenate(fold) for fold in folds]
        self._step = 1 if every_fold else 1 + sum(map(len, self._folds)) // _MOST_SCORED
        places = [np.arange(0, len(fold), self._step) for fold in self._folds]
        self.texts = np.concatenate([fold[:: self._step] for fold in self._folds])
        self.is_new = np.concatenate([own >= len(fold.seen) for own, fold in zip(places, folds, strict=True)])
        self._fold = np.repeat(np.arange(len(folds)), list(map(len, places)))
        self._sources, self._labels = of_texts.sources[self.texts], of_texts.labels[self.texts]
        weights = np.ones(len(problem.examples)) if problem.text_weights is None else problem.text_weights
        self._weights = weights[self.texts].astype(np.float64)
        self._texts_of_label = np.bincount(of_texts.labels, minlength=len(problem.labels.classes) + 1)
        #: The texts whose source has others.
        self.compared = (self._sources >= 0) & (np.bincount(of_texts.sources + 1)[self._sources + 1] > 1)
        self._seen, self._new = self.compared & ~self.is_new, self.compared & self.is_new
        self.can_measure = min(self._seen.sum(), self._new.sum()) >= FEWEST_TEXTS

    @cached_property
    def plain(self) -> HeldOut:
        return self._scores(self.problem, "trying without the adversary")

    def run(self, robust: Problem) -> tuple[HeldOut, Floats]:
        """The scores with the adversary, and what they add to the bias."""
        scores = self._scores(robust, "trying the adversary")
        lean = self._lean(scores).astype(np.float32)
        return scores._replace(logits=scores.logits + lean[scores.labels]), lean

    def reach(self) -> float:
        """How much the plain model's scores vary in a new source, beside a known one: 0 if they share no words."""
        leads = self.leads(self.plain)
        return self._spread_within(leads, self._new) / self._spread_within(leads, self._seen)

    def share_kept(self, robust: HeldOut) -> float:
        """Of the plain model's skill on known sources, the share that the adversary leaves."""
        without, with_it = (
            self._estimate(np.tanh(2 * self._skills(scores, self.is_new)), self._seen).value
            for scores in (self.plain, robust)
        )
        return with_it / without if without > 0 else 1.0

    def loss_within_sources(self, robust: HeldOut) -> Estimate:
        """The skill that the adversary takes from telling a known source's labels apart. No leak helps with that."""
        cells = np.unique(2 * self._sources + self.is_new, return_inverse=True)[1]
        return self._estimate(
            self._skills(self.plain, cells) - self._skills(robust, cells), self._seen, math.inf
        )

    def effects(self, robust: HeldOut) -> Effects:
        without, with_it = self.leads(self.plain), self.leads(robust)
        softness = _SOFTNESS * without.std() + 1e-9
        right = sigmoid(with_it / (_SOFTNESS * with_it.std() + 1e-9))
        gains = right - sigmoid(without / softness)
        fewest, likeliest, most = (
            self._estimate(right - self._right_when_misled(leak, softness), self._seen)
            for leak in self._leak(robust)
        )
        on_known = _widened(self._estimate(gains, self._seen), 0.0)
        changed = _widened(likeliest, (most.value - fewest.value) / 2)
        return Effects(on_known, self._estimate(gains, self._new), changed)

    def leads(self, scores: HeldOut) -> Floats:
        """For each text, the best true label's logit less the best false one's."""
        best_true, best_false, _ = self._rivals(scores)
        return best_true - best_false

    def _scores(self, problem: Problem, title: str) -> HeldOut:
        scores = HeldOut.joined(
            cross_validate(problem, self._folds, self._backend, title, self._progress, self._step)
        )
        assert scores
        return scores

    def _lean(self, robust: HeldOut) -> Floats:
        """The adversary takes out much of what stood against the common labels, which then win too often.

        This leans the bias the other way, until they win as often as without it or, as far as the sources
        decide the labels, only as often as they are true.
        """
        prior, labels = self.problem.weights.prior, self.problem.labels
        if not prior or labels.multilabel:
            return np.zeros(len(labels.classes), np.float32)
        commonness = np.log(prior.label_counts + 1)
        commonness -= commonness.mean()

        def of_winners(scores: HeldOut, lean: float = 0.0) -> float:
            best = (scores.logits + lean * commonness[scores.labels]).argmax(1)
            winners = scores.labels[np.arange(len(best)), best]
            return float(np.average(commonness[winners], weights=self._weights))

        plain, true = of_winners(self.plain), np.average(commonness[self._labels], weights=self._weights)
        goal = plain + max(self.of_texts.agreement, 0) * (true - plain)
        return solve(lambda lean: of_winners(robust, lean), goal, -_MOST_LEAN, _MOST_LEAN) * commonness

    def _leak(self, robust: HeldOut) -> Floats:
        """How far a source's words favour its label in the plain model: at least, likeliest and at most.

        Texts of one source and label differ by no leak, so their spread puts the two models on one scale. What the
        plain model then leads by beyond the other is its leak, unless knowing a source is surely worth more.
        """
        without, with_it = (
            own - np.average(false.logits, 1, false.counts)
            for own, _, false in map(self._rivals, (self.plain, robust))
        )
        scale = self._spread_within(without, self.compared) / self._spread_within(with_it, self.compared)
        excess = self._estimate(without - scale * with_it, self._seen, math.inf)
        seen, new = (self._estimate(without, part, math.inf) for part in (self._seen, self._new))
        least, most = max(seen.value - new.high, 0), 2 * np.abs(without).max()
        sizes: Floats = np.clip([excess.low, excess.value, excess.high], least, most)
        return sizes

    def _with_none(self, scores: HeldOut) -> tuple[HeldOut, NDArray[np.bool_]]:
        """With a last label for "none", where that is an answer, and with which labels are true."""
        labels = self.problem.labels
        truth = scores.has(labels, scores.labels)
        if not labels.allow_empty:
            return scores, truth
        top, empty = scores.logits.max(1), scores.label_counts(labels) == 0
        cut = np.quantile(top, empty.mean())  # As many texts fall under it as have no label.
        wider = scores._replace(
            labels=np.column_stack([scores.labels, np.full(len(top), len(labels.classes), np.int32)]),
            logits=np.column_stack([scores.logits, 2 * cut - top]),
            counts=np.column_stack([scores.counts, np.ones_like(top)]),
        )
        return wider, np.column_stack([truth, empty])

    def _rivals(self, scores: HeldOut) -> tuple[Floats, Floats, HeldOut]:
        """The best true logit, the best false one, and the scores with counts of the texts of each false label."""
        scores, truth = self._with_none(scores)
        least = scores.logits.min(1, keepdims=True)
        best_true, best_false = (np.where(part, scores.logits, least).max(1) for part in (truth, ~truth))
        counts = (scores.counts * ~truth * self._texts_of_label[scores.labels] + 1e-9).astype(np.float32)
        return best_true, best_false, scores._replace(counts=counts)

    def _right_when_misled(self, leak: float, softness: float) -> Floats:
        """The plain model's chance on each text, were its source to speak for another text's label instead."""
        best_true, best_false, false = self._rivals(self.plain)
        rivals = np.maximum(false.logits + leak, best_false[:, None])
        right = sigmoid((best_true[:, None] - leak - rivals) / softness)
        chances: Floats = np.average(right, 1, false.counts)
        return chances

    def _skills(self, scores: HeldOut, cells: NDArray[Any]) -> Floats:
        """How far each text's logit for its label is above that label's mean in its cell, in standard deviations."""
        scores, _ = self._with_none(scores)
        keys = cells.astype(np.int64)[:, None] << 32 | scores.labels
        weights = (scores.counts + 1e-9) * self._weights[:, None]
        centred = _centred(scores.logits.ravel(), keys.ravel(), weights.ravel()).reshape(keys.shape)
        own = np.where(scores.labels == self._labels[:, None], centred, centred.min(1, keepdims=True)).max(1)
        skills: Floats = own / (own.std() + 1e-9)
        return skills

    def _spread_within(self, leads: Floats, among: NDArray[np.bool_]) -> float:
        """Among texts of one source and label, as one model scores them."""
        keys = (self._sources.astype(np.int64) * FOLDS + self._fold) << 24 | self._labels
        keys, freedom = keys[among], among.sum() - len(np.unique(keys[among]))
        return (
            math.sqrt(np.square(_centred(leads[among], keys, np.ones(len(keys)))).sum() / max(freedom, 1))
            + 1e-9
        )

    def _estimate(self, values: Floats, among: NDArray[np.bool_], bound: float = 1.0) -> Estimate:
        """Each label counts the same, or a model that had forgotten all but the commonest would look sound.
        A stray label of a few texts counts less."""
        weights, labels = self._weights[among], self._labels[among]
        sizes = np.bincount(labels, weights)[labels]
        return estimate(values[among], self._sources[among], weights / (sizes + _STRAY * sizes.mean()), bound)


def _widened(effect: Estimate, further_error: float) -> Estimate:
    value = effect.value
    error = math.hypot(effect.high - value, further_error, _INFERENCE_ERROR * value)
    return Estimate(value, max(value - error, -1.0), min(value + error, 1.0))


def _centred(values: Floats, keys: NDArray[np.int64], weights: Floats) -> Floats:
    """Each value less the mean of those with its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    centred: Floats = values - (np.bincount(groups, weights * values) / np.bincount(groups, weights))[groups]
    return centred
