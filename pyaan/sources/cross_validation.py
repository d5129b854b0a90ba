"""Cross-validation that scores every text twice: with its source seen in training, and held out."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from pyaan.base.evaluation import wilson_interval
from pyaan.data.labels import match_labels
from pyaan.errors import DataError, PyaanWarning
from pyaan.runtime.messages import counted
from pyaan.runtime.progress import Progress
from pyaan.scbow.adversary.cross_validation import deal_sources
from pyaan.scbow.adversary.source_groups import SourceLabels, check_source_labels
from pyaan.scbow.model import SCBow
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.train import train_scbow
from pyaan.sources.findings import Accuracies, Audit, Estimate
from pyaan.sources.specific_features import FeatureStudy
from pyaan.sources.texts import SourcedTexts, rank_within

FOLDS = 5
FEWEST_SOURCES = 3


def study(found: SourcedTexts, options: dict[str, Any], features: int) -> Audit:
    settings = SCBowSettings.from_options(options)
    source_labels = SourceLabels(found.sources, found.labels)
    check_source_labels(source_labels, found.source_names)
    compared = np.bincount(found.sources)[found.sources] > 1
    if (count := len(np.unique(found.sources[compared]))) < FEWEST_SOURCES:
        raise DataError(
            f"{found.name} has {counted(count, 'source')} of several texts, and an audit needs "
            f"{FEWEST_SOURCES} to hold some out: use a finer source"
        )
    folds = min(FOLDS, count)
    source_fold, text_fold = _deal(source_labels, folds, np.random.default_rng(settings.seed))
    # [plain or robust, seen or held out, text]
    right = np.zeros((2, 2, len(found.texts)), bool)
    with Progress("auditing", folds + 2, settings.progress, " rounds") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", PyaanWarning)  # Reading the data has given them already.
        plain, robust = _train_both(found, np.ones(len(found.texts), bool), options, {})
        chosen = {name: robust.settings[name] for name in ("adversary", "epochs")}
        for fold in range(folds):
            bar.update(fold + 2)
            models = _train_both(found, (source_fold != fold) & (text_fold != fold), options, chosen)
            for kind, of_text in enumerate((text_fold, source_fold)):
                texts = np.flatnonzero(of_text == fold)
                right[:, kind, texts] = [_right(model, found, texts) for model in models]
        feature_study = FeatureStudy(found, settings)

    sources, right = found.sources[compared], right[..., compared]
    plain_scores, robust_scores = (
        Accuracies(_share(seen, sources), _share(held_out, sources), _mean(1.0 * seen - held_out, sources))
        for seen, held_out in right
    )
    return Audit(
        texts=len(found.texts),
        sources=len(found.source_names),
        baseline=float(np.bincount(found.labels).max() / len(found.labels)),
        source_alone=_share(_right_by_source_alone(found), found.sources),
        plain=plain_scores,
        robust=robust_scores,
        held_out_gain=_mean(1.0 * right[1, 1] - right[0, 1], sources),
        features=feature_study.source_features(plain, robust, features),
        plain_model=plain,
        robust_model=robust,
        _study=feature_study,
    )


def _deal(
    source_labels: SourceLabels, folds: int, random: np.random.Generator
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """A source is held out of one fold, and its texts take turns to be held out of each of the others."""
    source_fold = deal_sources(source_labels, random, folds)
    order = random.permutation(len(source_fold))
    turn = random.integers(folds - 1, size=source_labels.sources.max() + 1)[source_labels.sources]
    turn[order] += rank_within(source_labels.sources[order])
    return source_fold, (source_fold + 1 + turn % (folds - 1)) % folds


def _train_both(
    found: SourcedTexts, among: NDArray[np.bool_], options: dict[str, Any], chosen: dict[str, Any]
) -> tuple[SCBow, SCBow]:
    table = found.table(np.flatnonzero(among))
    if len(set(table["label"])) < 2:
        raise DataError(f"holding sources out of {found.name} leaves a single class: use a finer source")
    options = options | {"progress": False}
    if isinstance(weights := options.get("class_weight"), dict) and not among.all():
        present = match_labels(weights, set(table["label"])) >= 0
        options["class_weight"] = {
            name: weights[name] for name, kept in zip(weights, present, strict=True) if kept
        }
    plain = train_scbow(table, **dict[str, Any](options, adversary=0))
    if not len(SourceLabels(found.sources, found.labels).groups(among)):
        return plain, plain
    return plain, train_scbow(table, source="source", **options | chosen)


def _right(model: SCBow, found: SourcedTexts, texts: NDArray[np.intp]) -> NDArray[np.bool_]:
    best = model.predict_proba([found.texts[text] for text in texts.tolist()]).argmax(1)
    right: NDArray[np.bool_] = (
        match_labels(model.classes_.tolist(), found.classes)[best] == found.labels[texts]
    )
    return right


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


def _mean(values: NDArray[Any], sources: NDArray[np.int32]) -> Estimate:
    """The interval takes each source, not each text, as one independent draw."""
    mean, count = float(values.mean()), len(np.unique(sources))
    deviations = np.bincount(sources, values - mean)
    error = np.sqrt(np.square(deviations).sum() * count / (count - 1)) / len(values)
    spread = float(stdtrit(count - 1, 0.975) * error)
    return Estimate(mean, max(mean - spread, -1.0), min(mean + spread, 1.0))


def _share(right: NDArray[np.bool_], sources: NDArray[np.int32]) -> Estimate:
    """Never narrower than for independent texts, which matters when all are right."""
    estimate, (low, high) = _mean(right, sources), wilson_interval(int(right.sum()), len(right))
    return Estimate(estimate.value, max(min(estimate.low, low), 0.0), max(estimate.high, high))
