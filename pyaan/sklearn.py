"""scikit-learn estimators that take raw text. Their parameters are `pyaan.train`'s settings."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.settings import AANSettings
from pyaan.api import train
from pyaan.base.model import Model
from pyaan.base.settings import CommonSettings
from pyaan.data.columns import plain
from pyaan.data.label_cells import is_indicator
from pyaan.data.labels import match_labels
from pyaan.data.memory import as_list
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.machine import usable_cpus
from pyaan.scbow.settings import SCBowSettings

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.validation import check_is_fitted, check_random_state
except ImportError as error:
    raise ImportError("pyaan.sklearn needs scikit-learn: pip install 'scikit-learn>=1.6'") from error

__all__ = ["AANClassifier", "SCBowClassifier"]

_LOGIT_OF_NEVER = -1000.0  # scikit-learn's metrics refuse infinity


def _parameters(settings: type[CommonSettings], *further: str) -> Any:
    """A base class whose `__init__` names every setting, which is how scikit-learn finds parameters."""
    defaults = dict.fromkeys((*further, "random_state", "n_jobs"))
    defaults |= {
        field.name: field.default for field in dataclasses.fields(settings) if field.name != "graded"
    }
    fields = [(name, Any, default) for name, default in defaults.items()]
    return dataclasses.make_dataclass("Parameters", fields, eq=False, repr=False, kw_only=True)


class _TextClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    model_: Model
    classes_: NDArray[Any]

    def predict(self, X: Any) -> Any:
        return self._fitted().predict(_texts(X))

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        """With one label per text each row sums to 1, also under `loss="ova"`."""
        probabilities = self._fitted().predict_proba(_texts(X))
        if self.model_.settings.get("loss") == "ova" and not self.model_.multilabel:
            probabilities += np.finfo(np.float32).tiny  # Every sigmoid of a text may round to 0.
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return probabilities

    def predict_log_proba(self, X: Any) -> NDArray[np.float32]:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def decision_function(self, X: Any) -> NDArray[np.float32]:
        """A score per class; for two classes one score, which is positive for the second."""
        scores = self._fitted().decision_function(_texts(X))
        is_binary = scores.shape[1] == 2 and not self.model_.multilabel
        return scores[:, 1] - scores[:, 0] if is_binary else scores

    def _train(self, X: Any, labels: Any, **options: Any) -> None:
        if labels is None:
            raise DataError(f"{type(self).__name__} needs labels, and y is None")
        self.model_ = train(_texts(X), labels, **self._settings() | options)
        self.classes_ = self.model_.classes_

    def _settings(self) -> dict[str, Any]:
        """Meta-estimators set `random_state` and `n_jobs`, so these override `seed` and `threads`."""
        settings: dict[str, Any] = self.get_params(deep=False)
        state, jobs = settings.pop("random_state"), settings.pop("n_jobs")
        if state is not None:
            is_seed = isinstance(state, numbers.Integral)
            settings["seed"] = state if is_seed else check_random_state(state).randint(2**31 - 1)
        if jobs is not None:
            if not isinstance(jobs, numbers.Integral) or not jobs:
                raise SettingsError(f"n_jobs must be a number of threads, or -1 for all, not {jobs!r}")
            settings["threads"] = jobs if int(jobs) > 0 else max(usable_cpus() + 1 + int(jobs), 1)
        return settings

    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self.model_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        return tags


class SCBowClassifier(_parameters(SCBowSettings), _TextClassifier):  # type: ignore[misc]
    """SCBow. `y` holds a label per text, or is a matrix of 0 and 1 with a column per label.

    After `fit`, `model_` is the pyaan model, which explains and saves.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, source: Any = None) -> SCBowClassifier:
        """`source` says where each text came from, and turns the adversary on."""
        options = {"sample_weight": sample_weight, "source": source, "graded": False}
        if isinstance(y, list | tuple) and y and isinstance(y[0], list | tuple | np.ndarray):
            y = np.array(y) if all(is_indicator(row, len(y[0])) for row in y) else y
        self._has_label_columns = len(getattr(y, "shape", ())) == 2 and y.shape[1] > 1
        if not self._has_label_columns:
            self._train(X, _classes(y), **options)
            return self
        options |= {
            "multilabel": True,
            "allow_empty": self.loss != "softmax" if self.allow_empty is None else self.allow_empty,
        }
        self._train(X, y.to_numpy() if hasattr(y, "columns") else y, **options)
        self.classes_ = np.arange(y.shape[1])
        return self

    def predict(self, X: Any) -> Any:
        predicted = super().predict(X)
        if not self._has_label_columns:
            return predicted
        matrix = np.zeros((len(predicted), len(self.classes_)), np.int64)
        for row, labels in zip(matrix, predicted, strict=True):
            row[labels] = 1
        return matrix

    def predict_proba(self, X: Any) -> NDArray[np.float32]:
        return self._with_every_column(super().predict_proba(X), 0.0)

    def decision_function(self, X: Any) -> NDArray[np.float32]:
        return self._with_every_column(super().decision_function(X), _LOGIT_OF_NEVER)

    def _with_every_column(self, scores: NDArray[np.float32], unseen: float) -> NDArray[np.float32]:
        """The model does not know a column that had no 1 in training."""
        if not self._has_label_columns:
            return scores
        matrix = np.full((len(scores), len(self.classes_)), unseen, np.float32)
        matrix[:, self.model_.classes_] = scores
        return matrix

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


