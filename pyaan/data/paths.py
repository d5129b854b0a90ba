"""From the paths, patterns and folders that a user names to the files that they mean."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable
from itertools import takewhile
from pathlib import PurePath
from typing import Any, NamedTuple
from urllib.parse import unquote

from pyaan.data.streams import open_stream
from pyaan.errors import FileError
from pyaan.runtime.messages import counted, listed, warn

STANDARD_INPUT = "-"
_ENDINGS = re.compile(
    r"(?i)(\.(txt|csv|tsv|tab|jsonl?|ndjson|parquet|pq|arrow|feather|xlsx|gz|gzip|zstd?|bz2|xz|zip|tar|tgz))+$"
)
# What macOS, Excel, Hugging Face and people leave beside the data.
_NOT_DATA = re.compile(
    r"(?i)(\._|~\$).*|(readme|licen[cs]e)(\.(txt|md|rst))?|(state|dataset_infos?|dataset_dict)\.json"
)
# A name such as "_year=2020" is a partition.
_HIDDEN = re.compile(r"(^|/)([._][^/=]*(/|$)|cache-[0-9a-f]{16}\w*\.arrow$)")
_TRAINING_SET = re.compile(r"(?i)(?<![a-z])train(ing)?(?![a-z])")
_TEST_SET = re.compile(r"(?i)(?<![a-z])(test|valid(ation)?|val|dev)(?![a-z])")


class InputFile(NamedTuple):
    path: str
    relative: str  # below the deepest folder that holds all that was named


def expand_paths(names: Iterable[str | os.PathLike[str]]) -> list[InputFile]:
    """The files in the order named, and sorted within a pattern or folder. Each name must give some."""
    found = [_expand(os.fspath(name)) for name in names]
    roots = [os.path.abspath(root) for root, paths in found if paths != [STANDARD_INPUT]]
    base = os.path.commonpath(roots or ["/"])
    return [
        InputFile(path, path if path == STANDARD_INPUT else os.path.relpath(path, base))
        for _, paths in found
        for path in paths
    ]


def names_files(name: str) -> bool:
    """Whether a string that might be a text is a path or a pattern."""
    if "\0" in name or any(map(str.isspace, name)):
        return os.path.exists(name)
    return os.path.exists(name) or any(glob.iglob(os.path.expanduser(name), recursive=True))


def partition_of(path: str) -> dict[str | int, str | int | None]:
    """The columns that Spark and Arrow keep in the names of folders, as in "data/label=spam/part-0.parquet"."""
    pairs = (folder.split("=", 1) for folder in PurePath(path).parent.parts if "=" in folder)
    return {unquote(name): _partition_value(unquote(value)) for name, value in pairs}


def _partition_value(text: str) -> str | int | None:
    if text == "__HIVE_DEFAULT_PARTITION__":
        return None
    return int(text) if re.fullmatch(r"0|-?[1-9]\d*", text) else text


def warn_of_mixed_sets(folder: str, paths: list[str]) -> None:
    """A published data set's folder holds its test files too."""
    names = [os.path.relpath(path, folder) for path in paths]
    train, test = ([name for name in names if pattern.search(name)] for pattern in (_TRAINING_SET, _TEST_SET))
    if train and test and train[0] != test[0]:
        warn(
            f"in {folder}, {train[0]!r} and {test[0]!r} are read as one set; to keep them apart, name the files"
        )


def data_among(paths: list[str], links: list[str], container: str, opener: Callable[[str], Any]) -> list[str]:
    """Those files of a folder or an archive that hold data, sorted. `links` lead to some of `paths`."""
    stale = {old for path in paths if path.endswith("/state.json") for old in _unlisted(path, paths, opener)}
    hidden = {path for path in paths + links if _HIDDEN.search(path[len(container) :].lstrip("/"))}
    ignored = {
        path
        for path in hidden
        if not _ENDINGS.search(path) or "/." in os.path.dirname(path)[len(container) - 1 :]
    }
    ignored.update(path for path in paths + links if _NOT_DATA.fullmatch(os.path.basename(path)))
    if not (visible := sorted(set(paths) - ignored - hidden - stale)):
        raise FileError(f"cannot read {container}: it holds no data files")
    data = list(filter(_ENDINGS.search, visible))
    data = data if 10 * len(data) > len(visible) else visible  # Texts are often known by a number alone.
    if others := sorted(path[len(container) :].lstrip("/") for path in {*paths, *links} - ignored - {*data}):
        warn(
            f"left out {counted(len(others), 'file')} of {container} ({listed(others, 3)}): hidden files, links, "
            "caches and files with no data file's ending are read only when named"
        )
    stems = {_ENDINGS.sub("", path): path for path in reversed(data)}
    for path in [path for path in data if stems[_ENDINGS.sub("", path)] != path][:1]:
        first = stems[_ENDINGS.sub("", path)]
        warn(f"{first} and {path} are both read; if they hold the same data, name the files")
    return data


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


def _expand(name: str) -> tuple[str, list[str]]:
    """The folder that the name spells out, and the files."""
    name = name if os.path.exists(name) or "\0" in name else os.path.expanduser(name)
    if name == STANDARD_INPUT or (os.path.exists(name) and not os.path.isdir(name)):
        return os.path.dirname(name), [name]
    if os.path.isdir(name):
        return name, _files_in(name)
    # To glob, "**.csv" is only "*.csv".
    pattern = re.sub(r"\*\*+(?=[^/*])", "**/*", name)
    matches = [] if "\0" in name else sorted(glob.glob(pattern, recursive=True))
    paths = [path for path in matches if os.path.isfile(path)]
    reached = {
        parent for folder in set(map(os.path.dirname, paths)) for parent in PurePath(folder, "_").parents
    }
    folders = [path for path in matches if os.path.isdir(path) and PurePath(path) not in reached]
    if paths and (skipped := [folder for folder in folders if any(glob.iglob(glob.escape(folder) + "/*"))]):
        warn(
            f"{name} also matches folders, which are left out ({listed(skipped, 3)}); '**' reaches into them"
        )
    if paths := _distinct(paths or [path for folder in folders for path in _files_in(folder)]):
        return str(PurePath(*takewhile(lambda part: part == glob.escape(part), PurePath(name).parts))), paths
    shown = name if name.isprintable() and 0 < len(name) < 300 else repr(name[:60])
    raise FileError(f"cannot read {shown}: no such file")


def _files_in(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from error

    paths, visited = [], {os.path.realpath(folder)}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = {os.path.realpath(os.path.join(parent, name)): name for name in sorted(folders, reverse=True)}
        folders[:] = sorted(name for place, name in real.items() if place not in visited)
        visited.update(real)
        paths += [os.path.join(parent, name) for name in files]
    targets = {path: os.path.realpath(path) for path in paths if os.path.islink(path)}
    own = set(map(os.path.realpath, set(paths) - targets.keys())) if targets else set()
    links = [path for path, target in targets.items() if target in own]
    return data_among(list(set(paths).difference(links)), links, folder, open_stream)


def _distinct(paths: list[str]) -> list[str]:
    """Links to folders let "**" reach one file by several ways."""
    places = {
        (os.path.realpath(os.path.dirname(p)), os.path.basename(p)): p for p in sorted(paths, key=len)[::-1]
    }
    return sorted(places.values())
