"""Which documents each side of a step sees, from which aspect, and with which label."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.corpus import TrainingData
from pyaan.aan.labels import UNKNOWN
from pyaan.aan.recipe import HELPERS_PER_TARGET, LEAST_SHARE, SURE_SHARE
from pyaan.aan.task import WHOLE_TEXT
from pyaan.base.settings import class_weights
from pyaan.errors import SettingsError


class Selection(NamedTuple):
    documents: NDArray[np.int64]
    aspects: NDArray[np.int32]
    labels: NDArray[np.int64]


Scorer = Callable[[Selection], NDArray[np.float32]]


@dataclass(frozen=True, eq=False)
class Group:
    """Documents with one aspect and one label, which together make up `weight` of their side."""

    documents: NDArray[np.int64]
    aspect: int
    label: int
    weight: float


def labelled_groups(data: TrainingData, class_weight: str | Mapping[Any, float] | None) -> list[Group]:
    """An aspect weighs the square root of its size, so a few labels count without being learned by heart."""
    groups = []
    for name, labels in zip(data.task.labelled, data.labels, strict=True):
        members = [np.flatnonzero((labels == label) & ~data.held_out) for label in range(len(data.classes))]
        size = sum(map(len, members))
        groups += _by_class(members, data.task.number(name), size**0.5, data.classes, class_weight)
    if not groups:
        raise SettingsError("class_weight gives every label a weight of 0")
    return groups


def labelled_side_texts(data: TrainingData) -> list[Group]:
    """Every text of the labelled data, with or without a label, seen from the labelled aspects."""
    texts = np.flatnonzero(~data.held_out[: data.own_texts])
    return [Group(texts, data.task.number(name), UNKNOWN, 1.0) for name in data.task.labelled]


def target_texts(data: TrainingData) -> list[Group]:
    """Every text of the target side, seen from each target. Empty when there is nothing to adapt to."""
    task = data.task
    if not data.unlabeled_texts and set(task.targets) == set(task.labelled):
        return []
    texts = np.flatnonzero(_on_target_side(data))
    return [
        Group(texts, aspect, UNKNOWN, 1.0) for aspect in [*map(task.number, task.targets)] or [WHOLE_TEXT]
    ]


def candidates(data: TrainingData, settled: float) -> list[Group]:
    """The texts that self-training may label: for each aspect, those that mention it and lack its label.

    So is a share of the others, as far as the assertion status has `settled` their label. Aspects that are
    neither labelled nor a target take part too, since each adds evidence on what all share.
    """
    task, on_side = data.task, _on_target_side(data)
    if task.new_domain:
        return [Group(np.flatnonzero(on_side), WHOLE_TEXT, UNKNOWN, 1.0)]
    helpers = [name for name in task.keywords if name not in (*task.labelled, *task.targets)]
    helper_weight = min(1.0, HELPERS_PER_TARGET * len(task.targets) / max(len(helpers), 1))
    unmentioned_too = np.diff(np.floor(settled * np.arange(len(on_side) + 1))) > 0
    groups = []
    for aspect, name in enumerate(task.keywords):
        if name not in (*task.targets, *helpers):
            continue
        usable = (data.mentions[:, aspect] | unmentioned_too) & ~data.held_out
        if name in task.labelled:
            usable &= data.labels[task.labelled.index(name)] == UNKNOWN
        texts = np.flatnonzero(usable & on_side if (usable & on_side).any() else usable)
        if len(texts):
            groups.append(Group(texts, aspect, UNKNOWN, helper_weight if name in helpers else 1.0))
    return groups


def pseudo_label(
    data: TrainingData,
    groups: Sequence[Group],
    logits_of: Scorer,
    class_weight: str | Mapping[Any, float] | None,
) -> list[Group]:
    """For each aspect, the surest of the texts that the model gives to each class.

    Class shares come from the predictions, never from the labelled aspect, whose shares may be far off.
    A class that is hardly predicted still gets its likeliest few, or it could never recover.
    """
    labelled = []
    least = np.minimum(LEAST_SHARE, _shares_where_mentioned(data))
    for group in groups:
        logits = logits_of(gather([group]))
        predicted = np.bincount(logits.argmax(1), minlength=len(data.classes))
        quotas = np.maximum(predicted, least * len(logits)) * SURE_SHARE
        members = []
        for label, quota in enumerate(quotas.round().astype(int)):
            margins = logits[:, label] - np.delete(logits, label, axis=1).max(1)
            members.append(group.documents[np.argsort(-margins, kind="stable")[:quota]])
        # Texts of one class alone would teach that the aspect implies the class.
        if sum(len(texts) > 0 for texts in members) > 1:
            labelled += _by_class(members, group.aspect, group.weight, data.classes, class_weight)
    return labelled


def draw(groups: Sequence[Group], steps: int, size: int, rng: np.random.Generator) -> list[Selection]:
    """A batch for each step, all with the groups' proportions. A document returns only after all its group."""
    weights = np.cumsum([group.weight for group in groups])
    ends = np.floor(weights / weights[-1] * (steps * size) + 0.999 * rng.random()).astype(np.int64)
    drawn = []
    for group, count in zip(groups, np.diff(ends, prepend=0), strict=True):
        passes, rest = divmod(count, len(group.documents))
        parts = [rng.permutation(group.documents) for _ in range(passes)]
        parts.append(rng.choice(group.documents, rest, replace=False))
        drawn.append(replace(group, documents=np.concatenate(parts)))
    documents, aspects, labels = gather(drawn)
    return [
        Selection(documents[i::steps], aspects[i::steps], labels[i::steps]) for i in rng.permutation(steps)
    ]


