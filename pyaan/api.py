"""`pyaan.train`, `pyaan.load` and `pyaan.find_label_errors`."""

import dataclasses
import importlib
import inspect
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyaan.aan.settings import AANSettings
from pyaan.base.model import Model
from pyaan.base.model_file import read_model_file
from pyaan.base.settings import CommonSettings, whole_number
from pyaan.data.dataset import as_files, open_dataset
from pyaan.data.files import Files
from pyaan.data.names import TEXT, Name, Names, if_present, named
from pyaan.errors import FileError, ModelFileError, SettingsError
from pyaan.runtime import distributed
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.hub import local_path
from pyaan.scbow.settings import SCBowSettings

_Path = str | os.PathLike[str]
_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_FILE_OPTIONS = ("format", "delimiter", "sheet", "label_prefix", "label_separator")
# A file only ever selects from this table, so loading it runs no code of its own.
_KINDS = {
    "scbow": ("pyaan.scbow.model", "SCBow"),
    "aan": ("pyaan.aan.model", "AAN"),
    "fasttext": ("pyaan.fasttext.importing", "ImportedModel"),
}


def train(
    data: Any,
    labels: Any = None,
    *,
    text: Names | None = None,
    label: Names | None = None,
    encoding: str | None = None,
    validation: Any = None,
    source: Any = None,
    sample_weight: Any = None,
    start_from: Model | _Path | None = None,
    keywords: Mapping[str, Iterable[str]] | _Path | None = None,
    target: str | Iterable[str] | None = None,
    unlabeled: Any = None,
    preset: Literal["fasttext", "paper", "stable"] | None = None,
    seed: int | None = None,
    threads: int | None = None,
    device: str | None = None,
    epochs: int | None = None,
    dim: int | None = None,
    lr: float | None = None,
    min_count: int | None = None,
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None,
    adversary: float | None = None,
    vectors: _Path | None = None,
    progress: bool | None = None,
    word_ngrams: int | None = None,
    char_ngrams: tuple[int, int] | None = None,
    buckets: int | None = None,
    loss: Literal["softmax", "ova"] | None = None,
    multilabel: bool | None = None,
    allow_empty: bool | None = None,
    graded: bool | None = None,
    tokenizer: Literal["unicode", "whitespace"] | None = None,
    unmentioned: str | float | None = None,
    hidden: int | None = None,
    batch_size: int | None = None,
    reconstruction: float | None = None,
    transform_penalty: float | None = None,
    self_training: float | None = None,
    ngrams: float | None = None,
    clauses: bool | None = None,
    negations: Iterable[str] | _Path | None = None,
    exact: bool | None = None,
    checkpoint: _Path | None = None,
    **unknown: NoReturn,
) -> Model:
    """Trains a classifier: the AAN if there are `keywords` or `unlabeled` texts, and otherwise SCBow.

        model = pyaan.train("train.txt")
        model = pyaan.train(texts, labels)
        model = pyaan.train(frame, text="review", label="stars", source="product")
        model = pyaan.train("reports.csv", label="effusion", target="edema", keywords="keywords.json")

    What is None is chosen from the data. A name that the model lacks raises a `SettingsError`.

    The data:
        data: a path, a `Files`, a table, records or texts
        labels: a label or a list of labels for each text; for the AAN also {aspect: labels}
        text: the name or number of the texts' column, or several to join (default: "text")
        label: the same for the labels (default: "label"); for the AAN, the labelled aspects
        encoding: of data files
        validation: labelled data, (texts, labels) or a share of the data, by which to choose the best epoch
        source: SCBow: a column or a value for each text, which turns on the source adversary
        sample_weight: SCBow: a column, or a number for each text
        start_from: SCBow: a model, or its path, to train further
        keywords: the AAN: {aspect: [keywords]}, or a file of them
        target: the AAN: the aspects to classify (default: those with keywords and no labels)
        unlabeled: the AAN: texts of a new domain, in any form that `data` takes
    """
    given = dict(locals(), **unknown)
    options: dict[str, Any] = {
        name: value
        for name, value in given.items()
        if value is not None and name not in ("data", "labels", "unknown")
    }
    if name := next((name for name in options if name in _FILE_OPTIONS), None):
        raise SettingsError(f"{name} says how to read a file: pass pyaan.Files(path, {name}=...) as the data")
    if isinstance(options.get("start_from"), str | os.PathLike):
        options["start_from"] = load(options["start_from"])
    is_aan = "keywords" in options or "unlabeled" in options
    columns = _settle_columns(options, ["text"] if is_aan or labels is not None else ["text", "label"])
    data = as_files(data, strings_too=labels is None) or data
    for name in ("validation", "unlabeled"):
        if files := as_files(options.get(name), strings_too=name == "validation"):
            options[name] = files
    inputs = _inputs(data, options)
    if isinstance(options.get("checkpoint"), str | os.PathLike):
        inputs.refuse(options["checkpoint"])
    model: Model
    if is_aan:
        from pyaan.aan.train import train_aan  # first, since torch is what a small install most lacks

        # isort: split
        from threadpoolctl import threadpool_limits

        if "keywords" not in options and type(label) is int:  # The AAN knows its labels' column by a name.
            options["label"], columns["label"] = str(label), [label]
        # The threads of NumPy's BLAS would change what a seed gives, and crawl on a busy machine.
        with threadpool_limits(1, "blas"):
            model = train_aan(data, labels, **options)
    else:
        from pyaan.scbow.train import train_scbow

        _check_scbow_columns(labels, options)
        model = train_scbow(data, labels, **options)
    model._columns, model._inputs = columns, inputs
    model._replica = not distributed.is_main()
    return model


