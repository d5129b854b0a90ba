"""`start_from`: what an earlier model fixes, what it hands on, and how it is kept from being forgotten."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pyaan.data import Labels
from pyaan.data.labels import match_labels
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import listed
from pyaan.scbow.model import SCBow
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import NO_ROW, Weights

# What an earlier model's table fixes, so that continued training cannot change it.
_FIXED = ("preset", "tokenizer", "word_ngrams", "char_ngrams", "buckets", "dim", "loss", "vectors")
_STIFFNESS = 5.0
# The share of the old texts whose labels the new ones lack, times the new texts per old one. SGD forgets sooner.
_BEARABLE, _BEARABLE_BY_SGD = 0.3, 0.05
# From this many new texts per old one they calibrate the model. Fewer could mostly be old ones, known by heart.
GROWTH_TO_RECALIBRATE = 3


def continued(model: object) -> SCBow | None:
    if model is None or (type(model) is SCBow and model._weights.features.pooling != "mean_of_known"):
        return model
    raise SettingsError(f"start_from must be an SCBow model that pyaan trained, not {model!r}")


def inheriting(settings: SCBowSettings, earlier: SCBow) -> SCBowSettings:
    inherited = SCBowSettings.from_options({name: earlier.settings.get(name) for name in _FIXED})
    if settings.allow_empty and inherited.loss == "softmax":
        raise SettingsError("allow_empty cannot be added to a model with a softmax: train afresh")
    if settings.allow_empty is None and earlier._allows_empty and settings.multilabel is not False:
        settings = dataclasses.replace(settings, allow_empty=True)
    # Settings that had no effect the first time have none now.
    unused = {
        "buckets": inherited.buckets is None,
        "dim": not inherited.dim and (settings.dim or 0) >= len(earlier.classes_),
    }
    for name in _FIXED:
        if getattr(settings, name) not in (None, getattr(inherited, name)) and not unused.get(name):
            raise SettingsError(
                f"{name} cannot change when training continues: it is {getattr(inherited, name)!r}"
            )
    if settings.class_weight is None and earlier._weights.prior:  # which holds them, and is made anew
        settings = dataclasses.replace(settings, class_weight=earlier.settings.get("class_weight"))
    if settings.graded not in (None, earlier._graded):
        raise SettingsError(f"graded cannot change when training continues: it is {earlier._graded}")
    settings = dataclasses.replace(settings, graded=earlier._graded)
    # It may have been asked for to keep names out of the model.
    min_count = settings.min_count or earlier._asked_min_count
    return dataclasses.replace(
        settings, min_count=min_count, **{name: getattr(inherited, name) for name in _FIXED}
    )


def require_earlier_labels(earlier: SCBow, labels: Labels) -> None:
    """Many new texts that lack some of the model's labels would take those labels' texts for their own."""
    prior, known = earlier._weights.prior, match_labels(earlier.classes_.tolist(), labels.classes)
    shares = prior.label_counts / prior.label_counts.sum() if prior else np.full(len(known), 1 / len(known))
    growth = (len(labels.offsets) - 1) / max(earlier._texts_seen, 1)
    # A label needs half of its old share of the new texts, or else four times the texts that it had.
    needed = shares * max(len(labels.codes), 1) * min(0.5, 4 / growth)
    lacking = shares * np.maximum(1 - labels.counts[known] / needed, 0)
    if lacking.sum() * growth > (_BEARABLE if earlier._weights.output is None else _BEARABLE_BY_SGD):
        names = earlier.classes_[
            np.argsort(-lacking)[: np.count_nonzero(lacking > lacking.max() / 4)]
        ].tolist()
        raise DataError(
            f"the new texts have too few of {listed(names, 5)}, which the model would forget: add texts with "
            "those labels, in about the shares that they had, or train afresh on all the data"
        )


def carried_over(earlier: SCBow, labels: Labels, weights: Weights) -> Weights:
    """The new weights, with the earlier model's in their places."""
    old, new_class_of = earlier._weights, match_labels(earlier.classes_.tolist(), labels.classes)
    old_rows, rows = _same_rows(old, weights)
    if weights.csr_index:
        assert old.csr_index
        owners, entries = old.csr_index.entries_of(old_rows)
        old_labels, emphasis = old.csr_index.labels[entries], old.prior.emphasis if old.prior else None
        csr_index, places = weights.csr_index.including(rows[owners], new_class_of[old_labels])
        table = np.zeros(len(csr_index.labels), np.float32)
        table[places] = old.table[entries] if emphasis is None else old.table[entries] / emphasis[old_labels]
        return dataclasses.replace(weights, table=table, csr_index=csr_index)
    if weights.output is None:
        weights.table[rows[:, None], new_class_of] = old.vectors[old_rows]
    else:
        weights.table[rows, : old.width], weights.output[new_class_of] = old.vectors[old_rows], old.output
    return weights


def _same_rows(old: Weights, new: Weights) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Those of the features that both have. The new one's words start with all of the old one's."""
    rows = new.row_of_key[: len(old.row_of_key)]
    both = (old.row_of_key != NO_ROW) & (rows != NO_ROW)
    return old.row_of_key[both], rows[both]


@dataclass(frozen=True, eq=False)
class Anchor:
    """Stands in for the earlier texts, of which the idf weights tell how many had each feature."""

    variances: NDArray[np.float32]  # The more texts have settled a row, the less it may move.
    mean_text: NDArray[np.float32]  # [rows], up to a factor
    mean_scores: NDArray[np.float64]  # of that text, at the start

    @staticmethod
    def of(earlier: SCBow, weights: Weights) -> "Anchor":
        old_rows, rows = _same_rows(earlier._weights, weights)
        shares = np.zeros(weights.rows, np.float32)
        shares[rows] = earlier._weights.text_shares()[old_rows]
        energy = shares * weights.idf_squared
        variances = weights.idf_squared / (1 + _STIFFNESS * earlier._texts_seen * energy / energy.sum())
        return Anchor(variances.astype(np.float32), shares, _weighted_sums(weights, weights.table, shares))

    def restore_mean(self, weights: Weights) -> None:
        """Makes the least change that gives the earlier texts their mean scores back.

        New texts that are mostly of some labels would otherwise teach the common words to vote for those.
        """
        drift = _weighted_sums(weights, weights.table, self.mean_text) - self.mean_scores
        direction = self.mean_text * weights.idf_squared
        if index := weights.csr_index:
            of_entries = np.repeat(direction, index.sizes)
            drift /= np.maximum(
                _weighted_sums(weights, of_entries, self.mean_text), 1e-3 * (direction @ self.mean_text)
            )
            weights.table[:] -= of_entries * drift[index.labels]
        else:
            weights.table[:] -= direction[:, None] * (drift / (direction @ self.mean_text)).astype(np.float32)


def _weighted_sums(
    weights: Weights, table: NDArray[np.float32], of_rows: NDArray[np.float32]
) -> NDArray[np.float64]:
    if index := weights.csr_index:
        return np.bincount(index.labels, table * np.repeat(of_rows, index.sizes), weights.width).astype(
            np.float64
        )
    sums: NDArray[np.float64] = np.einsum("r,rc->c", of_rows, table, dtype=np.float64)
    return sums
