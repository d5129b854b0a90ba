"""From the user's data to all that training reads: the encoded corpus, its labels, keyword matches and vectors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.aan.keywords import report_matches, words_of
from pyaan.aan.labels import UNKNOWN, hold_out, known_labels, label_columns, shared_labels
from pyaan.aan.reading import ReadingRules, read_negations
from pyaan.aan.recipe import VECTOR_LENGTH, AANRecipe
from pyaan.aan.settings import AANSettings
from pyaan.aan.task import Task
from pyaan.aan.vectors import learn_vectors, side_by_side
from pyaan.base.holding_out import validation_share
from pyaan.base.settings import SHARED_TEXTS
from pyaan.base.vectors.pretrained import pretrained_vectors
from pyaan.data import Column, open_dataset
from pyaan.data.names import if_present
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.machine import require_memory, spill, thread_count
from pyaan.runtime.progress import Progress


@dataclass(frozen=True)
class GivenData:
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
    rules: ReadingRules
    lexicon: _core.AanLexicon
    words: list[str]
    word_counts: NDArray[np.int64]
    vectors: NDArray[np.float32]  # [1 + words, E]; the first row is for unknown words
    classes: list[Any]
    labels: NDArray[np.int32]  # [labelled aspects, documents]; UNKNOWN for none
    own_texts: int  # those of `data`
    unlabeled_texts: int
    held_out: NDArray[np.bool_]  # [documents]
    held_out_labels: dict[str, NDArray[np.int32]]  # by aspect, labelled or target: one for each held-out text
    mentions: NDArray[np.bool_]  # [documents, aspects]
    keyword_matches: dict[str, dict[str, int]]

    @property
    def mean_length(self) -> float:
        return max(1.0, len(self.corpus.words()) / len(self.corpus))


def read_training_data(
    inputs: GivenData, task: Task, recipe: AANRecipe, settings: AANSettings
) -> TrainingData:
    threads = thread_count(settings.threads)
    negates = recipe.negates or settings.negations is not None
    rules = ReadingRules(3, recipe.clauses, read_negations(settings.negations) if negates else {})
    corpus = _core.DocumentCorpus(rules, *spill())
    share = validation_share(inputs.validation)

    def read(data: Any, columns: dict[str, Any]) -> tuple[str, list[Column]]:
        text = inputs.text if data is inputs.data else if_present(inputs.text)
        dataset = open_dataset(data, text=text, columns=columns, encoding=inputs.encoding)
        before, chunks = len(corpus), []
        with Progress("reading", None, settings.progress, " texts") as bar:
            for chunk in dataset.chunks():
                corpus.add(chunk.texts, threads)
                chunks.append(chunk.columns)
                bar.update(len(corpus) - before)
        if len(corpus) == before:
            role = "" if data is inputs.data else " (validation)" if columns else " (unlabeled)"
            raise DataError(f"{dataset.name}{role} is empty: there is nothing to train on")
        return dataset.name, [Column.concatenate([chunk[aspect] for chunk in chunks]) for aspect in columns]

    classes, labels = shared_labels(task, *read(inputs.data, label_columns(task, inputs.labels)))
    own_texts = len(corpus)
    if inputs.unlabeled is not None:
        read(inputs.unlabeled, {})
    unlabeled_texts = len(corpus) - own_texts
    labels = np.pad(labels, [(0, 0), (0, unlabeled_texts)], constant_values=UNKNOWN)
    held_out_labels = {}
    if inputs.validation is not None and share is None:
        data, columns = _validation_columns(inputs, task)
        held_out_labels = dict(zip(columns, known_labels(classes, *read(data, columns)), strict=True))
        labels = np.pad(labels, [(0, 0), (0, len(corpus) - labels.shape[1])], constant_values=UNKNOWN)
    held_out = np.arange(len(corpus)) >= own_texts + unlabeled_texts
    if share is not None:
        held_out = hold_out(labels, corpus.fingerprints(threads), share, settings.seed)
        held_out_labels = dict(zip(task.labelled, labels[:, held_out], strict=True))

    least_texts = 1 if settings.min_count or settings.preset else SHARED_TEXTS
    frequent = corpus.frequent_words(recipe.min_count, least_texts, threads)
    counts = _vocabulary(frequent, [*task.keywords.values(), *rules.phrases()], recipe.min_count)
    words, pretrained = list(counts), None
    require_memory(40 * len(words) * (recipe.dim + recipe.hidden), "the vocabulary", "raise min_count")
    if settings.vectors is not None:
        words, pretrained, _ = pretrained_vectors(settings.vectors, words, recipe.dim)
    lexicon = _core.AanLexicon(_core.Texts(words), list(task.keywords.values()), rules)
    corpus.finish(lexicon)
    mentions, matches = corpus.match_keywords(threads)
    keyword_matches = report_matches(task, matches)

    learned = learn_vectors(
        corpus.words(), corpus.word_offsets(), len(words), recipe.dim, threads, settings.seed
    )
    vectors = learned if pretrained is None else side_by_side(learned, pretrained, len(counts))
    return TrainingData(
        task=task,
        corpus=corpus,
        rules=rules,
        lexicon=lexicon,
        words=words,
        word_counts=np.array([counts.get(word, 0) for word in words], np.int64),
        vectors=np.pad(vectors * np.float32(VECTOR_LENGTH), [(1, 0), (0, 0)]),
        classes=classes,
        labels=labels,
        own_texts=own_texts,
        unlabeled_texts=unlabeled_texts,
        held_out=held_out,
        held_out_labels=held_out_labels,
        mentions=mentions,
        keyword_matches=keyword_matches,
    )


def _validation_columns(inputs: GivenData, task: Task) -> tuple[Any, dict[str, Any]]:
    """The data, and where it has labels for each labelled or target aspect. Some aspect must have them."""
    is_pair = isinstance(inputs.validation, tuple) and len(inputs.validation) == 2
    data, given = inputs.validation if is_pair else (inputs.validation, None)

    def has_column(aspect: str) -> bool:
        text = if_present(inputs.text)
        dataset = open_dataset(data, text=text, columns={aspect: aspect}, encoding=inputs.encoding)
        try:
            return sum(map(len, dataset.chunks())) > 0 if dataset.repeatable else aspect in task.labelled
        except MissingColumnError:
            return False

    columns, aspects = {}, dict.fromkeys([*task.labelled, *task.targets])
    if given is None and task.targets:
        columns = {aspect: aspect for aspect in aspects if has_column(aspect)}
    elif given is not None and (isinstance(given, Mapping) or hasattr(given, "columns")):
        columns = {aspect: given[aspect] for aspect in aspects if aspect in given}
    return data, columns or label_columns(task, given)


def _vocabulary(frequent: dict[str, int], phrases: list[list[str]], min_count: int) -> dict[str, int]:
    """The frequent words, most frequent first, then the phrases' other words with a count of 0."""
    counts = dict(sorted(frequent.items(), key=lambda item: -item[1]))
    if not counts:
        raise DataError(
            f"no word occurs {min_count:,} times or more, and in several texts: add texts or lower min_count"
        )
    return counts | {word: counts.get(word, 0) for some in phrases for word in words_of(some)}
