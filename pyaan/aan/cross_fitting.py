"""First labels for a target that shares little wording with the labelled side.

A network would guess at such a target's words, and self-training would confirm the guesses. The n-gram term has no
opinion on a word until some text gives it one, so labels can spread from the few texts that it understands.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.corpus import TrainingData
from pyaan.aan.sampling import Group, Scorer, Selection, gather, pseudo_label

_NO_OPINION = 0.08  # of the margin that the term aims at
_TURNS = 8


def cross_fit_pseudo_labels(
    data: TrainingData,
    targets: Sequence[Group],
    fit: Callable[[Sequence[Group]], Scorer],
    class_weight: str | Mapping[Any, float] | None,
) -> list[Group]:
    """Labels for the targets on most of whose texts the term has no opinion.

    `fit` fits the term to the labelled texts and the given ones.
    """
    scores_of = fit([])
    strange = [g for g in targets if len(g.documents) > 1 and _typical_margin(g, scores_of) < _NO_OPINION]
    if not strange:
        return []
    # Each half is labelled by a fit to the other, so that no mistake confirms itself.
    for turn in range(_TURNS):
        half = [replace(group, documents=group.documents[turn % 2 :: 2]) for group in strange]
        scores_of = fit(pseudo_label(data, half, _centred(scores_of), class_weight))
    return pseudo_label(data, strange, scores_of, class_weight)


def _typical_margin(group: Group, scores_of: Scorer) -> float:
    ordered = np.sort(scores_of(gather([group])), axis=1)
    return float(np.median(ordered[:, -1] - ordered[:, -2]))


def _centred(scores_of: Scorer) -> Scorer:
    """Otherwise the intercept would decide the texts with no known word, and one class would take them all."""

    def centred(selection: Selection) -> NDArray[np.float32]:
        scores = scores_of(selection)
        result: NDArray[np.float32] = scores - scores.mean(0)
        return result

    return centred
