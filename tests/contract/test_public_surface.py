"""What a release offers must keep working, so public_surface.txt may gain entries but never lose or change one.

Running this file prints the present surface.
"""

import argparse
import dataclasses
import importlib
import inspect
import pkgutil
from pathlib import Path

import pytest

import pyaan
from pyaan import cli
from pyaan.aan.model import AAN
from pyaan.aan.settings import AANSettings
from pyaan.aan.train import prepare
from pyaan.base.evaluation import LabelScores
from pyaan.base.explanation import Explanation, Span
from pyaan.base.model import TopLabels
from pyaan.ops import BatchNorm, Reconstruction, reference
from pyaan.scbow.model import SCBow
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.shrinking import Saved
from pyaan.scbow.train import train_scbow
from pyaan.sources.findings import Accuracies, Audit, Estimate, Neighbours, SourceFeature
from pyaan.sources.splits import Splits

MODULES = ["pyaan", "pyaan.data.synthetic", "pyaan.fasttext", "pyaan.ops", "pyaan.report", "pyaan.sklearn"]
# Users meet these as results or arguments, whatever module they live in.
RECORDS = [
    *(Accuracies, Audit, Estimate, Neighbours, SourceFeature, Splits),
    *(Explanation, Span, LabelScores, Saved, TopLabels, BatchNorm, Reconstruction),
]
SAVED_MODELS = Path(__file__).parents[1] / "saved_models" / "v1"


def arguments(function):
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def is_ours(function):
    return inspect.isfunction(function) and function.__module__.startswith("pyaan")


def methods(name, kind):
    for member, function in inspect.getmembers(kind, is_ours):
        if not member.startswith("_"):
            yield f"{name}.{member}{arguments(function)}"


def public(names):
    return " ".join(name for name in names if not name.startswith("_"))


def attributes(value):
    return public(name for name in dir(value) if not callable(getattr(value, name)))


def surface():
    for module in map(importlib.import_module, MODULES):
        for export in module.__all__:
            value, name = getattr(module, export), f"{module.__name__}.{export}"
            has_arguments = (
                is_ours(value) or is_ours(getattr(value, "__init__", None)) or dataclasses.is_dataclass(value)
            )
            yield name + (arguments(value) if has_arguments and export != "Model" else "")
            if inspect.isclass(value):
                yield from methods(name, value)
    for model, settings, train in ((SCBow, SCBowSettings, train_scbow), (AAN, AANSettings, prepare)):
        yield f"pyaan.train, {model.__name__}{arguments(train)}"
        yield f"settings, {model.__name__}: {' '.join(field.name for field in dataclasses.fields(settings))}"
        yield from methods(model.__name__, model)
    for command in cli.COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"pyaan.cli.{command}").add_arguments(parser)
        flags = (flag for action in parser._actions for flag in action.option_strings or [action.dest])
        yield f"pyaan {command}: {' '.join(flags)}"
    for kind in RECORDS:
        fields = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
        properties = [name for name, member in vars(kind).items() if isinstance(member, property)]
        yield f"{kind.__name__}: {public([*fields, *properties])}"
        yield from methods(kind.__name__, kind)
    yield from methods("pyaan.ops.reference", reference)
    for name in ("scbow", "aan", "fasttext"):
        yield f"a model of kind {name}: {attributes(pyaan.load(SAVED_MODELS / f'{name}.pyaan'))}"
    drop_in = pyaan.fasttext.FastTextModel(pyaan.load(SAVED_MODELS / "fasttext.pyaan"), "__label__")
    yield f"a FastTextModel: {attributes(drop_in)}"


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


@pytest.mark.parametrize(
    "name",
    [
        "pyaan.scbow.model:SCBow",
        "pyaan.aan.model:AAN",
        "pyaan.scbow.fasttext_format.importing:ImportedModel",
        "pyaan.fasttext:FastTextModel",
    ],
)
def test_the_classes_that_released_pickles_name_are_still_there(name):
    assert pkgutil.resolve_name(name).__name__ == name.partition(":")[2]


if __name__ == "__main__":
    print(*surface(), sep="\n")
