"""From an encoded problem to a model: the trial of its sources, the weights, and what held-out texts add."""

import logging
import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.base.decisions import THRESHOLD
from pyaan.runtime.progress import announce
from pyaan.scbow.adversary.plan import Plan, plan_adversary
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.adversary.trial import SourceTrial
from pyaan.scbow.calibration import Calibration, calibrate, for_grades, usual_calibration
from pyaan.scbow.continuing import GROWTH_TO_RECALIBRATE
from pyaan.scbow.cross_validation import cross_validate, deal_folds
from pyaan.scbow.familiarity import Familiarity
from pyaan.scbow.fit import Backend, fit
from pyaan.scbow.held_out import HeldOut
from pyaan.scbow.model import SCBow
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.prior import prior_for_prediction
from pyaan.scbow.problem import Problem
from pyaan.scbow.recipe import Recipe
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.thresholds import balancing_odds, best_threshold
from pyaan.scbow.usefulness import warn_if_unrelated, warn_if_useless
from pyaan.scbow.validation import Validation

if TYPE_CHECKING:
    from pyaan.scbow.word_vectors import WordVectors

logger = logging.getLogger(__name__)


class Run(NamedTuple):
    problem: Problem
    backend: Backend
    settings: SCBowSettings
    rows: NDArray[np.intp] | None  # where each text stood in the data
    grades: NDArray[np.float64] | None
    sources: SourceLabels | None
    validation: Validation | None
    text_weights: NDArray[np.float32] | None  # before copies were merged
    class_weights: NDArray[np.float32] | None
    vectors: "WordVectors | None"
    earlier: SCBow | None

    def train(self) -> SCBow:
        """Uses up the problem's weights."""
        if self.sources is None:
            return self.carry_out(Plan(self.problem))
        trial = SourceTrial(self.problem, self.sources, self.backend, self.settings.progress)
        model = self.carry_out(plan_adversary(trial))
        logger.info("%s", model.source_verdict_)
        announce(str(model.source_verdict_), self.settings.progress)
        return model

    def carry_out(self, plan: Plan) -> SCBow:
        """Uses up the weights of the plan's problem."""
        problem, settings, earlier = plan.problem, self.settings, self.earlier
        monitor, labels = Monitor("training", settings.progress, self.validation), problem.labels
        recipe, held_out = self._fit_and_score(plan, monitor)
        if self.vectors:
            held_out = self.vectors.fold_in(problem, held_out)
        weights, softmax, class_weights = problem.weights, recipe.loss == "softmax", self.class_weights
        if held_out:
            calibration = calibrate(softmax, held_out, labels, bends=recipe.sparse)
            if self.grades is not None:
                calibration = for_grades(calibration, held_out, labels, self.grades)
        elif earlier:
            calibration = earlier._calibration
        else:
            calibration = usual_calibration(softmax) if recipe.pooling == "idf" else Calibration(softmax)
        threshold = earlier._threshold if earlier else THRESHOLD
        if settings.multilabel and not softmax and weights.prior:
            balanced = settings.class_weight == "balanced"
            if held_out and not (balanced and len(labels.classes) == 1):
                threshold = best_threshold(held_out, labels, calibration)
                logger.info("predict gives a label from a probability of %g, for the best F1", threshold)
            if balanced and len(labels.classes) > 1:
                class_weights = balancing_odds(held_out, labels, calibration, threshold) if held_out else None
        chosen = recipe.as_settings()
        chosen.update(epochs=len(monitor.history), threads=problem.threads)
        if problem.recipe.optimizer == "adam" and not problem.groups:
            chosen["adversary"] = None
        resolved = replace(settings, **chosen).as_dict()
        texts_seen = len(problem.examples) + (earlier._texts_seen if earlier else 0)
        familiarity = earlier._familiarity if earlier else None
        if weights.prior:
            trained = weights.prior._replace(bias=(weights.prior.bias + plan.lean).astype(np.float32))
            prior = prior_for_prediction(trained, calibration, texts_seen, class_weights)
            shift = prior.bias - trained.bias
            if held_out and self.grades is not None:
                warn_if_unrelated(calibration, held_out, labels, self.grades)
            elif held_out and not earlier:
                least = calibration.logits_for(math.log(threshold / (1 - threshold)) - calibration.shift)
                warn_if_useless(held_out, labels, self.text_weights, shift, class_weights, least)
            if held_out and problem.known_shares is not None:
                logits = held_out.under(prior, trained.bias).logits
                logits[held_out.counts == 0] = -np.inf  # These are listed twice.
                known_shares = problem.known_shares[held_out.texts]
                familiarity = Familiarity.of(logits, known_shares, bool(settings.multilabel))
            weights = weights.with_prior(prior)
        return SCBow(
            weights,
            calibration,
            labels.classes,
            resolved,
            bool(settings.multilabel),
            monitor.history,
            texts_seen,
            settings.min_count,
            plan.verdict,
            threshold,
            familiarity,
        )

    def _fit_and_score(self, plan: Plan, monitor: Monitor) -> tuple[Recipe, HeldOut | None]:
        """Trains the problem's weights, and scores some texts as unseen ones."""
        problem, earlier_texts = plan.problem, self.earlier._texts_seen if self.earlier else 0
        if problem.recipe.pooling != "idf" or len(problem.examples) < GROWTH_TO_RECALIBRATE * earlier_texts:
            return fit(problem, self.backend, monitor)
        if plan.held_out:
            return fit(problem, self.backend, monitor)[0], plan.held_out.take(plan.known)
        folds = deal_folds(problem)
        # Validation may keep any epoch, and late texts would bring back what the adversary has taken out.
        may_wait = problem.recipe.optimizer == "dual" and not self.validation and not problem.groups
        late = folds.pop() if folds and may_wait else None
        start = replace(problem, weights=problem.weights.copy()) if folds else problem
        recipe, held_out = fit(problem, self.backend, monitor, late)
        start = replace(start, recipe=recipe.fixing(epochs=monitor.kept_epoch))
        others = cross_validate(start, folds, self.backend, "calibrating", self.settings.progress)
        return recipe, HeldOut.joined([held_out, *others] if held_out else others)
