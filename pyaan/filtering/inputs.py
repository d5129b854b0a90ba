"""The inputs, where below the output folder each one's output goes, and how a change in one shows."""

import glob
import os
from collections.abc import Sequence
from itertools import takewhile
from pathlib import PurePath

from pyaan.data.paths import expand, warn_of_copies
from pyaan.errors import FileError

try:
    from isal.isal_zlib import crc32  # It comes with xopen, and gives zlib's numbers several times as fast.
except ImportError:
    from zlib import crc32


class InputFile:
    def __init__(self, path: str, relative: str) -> None:
        self.path = path
        self.relative = relative  # below the deepest folder that holds all that was named
        self._seen: tuple[tuple[int, ...], str] | None = None

    def fingerprint(self) -> str:
        """Raises if the file has changed since the first call."""
        status = os.stat(self.path)
        stamp = (status.st_size, status.st_mtime_ns)
        self._seen = self._seen or (stamp, checksum(self.path))
        if self._seen[0] != stamp:
            raise FileError(f"{self.path} changed while it was read: run the command again")
        return self._seen[1]


def checksum(path: str | os.PathLike[str]) -> str:
    """Of all the content, so that a copy keeps it and an edit anywhere does not."""
    value = 0
    with open(path, "rb") as file:
        while piece := file.read(1 << 18):
            value = crc32(piece, value)
        return f"{file.tell()}-{value:08x}"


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
