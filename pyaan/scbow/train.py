"""From the user's data and settings to a trained SCBow model."""

import dataclasses
import logging
import math
import os
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.base.decisions import THRESHOLD
from pyaan.base.holding_out import validation_share
from pyaan.base.model import Model
from pyaan.data import Column, open_dataset
from pyaan.data.names import if_present
from pyaan.errors import SettingsError
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import warn
from pyaan.runtime.progress import announce
from pyaan.scbow import backends
from pyaan.scbow.adversary.search import second_run, tune_adversary
from pyaan.scbow.adversary.source_groups import find_source_labels
from pyaan.scbow.calibration import Calibration, calibrate, usual_calibration
from pyaan.scbow.continuing import GROWTH_TO_RECALIBRATE, continued, inheriting, require_earlier_labels
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.fit import Backend, fit, fit_copy
from pyaan.scbow.held_out import HeldOut, deal_folds
from pyaan.scbow.model import SCBow
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.prior import prior_for_prediction
from pyaan.scbow.problem import Problem, build_problem
from pyaan.scbow.recipe import Recipe, starting_recipe
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.thresholds import balancing_odds, best_threshold
from pyaan.scbow.usefulness import warn_if_useless
from pyaan.scbow.validation import Validation

if TYPE_CHECKING:
    from pyaan.scbow.word_vectors import WordVectors

logger = logging.getLogger(__name__)


class _Given(NamedTuple):
    """What training still needs of a LabelledCorpus, whose words can then be freed."""

    sources: Column | None
    validation: Validation | None
    text_weights: NDArray[np.float32] | None  # before copies were merged
    class_weights: NDArray[np.float32] | None


def train_scbow(
    data: Any,
    labels: Any = None,
    *,
    text: str = "text",
    label: str = "label",
    source: Any = None,
    sample_weight: Any = None,
    validation: Any = None,
    start_from: Model | None = None,
    encoding: str | None = None,
    **options: Any,
) -> SCBow:
    settings = SCBowSettings.from_options(options)
    if settings.adversary and source is None:
        raise SettingsError("adversary needs source=, the column or list that says where each text came from")
    if settings.vectors and source is not None and settings.adversary != 0:
        raise SettingsError("vectors would bring back the words that source= takes out: use one of the two")
    earlier = continued(start_from)
    if earlier:
        settings = inheriting(settings, earlier)
    in_torch, threads = backends.needs_torch(settings), thread_count(settings.threads)
    if not in_torch:
        settings = dataclasses.replace(settings, device="cpu")
    recipe = starting_recipe(settings, earlier._weights if earlier else None)

    roles = {"label": label if labels is None else labels, "source": source, "sample_weight": sample_weight}
    columns = {role: column for role, column in roles.items() if column is not None}
    dataset = open_dataset(data, text=text, columns=columns, encoding=encoding)
    share = validation_share(validation)
    held_back = None if validation is None or share else _read_validation(validation, text, label, encoding)
    corpus = read_corpus(dataset, label, recipe, settings, earlier, share)
    settings = dataclasses.replace(
        settings, multilabel=_is_multilabel(settings, corpus.labels.multilabel, earlier)
    )
    if earlier:
        require_earlier_labels(earlier, corpus.labels)
    sources = None if recipe.adversary == 0 else corpus.sources
    given = _Given(sources, held_back or corpus.validation, corpus.text_weights, corpus.class_weights)
    vectors = None
    if settings.vectors and not earlier:
        from pyaan.scbow.word_vectors import WordVectors  # which needs SciPy

        vectors = WordVectors(settings.vectors)
    with backends.open_backend(settings, in_torch) as (backend, ranks):
        backends.agree_on_data(ranks, settings, corpus)
        plain_sgd = recipe.optimizer == "sgd" and sources is None and not given.validation
        problem = build_problem(
            corpus, recipe, threads, earlier, in_torch=in_torch, plain_sgd=plain_sgd, vectors=vectors
        )
        del corpus
        train = partial(_train, problem, backend, settings, given, vectors, earlier)
        model = train() if in_torch else ranks.from_first(train)
    model.threads = settings.threads
    return model


