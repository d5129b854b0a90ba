"""What the manual names must keep working, so public_surface.txt may gain entries but never lose or change one.

Running this file prints the present surface, less what the manual does not name.
"""

import argparse
import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import pyaan
from pyaan import cli
from pyaan.aan.model import AAN
from pyaan.base.evaluation import LabelScores
from pyaan.base.explanation import Explanation, Span
from pyaan.base.model import TopLabels
from pyaan.ops import reference
from pyaan.scbow.model import SCBow
from pyaan.scbow.shrinking import Saved
from pyaan.sources.findings import Accuracies, Audit, Estimate, Neighbours, SourceFeature
from pyaan.sources.splits import Splits

ROOT = Path(__file__).parents[2]
MANUAL = set(
    re.findall(r"\w+", " ".join(page.read_text() for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]))
)
MODULES = ["pyaan", "pyaan.data.synthetic", "pyaan.fasttext", "pyaan.ops", "pyaan.report", "pyaan.sklearn"]
# Users meet these as results, whatever module they live in.
RECORDS = [
    Accuracies,
    Audit,
    Estimate,
    Neighbours,
    SourceFeature,
    Splits,
    Explanation,
    Span,
    LabelScores,
    Saved,
    TopLabels,
]
# Users get these from pyaan, and do not make them.
GIVEN = ("Evaluation", "FastTextModel", "Model")
SAVED_MODELS = ROOT / "tests" / "saved_models" / "v1"


def arguments(function):
    signature = inspect.signature(function)
    bare = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(signature.replace(parameters=bare, return_annotation=signature.empty))


def is_ours(function):
    return inspect.isfunction(function) and function.__module__.startswith("pyaan")


def documented(names):
    return [name for name in names if name in MANUAL and not name.startswith("_")]


def methods(name, kind):
    """The manual promises all of fastText's without naming each."""
    found = {member: function for member, function in inspect.getmembers(kind, is_ours) if member[0] != "_"}
    for member in found if name.endswith("FastTextModel") else documented(found):
        yield f"{name}.{member}{arguments(found[member])}"


def attributes(value):
    return " ".join(name for name in documented(dir(value)) if not callable(getattr(value, name)))


def surface():
    for module in map(importlib.import_module, MODULES):
        for export in module.__all__:
            value, name = getattr(module, export), f"{module.__name__}.{export}"
            has_arguments = (
                is_ours(value) or is_ours(getattr(value, "__init__", None)) or dataclasses.is_dataclass(value)
            )
            yield name + (arguments(value) if has_arguments and export not in GIVEN else "")
            if inspect.isclass(value):
                yield from methods(name, value)
    for model in (SCBow, AAN):
        yield from methods(model.__name__, model)
    for command in cli.COMMANDS:
        parser = argparse.ArgumentParser(add_help=False)
        importlib.import_module(f"pyaan.cli.{command}").add_arguments(parser)
        flags = (flag for action in parser._actions for flag in action.option_strings or [action.dest])
        yield f"pyaan {command}: {' '.join(flags)}"
    for kind in (*RECORDS, pyaan.Evaluation, pyaan.ops.BatchNorm, pyaan.ops.Reconstruction):
        fields = getattr(kind, "_fields", None) or [field.name for field in dataclasses.fields(kind)]
        properties = [name for name, member in vars(kind).items() if isinstance(member, property)]
        yield f"{kind.__name__}: {' '.join(documented([*fields, *properties]))}"
        yield from methods(kind.__name__, kind) if kind in RECORDS else ()
    yield from methods("pyaan.ops.reference", reference)
    for name in ("scbow", "aan", "fasttext"):
        yield f"a model of kind {name}: {attributes(pyaan.load(SAVED_MODELS / f'{name}.pyaan'))}"
    yield f"a FastTextModel: {attributes(pyaan.fasttext.load_model(SAVED_MODELS / 'fasttext.pyaan'))}"


def test_the_public_surface_is_the_pinned_one():
    assert list(surface()) == Path(__file__).with_name("public_surface.txt").read_text().splitlines()


if __name__ == "__main__":
    print(*surface(), sep="\n")
