"""What the label owes to assertion status alone: a text never mentions the aspect, negates it or affirms it."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pyaan.aan.corpus import TrainingData
from pyaan.aan.sampling import Group, gather
from pyaan.base.model_file import Tensors

logger = logging.getLogger(__name__)

_UNMENTIONED, _NEGATED, _AFFIRMED = _STATUSES = range(3)  # csrc/aan/mentions.h's AssertionStatus
_PRIOR = 3  # texts' worth of belief that a status says nothing
_NEGATED_PRIOR = 30  # texts' worth of belief that a negated aspect has the label of an unmentioned one
# Between each pair of shares, a weight rises from 0 to 1.
_EXPLAINED = (0.1, 0.3)  # of the entropy: the status's weight
_MISSED = (
    0.01,
    0.05,
)  # of the texts with no keyword, whose label is not that of silence: the scorer's weight


class AssertionStatus(NamedTuple):
    weight: float  # from 0 to 1
    settled: float  # likewise, how far the lack of a keyword settles a text's label
    arrays: Tensors


def fit_assertion_status(data: TrainingData, groups: Sequence[Group], threads: int) -> AssertionStatus:
    """For each status, an offset to the logits and a factor on what the wording adds.

    The status only says whether a text has the label of silence, such as "absent" or "none". It weighs as far as
    affirming the aspect changes that: much for a finding, and not at all for an opinion, which can go either way.
    """
    documents, aspects, labels = gather(groups)
    statuses = data.corpus.assertion_statuses(documents, aspects, threads)
    silent = np.bincount(labels[statuses == _UNMENTIONED], minlength=1).argmax()
    counts = np.zeros((len(_STATUSES), 2))
    np.add.at(counts, (statuses, (labels != silent).astype(int)), 1)
    overall = (counts.sum(0) + 1e-3) / (counts.sum(0) + 1e-3).sum()
    counts += _PRIOR * overall
    counts[_NEGATED] += _NEGATED_PRIOR * counts[_UNMENTIONED] / counts[_UNMENTIONED].sum()
    shares = counts / counts.sum(1, keepdims=True)
    entropy_left = (shares * np.log(shares)).sum(1) / (overall @ np.log(overall))
    explained = max(1 - entropy_left[statuses].mean(), 0)
    weight = float(np.interp(explained, _EXPLAINED, (0, 1)))
    # With one other class, a clause that the scorer likes would be enough to flag a finding.
    scorer_weight = weight * np.interp(shares[_UNMENTIONED, 1], _MISSED, (0, 1)) * (len(data.classes) > 2)
    logger.info(
        "a keyword's presence or negation explains %.0f%% of whether the label is %r: it weighs %.2f "
        "(1 for a finding, 0 for an opinion), and the relevance scorer %.2f",
        *(100 * explained, data.classes[silent], weight, scorer_weight),
    )
    doubt, is_silent = np.minimum(entropy_left, 1), np.arange(len(data.classes)) == silent
    offset = weight * (np.log(shares) - doubt[:, None] * np.log(overall))
    arrays = {"stance_factor": 1 - weight * (1 - doubt), "stance_offset": offset[:, 1 - is_silent]}
    if scorer_weight:
        arrays["silence_by_relevance"] = scorer_weight * is_silent
    kept = {name: array.astype(np.float32) for name, array in arrays.items() if weight}
    return AssertionStatus(weight, weight - scorer_weight, kept)
