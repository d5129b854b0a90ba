"""Imports point one way, and the light paths stay light."""

import ast
import graphlib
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
    "_checkout _core errors",
    "ops",
    "runtime",
    "data",
    "base",
    "aan scbow",
    "fasttext sources",
    "api",
    "filtering report sklearn",
    "cli",
    "__main__",
]
NATIVE_PARTS = {
    "base": {"cpu/isa.h"},
    "text": {"base"},
    "cpu": {"base/layout.h", "text/hashing.h"},
    "cuda": {"cpu", "text/hashing.h"},
    "aan": {"base", "cpu", "text"},
    "scbow": {"base", "cpu", "text"},
    "torch": {"base", "cpu", "cuda", "text/hashing.h"},
    "python": {"aan", "base", "cpu", "scbow", "text"},
}
# Only these parts know anything of Python or torch.
FOREIGN_HEADERS = {"pybind11": "python", "Python": "python", "torch": "torch"}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "pyaan").rglob("*.py")
}


def imports_of(module):
    """The package's own modules that it imports anywhere, in functions and for type checking too."""
    for node in ast.walk(ast.parse(MODULES[module].read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in MODULES)
        elif isinstance(node, ast.ImportFrom) and (node.level or node.module in MODULES):
            assert not node.level, f"{module} has a relative import"
            for name in (f"{node.module}.{alias.name}" for alias in node.names):
                yield name if name in MODULES else node.module


def test_python_imports_point_one_way():
    depth = {f"pyaan.{part}": i for i, layer in enumerate(PYTHON_LAYERS) for part in layer.split()}

    def part_of(module):
        return ".".join(module.split(".")[:2])

    for module in MODULES.keys() - {"pyaan"}:
        for part in set(map(part_of, imports_of(module))) - {"pyaan", part_of(module)}:
            assert depth[part] < depth[part_of(module)], f"{module} imports {part}"


def test_no_modules_import_each_other_in_a_circle():
    graph = {module: set(imports_of(module)) - {"pyaan"} for module in MODULES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(MODULES)


@pytest.mark.parametrize("part", NATIVE_PARTS)
def test_native_includes_point_one_way(part):
    for path in filter(Path.is_file, (ROOT / "csrc" / part).rglob("*")):
        source = path.read_text()
        for library in re.findall(r"#include <(torch|pybind11|Python)", source):
            assert FOREIGN_HEADERS[library] == part, f"{path} includes {library}"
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
