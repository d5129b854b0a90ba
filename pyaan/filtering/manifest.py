"""The file in an output folder that says how its outputs were made, and from what.

Its first line holds the settings. Each later one is a shard, written just before its output appears.
"""

import contextlib
import fcntl
import json
import os
import threading
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pyaan.errors import FileError, SettingsError

NAME = ".pyaan-filter"
_SAMPLE_BYTES = 1 << 16


class Entry(NamedTuple):
    relative: str
    source: str
    fingerprint: str
    encoding: str | None  # as named
    read: int
    kept: int
    bad: int


class Manifest:
    def __init__(self, folder: Path, file: BinaryIO, settings: dict[str, Any]) -> None:
        self._file, self._lock = file, threading.Lock()
        file.seek(0)
        earlier, *entries = list(_whole_values(file)) or [settings]
        try:
            #: Those whose outputs are there, by their relative paths.
            self.done = {e["relative"]: Entry(**e) for e in entries if (folder / e["relative"]).exists()}
            changed = [name for name, value in settings.items() if earlier[name] != value]
        except (TypeError, KeyError) as error:
            raise FileError(f"{folder / NAME} is damaged: give another folder") from error
        if self.done and changed:
            name = changed[0]
            was = "" if name == "MODEL" else f" ({'none' if earlier[name] is None else earlier[name]})"
            raise SettingsError(
                f"{folder} holds outputs that were made with another {name}{was}: give the same, or another folder"
            )
        if not self.done:
            file.truncate(0)
            self._append(settings)

    def note(self, entry: Entry) -> None:
        self._append(entry._asdict())

    def _append(self, value: dict[str, Any]) -> None:
        with self._lock:
            self._file.write(b"\n" + json.dumps(value).encode())  # A crash may have cut the line before.
            self._file.flush()
        os.fsync(self._file.fileno())


@contextlib.contextmanager
def open_manifest(folder: Path, settings: dict[str, Any]) -> Iterator[Manifest]:
    """Makes the folder, and keeps other runs out of it meanwhile."""
    if folder.exists() and not folder.is_dir():
        raise FileError(f"cannot write into {folder}: it is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / NAME, "a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FileError(f"another 'pyaan filter' is writing into {folder}") from None
        except OSError:  # Some network file systems have no locks.
            pass
        yield Manifest(folder, file, settings)


def noted_outputs(folder: Path) -> list[str]:
    if not (folder / NAME).is_file():
        return []
    with open(folder / NAME, "rb") as file:
        return [value["relative"] for value in _whole_values(file) if "relative" in value]


def fingerprint(path: str) -> str:
    """The size and both ends, which a copy keeps and an edit hardly does. An archive ends in a checksum."""
    with open(path, "rb") as file:
        head, size = file.read(_SAMPLE_BYTES), file.seek(0, os.SEEK_END)
        file.seek(max(size - _SAMPLE_BYTES, 0))
        return f"{size}-{zlib.crc32(head + file.read()):08x}"


def checksum(path: str) -> str:
    value = 0
    with open(path, "rb") as file:
        while piece := file.read(1 << 20):
            value = zlib.crc32(piece, value)
        return f"{file.tell()}-{value:08x}"


def _whole_values(lines: BinaryIO) -> Iterator[Any]:
    for line in lines:
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(line), dict):
                yield value
