"""What the label owes to assertion status alone: a text never mentions the aspect, negates it or affirms it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.corpus import TrainingData
from pyaan.aan.sampling import Group, gather
from pyaan.base.model_file import Tensors

_UNMENTIONED, _NEGATED, _AFFIRMED = _STATUSES = range(3)  # csrc/aan/mentions.h's AssertionStatus
_PRIOR = 3  # texts' worth of belief that a status says nothing
_NEGATED_PRIOR = 30  # texts' worth of belief that a negated aspect has the label of an unmentioned one
_MOST_DOUBT = 0.5


def fit_assertion_status(data: TrainingData, groups: Sequence[Group], threads: int) -> Tensors:
    """For each assertion status, an offset to the logits and a factor on what the wording adds to them.

    The factor is the share of the labels' entropy that is left once the status is known. There are no arrays
    unless silence mostly settles the label, as it does for findings: in an opinion, a negation can go either way.
    """
    documents, aspects, labels = gather(groups)
    counts = np.zeros((len(_STATUSES), len(data.classes)))
    np.add.at(counts, (data.corpus.assertion_statuses(documents, aspects, threads), labels), 1)
    overall = (counts.sum(0) + 1e-3) / (counts.sum(0) + 1e-3).sum()
    counts += _PRIOR * overall
    counts[_NEGATED] += _NEGATED_PRIOR * counts[_UNMENTIONED] / counts[_UNMENTIONED].sum()
    shares: NDArray[np.float64] = counts / counts.sum(1, keepdims=True)
    doubt = np.minimum((shares * np.log(shares)).sum(1) / (overall @ np.log(overall)), 1)
    if doubt[_UNMENTIONED] > _MOST_DOUBT:
        return {}
    offset = np.log(shares) - doubt[:, None] * np.log(overall)
    return {"stance_factor": doubt.astype(np.float32), "stance_offset": offset.astype(np.float32)}
