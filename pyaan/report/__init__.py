"""One self-contained HTML page on what a model learned and where it errs."""

import os
from collections.abc import Sequence
from typing import Any

import jinja2

from pyaan import __version__
from pyaan.base.model import Model
from pyaan.data.names import TEXT, Names
from pyaan.errors import MissingColumnError, SettingsError
from pyaan.report.chart import learning_curves
from pyaan.report.sample import read_sample
from pyaan.report.study import Study
from pyaan.runtime.atomic import InputFiles, atomic_write, check_writable
from pyaan.runtime.messages import printable

__all__ = ["write_report"]


def write_report(
    model: Model,
    data: Any,
    path: str | os.PathLike[str],
    *,
    labels: Any = None,
    text: Names = TEXT,
    label: Names | None = None,
    source: Any = None,
    aspect: str | None = None,
    encoding: str | None = None,
    quotes: bool = True,
    compare: Sequence[Model] = (),
) -> None:
    """Examines `model` on `data`, which it should not have been trained on. The labels may be missing.

    `source` adds an audit of the data's sources, and `compare` the agreement with other models, such as those of
    other seeds. With `quotes=False` the page holds no word of any text and no source's name.
    """
    model._check_aspect(aspect)
    if not isinstance(compare, Sequence) or not all(isinstance(other, Model) for other in compare):
        raise SettingsError("compare must be a list of models, from pyaan.train or pyaan.load")
    columns = {"label": model._truth(labels, label, aspect)}
    if source is not None:
        columns["source"] = source
    dataset = model._open(data, text=text, columns=columns, encoding=encoding)
    inputs = InputFiles(dataset.paths)
    check_writable(path, inputs)
    try:
        sample, has_labels = read_sample(dataset, model._allows_empty), True
    except MissingColumnError:
        wants_labels = any(given is not None for given in (labels, label, source))
        if wants_labels or not dataset.repeatable:
            raise
        sample, has_labels = read_sample(model._open(data, text=text, encoding=encoding)), False
    study = Study(model, sample, has_labels, aspect, source is not None, compare)
    charts = list(learning_curves(model.history_))
    page = _template().render(study=study, charts=charts, quotes=quotes, version=__version__)
    with atomic_write(path, inputs) as file:
        file.write(page.encode())


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, ""),
        autoescape=True,
        finalize=lambda value: value if hasattr(type(value), "__html__") else printable(str(value)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["spelt"] = lambda number, spelling=",": format(number, spelling)
    return environment.get_template("page.html")
