"""One self-contained HTML page on what a model learned and where it errs."""

import os
from typing import Any

import jinja2

from pyaan import __version__
from pyaan.base.model import Model
from pyaan.data.names import TEXT, Names
from pyaan.report.chart import learning_curves
from pyaan.report.study import Study
from pyaan.runtime.atomic import Inputs, atomic_write, check_writable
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
) -> None:
    """Examines `model` on labelled `data`, which should be data that it was not trained on.

    `source` adds an audit of the data's sources. With `quotes=False` the page holds no word of any text
    and no source's name.
    """
    model._check_aspect(aspect)
    columns = {"label": model._truth(labels, label, aspect)}
    if source is not None:
        columns["source"] = source
    dataset = model._open(data, text=text, columns=columns, encoding=encoding)
    inputs = Inputs(dataset.paths)
    check_writable(path, inputs)
    study, charts = Study(model, dataset, aspect, source is not None), list(learning_curves(model.history_))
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
