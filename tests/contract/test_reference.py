"""docs/reference.md cannot fall behind the code."""

import dataclasses
import inspect
import re
from pathlib import Path

import pyaan
from pyaan import cli
from pyaan.aan.model import AAN
from pyaan.aan.settings import AANSettings
from pyaan.scbow.model import SCBow
from pyaan.scbow.settings import SCBowSettings

PAGE = (Path(__file__).parents[2] / "docs/reference.md").read_text(encoding="utf-8")


def test_it_lists_exactly_the_settings_that_exist():
    section = PAGE.partition("### Settings")[2].partition("\n## ")[0]
    fields = dataclasses.fields(SCBowSettings) + dataclasses.fields(AANSettings)
    assert set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE)) == {field.name for field in fields}


def test_train_takes_and_explains_each_of_its_arguments_and_settings():
    listed = set(
        re.findall(r"^\| `(\w+)`", PAGE.partition("## Training")[2].partition("\n## ")[0], re.MULTILINE)
    )
    assert set(inspect.signature(pyaan.train).parameters) - {"unknown"} == listed
    assert set(re.findall(r"^ +(\w+): \S", inspect.getdoc(pyaan.train), re.MULTILINE)) == listed


def test_it_names_every_export_method_score_and_command():
    methods = {name for model in (SCBow, AAN) for name in dir(model) if callable(getattr(model, name))}
    expected = [
        *(f"`pyaan.{name}" for name in pyaan.__all__),
        *(f"`{name}(" for name in methods if not name.startswith("_")),
        *(f"`{field.name}`" for field in dataclasses.fields(pyaan.Evaluation)),
        *(f"`pyaan {name}" for name in cli.COMMANDS),
    ]
    assert [text for text in expected if text not in PAGE] == []
