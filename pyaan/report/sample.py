"""The texts that a report is about, read once and held in memory."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyaan.data import Column, Dataset
from pyaan.errors import DataError, MissingColumnError

MAX_TEXTS = 50_000  # enough to pin an accuracy down to half a point


@dataclass(frozen=True)
class SampledText:
    row: int  # counted from 1
    text: str
    labels: list[Any]
    source: Any


def read_sample(dataset: Dataset, allow_empty: bool = False) -> tuple[list[SampledText], int]:
    """Up to MAX_TEXTS texts, drawn evenly and in their order, and how many there were in all.

    If the data has labels, only labelled texts count.
    """
    random = np.random.default_rng(0)
    kept: list[tuple[float, int, SampledText]] = []  # a heap of those with the highest lots
    rows = labelled = 0
    for chunk in dataset.chunks():
        labels, sources = chunk.columns.get("label"), chunk.columns.get("source")
        candidates = (
            np.arange(len(chunk)) if labels is None else np.flatnonzero(np.diff(labels.offsets) + allow_empty)
        )
        lots = random.random(len(candidates))
        lucky = lots > (kept[0][0] if len(kept) == MAX_TEXTS else -1)
        for index, lot in zip(candidates[lucky].tolist(), lots[lucky].tolist(), strict=True):
            source = next(_values(sources, index), None)
            example = SampledText(rows + index + 1, chunk.texts[index], list(_values(labels, index)), source)
            push = heapq.heappushpop if len(kept) == MAX_TEXTS else heapq.heappush
            push(kept, (lot, example.row, example))
        rows += len(chunk.texts)
        labelled += len(candidates)
    if not rows:
        raise DataError(f"{dataset.name} has no labelled texts, nor any others")
    if not kept:
        raise MissingColumnError(f"{dataset.name} has no labelled texts")
    return sorted((example for _, _, example in kept), key=lambda example: example.row), labelled


def _values(column: Column | None, index: int) -> Iterator[Any]:
    if column is not None:
        yield from (
            column.values[code] for code in column.codes[column.offsets[index] : column.offsets[index + 1]]
        )