class AANClassifier(_parameters(AANSettings, "label", "target", "keywords", "unlabeled"), _TextClassifier):  # type: ignore[misc]
    """The AAN: `fit` takes labels of the aspect `label`, and `predict` gives those of `target`.

    To cross-validate, make `y` a data frame with a column per aspect. `fit` then reads only the columns in
    `label`, and `score` only the target's.
    """

    def fit(self, X: Any, y: Any) -> AANClassifier:
        if self.keywords is None and self.unlabeled is None:
            raise SettingsError("AANClassifier needs keywords, or unlabeled texts of a new domain")
        if _has_aspects(y):
            if self.label is None:
                raise SettingsError(
                    "y has a column per aspect, so label must say which of them to learn from"
                )
            names = [self.label] if isinstance(self.label, str) else self.label
            self._train(X, {name: _classes(_aspect_column(y, name)) for name in names})
        else:
            self._train(X, _classes(y))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the target, over the texts that have a label for it."""
        predicted = match_labels(self.predict(X), self.classes_)
        y = _aspect_column(y, self.model_._label_column(None)) if _has_aspects(y) else _column(y)
        labelled = np.array([plain(label) is not None for label in y], bool)
        if not labelled.any():
            raise DataError("no text has a label for the target, so there is nothing to score")
        weights = None if sample_weight is None else np.asarray(sample_weight)[labelled]
        return float(np.average((predicted == match_labels(y, self.classes_))[labelled], weights=weights))


def _texts(X: Any) -> Any:
    if isinstance(X, str):  # pyaan.train would take it for a path
        raise DataError("X must be a sequence of texts, not one str")
    if len(getattr(X, "shape", ())) == 2 and X.shape[1] != 1:
        raise DataError(
            f"X must be one column of raw text, with no vectorizer before it, not of shape {X.shape}"
        )
    return _column(X)


def _column(values: Any) -> Any:
    if getattr(values, "shape", ())[1:] != (1,):
        return values
    return (values.toarray() if hasattr(values, "toarray") else np.asarray(values)).ravel()


def _classes(y: Any) -> Any:
    """Refuses the target of a regression."""
    labels = None if y is None else as_list(_column(y), "y")
    for label in labels or ():
        if isinstance(label, float | np.floating) and label % 1 > 0:
            raise DataError(
                f"Unknown label type: continuous. y holds {label}; if that is a class, give it as a string"
            )
    return labels


def _has_aspects(y: Any) -> bool:
    return isinstance(y, Mapping) or hasattr(y, "columns")


def _aspect_column(y: Any, name: str) -> Any:
    if name not in list(y if isinstance(y, Mapping) else y.columns):
        raise DataError(f"y has no column for the aspect {name!r}")
    return y[name]
