"""`pyaan.train`: picks the model that the arguments ask for."""

import os
from typing import Any

from pyaan import distributed
from pyaan.errors import SettingsError
from pyaan.loading import load
from pyaan.model import Model


def train(data: Any, labels: Any = None, **options: Any) -> Model:
    """Trains a classifier.

    `data` is a path, a `Files`, a table, or texts with their `labels` beside them. `text=` and
    `label=` name the columns, and `source=` turns on SCBow's source adversary. With `keywords=`
    or `unlabeled=` the model is the AAN, and otherwise SCBow. docs/reference.md has all settings.

        model = pyaan.train("train.txt")
        model = pyaan.train(texts, labels)
        model = pyaan.train(frame, text="review", label="stars", source="product")
        model = pyaan.train("reports.csv", label="effusion", target="edema", keywords="keywords.json")
    """
    options = {name: value for name, value in options.items() if value is not None}
    if isinstance(options.get("start_from"), str | os.PathLike):
        options["start_from"] = load(options["start_from"])
    model: Model
    if "keywords" in options or "unlabeled" in options:
        from pyaan.aan.training import train_aan

        model = train_aan(data, labels, **options)
    else:
        from pyaan.scbow.training import train_scbow

        _check_scbow_columns(labels, options)
        model = train_scbow(data, labels, **options)
    model._replica = not distributed.is_main()
    return model


def _check_scbow_columns(labels: Any, options: dict[str, Any]) -> None:
    """Catches calls that were meant for the AAN, or that give the labels twice."""
    if "target" in options:
        raise SettingsError("target needs keywords: they tell the AAN where each aspect is mentioned")
    if not isinstance(options.get("label", ""), str):
        raise SettingsError("without keywords, label must name one label column")
    if labels is not None and "label" in options:
        raise SettingsError("give either the labels or the name of their column, not both")
