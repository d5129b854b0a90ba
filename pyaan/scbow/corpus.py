"""One pass over the user's data: word ids for the labelled texts, with their labels, weights and sources."""

import dataclasses
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.grades import (
    are_grades,
    grades_of,
    in_bins,
    in_nearest_bins,
    look_like_scores,
    without_missing,
)
from pyaan.base.holding_out import ShareHolder
from pyaan.base.settings import class_weights
from pyaan.data import Column, Dataset, Labels, gather_labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError
from pyaan.runtime.background import Background
from pyaan.runtime.machine import spill, thread_count
from pyaan.runtime.messages import quoted, warn
from pyaan.runtime.progress import Progress
from pyaan.scbow.model import SCBow
from pyaan.scbow.recipe import Recipe
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.validation import Validation

_ALL_ZERO = "every text has a weight of 0: there is nothing to train on"


@dataclass(frozen=True, eq=False)
class LabelledCorpus:
    """Rows without a label are left out of every part, unless the settings allow them."""

    texts: _core.Corpus
    labels: Labels
    text_weights: NDArray[np.float32] | None  # with a mean of 1
    class_weights: NDArray[np.float32] | None  # unless they are part of the texts' weights
    sources: Column | None
    validation: Validation | None  # the share that was held out
    rows: NDArray[np.intp] | None = None  # where each text stood in the data
    grades: NDArray[np.float64] | None = None  # each text's, of which its label is the bin


def read_corpus(
    dataset: Dataset,
    label_name: str,
    recipe: Recipe,
    settings: SCBowSettings,
    earlier: SCBow | None = None,
    validation_share: float | None = None,
) -> LabelledCorpus:
    """An `earlier` model's words keep their ids, and its classes stay."""
    threads = thread_count(settings.threads)
    texts = _core.Corpus(recipe.tokenizer == "whitespace", *spill())
    if earlier:
        texts.add_words(earlier._weights.word_bytes, earlier._weights.word_offsets)
    columns: dict[str, list[Column]] = {"label": [], "source": []}
    holder = ShareHolder(validation_share, recipe.seed) if validation_share else None
    held_out, training, all_weights, count, rows_read = [], [], [], 0, 0
    with Progress("reading", None, settings.progress, " texts") as bar, Background(threads) as tokenising:
        for chunk in dataset.chunks():
            if settings.graded:
                chunk.columns["label"] = without_missing(chunk.columns["label"])
            for role in columns.keys() & chunk.columns.keys():
                columns[role].append(chunk.columns[role])
            trains = np.diff(chunk.columns["label"].offsets) >= (0 if settings.allow_empty else 1)
            weights = np.zeros(len(trains), np.float32)
            if "sample_weight" in chunk.columns:
                weights[trains] = _sample_weights(chunk.columns["sample_weight"], trains, rows_read)
                trains &= weights > 0  # so that such a text leaves no trace
            rows_read += len(trains)
            if holder:
                held, places = np.zeros_like(trains), np.flatnonzero(trains)
                keys = [hash("".join(chunk.texts[row].casefold().split())) for row in places.tolist()]
                # Few texts share a grade, so those are not drawn label by label.
                by_label = not are_grades(chunk.columns["label"].values, settings.graded)
                held[places] = holder.draw(by_label * (chunk.columns["label"].first()[places] + 1), keys)
                places = np.flatnonzero(held)
                held_out.append((chunk.texts.take(places), chunk.columns["label"].take(places)))
                trains &= ~held
            training.append(trains)
            if "sample_weight" in chunk.columns:
                all_weights.append(weights[trains])
            taken = chunk.texts if trains.all() else chunk.texts.take(np.flatnonzero(trains))
            tokenising.start(partial(texts.add, taken, threads))
            bar.update(count := count + len(taken))

    given, name = Column.concatenate(columns["label"]), f"{label_name!r} in {dataset.name}"
    told = False if settings.multilabel or settings.allow_empty else settings.graded
    grades = grades_of(given, name) if are_grades(given.values, told) else None
    if grades is not None:
        column = in_nearest_bins(given, grades, earlier._labels) if earlier else in_bins(given, grades)
    else:
        column = _with_classes(given, earlier.classes_.tolist()) if earlier else given
        if told is None and look_like_scores(given.values):
            warn(
                f"{name} has {len(given.values):,} numbers as text, such as {quoted(given.values[0])}, and each "
                "is a class. If they are scores, pass graded=True (--graded); if they are codes, graded=False"
            )
    labels = gather_labels(
        [column], name=label_name, where=dataset.name, allow_empty=bool(settings.allow_empty)
    )
    if not len(texts):
        raise DataError(_ALL_ZERO)
    if texts.tokens == len(texts):
        raise DataError(f"every labelled text in {dataset.name} is empty: is it the right text column?")
    if holder:
        holder.require_some()
    kept = np.flatnonzero(np.concatenate(training))
    of_text = np.concatenate(all_weights) if all_weights else None
    sources = Column.concatenate(columns["source"]).take(kept) if columns["source"] else None
    rows = Column(labels.offsets, labels.codes, labels.classes).take(kept)
    counts = np.bincount(rows.codes, minlength=len(labels.classes))
    labels = dataclasses.replace(labels, offsets=rows.offsets, codes=rows.codes, counts=counts)
    validation = Validation(held_out, dataset.name) if holder else None
    of_class = None if settings.class_weight is None else _class_weights(settings, labels, earlier)
    grades = None if grades is None else grades[given.offsets[kept]]
    if of_class is not None and recipe.has_prior:
        counted = (of_class > 0).astype(np.float32)
        of_text = _text_weights(labels, of_text, None if counted.all() else counted)
    else:
        of_text, of_class = _text_weights(labels, of_text, of_class), None
    return LabelledCorpus(texts, labels, of_text, of_class, sources, validation, kept, grades)


