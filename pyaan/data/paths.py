"""From the paths, patterns and folders that a user names to the files that they mean."""

import glob
import json
import os
import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote

from pyaan.data.streams import open_stream
from pyaan.errors import FileError
from pyaan.runtime.messages import counted, listed, warn

_ENDINGS = re.compile(
    r"(?i)(\.(txt|csv|tsv|tab|jsonl?|ndjson|parquet|pq|arrow|feather|xlsx|gz|gzip|zstd?|bz2|xz|zip|tar|tgz))+$"
)
# What git, macOS, Excel, Hugging Face and people leave beside the data.
_NOT_DATA = re.compile(
    r"(?i)/(\.[^/]*/|\._|~\$|((readme|licen[cs]e)(\.(txt|md|rst))?|(state|dataset_(infos?|dict))\.json)$)"
)
_HIDDEN = re.compile(r"/[._][^/=]*(/|$)|/cache-[0-9a-f]{16}\w*\.arrow$")  # "_year=2020" is a partition.
_TRAINING_SET = re.compile(r"(?i)(?<![a-z])train(ing)?(?![a-z])")
_TEST_SET = re.compile(r"(?i)(?<![a-z])(test|valid(ation)?|val|dev)(?![a-z])")


def expand(name: str | os.PathLike[str]) -> list[str]:
    """The files of a path, a pattern or a folder, sorted. There must be some."""
    name = os.fspath(name) if os.path.exists(name) else os.path.expanduser(name)
    if name == "-" or os.path.exists(name):
        return _files_in(name) if os.path.isdir(name) else [name]
    matches = _matches(name)
    paths = list(filter(os.path.isfile, matches))
    reached = {up for folder in set(map(os.path.dirname, paths)) for up in PurePath(folder, "_").parents}
    folders = [path for path in matches if os.path.isdir(path) and PurePath(path) not in reached]
    if paths and (skipped := list(filter(os.listdir, folders))):
        warn(f"{name} also matches folders, left out ({listed(skipped, 3)}); '**' reaches into them")
    if paths := _distinct(paths or [path for folder in folders for path in _files_in(folder)], name):
        return paths
    shown = name if name.isprintable() and 0 < len(name) < 300 else repr(name[:60])
    raise FileError(f"cannot read {shown}: no such file")


def names_files(name: str) -> bool:
    """Whether a string that might be a text is a path or a pattern."""
    return os.path.exists(name) or (len(name.split()) == 1 and bool(_matches(os.path.expanduser(name))))


def partition_of(path: str) -> dict[str | int, object]:
    """The columns that Spark and Arrow keep in the names of folders, as in "data/label=spam/part-0.parquet"."""
    columns: dict[str | int, object] = {}
    for name, text in re.findall(r"([^/=]*)=([^/]*)/", path):
        value = int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else unquote(text)
        columns[unquote(name)] = None if value == "__HIVE_DEFAULT_PARTITION__" else value
    return columns


def warn_of_mixed_sets(folder: str, paths: list[str]) -> None:
    """A published data set's folder holds its test files too."""
    names = [os.path.relpath(path, folder) for path in paths if path.startswith(folder)]
    train, test = (next(filter(pattern.search, names), "") for pattern in (_TRAINING_SET, _TEST_SET))
    if train and test and train != test:
        warn(f"in {folder}, {train!r} and {test!r} are read as one set; to keep them apart, name the files")


def warn_of_copies(paths: list[str]) -> None:
    """Of a file that is named twice, or that is there in two formats."""
    earlier: dict[str, str] = {}
    for path in paths:
        if (stem := _ENDINGS.sub("", os.path.abspath(path))) in earlier:
            warn(f"{earlier[stem]} and {path} are both read; if they hold the same data, name only one")
            return
        earlier[stem] = path


def data_among(paths: list[str], container: str, opener: Callable[[str], Any]) -> list[str]:
    """Those files of a folder or an archive that hold data, sorted."""
    names = {path: path[len(container.rstrip("/")) :] for path in paths}
    stale = {old for path in paths if path.endswith("/state.json") for old in _unlisted(path, paths, opener)}
    hidden = {path for path in paths if _HIDDEN.search(names[path])}
    markers = {path for path in hidden if not _ENDINGS.search(path)}
    candidates = {path for path in paths if not _NOT_DATA.search(names[path])} - markers
    if not (visible := sorted(candidates - hidden - stale)):
        raise FileError(f"cannot read {container}: it holds no data files")
    data = list(filter(_ENDINGS.search, visible))
    data = data if 10 * len(data) > len(visible) else visible  # Texts are often known by a number alone.
    others = [names[path][1:] for path in candidates.difference(data)]
    warn_of_left_out(others, container, "hidden files, caches and unknown endings are read only when named")
    return data


def warn_of_left_out(names: list[str], container: str, reason: str) -> None:
    if names:
        warn(f"left out {counted(len(names), 'file')} of {container} ({listed(sorted(names), 3)}): {reason}")


def _unlisted(state: str, paths: list[str], opener: Callable[[str], Any]) -> set[str]:
    """A saved Hugging Face data set lists its files. Others beside them are caches, or from an earlier save."""
    folder = os.path.dirname(state)
    try:
        with opener(state) as stream:
            shards = {f"{folder}/{entry['filename']}" for entry in json.load(stream)["_data_files"]}
    except (ValueError, LookupError, TypeError):
        return set()
    if lost := shards.difference(paths):
        raise FileError(f"cannot read {min(lost)}: no such file, though {state} lists it")
    return {path for path in paths if os.path.dirname(path) == folder} - shards


def _matches(pattern: str) -> list[str]:
    pattern = re.sub(r"\*\*+(?=[^/*])", "**/*", pattern)  # To glob, "**.csv" is only "*.csv".
    return [] if "\0" in pattern else sorted(glob.glob(pattern, recursive=True))


def _files_in(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from error

    paths, visited = [], {os.path.realpath(folder)}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        shown = sorted((name for name in folders if name[0] != "."), reverse=True)
        real = {os.path.realpath(os.path.join(parent, name)): name for name in shown}
        folders[:] = sorted(name for place, name in real.items() if place not in visited)
        visited.update(real)
        paths += [os.path.join(parent, name) for name in files]
    return _distinct(data_among(paths, folder, open_stream), folder)


def _distinct(paths: list[str], container: str) -> list[str]:
    """Links lead to one file by several ways."""
    by_distance = sorted(paths, key=lambda path: (os.path.islink(path), len(path), path), reverse=True)
    kept = {os.path.realpath(path): path for path in by_distance}.values()
    links = list(filter(os.path.islink, set(paths).difference(kept)))
    warn_of_left_out(links, container, "each is a link to a file that is read")
    return sorted(kept)
