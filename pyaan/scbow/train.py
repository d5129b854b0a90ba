"""From the user's data and settings to a trained SCBow model."""

import dataclasses
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyaan.base.holding_out import validation_share
from pyaan.base.model import Model
from pyaan.data import Dataset, open_dataset
from pyaan.data.names import if_present
from pyaan.errors import SettingsError
from pyaan.runtime.distributed import Ranks
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import warn
from pyaan.scbow import backends
from pyaan.scbow.adversary.source_groups import find_source_labels
from pyaan.scbow.continuing import continued, inheriting, require_earlier_labels
from pyaan.scbow.corpus import read_corpus
from pyaan.scbow.model import SCBow
from pyaan.scbow.problem import build_problem
from pyaan.scbow.recipe import starting_recipe
from pyaan.scbow.run import Run
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.validation import Validation

logger = logging.getLogger(__name__)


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
    require_no_vectors(settings, source)
    earlier = continued(start_from)
    if earlier:
        settings = inheriting(settings, earlier)
    roles = {"label": label if labels is None else labels, "source": source, "sample_weight": sample_weight}
    columns = {role: column for role, column in roles.items() if column is not None}
    dataset = open_dataset(data, text=text, columns=columns, encoding=encoding)
    share = validation_share(validation)
    held_back = None if validation is None or share else _read_validation(validation, text, label, encoding)
    with open_run(dataset, label, settings, earlier, share, held_back) as (run, ranks):
        model = ranks.from_first(run.train) if ranks else run.train()
    model.threads = settings.threads
    return model


def require_no_vectors(settings: SCBowSettings, source: Any) -> None:
    if settings.vectors and source is not None and settings.adversary != 0:
        raise SettingsError("vectors would bring back the words that source= takes out: use one of the two")


@contextmanager
def open_run(
    dataset: Dataset,
    label: Any,
    settings: SCBowSettings,
    earlier: SCBow | None = None,
    share: float | None = None,
    validation: Validation | None = None,
) -> Iterator[tuple[Run, Ranks | None]]:
    """Reads and encodes the data, but for a `share` to validate on. Also gives the ranks that wait for the first."""
    in_torch, threads = backends.needs_torch(settings), thread_count(settings.threads)
    if not in_torch:
        settings = dataclasses.replace(settings, device="cpu")
    recipe = starting_recipe(settings, earlier._weights if earlier else None)
    corpus = read_corpus(dataset, label, recipe, settings, earlier, share)
    settings = dataclasses.replace(
        settings, multilabel=_is_multilabel(settings, corpus.labels.multilabel, earlier)
    )
    if earlier:
        require_earlier_labels(earlier, corpus.labels)
    sources, validation = None, validation or corpus.validation
    if corpus.grades is not None:
        settings = dataclasses.replace(settings, graded=True)
        if validation:
            validation.put_in_bins(corpus.labels.classes)
    if corpus.sources is not None and recipe.adversary != 0:
        sources = find_source_labels(corpus.sources, corpus.labels, corpus.text_weights, recipe.seed)
    vectors = None
    if settings.vectors and not earlier:
        from pyaan.scbow.word_vectors import WordVectors  # which needs SciPy

        vectors = WordVectors(settings.vectors)
    with backends.open_backend(settings, in_torch) as (backend, ranks):
        backends.agree_on_data(ranks, settings, corpus)
        plain_sgd = recipe.optimizer == "sgd" and sources is None and not validation
        problem = build_problem(
            corpus, recipe, threads, earlier, in_torch=in_torch, plain_sgd=plain_sgd, vectors=vectors
        )
        weights = corpus.text_weights, corpus.class_weights
        run = Run(
            problem,
            backend,
            settings,
            corpus.rows,
            corpus.grades,
            sources,
            validation,
            *weights,
            vectors,
            earlier,
        )
        del corpus
        yield run, None if in_torch else ranks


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
