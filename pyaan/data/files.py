"""Data in files: which files, in what format, and the reader for each."""

import glob
import json
import logging
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from pyaan.data.decoding import read_blocks
from pyaan.data.readers.csv import DELIMITERS, find_header, read_delimited
from pyaan.data.readers.fasttext import read_lines
from pyaan.data.readers.json import read_json
from pyaan.data.request import RawChunk, Request
from pyaan.data.streams import COMPRESSED_SUFFIXES, ByteStream, display_name
from pyaan.errors import DataError, FileError, SettingsError
from pyaan.runtime.messages import quoted

PathName = str | os.PathLike[str]
FORMATS = ("fasttext", "lines", "csv", "tsv", "json", "jsonl", "parquet", "arrow", "excel")
_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".feather": "arrow",
    ".xlsx": "excel",
}
_MAGIC_NUMBERS = {
    b"PAR1\x15": "parquet",
    b"ARROW1\0": "arrow",
    b"\xff\xff\xff\xff": "arrow",
    b"PK\x03\x04": "excel",
}
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"

logger = logging.getLogger(__name__)


class Files:
    """One or more data files, with what cannot be detected about them.

    A plain path serves wherever data is taken. Pass `Files` to read several files as one, or to
    override detection. "-" is standard input, and a path that does not exist may be a pattern
    such as "parts/*.csv".
    """

    def __init__(
        self,
        *paths: PathName | Sequence[PathName],
        format: str | None = None,
        encoding: str | None = None,
        delimiter: str | None = None,
        sheet: str | None = None,
        label_prefix: str = "__label__",
        label_separator: str | None = None,
    ) -> None:
        given: list[Any] = [
            item for path in paths for item in (path if isinstance(path, list | tuple) else [path])
        ]
        if not given or not all(isinstance(path, str | os.PathLike) for path in given):
            raise DataError(f"expected one or more paths, not {quoted(given)}")
        if label_separator == "":
            raise SettingsError("label_separator cannot be empty")
        if format is not None and format not in FORMATS:
            raise SettingsError(f"unknown format {format!r}; choose from {', '.join(FORMATS)}")
        if delimiter is not None and (len(delimiter) != 1 or delimiter in '"\r\n\0'):
            raise SettingsError(f"delimiter must be one character and no quote, not {delimiter!r}")
        if not re.fullmatch(r"[^\s\0\ud800-\udfff]+", label_prefix):
            raise SettingsError(f"label_prefix must be text without spaces, not {label_prefix!r}")
        self.paths = [match for path in given for match in _expand(os.fspath(path))]
        self.format = format or ("csv" if delimiter else None)
        self.encoding = encoding
        self.delimiter = delimiter
        self.sheet = sheet
        self.label_prefix = label_prefix
        self.label_separator = label_separator

    def __str__(self) -> str:
        names = [display_name(path) for path in self.paths]
        return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"

    def __repr__(self) -> str:
        return f"Files({', '.join(map(repr, self.paths))})"


def read_files(files: Files, request: Request, encoding: str | None) -> Iterator[RawChunk]:
    for path in files.paths:
        with closing(ByteStream(path)) as stream:
            yield from _read_file(stream, files, request, encoding or files.encoding)


def stored_size(files: Files) -> int | None:
    """The files' total size on disk, or None if one is a pipe."""
    if all(path != "-" and os.path.isfile(path) for path in files.paths):
        return sum(map(os.path.getsize, files.paths))
    return None


def format_by_name(path: str) -> str | None:
    stem, suffix = os.path.splitext(path.lower())
    return _SUFFIXES.get(os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix)


def binary_format(stream: ByteStream) -> str | None:
    head = stream.peek(64)
    if head[8:].startswith(b'{"__metadata__":{"format":"pyaan"'):
        raise DataError(f"{stream.name} is a pyaan model, not data")
    if head.startswith(_OLD_EXCEL):
        raise DataError(f"{stream.name} is an old (.xls) or encrypted Office file; save it as .xlsx or CSV")
    return next((name for magic, name in _MAGIC_NUMBERS.items() if head.startswith(magic)), None)


def _expand(path: str) -> list[str]:
    if path == "-":
        return [path]
    path = path if os.path.exists(path) else os.path.expanduser(path)
    if os.path.isdir(path):
        pattern = os.path.join(path, "*.csv")
        raise FileError(f"{path} is a folder; name its files, or give a pattern like '{pattern}'")
    if os.path.exists(path):
        return [path]
    if "\0" not in path and (matches := sorted(filter(os.path.isfile, glob.glob(path)))):
        return matches
    shown = path if path.isprintable() and 0 < len(path) < 300 else repr(path[:60])
    raise FileError(f"cannot read {shown}: no such file")


def _read_file(
    stream: ByteStream, files: Files, request: Request, encoding: str | None
) -> Iterator[RawChunk]:
    where = stream.name
    if not stream.peek(1):
        return iter(())
    format = files.format or binary_format(stream) or format_by_name(where)
    if format in ("parquet", "arrow"):
        from pyaan.data.readers.arrow import read_arrow_file

        return read_arrow_file(stream.seekable_file(), request, where, parquet=format == "parquet")
    if format == "excel":
        from pyaan.data.readers.excel import read_excel

        return read_excel(stream.seekable_file(), request, where, files.sheet)

    rest = read_blocks(stream, encoding)
    first = next(rest, None)
    if first is None:
        return iter(())
    if files.format is None:
        format = _text_format(bytes(first.data[: 1 << 16]), format, request, files.label_prefix)
        logger.info("reading %s as %s", where, format)
        if format == "fasttext" and request.text != "text" and where == display_name("-"):
            raise DataError(f"{where} has no header with a column {request.text!r}")
    blocks = chain([first], rest)
    if format in ("json", "jsonl"):
        return read_json(blocks, request, where)
    if format in ("csv", "tsv"):
        delimiters = files.delimiter or ("\t" if files.format == "tsv" else DELIMITERS)
        return read_delimited(blocks, request, where, delimiters)
    return read_lines(blocks, request, where, "" if format == "lines" else files.label_prefix)


def _text_format(head: bytes, by_name: str | None, request: Request, label_prefix: str) -> str:
    head = head.lstrip()
    if head.startswith(label_prefix.encode()):
        return "fasttext"
    if by_name:
        return by_name
    if _is_json(head):
        return "json"
    header = find_header(head, request.names, DELIMITERS)
    if header.found > 1:
        return "csv"
    # A line of prose may well hold ", text,".
    is_prose = any(len(cell) > 60 or (header.padded and " " in cell) for cell in header.cells)
    return (
        "csv" if header.found and len(header.cells) > 1 and header.end <= 5 and not is_prose else "fasttext"
    )


def _is_json(head: bytes) -> bool:
    if re.match(rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]', head):
        return True
    try:
        return isinstance(json.loads(head), dict | list) and b"\n" in head.strip()
    except (ValueError, RecursionError):
        return False
