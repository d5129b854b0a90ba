"""The audit's study: every text is scored twice, with its source seen in training and held out."""

import warnings
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyaan.base.evaluation import wilson_interval
from pyaan.base.grades import are_grades
from pyaan.data import open_dataset
from pyaan.errors import DataError, PyaanWarning
from pyaan.runtime.messages import counted
from pyaan.scbow.adversary.estimates import Estimate, estimate
from pyaan.scbow.adversary.plan import Plan, plain_plan, plan_adversary
from pyaan.scbow.adversary.source_groups import SourceLabels, check_source_labels
from pyaan.scbow.adversary.trial import SourceTrial
from pyaan.scbow.model import SCBow
from pyaan.scbow.run import Run
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.train import open_run
from pyaan.sources.findings import Accuracies, Audit
from pyaan.sources.specific_features import FeatureStudy
from pyaan.sources.texts import SourcedTexts

FEWEST_SOURCES = 3


def study(found: SourcedTexts, settings: SCBowSettings, features: int) -> Audit:
    if are_grades(found.classes, settings.graded):
        raise DataError(f"{found.name} has grades, and an audit compares classes: cut them into a few first")
    source_labels = SourceLabels(found.sources, found.labels)
    check_source_labels(source_labels, found.source_names)
    if (count := int(np.count_nonzero(np.bincount(found.sources) > 1))) < FEWEST_SOURCES:
        raise DataError(
            f"{found.name} has {counted(count, 'source')} of several texts, and an audit needs "
            f"{FEWEST_SOURCES} to hold some out: use a finer source"
        )
    dataset = open_dataset(found.table(np.arange(len(found.texts))), columns={"label": "label"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PyaanWarning)  # Reading the data has given them already.
        with open_run(dataset, "label", settings) as (run, _):
            trial = SourceTrial(run.problem, source_labels, run.backend, settings.progress, every_fold=True)
            plain, plain_right = _train_and_score(run, trial, plain_plan(run.problem))
            plan = plain_plan(run.problem) if settings.adversary == 0 else plan_adversary(trial)
            if plan.problem.groups:
                robust, robust_right = _train_and_score(run, trial, plan)
            else:  # The same model, but for its verdict.
                robust, robust_right = plain._with(plain._weights), plain_right
                robust.source_verdict_ = plan.verdict

    sources = found.sources[np.unique(trial.texts[trial.compared])]
    plain_scores, robust_scores = (
        Accuracies(_share(seen, sources), _share(new, sources), estimate(1.0 * seen - new, sources))
        for seen, new in (plain_right, robust_right)
    )
    feature_study = FeatureStudy(found, run.problem)
    return Audit(
        texts=len(found.texts),
        sources=len(found.source_names),
        baseline=float(np.bincount(found.labels).max() / len(found.labels)),
        source_alone=_share(_right_by_source_alone(found), found.sources),
        plain=plain_scores,
        robust=robust_scores,
        held_out_gain=estimate(1.0 * robust_right[1] - plain_right[1], sources),
        features=feature_study.source_features(plain, robust, features),
        plain_model=plain,
        robust_model=robust,
        _study=feature_study,
    )


def _train_and_score(run: Run, trial: SourceTrial, plan: Plan) -> tuple[SCBow, NDArray[np.bool_]]:
    """A model of all the texts, and whether the folds' models get each text right: [seen or new, text]."""
    start = plan.problem
    scores = plan.held_out or (trial.run(start)[0] if start.groups else trial.plain)
    model = run.carry_out(plan._replace(problem=replace(start, weights=start.weights.copy())))
    if model._weights.prior and start.weights.prior:
        scores = scores.under(model._weights.prior, start.weights.prior.bias + plan.lean)
    order = np.lexsort((trial.texts, trial.is_new))
    return model, (trial.leads(scores) > 0)[order[trial.compared[order]]].reshape(2, -1)


def _right_by_source_alone(found: SourcedTexts) -> NDArray[np.bool_]:
    """Each text takes the commonest label among its source's other texts; ties go to the commoner label."""
    totals = np.bincount(found.labels)
    commonness = np.argsort(np.argsort(totals, kind="stable")) / len(totals)
    pairs = found.sources.astype(np.int64) << 32 | found.labels
    pairs, pair_of_text, sizes = np.unique(pairs, return_inverse=True, return_counts=True)
    sources, votes = pairs >> 32, sizes + commonness[pairs & 0xFFFFFFFF]
    best, second = np.full((2, len(found.source_names)), commonness.max() - 1e-9)
    np.maximum.at(best, sources, votes)
    leads = votes == best[sources]
    np.maximum.at(second, sources[~leads], votes[~leads])
    right: NDArray[np.bool_] = (leads & (votes - 1 > second[sources]))[pair_of_text]
    # Leaving a text out tilts a balanced source against it, which would score below mere guessing.
    return right if right.sum() >= totals.max() else found.labels == totals.argmax()


def _share(right: NDArray[np.bool_], sources: NDArray[np.int32]) -> Estimate:
    """Never narrower than for independent texts, which matters when all are right."""
    found, (low, high) = estimate(right, sources), wilson_interval(int(right.sum()), len(right))
    return Estimate(found.value, max(min(found.low, low), 0.0), max(found.high, high))
