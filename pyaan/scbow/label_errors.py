"""The given labels that models trained on the other texts dispute most."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Dataset
from pyaan.errors import DataError
from pyaan.scbow.calibration import calibrate, expected_grades
from pyaan.scbow.cross_validation import cross_validate, deal_folds
from pyaan.scbow.held_out import FEWEST_TEXTS, HeldOut
from pyaan.scbow.run import Run
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.train import open_run

_RIVAL = 0.5  # A strong rival may only be a like label, so it counts less than a weak given one.


@dataclass(frozen=True)
class Suspect:
    position: int  # in the data, from 0
    given: list[Any]
    likelier: list[Any]  # the same as `given` where the models agree with it


def suspects(dataset: Dataset, label: Any, settings: SCBowSettings, count: int) -> list[Suspect]:
    """The worst first."""
    with open_run(dataset, label, settings) as (run, _):
        if not (folds := deal_folds(run.problem, every=True)):
            raise DataError(
                f"{dataset.name} has fewer than {FEWEST_TEXTS} distinct labelled texts, too few to check each other"
            )
        scores, _, disputed, order = _judge(run, folds, np.zeros(0, np.int64))
        # Wrong labels also mislead the models that judge the rest, so the worst sit out of a second round.
        scores, likelier, _, order = _judge(
            run, folds, scores.texts[order[: np.count_nonzero(disputed) // 2]]
        )
    labels, found = run.problem.labels, []
    assert run.rows is not None
    if run.grades is not None:
        return _furthest_grades(run, scores, count)
    for place in order[:count].tolist():
        text = scores.texts[place]
        given = labels.codes[labels.offsets[text] : labels.offsets[text + 1]]
        names = (
            [labels.classes[c] for c in np.sort(codes)]
            for codes in (given, scores.labels[place, likelier[place]])
        )
        found.append(Suspect(int(run.rows[text]), *names))
    return found


def _furthest_grades(run: Run, scores: HeldOut, count: int) -> list[Suspect]:
    assert run.rows is not None and run.grades is not None
    labels, given = run.problem.labels, run.grades[scores.texts]
    calibration = calibrate(run.problem.recipe.loss == "softmax", scores, labels)
    likelier = expected_grades(calibration, scores, labels)
    return [
        Suspect(int(run.rows[scores.texts[place]]), [given[place].item()], [float(f"{likelier[place]:.4g}")])
        for place in np.argsort(-np.abs(given - likelier), kind="stable")[:count]
    ]


def _judge(
    run: Run, folds: list[NDArray[np.int64]], left_out: NDArray[np.int64]
) -> tuple[HeldOut, NDArray[np.bool_], NDArray[np.bool_], NDArray[np.intp]]:
    """All texts' scores, which of their listed labels they would get, whether that differs, and their ranking."""
    problem, labels = run.problem.without(left_out), run.problem.labels
    scores = HeldOut.joined(
        cross_validate(problem, folds, run.backend, "checking labels", run.settings.progress)
    )
    assert scores
    listed = scores.counts > 0
    truth, count = scores.has(labels, scores.labels) & listed, scores.label_counts(labels)
    logits, likelier = scores.logits, np.zeros_like(truth)
    if not labels.allow_empty:
        likelier[np.arange(len(logits)), logits.argmax(1)] = True
    if labels.multilabel:
        calibration = calibrate(problem.recipe.loss == "softmax", scores, labels, bends=problem.recipe.sparse)
        logits = calibration.rise(logits) + calibration.shift
        likelier |= listed & (logits > 0) & (not calibration.softmax)
    # A given label that is not listed scores as any unlikely one does.
    unlikely = np.average(logits, 1, scores.counts + 1e-9)
    weakest = np.where(truth, logits, np.inf).min(1)
    weakest = np.where(truth.sum(1) < count, np.minimum(weakest, unlikely), np.where(count, weakest, 0))
    rival = np.where(truth | ~listed, logits.min(), logits).max(1)
    disputed = (likelier != truth).any(1) | (truth.sum(1) < count)
    return scores, likelier, disputed, np.lexsort((scores.texts, weakest - _RIVAL * rival, ~disputed))
