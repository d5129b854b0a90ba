"""Imports point one way, and the light paths stay light."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pyaan

ROOT = Path(__file__).parents[2]

# A part may import only from the layers before its own. docs/architecture.md draws the same picture.
PYTHON_LAYERS = [
    "_checkout _core errors explanation __version__",
    "distributed files machine ops",
    "data model_file progress",
    "metrics settings",
    "device_check devices model",
    "aan scbow",
    "loading",
    "training",
    "auditing fasttext sklearn",
    "report",
    "cli",
    "__init__ __main__",
]
NATIVE_PARTS = {
    "base": {"cpu/isa.h"},
    "text": {"base"},
    "cpu": {"text/hashing.h"},
    "cuda": {"cpu", "text/hashing.h"},
    "ops": {"base", "cpu", "text/hashing.h"},
    "engine": {"base", "cpu", "ops", "text"},
}


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module == "pyaan":
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").startswith("pyaan."):
            yield node.module.split(".")[1]


def test_python_imports_point_one_way():
    depth = {part: i for i, layer in enumerate(PYTHON_LAYERS) for part in layer.split()}
    for path in (ROOT / "pyaan").rglob("*.py"):
        own = path.relative_to(ROOT / "pyaan").parts[0].removesuffix(".py")
        for part in set(imported_parts(path)) - {own}:
            assert depth[part] < depth[own], f"{path} imports {part}"


@pytest.mark.parametrize("part", NATIVE_PARTS)
def test_native_includes_point_one_way_and_know_neither_python_nor_torch(part):
    for path in filter(Path.is_file, (ROOT / "csrc" / part).rglob("*")):
        source = path.read_text()
        assert not re.search(r"#include <(torch|pybind11|Python)", source), path
        for header in re.findall(r'#include "([^"]+)"', source):
            assert {header, header.split("/")[0]} & (NATIVE_PARTS[part] | {part}), f"{path} includes {header}"


def python(script, folder, *flags):
    return subprocess.run([sys.executable, *flags, "-c", script], cwd=folder, capture_output=True, text=True)


def test_scbow_trains_saves_loads_and_predicts_without_the_heavy_libraries(tmp_path):
    (tmp_path / "train.txt").write_text("__label__a x\n__label__b y\n")
    script = """
import sys, pyaan
pyaan.train("train.txt").save("m")
print(pyaan.load("m").predict("y"), *{"torch", "pyarrow", "scipy", "tqdm"} & set(sys.modules))
"""
    assert python(script, tmp_path).stdout == "b\n"


def test_an_unbuilt_checkout_uses_the_installed_build_or_says_what_to_do(tmp_path):
    shutil.copytree(ROOT / "pyaan", tmp_path / "pyaan", ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    installed = Path(pyaan.__path__[0])
    shadowed = python("import pyaan; print(pyaan.__path__[0])", tmp_path)
    assert shadowed.stdout.strip() == str(installed)
    nothing_installed = python("import pyaan", tmp_path, "-S", "-E")
    assert "run `pip install .`" in nothing_installed.stderr.splitlines()[-1]
