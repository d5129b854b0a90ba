"""The source column as the adversary needs it, and the reasons why some columns cannot help."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Column, Labels
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, quoted, warn

logger = logging.getLogger(__name__)

NO_GROUP = -1
CHANCE = math.log(_core.CANDIDATES)  # the adversary's loss when it can only guess
_FEW_SEEN = 0.1  # of the texts


@dataclass(frozen=True, eq=False)
class SourceGroups:
    """A source group is the texts of one source that have one label. The adversary tells a label's groups apart."""

    of_text: NDArray[np.int32]  # NO_GROUP for a text that only trains the classifier
    label: NDArray[np.int32]  # per group
    penalty_weight: NDArray[np.float32] | None = (
        None  # per row of the table, a factor on the penalty; 0: no gates
    )

    @staticmethod
    def none(texts: int) -> SourceGroups:
        return SourceGroups(np.full(texts, NO_GROUP, np.int32), np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.label)

    def chance_of_sharing(self) -> float:
        """That a random text of a text's label is of its group too."""
        sizes = np.bincount(self.of_text[self.of_text != NO_GROUP], minlength=len(self))
        return float((sizes * sizes / np.bincount(self.label, sizes)[self.label]).sum() / max(sizes.sum(), 1))


@dataclass(frozen=True, eq=False)
class SourceLabels:
    """Each text's source, or -1, and the one label under which it faces the adversary."""

    sources: NDArray[np.int32]
    labels: NDArray[np.int32]

    def groups(self) -> SourceGroups:
        """A group of one text could only be learned by heart, and a label's only group has no rivals."""
        texts = np.flatnonzero(self.sources >= 0)
        pairs = self.labels[texts].astype(np.int64) << 32 | self.sources[texts]
        pairs, pair_of_text, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
        labels = pairs >> 32
        usable = sizes > 1
        usable &= np.bincount(labels, usable)[labels] > 1
        of_text = np.full(len(self.sources), NO_GROUP, np.int32)
        of_text[texts] = np.where(usable, np.cumsum(usable) - 1, NO_GROUP)[pair_of_text]
        return SourceGroups(of_text, labels[usable].astype(np.int32))

    @cached_property
    def agreement(self) -> float:
        """How much likelier a text is to share its label with another of its source than with any other:
        1 if each source has one label, and about 0 if the source says nothing of the label."""
        texts = np.flatnonzero(self.sources >= 0)
        texts = texts[np.bincount(self.sources[texts])[self.sources[texts]] > 1]
        sources, labels = self.sources[texts], self.labels[texts]
        pairs, sizes = np.unique(labels.astype(np.int64) << 32 | sources, return_counts=True)
        within = (sizes * (sizes - 1) / (np.bincount(sources)[pairs & 0xFFFFFFFF] - 1)).sum() / max(
            len(texts), 1
        )
        anywhere = np.bincount(self.labels)[labels].mean() / len(self.labels) if len(texts) else 0.0
        return float((within - anywhere) / max(1 - anywhere, 1e-9))


def find_source_labels(
    sources: Column, labels: Labels, text_weights: NDArray[np.float32] | None, seed: int
) -> SourceLabels:
    """Refuses a source column from which nothing can be learned."""
    codes = source_codes(sources, "the labelled data")
    if text_weights is not None:
        codes[text_weights == 0] = -1
    source_labels = _with_one_label_each(codes, labels, seed)
    check_source_labels(source_labels, sources.values)
    return source_labels


def source_codes(column: Column, where: str) -> NDArray[np.int32]:
    """Each row's source, or -1 where it is missing."""
    lengths = np.diff(column.offsets)
    if lengths.max(initial=0) > 1:
        raise DataError(
            f"row {int(np.argmax(lengths > 1)) + 1:,} of {where} has several sources; a text comes from "
            "one, so choose one or join them into one name"
        )
    return column.first()


def _with_one_label_each(sources: NDArray[np.int32], labels: Labels, seed: int) -> SourceLabels:
    """Having no label counts as one more label, after the others."""
    if not labels.multilabel:
        return SourceLabels(sources, labels.codes)
    has_label, drawn = labels.labelled, np.full(len(sources), len(labels.classes), np.int32)
    places = np.random.default_rng(seed).integers(
        labels.offsets[:-1][has_label], labels.offsets[1:][has_label]
    )
    drawn[has_label] = labels.codes[places]
    return SourceLabels(sources, drawn)


def check_source_labels(source_labels: SourceLabels, names: list[Any]) -> None:
    known = source_labels.sources >= 0
    sizes = np.bincount(source_labels.sources[known])
    count, texts = int(np.count_nonzero(sizes)), len(known)
    if count == 0:
        raise DataError(f"source is empty for all {texts:,} labelled texts: is it the right column?")
    if count == 1:
        raise DataError(
            f"the texts have a single source, {quoted(names[sizes.argmax()])}, so there is nothing to tell "
            "its words from words that hold everywhere: use a finer source (the product, not the shop), or none"
        )
    if sizes.max() == 1:
        raise DataError(
            f"each of the {count:,} sources has one text, so nothing shows what texts of a source share: "
            "use a coarser source (the site, not the page), or none"
        )
    seen = int(np.count_nonzero(source_labels.groups().of_text != NO_GROUP))
    if not seen and _one_source_per_label(source_labels, sizes):
        raise DataError(
            "each label's texts come from a single source, so whatever marks the source marks the label and "
            "the two cannot be told apart: use a finer source (the site or category within each), or add "
            "other sources to the labels"
        )
    if seen < _FEW_SEEN * texts:
        warn(
            f"the source adversary can use only {seen:,} of the {counted(texts, 'text')}, as it needs labels "
            "with several sources of two or more texts each: a coarser source would give it more"
        )
    logger.info(
        "%s; the adversary sees %s of %s", counted(count, "source"), f"{seen:,}", counted(texts, "text")
    )


def _one_source_per_label(source_labels: SourceLabels, sizes: NDArray[np.intp]) -> bool:
    """Strays of one text do not count."""
    texts = np.flatnonzero((source_labels.sources >= 0) & (sizes[source_labels.sources] > 1))
    labels = source_labels.labels[texts]
    source_of_label = np.zeros(labels.max() + 1, np.int32)
    source_of_label[labels] = source_labels.sources[texts]
    return bool((source_of_label[labels] == source_labels.sources[texts]).all())