def _train(
    problem: Problem,
    backend: Backend,
    settings: SCBowSettings,
    given: _Given,
    vectors: "WordVectors | None",
    earlier: SCBow | None,
) -> SCBow:
    monitor, labels, verdict = Monitor("training", settings.progress, given.validation), problem.labels, None
    if given.sources is not None:
        source_labels = find_source_labels(given.sources, labels, given.text_weights, problem.recipe.seed)
        problem, verdict = tune_adversary(problem, source_labels, backend, settings.progress)
    earlier_texts = earlier._texts_seen if earlier else 0
    folds = []
    if problem.recipe.pooling == "idf" and len(problem.examples) >= GROWTH_TO_RECALIBRATE * earlier_texts:
        folds = deal_folds(len(problem.examples), problem.originals, problem.text_weights, settings.seed)
    recipe, held_out = _fit_and_score(problem, backend, monitor, folds, settings.progress)
    if vectors:
        held_out = vectors.fold_in(problem, held_out)
    weights, softmax, class_weights = problem.weights, recipe.loss == "softmax", given.class_weights
    if held_out:
        calibration = calibrate(softmax, held_out, labels, bends=recipe.sparse)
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
    resolved = dataclasses.replace(settings, **chosen).as_dict()
    texts_seen = len(problem.examples) + earlier_texts
    if weights.prior:
        prior = prior_for_prediction(weights.prior, calibration, texts_seen, class_weights)
        if held_out and not earlier:
            shift = prior.bias - weights.prior.bias
            least = calibration.logits_for(math.log(threshold / (1 - threshold)) - calibration.shift)
            warn_if_useless(held_out, labels, given.text_weights, shift, class_weights, least)
        weights = weights.with_prior(prior)
    model = SCBow(
        weights,
        calibration,
        problem.labels.classes,
        resolved,
        bool(settings.multilabel),
        monitor.history,
        texts_seen,
        settings.min_count,
        verdict,
        threshold,
    )
    if verdict:
        logger.info("%s", verdict)
        announce(verdict, settings.progress)
    return model


def _fit_and_score(
    problem: Problem,
    backend: Backend,
    monitor: Monitor,
    folds: list[NDArray[np.int64]],
    progress: bool | None,
) -> tuple[Recipe, HeldOut | None]:
    """Trains the problem's weights, and scores the folds' texts as unseen ones."""
    start, partner = problem, second_run(problem, backend, progress)
    # Validation may keep any epoch, and late texts would bring back what the adversary has taken out.
    may_wait = problem.recipe.optimizer == "dual" and not monitor.validates and not problem.recipe.adversary
    late = folds.pop() if folds and may_wait else None
    if folds:
        start = dataclasses.replace(problem, weights=problem.weights.copy())
    recipe, held_out = fit(problem, backend, monitor, partner, late)
    scored, as_kept = [held_out] if held_out else [], recipe.fixing(epochs=monitor.kept_epoch)
    for fold in folds:
        without = dataclasses.replace(start.without(fold), recipe=as_kept)
        if weights := fit_copy(without, backend, Monitor("calibrating", progress)):
            scored.append(problem.score(fold, weights))
    return recipe, HeldOut.joined(scored)


def _is_multilabel(settings: SCBowSettings, several_labels: bool, earlier: SCBow | None) -> bool:
    multilabel = settings.multilabel
    if multilabel is None and (multilabel := several_labels or bool(earlier and earlier.multilabel)):
        logger.info(
            "texts have several labels, so predict gives a list for each (multilabel=False gives one)"
        )
    if earlier and multilabel and not earlier.multilabel and settings.loss == "softmax":
        warn("a softmax rarely gives a text a second label: use predict_top, or train afresh with loss='ova'")
    return bool(multilabel)


def _read_validation(validation: Any, text: str, label: str, encoding: str | None) -> Validation:
    is_pair = (
        isinstance(validation, tuple)
        and len(validation) == 2
        and not isinstance(validation[1], str | os.PathLike)
    )
    data, column = validation if is_pair else (validation, if_present(label))
    dataset = open_dataset(data, text=if_present(text), columns={"label": column}, encoding=encoding)
    return Validation(((chunk.texts, chunk.columns["label"]) for chunk in dataset.chunks()), dataset.name)
