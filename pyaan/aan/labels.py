"""Each aspect's labels as codes, and which of them are held out."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.task import Task
from pyaan.base.holding_out import ShareHolder
from pyaan.data import Column, gather_labels
from pyaan.data.columns import ColumnEncoder
from pyaan.data.labels import match_labels
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import listed

UNKNOWN = -1  # in place of a label


def label_columns(task: Task, labels: Any) -> dict[str, Any]:
    if labels is None:
        return {
            a: int(a) if re.fullmatch(r"0|[1-9]\d*", a) and not task.keywords else a for a in task.labelled
        }
    if isinstance(labels, Mapping) or hasattr(labels, "columns"):
        if missing := [aspect for aspect in task.labelled if aspect not in labels]:
            raise DataError(f"labels has no entry for {listed(missing)}; it has {listed(list(labels))}")
        return {aspect: labels[aspect] for aspect in task.labelled}
    if len(task.labelled) > 1:
        raise SettingsError("with several labelled aspects, pass labels={aspect: sequence}")
    return {task.labelled[0]: labels}


def shared_labels(task: Task, where: str, columns: list[Column]) -> tuple[list[Any], NDArray[np.int32]]:
    """One set of classes for all aspects, since they share the classifier."""
    encoder = ColumnEncoder("label")
    recoded = [encoder.encode(column) for column in columns]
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


def known_labels(classes: list[Any], where: str, columns: list[Column]) -> NDArray[np.int32]:
    labels = np.stack(
        [np.append(match_labels(c.values, classes), np.int32(UNKNOWN))[c.first()] for c in columns]
    )
    if labels.max() < 0:
        raise DataError(f"{where} (validation) has none of the training labels, {listed(classes, 5)}")
    return labels


def hold_out(
    labels: NDArray[np.int32], fingerprints: NDArray[np.uint64], share: float, seed: int
) -> NDArray[np.bool_]:
    """That share of the rows with each combination of labels."""
    rows, holder = np.flatnonzero(labels.max(0) >= 0), ShareHolder(share, seed)
    held_out = np.zeros(labels.shape[1], bool)
    strata = np.unique(labels[:, rows], axis=1, return_inverse=True)[1].reshape(-1)
    held_out[rows] = holder.draw(strata, fingerprints[rows].tolist())
    holder.require_some()
    return held_out
