"""From the user's data and settings to a trained SCBow model."""

import dataclasses
import logging
import os
from collections.abc import Callable
from typing import Any

from pyaan.base.model import Model
from pyaan.data import open_dataset
from pyaan.errors import SettingsError
from pyaan.runtime import distributed
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import warn
from pyaan.scbow.backends.native import fit_natively
from pyaan.scbow.calibration import Calibration, calibrate
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.model import SCBow
from pyaan.scbow.monitor import Monitor, Validation
from pyaan.scbow.problem import HeldOut, Problem, build_problem
from pyaan.scbow.recipe import choose_tokenizer, given
from pyaan.scbow.settings import SCBowSettings

logger = logging.getLogger(__name__)

Trainer = Callable[[Problem, Monitor], HeldOut | None]

_TEXTS_TO_RECALIBRATE = 1000
# What an earlier model's table fixes, so that continued training cannot change it.
_FIXED = ("preset", "tokenizer", "word_ngrams", "char_ngrams", "buckets", "dim", "loss")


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
    earlier = _continued(start_from)
    if earlier:
        settings = _inheriting(settings, earlier)
    fit = _choose_trainer(settings, has_sources=source is not None)
    threads = thread_count(settings.threads)

    roles = {"label": given(labels, label), "source": source, "sample_weight": sample_weight}
    columns = {role: column for role, column in roles.items() if column is not None}
    dataset = open_dataset(data, text=text, columns=columns, encoding=encoding)
    held_back = None if validation is None else _read_validation(validation, text, label, encoding)
    known = (earlier._weights, earlier.classes_.tolist()) if earlier else None
    corpus = read_corpus(dataset, label, choose_tokenizer(settings), threads, settings.progress, known)
    multilabel = given(settings.multilabel, corpus.labels.multilabel or bool(earlier and earlier.multilabel))
    if earlier and multilabel and not earlier.multilabel and settings.loss == "softmax":
        warn("a softmax rarely gives a text a second label: use predict_top, or train afresh with loss='ova'")
    if multilabel and settings.multilabel is None:
        logger.info(
            "texts have several labels, so predict gives a list for each (multilabel=False gives one)"
        )
    problem = build_problem(
        corpus, settings, threads, earlier, plain_sgd=fit is fit_natively and not held_back
    )
    del corpus

    monitor = Monitor(problem, held_back)
    held_out = fit(problem, monitor)
    link = earlier._calibration if earlier else Calibration(softmax=problem.recipe.loss == "softmax")
    if held_out and (not earlier or len(problem.examples) >= _TEXTS_TO_RECALIBRATE):
        link = calibrate(link.softmax, held_out.logits, held_out.texts, problem.labels)
    texts_seen = len(problem.examples) + (earlier._texts_seen if earlier else 0)
    resolved = _resolved(problem, monitor).as_dict() | {"multilabel": multilabel}
    model = SCBow(
        problem.weights, link, problem.labels.classes, resolved, multilabel, monitor.history, texts_seen
    )
    model.threads = settings.threads
    return model


def _choose_trainer(settings: SCBowSettings, *, has_sources: bool) -> Trainer:
    if settings.device != "cpu" or distributed.launched():
        from pyaan.runtime import devices
        from pyaan.scbow.backends.torch.fit import fit_in_torch

        devices.resolve(settings.device)  # A missing GPU is reported before the data is read.
        return fit_in_torch
    if settings.preset == "paper" or (has_sources and settings.adversary != 0):
        from pyaan.scbow.adversary.fit import fit_adversarial

        return fit_adversarial
    return fit_natively


def _read_validation(validation: Any, text: str, label: str, encoding: str | None) -> Validation:
    is_pair = (
        isinstance(validation, tuple)
        and len(validation) == 2
        and not isinstance(validation[1], str | os.PathLike)
    )
    data, column = validation if is_pair else (validation, label)
    return Validation(open_dataset(data, text=text, columns={"label": column}, encoding=encoding))


def _continued(model: object) -> SCBow | None:
    if model is None or (type(model) is SCBow and model._weights.features.pooling != "mean_of_known"):
        return model
    raise SettingsError(f"start_from must be an SCBow model that pyaan trained, not {model!r}")


def _inheriting(settings: SCBowSettings, earlier: SCBow) -> SCBowSettings:
    inherited = SCBowSettings.from_options({name: earlier.settings.get(name) for name in _FIXED})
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
    # A count above any that the rules choose was asked for, perhaps to keep names out of the model.
    asked = earlier.settings.get("min_count") or 0
    min_count = given(settings.min_count, asked if asked > 3 else None)
    return dataclasses.replace(
        settings, min_count=min_count, **{name: getattr(inherited, name) for name in _FIXED}
    )


def _resolved(problem: Problem, monitor: Monitor) -> SCBowSettings:
    """The settings with what the rules chose filled in."""
    features, recipe = problem.weights.features, problem.recipe
    return dataclasses.replace(
        problem.settings,
        threads=problem.threads,
        tokenizer=features.tokenizer,
        word_ngrams=features.word_ngrams,
        char_ngrams=features.char_ngrams,
        buckets=features.buckets or None,
        dim=recipe.width if recipe.has_output else None,
        loss="softmax" if recipe.loss == "softmax" else "ova",
        lr=monitor.lr,
        adversary=monitor.adversary,
        epochs=len(monitor.history),
    )