def settings_by_model() -> Iterator[tuple[str, type, list[dataclasses.Field[Any]]]]:
    """Every setting once, under the first heading that has it."""
    common = {field.name for field in dataclasses.fields(CommonSettings)}
    yield "settings of both models", CommonSettings, list(dataclasses.fields(CommonSettings))
    for title, kind in (("SCBow", SCBowSettings), ("the AAN", AANSettings)):
        yield title, kind, [field for field in dataclasses.fields(kind) if field.name not in common]


train.__doc__ = f"{inspect.getdoc(train)}" + "".join(
    f"\n\n{title[0].upper()}{title[1:]}:"
    + "".join(f"\n    {field.name}: {field.metadata['help']}" for field in fields)
    for title, _, fields in settings_by_model()
)


def find_label_errors(
    data: Any,
    labels: Any = None,
    count: int = 30,
    *,
    text: Names = TEXT,
    label: Names = "label",
    encoding: str | None = None,
    **settings: Any,
) -> NDArray[np.int64]:
    """The positions of the `count` texts whose labels are likeliest to be wrong, worst first.

    Each text is judged by an SCBow model that was trained on neither it nor its copies. `data` is as for
    `train`, `settings` are SCBow's, and positions count all rows from 0, those without a label too.
    """
    from pyaan.scbow.label_errors import suspects

    count, checked = whole_number("count", count, 1), SCBowSettings.from_options(settings)
    if checked.vectors or checked.adversary:
        raise SettingsError("find_label_errors takes neither vectors nor adversary")
    data = as_files(data, strings_too=labels is None) or data
    columns = {"label": named(label) if labels is None else labels}
    dataset = open_dataset(data, text=text, columns=columns, encoding=encoding)
    return np.array([suspect.position for suspect in suspects(dataset, label, checked, count)], np.int64)


def _settle_columns(options: dict[str, Any], roles: list[str]) -> dict[str, list[Name]]:
    """Checks the columns' names, and returns those for the model to remember. An earlier model lends its own."""
    earlier: dict[str, list[Name]] = getattr(options.get("start_from"), "_columns", {})
    for role in roles:
        if options.get(role, TEXT) is not TEXT:
            options[role] = named(options[role])
        elif role in earlier:
            options[role] = if_present(earlier[role])
    chosen = {role: list(named(options.get(role, role)).names) for role in roles}
    return {role: names for role, names in chosen.items() if names != [role]}


def _inputs(data: Any, options: dict[str, Any]) -> InputFiles:
    given = [
        data,
        *(options.get(name) for name in ("validation", "unlabeled", "keywords", "negations", "vectors")),
    ]
    paths = [item.paths if isinstance(item, Files) else [item] for item in given]
    return InputFiles(path for some in paths for path in some if isinstance(path, str | os.PathLike))


def _check_scbow_columns(labels: Any, options: dict[str, Any]) -> None:
    """Catches calls that were meant for the AAN, or that give the labels twice."""
    if "target" in options:
        raise SettingsError("target needs keywords: they tell the AAN where each aspect is mentioned")
    if labels is not None and "label" in options:
        raise SettingsError("give either the labels or the name of their column, not both")


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model that pyaan saved, or a supervised fastText model (.bin or .ftz).

    "hf://OWNER/REPOSITORY/FILE" names one on the Hugging Face Hub, and needs the package huggingface_hub.
    """
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise FileError(f"cannot read {path!r:.60}: it is not a path")
    path = local_path(path)
    if _is_fasttext(path):
        from pyaan.fasttext.importing import load_fasttext

        return load_fasttext(path)
    metadata, tensors = read_model_file(path)
    kind = metadata.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ModelFileError(f"{path} holds a model of unknown kind {kind!r:.40}; upgrade pyaan")
    module, name = _KINDS[kind]
    restore = getattr(importlib.import_module(module), name)._from_state
    try:
        model: Model = restore(metadata, tensors)
        model._columns = {
            role: list(named(names).names) for role, names in metadata.get("columns", {}).items()
        }
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ModelFileError(f"{path} is corrupt: its parts do not fit together ({cause})") from error
    return model


def _is_fasttext(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(_FASTTEXT_MAGIC)) == _FASTTEXT_MAGIC
