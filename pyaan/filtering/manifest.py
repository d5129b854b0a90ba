"""The file in an output folder that says how its outputs were made, and from what.

Its first line holds the settings. Each later one is a shard, written just before its output appears, or
the thresholds of the --top steps.
"""

import contextlib
import fcntl
import json
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from pyaan.errors import FileError, SettingsError
from pyaan.filtering.tally import Tally
from pyaan.filtering.top import Cut, Cuts

NAME = ".pyaan-filter"


class Entry(NamedTuple):
    relative: str
    source: str
    fingerprint: str  # of the input
    checksum: str  # of the output
    encoding: str | None  # as named
    corpus: str  # that of the thresholds that it was cut at
    bad: int
    tallies: list[Tally]


class Thresholds(NamedTuple):
    corpus: str  # a digest of the inputs that they were found on
    cuts: dict[int, Cuts]  # by the steps' numbers


class Manifest:
    def __init__(self, folder: Path, file: BinaryIO, settings: dict[str, Any]) -> None:
        self._file, self._lock = file, threading.Lock()
        #: Those whose outputs are there, by their relative paths.
        self.done: dict[str, Entry] = {}
        self.thresholds = Thresholds("", {})
        file.seek(0)
        values = _whole_values(file)
        earlier: dict[str, Any] = next(values, {})
        try:
            for value in values:
                self._take(value, folder)
        except (TypeError, KeyError, ValueError, AttributeError) as error:
            problem = f"{folder / NAME} is damaged, or from another version of pyaan"
            raise FileError(f"{problem}: give another folder") from error
        changed = [name for name in settings if earlier.get(name) != settings[name]]
        if changed and self.done:
            name = changed[0]
            was = "" if "MODEL" in name else f" ({'none' if earlier.get(name) is None else earlier[name]})"
            raise SettingsError(
                f"{folder} holds outputs that were made with another {name}{was}: give the same, or another folder"
            )
        if changed:
            self.thresholds = Thresholds("", {})
            file.truncate(0)
            self._append(settings)

    def note(self, value: Entry | Thresholds) -> None:
        self._append(value._asdict())

    def _take(self, value: dict[str, Any], folder: Path) -> None:
        if "cuts" in value:
            cuts = {
                int(step): {name: Cut(score, lot, Tally(*tally)) for name, (score, lot, tally) in own.items()}
                for step, own in value["cuts"].items()
            }
            self.thresholds = Thresholds(value["corpus"], cuts)
        elif (folder / value["relative"]).exists():
            tallies = [Tally(*tally) for tally in value.pop("tallies")]
            self.done[value["relative"]] = Entry(**value, tallies=tallies)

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


def _whole_values(lines: BinaryIO) -> Iterator[Any]:
    for line in lines:
        with contextlib.suppress(ValueError):
            if isinstance(value := json.loads(line), dict):
                yield value
