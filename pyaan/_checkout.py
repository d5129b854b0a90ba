"""Lets Python start in a checkout, where the unbuilt source folder shadows the installed package."""

import sys
from collections.abc import MutableSequence
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path


def use_installed_build(package_path: MutableSequence[str]) -> None:
    """Points the package at the installed copy, whose Python files and binaries belong together."""
    for folder in (Path(entry, "pyaan") for entry in sys.path):
        if any((folder / f"_core{suffix}").is_file() for suffix in EXTENSION_SUFFIXES):
            package_path[:] = [str(folder)]
            return
    raise ImportError(f"pyaan is not built: run `pip install .` in {Path(package_path[0]).parent}")
