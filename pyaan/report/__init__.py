"""One self-contained HTML page on what a model learned and where it errs."""

from __future__ import annotations

import os
from typing import Any

from pyaan.base.model import Model
from pyaan.data import open_dataset
from pyaan.report.page import render
from pyaan.report.study import Study
from pyaan.runtime.atomic import atomic_write, check_writable

__all__ = ["write_report"]


def write_report(
    model: Model,
    data: Any,
    path: str | os.PathLike[str],
    *,
    labels: Any = None,
    text: str = "text",
    label: str | None = None,
    source: Any = None,
    aspect: str | None = None,
    encoding: str | None = None,
    quotes: bool = True,
) -> None:
    """Examines `model` on labelled `data`, which should be data that it was not trained on.

    `source` adds an audit of the data's sources. With `quotes=False` the page holds no word of any text
    and no source's name.
    """
    check_writable(path)
    model._check_aspect(aspect)
    columns = {"label": (label or model._label_column(aspect)) if labels is None else labels}
    if source is not None:
        columns["source"] = source
    study = Study(
        model, open_dataset(data, text=text, columns=columns, encoding=encoding), aspect, source is not None
    )
    page = render(study, quotes)
    with atomic_write(path) as file:
        file.write(page.encode())
