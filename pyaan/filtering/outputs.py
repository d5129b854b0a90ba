"""What may be in the output folder: after a run, it holds what a fresh run would write and nothing like it."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pyaan.data.formats import suffix_of
from pyaan.errors import FileError
from pyaan.filtering.inputs import InputFile, checksum
from pyaan.filtering.manifest import Entry, noted_outputs
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.progress import Progress


def without_own_outputs(files: list[InputFile], folder: Path) -> list[InputFile]:
    """A folder or pattern that takes in the output folder finds them on a second run."""
    outputs = {os.path.realpath(folder / relative) for relative in noted_outputs(folder)}
    others = [file for file in files if os.path.realpath(file.path) not in outputs]
    return others or files


def check_paths(files: list[InputFile], folder: Path, inputs: InputFiles) -> None:
    """Before anything is made."""
    for file in files:
        if not os.path.isfile(file.path) or file.path == "-":
            raise FileError(
                f"cannot filter {file.path}: each input must be a file, whose name its output takes"
            )
        if os.pardir in Path(file.relative).parts:
            raise FileError(f"the output of {file.path} would lie outside {folder}: use no '..' after a '*'")
        inputs.refuse(folder / file.relative)
    _check_strays(files, folder)


def check_earlier(files: list[InputFile], folder: Path, done: Mapping[str, Entry], threads: int) -> None:
    """Raises rather than replace, or vouch for, what is not an input's own earlier output."""

    def check(file: InputFile) -> None:
        entry, target = done[file.relative], folder / file.relative
        if entry.fingerprint != file.fingerprint() and entry.source != os.path.abspath(file.path):
            problem = f"{target} was made from {entry.source}, not from {file.path}"
            raise FileError(f"{problem}: give another folder")
        if entry.checksum != checksum(target):
            raise FileError(f"{target} has changed since it was written: remove it, or give another folder")

    earlier = [file for file in files if file.relative in done]
    with ThreadPoolExecutor(threads) as pool, Progress("checking", len(earlier), None, " files") as bar:
        for count, _ in enumerate(pool.map(check, earlier), 1):
            bar.update(count)


def _check_strays(files: list[InputFile], folder: Path) -> None:
    """Whoever reads the folder would take them for shards. Logs and notes have other endings, and may stay."""
    noted, wanted = set(noted_outputs(folder)), {file.relative for file in files}
    endings, sources = set(map(suffix_of, wanted)), {os.path.realpath(file.path) for file in files}
    present = {relative for relative in noted | wanted if (folder / relative).exists()}
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "."]
        paths = [
            os.path.join(parent, name) for name in names if name[0] not in "._" and suffix_of(name) in endings
        ]
        present.update(os.path.relpath(p, folder) for p in paths if os.path.realpath(p) not in sources)
    for relative in sorted(present - (noted & wanted)):
        origin = (
            "from an input that is now not given, or has moved" if relative in noted else "not from this job"
        )
        raise FileError(
            f"{folder / relative} is already there, and {origin}: remove it, or give another folder"
        )
