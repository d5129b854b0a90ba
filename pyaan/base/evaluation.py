"""Scores of predictions against true labels, gathered batch by batch in constant memory."""

import dataclasses
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.base.decisions import LabelRanks, Lists
from pyaan.data import Column
from pyaan.data.labels import TruthCoder
from pyaan.errors import DataError
from pyaan.runtime.messages import listed, table, warn

#: Above this many labels, the confusion matrix and the AUC would take too much memory.
MAX_DETAILED_LABELS = 2000
_Z_95 = 1.959964
_MAX_LOGIT = 36.0


@dataclass(frozen=True)
class LabelScores:
    precision: float
    recall: float
    f1: float
    support: int  # texts that truly have the label
    auc: float | None  # against all other texts


@dataclass(frozen=True)
class Evaluation:
    """Scores are fractions. Averages are over the labels that occur in the data."""

    examples: int
    accuracy: float  # for a multi-label model, the share of texts with exactly the right labels
    accuracy_interval: tuple[float, float]  # Wilson's, 95%
    balanced_accuracy: float  # mean recall
    macro_f1: float
    micro_f1: float
    k: int
    precision_at_k: float
    recall_at_k: float
    auc: float | None  # mean over labels; None if none has both positive and negative texts
    skipped: int  # texts without a label
    unseen_labels: list[Any]  # labels that the model lacks, which count as errors
    per_label: dict[Any, LabelScores] = field(repr=False)  # the model's classes, then unseen labels
    #: Counts [true, predicted], with rows as in `per_label`. None for several labels per text.
    confusion: NDArray[np.int64] | None = field(repr=False, compare=False)
    #: With `precision=`: the lowest threshold at which P@k reaches it, or None if none does.
    threshold: float | None = None
    answered: float | None = None  # the share of texts that then get a label
    #: Where the labels are numbers: how well the expected label ranks the texts, and its typical error.
    spearman: float | None = None
    rmse: float | None = None
    graded: bool = False  # Then the other scores are those of the grades' bins.

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        values = {f.name: getattr(self, f.name) for f in dataclasses.fields(self)}
        values["accuracy_interval"] = list(self.accuracy_interval)
        values["per_label"] = [
            {"label": label, **dataclasses.asdict(scores)} for label, scores in self.per_label.items()
        ]
        values["confusion"] = None if self.confusion is None else self.confusion.tolist()
        return values

    def __str__(self) -> str:
        low, high = self.accuracy_interval
        rows = {
            "examples": f"{self.examples:,}",
            "accuracy": f"{self.accuracy:.4f}  (95% interval {low:.4f} to {high:.4f})",
            "balanced accuracy": f"{self.balanced_accuracy:.4f}",
            "macro F1": f"{self.macro_f1:.4f}",
            "micro F1": f"{self.micro_f1:.4f}",
            f"P@{self.k}": f"{self.precision_at_k:.4f}",
            f"R@{self.k}": f"{self.recall_at_k:.4f}",
        }
        if self.auc is not None:
            rows["AUC"] = f"{self.auc:.4f}"
        if self.graded:
            correlation = "undefined" if self.spearman is None else f"{self.spearman:.4f}"
            rows = {"examples": rows["examples"], "Spearman": correlation, "RMSE": f"{self.rmse:.4g}"}
        if self.answered is not None:
            # In full, since a rounded threshold would answer other texts.
            rows["threshold"] = (
                "none reaches the precision" if self.threshold is None else repr(self.threshold)
            )
            rows["answered"] = f"{self.answered:.4f}"
        if self.skipped:
            rows["without a label"] = f"{self.skipped:,}"
        if self.unseen_labels:
            rows["unseen labels"] = f"{len(self.unseen_labels):,}"
        return "\n".join(f"{name:<19}{value}" for name, value in rows.items())

    def label_table(self) -> str:
        rows = [
            (label, f"{s.precision:.4f}", f"{s.recall:.4f}", f"{s.f1:.4f}", f"{s.support:9,}")
            for label, s in self.per_label.items()
        ]
        return table([("label", "precision", "recall", "F1", "support"), *rows], "<>>>>")