def at_most(groups: Sequence[Group], count: int, rng: np.random.Generator) -> list[Group]:
    """Samples the largest groups until all together have about `count` documents."""
    left, limit = count, count
    for done, size in enumerate(sorted(len(group.documents) for group in groups)):
        limit = max(1, left // (len(groups) - done))
        if size > limit:
            break
        left -= size
    return [
        replace(group, documents=np.sort(rng.choice(group.documents, limit, replace=False)))
        if len(group.documents) > limit
        else group
        for group in groups
    ]


def gather(groups: Sequence[Group]) -> Selection:
    sizes = [len(group.documents) for group in groups]
    return Selection(
        np.concatenate([group.documents for group in groups]),
        np.repeat(np.array([group.aspect for group in groups], np.int32), sizes),
        np.repeat(np.array([group.label for group in groups], np.int64), sizes),
    )


def _by_class(
    members: list[NDArray[np.int64]],
    aspect: int,
    weight: float,
    classes: list[Any],
    class_weight: str | Mapping[Any, float] | None,
) -> list[Group]:
    counts = np.array([len(texts) for texts in members])
    shares = counts * class_weights(class_weight, classes, counts).astype(np.float64)
    return [
        Group(texts, aspect, label, weight * shares[label] / shares.sum())
        for label, texts in enumerate(members)
        if shares[label] > 0
    ]


def _on_target_side(data: TrainingData) -> NDArray[np.bool_]:
    on_side = ~data.held_out
    if data.unlabeled_texts:
        on_side[: data.own_texts] = False
    return on_side


def _shares_where_mentioned(data: TrainingData) -> NDArray[np.float64]:
    """The labelled class shares among texts like the candidates: a class for "not mentioned" has none."""
    counts = np.zeros(len(data.classes))
    for name, labels in zip(data.task.labelled, data.labels, strict=True):
        usable = (labels != UNKNOWN) & ~data.held_out
        if not data.task.new_domain:
            usable &= data.mentions[:, data.task.number(name)]
        counts += np.bincount(labels[usable], minlength=len(counts))
    return counts / max(counts.sum(), 1.0)
