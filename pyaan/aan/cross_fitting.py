"""First labels for a target that shares little wording with the labelled side.

A network would guess at such a target's words, and self-training would confirm the guesses. The n-gram term has no
opinion on a word until some text gives it one, so labels can spread from the few texts that it understands.
"""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.corpus import TrainingData
from pyaan.aan.sampling import Group, Scorer, Selection, gather, pseudo_label

logger = logging.getLogger(__name__)

_MARGINS = (0.08, 0.14)  # typical ones, as shares of what the term aims at: all turns are needed, and none
_TURNS = 8


def cross_fit_pseudo_labels(
    data: TrainingData,
    targets: Sequence[Group],
    fit: Callable[[Sequence[Group]], Scorer],
    class_weight: str | Mapping[Any, float] | None,
    need: float,
) -> list[Group]:
    """The less opinion the term has on a target's texts, the more turns it gets, up to a share `need` of all.

    `fit` fits the term to the labelled texts and the given ones.
    """
    scores_of = fit([])
    turns = {
        group: round(need * np.interp(_typical_margin(group, scores_of), _MARGINS, (_TURNS, 0)))
        for group in targets
        if len(group.documents) > 1
    }
    logger.info("turns of label spreading, by target: %s", list(turns.values()))
    # Each half is labelled by a fit to the other, so that no mistake confirms itself.
    for left in range(max(turns.values(), default=0), 0, -1):
        half = [replace(g, documents=g.documents[left % 2 :: 2]) for g in turns if turns[g] >= left]
        scores_of = fit(pseudo_label(data, half, _centred(scores_of), class_weight))
    return pseudo_label(data, [group for group in turns if turns[group]], scores_of, class_weight)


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