class Meter:
    """Counts what an `Evaluation` needs. Codes from `classes` upwards are unseen labels."""

    def __init__(self, known: list[Any], k: int, multilabel: bool) -> None:
        self._classes = classes = len(known)
        self._k, self._multilabel = k, multilabel
        self._coder = TruthCoder(known)
        self.rows = 0
        self._examples = self._correct = self._top_hits = self._top_offered = 0
        self._support = np.zeros(classes, np.int64)
        self._predicted = np.zeros(classes, np.int64)
        self._hits = np.zeros(classes, np.int64)
        detailed = classes <= MAX_DETAILED_LABELS
        self._ranking = _ScoreHistograms(classes) if detailed else None
        self._confusion = np.zeros((classes, classes), np.int64) if detailed and not multilabel else None

    def recode(self, labels: Column) -> Column:
        """A chunk's labels as `add` takes them."""
        self.rows += len(labels)
        return self._coder.recode(labels)

    @property
    def is_detailed(self) -> bool:
        """Whether it wants every label's probability."""
        return self._ranking is not None

    def known(self, truth: Column) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
        """The offsets and codes of the true labels that the model has."""
        known = truth.codes < self._classes
        return np.append(0, np.cumsum(known))[truth.offsets], truth.codes[known]

    def add(
        self, column: Column, decided: Lists, ranks: LabelRanks, probabilities: NDArray[np.float32] | None
    ) -> None:
        """`column` has some texts' true labels, and `ranks` are those of the `known` ones."""
        counts, truth, everyone = np.diff(column.offsets), column.codes, np.arange(len(column))
        offsets, labels = self.known(column)
        rows, decided_labels = np.repeat(everyone, np.diff(offsets)), decided.codes
        is_hit = np.isin(rows << 32 | labels, np.repeat(everyone, decided.counts) << 32 | decided_labels)
        hit_labels, hits = labels[is_hit], np.bincount(rows[is_hit], minlength=len(counts))
        right, offered = hits == decided.counts, np.minimum(ranks.reaching, self._k)
        self._examples += len(counts)
        self._correct += int(np.count_nonzero(right & (hits == counts) if self._multilabel else right))
        self._top_hits += int(np.count_nonzero(ranks.before < offered[rows]))
        self._top_offered += int(offered.sum())
        self._hits += np.bincount(hit_labels, minlength=self._classes)
        self._predicted += np.bincount(decided_labels, minlength=self._classes)
        self._support = _grown(self._support, int(truth.max(initial=0)) + 1)
        self._support += np.bincount(truth, minlength=len(self._support))
        if len(truth) > len(counts) or len(self._support) > 2 * MAX_DETAILED_LABELS:
            self._confusion = None
        if self._confusion is not None:
            self._confusion = _grown(self._confusion, len(self._support))
            np.add.at(self._confusion, (truth, decided_labels), 1)
        if self._ranking is not None and probabilities is not None:
            self._ranking.add(probabilities, rows * self._classes + labels)

    def result(self, name: str) -> Evaluation:
        """`name` is the data's, for messages."""
        labels = self._coder.labels
        known, unseen = labels[: self._classes], labels[self._classes :]
        if not self._examples:
            raise DataError(f"{name} has no labelled texts" if self.rows else f"{name} is empty")
        if unseen and not self._support[: self._classes].any():
            raise DataError(
                f"{name} shares no label with the model: it has {listed(unseen, 5)}, "
                f"and the model has {listed(known, 5)}"
            )
        if unseen:
            warn(f"{name} has labels that training never saw, which count as errors: {listed(unseen, 5)}")
        support = self._support
        hits, predicted = _grown(self._hits, len(support)), _grown(self._predicted, len(support))
        precision, recall = hits / np.maximum(predicted, 1), hits / np.maximum(support, 1)
        f1 = 2 * hits / np.maximum(predicted + support, 1)
        aucs = self._ranking.aucs() if self._ranking else []
        defined = [auc for auc in aucs if auc is not None]
        aucs += [None] * (len(support) - len(aucs))
        scores = map(LabelScores, precision.tolist(), recall.tolist(), f1.tolist(), support.tolist(), aucs)
        return Evaluation(
            examples=self._examples,
            accuracy=self._correct / self._examples,
            accuracy_interval=wilson_interval(self._correct, self._examples),
            balanced_accuracy=float(recall[support > 0].sum() / max(np.count_nonzero(support), 1)),
            macro_f1=float(f1[predicted + support > 0].sum() / max(np.count_nonzero(predicted + support), 1)),
            micro_f1=float(2 * hits.sum() / max(predicted.sum() + support.sum(), 1)),
            k=self._k,
            precision_at_k=self._top_hits / max(self._top_offered, 1),
            recall_at_k=self._top_hits / max(int(support.sum()), 1),
            auc=sum(defined) / len(defined) if defined else None,
            skipped=self.rows - self._examples,
            unseen_labels=unseen,
            per_label=dict(zip(labels, scores, strict=True)),
            confusion=self._confusion,
        )


