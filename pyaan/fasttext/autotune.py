"""Chooses the arguments that the user left open, by their score on a validation file.

fastText draws random settings, of which most are slow or poor. This climbs from a good start instead, one
change at a time, and keeps the best model rather than training it again. It also tries pyaan's own recipe,
which weights features by their rarity, wherever fastText's format can hold the result.
"""

import logging
import math
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pyaan.errors import PyaanWarning, SettingsError
from pyaan.fasttext.arguments import Args
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.file_format import CENTROIDS
from pyaan.fasttext.lines import read_labelled
from pyaan.fasttext.meter import Meter
from pyaan.fasttext.quantizing import quantize
from pyaan.fasttext.training import NaNError, train
from pyaan.runtime.progress import Progress
from pyaan.scbow.calibration import solve
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.shrinking import parse_size

logger = logging.getLogger(__name__)

_TUNED = ("lr", "epoch", "dim", "wordNgrams", "minn", "maxn")
_START = {"lr": 1.0, "epoch": 10, "dim": 48}
_LIMITS = {"lr": (0.01, 5.0), "epoch": (1, 100), "dim": (8, 400), "wordNgrams": (1, 5)}
# From the likeliest gain to the least. Each is repeated while it helps.
_CHANGES: list[Callable[[Args], dict[str, Any]]] = [
    lambda args: {"epoch": round(args.epoch * 2.5)},
    lambda args: {"minn": 3, "maxn": 6},
    lambda args: {"wordNgrams": args.wordNgrams + 1},
    lambda args: {"lr": args.lr / 2},
    lambda args: {"lr": args.lr * 2},
    lambda args: {"epoch": args.epoch // 2},
    lambda args: {"dim": args.dim * 2},
    lambda args: {"minn": 2, "maxn": 5},
    lambda args: {"minn": 0, "maxn": 0},
    lambda args: {"wordNgrams": args.wordNgrams - 1},
    lambda args: {"dim": args.dim // 2},
]

# That recipe would hash word and character n-grams apart, as fastText cannot, so each of these has one kind.
_BY_RARITY: list[dict[str, Any]] = [
    {"dim": 128, "wordNgrams": words, "minn": shortest, "maxn": longest}
    for words, shortest, longest in [(2, 0, 0), (1, 3, 5), (1, 2, 4), (1, 0, 0), (3, 0, 0)]
]
_CALIBRATION_TEXTS = 2048


class _Abandoned(Exception):
    """A trial that would take too long, or whose model would be too large."""


class _Deadline(Monitor):
    """Ends a trial as soon as its pace shows that it cannot finish in time."""

    def __init__(self, deadline: float) -> None:
        super().__init__("training", False)
        self._deadline, self._first_report = deadline, (0.0, 0.0)

    def advance(self, texts_in_epoch: int) -> None:
        now, problem = time.monotonic(), self._problem
        done = (len(self.history) + texts_in_epoch / len(problem.examples)) / problem.recipe.epochs
        if not self._first_report[1]:
            self._first_report = now, done
        then, before = self._first_report
        left = (now - then) / (done - before) * (1 - done) if done > before + 0.05 else 0.0
        if now + left > self._deadline:
            raise _Abandoned


class _Search:
    def __init__(self, args: Args, fixed: set[str]) -> None:
        self.deadline = time.monotonic() + args.autotuneDuration
        self._fixed, self._measure = fixed, _measure(args.autotuneMetric)
        self._size = parse_size(args.autotuneModelSize) if args.autotuneModelSize else None
        self._validation = list(read_labelled(args.autotuneValidationFile, args.label))
        self._tried: set[tuple[Any, ...]] = set()
        self.args, self.score = args, -math.inf  # the best of fastText's own training
        self.best: Classifier | None = None
        self.best_score = -math.inf

    def attempt(self, changes: dict[str, Any], by_rarity: bool = False) -> bool:
        """Whether the best arguments so far do better with these changes, which are then kept."""
        changes = {name: value for name, value in changes.items() if name not in self._fixed}
        for name in changes.keys() & _LIMITS:
            changes[name] = min(max(changes[name], _LIMITS[name][0]), _LIMITS[name][1])
        args = replace(self.args, **changes)
        key = (*(getattr(args, name) for name in _TUNED), by_rarity)
        if by_rarity and args.wordNgrams > 1 and args.maxn:
            return False
        if key in self._tried or (self.best and time.monotonic() > self.deadline):
            return False
        self._tried.add(key)
        try:
            classifier = train(args, _Deadline(self.deadline if self.best else math.inf), by_rarity=by_rarity)
            if by_rarity:
                classifier = self._calibrated(classifier)
            classifier = _within(classifier, self._size, not by_rarity) if self._size else classifier
        except (_Abandoned, NaNError):
            return False
        except SettingsError:
            if not self.best:
                raise
            return False  # The user's settings have served once, so this trial only lacks the memory.
        meter = Meter(classifier, self._validation, args.autotunePredictions, 0.0, keeps_scores=True)
        if not meter.examples:
            raise SettingsError(f"{args.autotuneValidationFile} has none of the training file's labels")
        score = self._measure(meter)
        score = 0.0 if math.isnan(score) else score
        logger.info("%s scores %.4f", dict(zip((*_TUNED, "by rarity"), key, strict=True)), score)
        if score > self.best_score:
            self.best, self.best_score = classifier, score
        if by_rarity or score <= self.score:
            return False
        self.args, self.score = args, score
        return True

    def _calibrated(self, classifier: Classifier) -> Classifier:
        """Scaled so that its mean confidence is its precision at 1."""
        model, weights, texts = classifier.bag, classifier.bag._weights, self._validation[0].texts
        meter = Meter(classifier, self._validation[:1], 1, 0.0)
        precision = (np.nan_to_num(meter.measures()["precision"]) * meter.examples + 1) / (meter.examples + 2)
        logits = model._logits(texts.take(np.arange(0, len(texts), len(texts) // _CALIBRATION_TEXTS + 1)))
        logits -= logits.max(1, keepdims=True)

        def confidence(log_slope: float) -> float:
            return float(np.mean(1 / np.exp(np.maximum(logits * math.exp(log_slope), -30)).sum(1)))

        weights.table[:] *= math.exp(solve(confidence, precision, -3.0, 9.0))
        return replace(classifier, model=model._with(weights))


def autotune(args: Args, given: set[str]) -> Classifier:
    """It ends before `autotuneDuration` once no change helps, and after it only to finish a first model."""
    search = _Search(args, given | ({"minn", "maxn"} if "maxn" in given else set()))
    if not any(search.attempt(_START | retreat) for retreat in ({}, {"dim": 16}, {"dim": 8, "lr": 0.1})):
        raise NaNError("autotuning found no model: training diverged, or autotuneModelSize is too small")
    shown = None if args.verbose > 1 else False
    with Progress("autotuning", args.autotuneDuration, shown, " s") as bar, warnings.catch_warnings():
        warnings.simplefilter("ignore", PyaanWarning)  # The first trial has given them.
        if args.loss == "softmax" and not args.pretrainedVectors and not given & {"lr", "epoch", "dim"}:
            for changes in _BY_RARITY:
                search.attempt(changes, by_rarity=True)
        before = -math.inf
        while search.score > before:
            before = search.score
            for change in _CHANGES:
                while search.attempt(change(search.args)):
                    pass
                bar.update(time.monotonic() - search.deadline + args.autotuneDuration, best=search.best_score)
    assert search.best
    return replace(search.best, args=replace(search.best.args, lr=search.args.lr, epoch=search.args.epoch))


def _measure(metric: str) -> Callable[[Meter], float]:
    if found := re.fullmatch(r"f1(?::(.+))?", metric):
        label = found[1]
        return lambda meter: meter.measures(label)["f1score"]
    if found := re.fullmatch(r"(precisionAtRecall|recallAtPrecision):(\d+\.?\d*)(?::(.+))?", metric):
        method = Meter.precision_at_recall if found[1] == "precisionAtRecall" else Meter.recall_at_precision
        level, label = float(found[2]) / 100, found[3]
        return lambda meter: method(meter, level, label)
    raise SettingsError(
        "autotuneMetric must be f1, precisionAtRecall:PERCENT or recallAtPrecision:PERCENT, "
        f"each with :LABEL or without, not {metric!r}"
    )


def _within(classifier: Classifier, size: int, retrain: bool) -> Classifier:
    """Quantized, with about as many rows as fit."""
    args = replace(classifier.args, qnorm=True, retrain=retrain, verbose=0)
    labels, centroids = len(classifier.labels), 4 * CENTROIDS * (args.dim + 1)
    output = min(4 * labels * args.dim, centroids + labels * (args.dim // 2 + 2))
    args.qout = output < 4 * labels * args.dim
    fixed = 256 + centroids + output + sum(len(label) + 10 for label in classifier.labels)
    entry = 10 + sum(map(len, classifier.words)) / max(len(classifier.words), 1)
    args.cutoff = int((size - fixed) / (args.dim / args.dsub + 2 + entry))
    while args.cutoff >= CENTROIDS:
        result = quantize(classifier, replace(args))
        if len(result.quantized_file or b"") <= size:
            return result
        args.cutoff = args.cutoff * 9 // 10
    raise _Abandoned