def _sample_weights(column: Column, among: NDArray[np.bool_], rows_before: int) -> NDArray[np.float32]:
    weights = column.take(np.flatnonzero(among)).numbers("sample_weight", rows_before)
    if weights.min(initial=0) < 0:
        raise DataError(f"sample_weight holds {weights.min()}, and weights cannot be negative")
    return weights


def _class_weights(settings: SCBowSettings, labels: Labels, earlier: SCBow | None) -> NDArray[np.float32]:
    counts, texts = labels.counts.astype(np.float64), len(labels.offsets) - 1
    if earlier and (prior := earlier._weights.prior):
        counts[match_labels(earlier.classes_.tolist(), labels.classes)] += prior.label_counts
        texts += earlier._texts_seen
    if settings.allow_empty and settings.class_weight == "balanced":  # each label against its absence
        odds_against: NDArray[np.float64] = np.maximum(texts - counts, 1) / np.maximum(counts, 1)
        return odds_against.astype(np.float32)
    return class_weights(settings.class_weight, labels.classes, counts)


def _text_weights(
    labels: Labels, weights: NDArray[np.float32] | None, of_class: NDArray[np.float32] | None
) -> NDArray[np.float32] | None:
    if of_class is not None:
        lengths = np.diff(labels.offsets)
        of_text = np.ones(len(lengths), np.float32)
        sums = np.add.reduceat(of_class[labels.codes], labels.offsets[:-1][labels.labelled])
        of_text[labels.labelled] = sums / lengths[labels.labelled]
        weights = of_text if weights is None else weights * of_text
    if weights is None:
        return None
    if not weights.any():
        raise DataError(_ALL_ZERO)
    normalized: NDArray[np.float32] = (weights / weights.mean(dtype=np.float64)).astype(np.float32)
    return normalized


def _with_classes(column: Column, classes: list[Any]) -> Column:
    """The same labels, coded so that an earlier model's classes are all there, spelled as it spells them."""
    codes = match_labels(column.values, classes)
    new = np.flatnonzero(codes < 0)
    codes[new] = len(classes) + np.arange(len(new))
    return Column(column.offsets, codes[column.codes], classes + [column.values[i] for i in new])