class _ScoreHistograms:
    """Each label's scores for its positive and negative texts, in bins fine enough for the AUC."""

    def __init__(self, classes: int) -> None:
        self._bins = min(1 << 15, max(512, (1 << 18) // classes))
        self._all = np.zeros((classes, self._bins), np.int64)
        self._positive = np.zeros_like(self._all)

    def add(self, probabilities: NDArray[np.float32], true: NDArray[np.int64]) -> None:
        """`true` indexes the flattened probabilities."""
        # All in place: there is a score for every text and label, so this is most of evaluation's work.
        logits = np.subtract(1, probabilities, dtype=np.float32)
        np.fmax(logits, 1e-8, out=logits)
        np.divide(probabilities, logits, out=logits)
        np.fmax(logits, math.exp(-_MAX_LOGIT), out=logits)
        np.log(logits, out=logits)
        # The root keeps apart both the scores of a timid model and those of a confident one.
        position = np.abs(logits)
        np.copysign(np.sqrt(position, out=position), logits, out=position)
        position *= (self._bins - 2) / 2 / math.sqrt(_MAX_LOGIT)
        position += self._bins / 2
        cells = position.astype(np.intp)
        cells += np.arange(len(self._all)) * self._bins
        np.add.at(self._all.reshape(-1), cells.reshape(-1), 1)
        np.add.at(self._positive.reshape(-1), cells.reshape(-1)[true], 1)

    def aucs(self) -> list[float | None]:
        labels, bins = np.divmod(np.flatnonzero(self._positive), self._bins)
        found = self._positive[labels, bins]
        # The Mann-Whitney statistic, from the positives' ranks; texts in one bin share theirs.
        ranks = self._all.cumsum(1)[labels, bins] - (self._all[labels, bins] - 1) / 2
        positives = np.bincount(labels, found, len(self._all))
        wins = np.bincount(labels, found * ranks, len(self._all)) - positives * (positives + 1) / 2
        pairs = positives * (self._all[0].sum() - positives)
        return [w / p if p else None for w, p in zip(wins.tolist(), pairs.tolist(), strict=True)]


def wilson_interval(successes: int, trials: int) -> tuple[float, float]:
    """The 95% interval of a proportion."""
    centre = successes + _Z_95**2 / 2
    spread = _Z_95 * math.sqrt(successes * (trials - successes) / trials + _Z_95**2 / 4)
    scale = trials + _Z_95**2
    return max(0.0, (centre - spread) / scale), min(1.0, (centre + spread) / scale)


def _grown(counts: NDArray[np.int64], rows: int) -> NDArray[np.int64]:
    if rows <= len(counts):
        return counts
    return np.concatenate([counts, np.zeros((rows - len(counts), *counts.shape[1:]), np.int64)])
