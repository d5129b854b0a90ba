"""From the user's data to an encoded corpus, its labels and its keyword matches."""

from __future__ import annotations

import logging
import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.aan.recipe import Recipe
from pyaan.aan.settings import AANSettings
from pyaan.aan.task import Task
from pyaan.aan.vectors import learn_vectors, pretrained_vectors
from pyaan.data import Column, gather_labels, open_dataset
from pyaan.data.columns import ColumnEncoder
from pyaan.data.labels import match_labels
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.machine import require_memory, spill, thread_count
from pyaan.runtime.messages import listed, warn
from pyaan.runtime.progress import Progress

logger = logging.getLogger(__name__)

_VECTOR_LENGTH = 3.0


@dataclass(frozen=True)
class Inputs:
    """The arguments of `train` that say where the texts and labels are."""

    data: Any
    labels: Any = None
    unlabeled: Any = None
    validation: Any = None
    text: str = "text"
    encoding: str | None = None


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The corpus holds the rows of `data`, then those of `unlabeled`, then those of `validation`."""

    task: Task
    corpus: _core.DocumentCorpus
    lexicon: _core.AanLexicon
    words: list[str]
    word_counts: NDArray[np.int64]
    vectors: NDArray[np.float32]  # [1 + words, E]; the first row is for unknown words
    classes: list[Any]
    labels: NDArray[np.int32]  # [labelled aspects, documents]; -1 for none
    own_rows: int
    unlabeled_rows: int
    held_out: NDArray[np.bool_]  # [documents]
    mentions: NDArray[np.bool_]  # [documents, aspects]
    keyword_matches: dict[str, dict[str, int]]

    @property
    def mean_length(self) -> float:
        return max(1.0, len(self.corpus.words()) / len(self.corpus))


def read_training_data(inputs: Inputs, task: Task, recipe: Recipe, settings: AANSettings) -> TrainingData:
    threads = thread_count(settings.threads)
    corpus = _core.DocumentCorpus(recipe.clauses, *spill())
    share = _validation_share(inputs.validation)

    def read(data: Any, columns: dict[str, Any]) -> tuple[str, list[list[Column]]]:
        dataset = open_dataset(data, text=inputs.text, columns=columns, encoding=inputs.encoding)
        before, chunks = len(corpus), []
        with Progress("reading", None, settings.progress, " texts") as bar:
            for chunk in dataset.chunks():
                corpus.add(chunk.texts, threads)
                chunks.append(chunk.columns)
                bar.update(len(corpus) - before)
        if len(corpus) == before:
            role = "" if data is inputs.data else " (validation)" if columns else " (unlabeled)"
            raise DataError(f"{dataset.name}{role} is empty: there is nothing to train on")
        return dataset.name, [[chunk[aspect] for chunk in chunks] for aspect in columns]

    classes, labels = _shared_labels(task, *read(inputs.data, _label_columns(task, inputs.labels)))
    own_rows = len(corpus)
    if inputs.unlabeled is not None:
        read(inputs.unlabeled, {})
    training_rows = len(corpus)
    labels = np.pad(labels, [(0, 0), (0, training_rows - own_rows)], constant_values=-1)
    if inputs.validation is not None and share is None:
        is_pair = isinstance(inputs.validation, tuple) and len(inputs.validation) == 2
        data, given = inputs.validation if is_pair else (inputs.validation, None)
        labels = np.hstack([labels, _known_labels(classes, *read(data, _label_columns(task, given)))])
    held_out = np.arange(len(corpus)) >= training_rows
    if share is not None:
        held_out = _hold_out(labels, share, settings.seed)

    counts = _vocabulary(corpus, task, recipe.min_count)
    words, pretrained = list(counts), None
    require_memory(40 * len(words) * (recipe.dim + recipe.hidden), "the vocabulary", "raise min_count")
    if settings.vectors is not None:
        words, pretrained = pretrained_vectors(settings.vectors, words, recipe.dim)
    lexicon = _core.AanLexicon(_core.Texts(words), list(task.keywords.values()), recipe.clauses)
    corpus.finish(lexicon)
    mentions, matches = corpus.match_keywords(threads)
    keyword_matches = _report_matches(task, matches)

    learned = learn_vectors(
        corpus.words(), corpus.word_offsets(), len(words), recipe.dim, threads, settings.seed
    )
    vectors = learned if pretrained is None else _side_by_side(learned, pretrained, len(counts))
    return TrainingData(
        task=task,
        corpus=corpus,
        lexicon=lexicon,
        words=words,
        word_counts=np.array([counts.get(word, 0) for word in words], np.int64),
        vectors=np.pad(vectors * np.float32(_VECTOR_LENGTH), [(1, 0), (0, 0)]),
        classes=classes,
        labels=labels,
        own_rows=own_rows,
        unlabeled_rows=training_rows - own_rows,
        held_out=held_out,
        mentions=mentions,
        keyword_matches=keyword_matches,
    )


def _label_columns(task: Task, labels: Any) -> dict[str, Any]:
    if labels is None:
        return {aspect: aspect for aspect in task.labelled}
    if isinstance(labels, Mapping) or hasattr(labels, "columns"):
        if missing := [aspect for aspect in task.labelled if aspect not in labels]:
            raise DataError(f"labels has no entry for {listed(missing)}; it has {listed(list(labels))}")
        return {aspect: labels[aspect] for aspect in task.labelled}
    if len(task.labelled) > 1:
        raise SettingsError("with several labelled aspects, pass labels={aspect: sequence}")
    return {task.labelled[0]: labels}


def _shared_labels(
    task: Task, where: str, columns: list[list[Column]]
) -> tuple[list[Any], NDArray[np.int32]]:
    """One set of classes for all aspects, since they share the classifier."""
    encoder = ColumnEncoder("label")
    recoded = [encoder.encode(Column.concatenate(chunks)) for chunks in columns]
    for aspect, column in zip(task.labelled, recoded, strict=True):
        if not len(column.codes):
            raise DataError(f"{where} has no labels: {aspect!r} is empty in all {len(column):,} rows")
        if (lengths := np.diff(column.offsets)).max() > 1:
            raise DataError(
                f"{where} has several labels for {aspect!r} in row {lengths.argmax() + 1:,}: "
                "the AAN takes one label per aspect"
            )
        if not np.isin(column.codes, recoded[0].codes).any():
            raise DataError(
                f"{aspect!r} and {task.labelled[0]!r} share no label in {where}: "
                "all aspects must name their classes alike"
            )
    labels = gather_labels(recoded, name=", ".join(task.labelled), where=where, report_skipped=False)
    return labels.classes, labels.first.reshape(len(recoded), -1)


def _known_labels(classes: list[Any], where: str, columns: list[list[Column]]) -> NDArray[np.int32]:
    whole = [Column.concatenate(chunks) for chunks in columns]
    labels = np.stack([np.append(match_labels(c.values, classes), np.int32(-1))[c.first()] for c in whole])
    if labels.max() < 0:
        raise DataError(f"{where} (validation) has none of the training labels, {listed(classes, 5)}")
    return labels


def _validation_share(validation: Any) -> float | None:
    if not isinstance(validation, numbers.Real):
        return None
    if not 0 < float(validation) < 1:
        raise SettingsError(f"validation must be data, or a share between 0 and 1, not {validation!r}")
    return float(validation)


def _hold_out(labels: NDArray[np.int32], share: float, seed: int) -> NDArray[np.bool_]:
    """That share of the rows with each combination of labels, rounded down so that every class stays."""
    rng = np.random.default_rng(seed)
    rows = rng.permutation(np.flatnonzero(labels.max(0) >= 0))
    strata = np.unique(labels[:, rows], axis=1, return_inverse=True)[1].reshape(-1)
    held_out = np.zeros(labels.shape[1], bool)
    for stratum in range(strata.max() + 1):
        members = rows[strata == stratum]
        held_out[members[: int(share * len(members))]] = True
    if not held_out.any():
        raise DataError(f"validation={share} holds out none of the {len(rows):,} labelled rows")
    return held_out


def _vocabulary(corpus: _core.DocumentCorpus, task: Task, min_count: int) -> dict[str, int]:
    """The frequent words, most frequent first, then the keywords' other words with a count of 0."""
    counts = dict(sorted(corpus.frequent_words(min_count).items(), key=lambda item: -item[1]))
    if not counts:
        raise DataError(f"no word occurs {min_count:,} times or more: add texts or lower min_count")
    for keywords in task.keywords.values():
        for word, _, _ in (token for keyword in keywords for token in _core.tokenize(keyword)):
            counts.setdefault(word, 0)
    return counts


