"""From the user's data and settings to a trained SCBow model."""

import dataclasses
import logging
import os
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from pyaan.scbow.calibration import Calibration, calibrate
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.fit import Backend, fit
from pyaan.scbow.model import SCBow
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.prior import prior_for_prediction
from pyaan.scbow.problem import Problem, build_problem
from pyaan.scbow.recipe import starting_recipe
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.sparse_calibration import calibrate_sparse
from pyaan.scbow.usefulness import warn_if_useless
from pyaan.scbow.validation import Validation

logger = logging.getLogger(__name__)

_TEXTS_TO_RECALIBRATE = 1000
# What an earlier model's table fixes, so that continued training cannot change it.
_FIXED = ("preset", "tokenizer", "word_ngrams", "char_ngrams", "buckets", "dim", "loss", "vectors")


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
    earlier = _continued(start_from)
    if earlier:
        settings = _inheriting(settings, earlier)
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
    held_back = held_back or corpus.validation
    multilabel = _is_multilabel(settings, corpus.labels.multilabel, earlier)
    sources = None if recipe.adversary == 0 else corpus.sources
    settings, class_weights = dataclasses.replace(settings, multilabel=multilabel), corpus.class_weights
    with backends.open_backend(settings, in_torch) as (backend, ranks):
        backends.agree_on_data(ranks, settings, corpus)
        plain_sgd = recipe.optimizer == "sgd" and sources is None and not held_back
        problem = build_problem(corpus, recipe, threads, earlier, in_torch=in_torch, plain_sgd=plain_sgd)
        del corpus
        train = partial(_train, problem, backend, settings, sources, held_back, class_weights, earlier)
        model = train() if in_torch else ranks.from_first(train)
    model.threads = settings.threads
    return model


def _train(
    problem: Problem,
    backend: Backend,
    settings: SCBowSettings,
    sources: Column | None,
    held_back: Validation | None,
    class_weights: NDArray[np.float32] | None,
    earlier: SCBow | None,
) -> SCBow:
    vectors = None
    if settings.vectors and not earlier:
        from pyaan.scbow.word_vectors import WordVectors  # which needs SciPy

        vectors = WordVectors(settings.vectors, problem)

    monitor = Monitor("training", settings.progress, held_back)
    verdict = None
    if sources is not None:
        problem, verdict = tune_adversary(problem, sources, backend, settings.progress)
    held_out = fit(problem, backend, monitor, second_run(problem, backend, settings.progress))
    weights = problem.weights
    if vectors and held_out:
        weights, held_out = vectors.fold_in(held_out)

    calibration = earlier._calibration if earlier else Calibration(softmax=problem.recipe.loss == "softmax")
    if held_out and (not earlier or len(problem.examples) >= _TEXTS_TO_RECALIBRATE):
        fitting = calibrate_sparse if problem.weights.csr_index else calibrate
        calibration = fitting(calibration.softmax, held_out, problem.labels)
    chosen = problem.recipe.as_settings()
    chosen.update(epochs=len(monitor.history), threads=problem.threads)
    if problem.recipe.optimizer == "adam" and not problem.groups:
        chosen["adversary"] = None
    resolved = dataclasses.replace(settings, **chosen).as_dict()
    texts_seen = len(problem.examples) + (earlier._texts_seen if earlier else 0)
    if weights.prior:
        prior = prior_for_prediction(weights.prior, calibration, texts_seen, class_weights)
        if held_out and not earlier and not settings.allow_empty:
            shift = prior.bias - weights.prior.bias
            warn_if_useless(held_out, problem.labels, problem.text_weights, shift, class_weights)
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
    )
    if verdict:
        logger.info("%s", verdict)
        announce(verdict, settings.progress)
    return model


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


def _continued(model: object) -> SCBow | None:
    if model is None or (type(model) is SCBow and model._weights.features.pooling != "mean_of_known"):
        return model
    raise SettingsError(f"start_from must be an SCBow model that pyaan trained, not {model!r}")


def _inheriting(settings: SCBowSettings, earlier: SCBow) -> SCBowSettings:
    inherited = SCBowSettings.from_options({name: earlier.settings.get(name) for name in _FIXED})
    if settings.allow_empty and inherited.loss == "softmax":
        raise SettingsError("allow_empty cannot be added to a model with a softmax: train afresh")
    if settings.allow_empty is None and earlier._allows_empty and settings.multilabel is not False:
        settings = dataclasses.replace(settings, allow_empty=True)
    # Settings that had no effect the first time have none now.
    unused = {
        "buckets": inherited.buckets is None,
        "dim": not inherited.dim and (settings.dim or 0) >= len(earlier.classes_),
    }
    for name in _FIXED:
        if getattr(settings, name) not in (None, getattr(inherited, name)) and not unused.get(name):
            raise SettingsError(
                f"{name} cannot change when training continues: it is {getattr(inherited, name)!r}"
            )
    if settings.class_weight is None and earlier._weights.prior:  # which holds them, and is made anew
        settings = dataclasses.replace(settings, class_weight=earlier.settings.get("class_weight"))
    # It may have been asked for to keep names out of the model.
    min_count = settings.min_count or earlier._asked_min_count
    return dataclasses.replace(
        settings, min_count=min_count, **{name: getattr(inherited, name) for name in _FIXED}
    )
