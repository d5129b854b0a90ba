"""The inputs, and where below the output folder each one's output goes."""

import glob
import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from pyaan.data.paths import expand, warn_of_copies


class InputFile(NamedTuple):
    path: str
    relative: str  # below the deepest folder that holds all that was named


def find_inputs(names: Sequence[str]) -> list[InputFile]:
    paths = [path for name in names for path in expand(name)]
    base = os.path.commonpath([os.path.abspath(_folder_of(name)) for name in names])
    files = {os.path.relpath(path, base): path for path in paths}
    warn_of_copies(list(files.values()))
    return [InputFile(path, relative) for relative, path in files.items()]


def _folder_of(name: str) -> str:
    """As far as the name spells it out."""
    name = name if os.path.exists(name) else os.path.expanduser(name)
    if os.path.exists(name):
        return name if os.path.isdir(name) else os.path.dirname(name)
    return str(PurePath(*takewhile(lambda part: part == glob.escape(part), PurePath(name).parts)))