def _report_matches(task: Task, matches: list[int]) -> dict[str, dict[str, int]]:
    counts = iter(matches)
    report = {aspect: {word: next(counts) for word in words} for aspect, words in task.keywords.items()}
    for aspect, found in report.items():
        if not any(found.values()):
            raise DataError(
                f"no text has a keyword of {aspect!r} ({listed(found, 5)}): "
                "keywords match whole words, in any letter case"
            )
        logger.info("keywords of %r: %s", aspect, ", ".join(f"{word} {n:,}" for word, n in found.items()))
        unmatched = [word for word, count in found.items() if not count]
        if unmatched and aspect in (*task.labelled, *task.targets):
            warn(f"some keywords of {aspect!r} match no text: {listed(unmatched, 5)}")
    return report


def _side_by_side(
    learned: NDArray[np.float32], pretrained: NDArray[np.float32], own_words: int
) -> NDArray[np.float32]:
    """Both vectors of each word. Words that the texts lack get a learned one by regression on the other."""
    known, wanted = pretrained[:own_words], learned[:own_words]
    gram = known.T @ known + np.eye(known.shape[1], dtype=np.float32)
    learned[own_words:] = pretrained[own_words:] @ np.linalg.solve(gram, known.T @ wanted)
    return np.hstack([learned, pretrained])
