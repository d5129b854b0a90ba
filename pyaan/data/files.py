"""Data in files: which files, in what format, and the reader for each."""

import importlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from pyaan.data.decoding import read_blocks
from pyaan.data.names import header_key
from pyaan.data.paths import expand_paths, partition_of, warn_of_mixed_sets
from pyaan.data.readers.json import looks_like_json
from pyaan.data.readers.layout import advice_if_table, looks_like_table
from pyaan.data.request import RawChunk, Request
from pyaan.data.streams import COMPRESSED_SUFFIXES, ByteStream, display_name, open_stream, zip_members
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import quoted, warn


class Format(NamedTuple):
    reader: str  # a module in `readers`, imported on first use, with a function `read(content, request)`
    suffixes: tuple[str, ...] = ()
    # With magic numbers `content` is a seekable file, and without, blocks of text.
    magic: tuple[bytes, ...] = ()


FORMATS = {
    "fasttext": Format("fasttext"),
    "lines": Format("fasttext"),
    "csv": Format("csv", (".csv",)),
    "tsv": Format("csv", (".tsv", ".tab")),
    "json": Format("json", (".json",)),
    "jsonl": Format("json", (".jsonl", ".ndjson")),
    "parquet": Format("parquet", (".parquet",), (b"PAR1\x15",)),
    "arrow": Format("arrow", (".feather",), (b"ARROW1\0", b"\xff\xff\xff\xff")),
    "excel": Format("excel", (".xlsx",), (b"PK\x03\x04",)),
}
PathName = str | os.PathLike[str]
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"

logger = logging.getLogger(__name__)


class Files:
    """One or more data files, with what cannot be detected about them.

    A plain path serves wherever data is taken. Pass `Files` to read several files as one, or to
    override detection. "-" is standard input, a folder stands for the data files below it, and a
    path that does not exist may be a pattern such as "parts/**/*.csv".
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
        self.paths = [file.path for file in expand_paths(given)]
        self._folders = list(filter(os.path.isdir, map(os.path.expanduser, given)))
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


def with_options(request: Request, files: Files) -> Request:
    return replace(
        request,
        delimiter=files.delimiter or ("\t" if files.format == "tsv" else None),
        sheet=files.sheet,
        label_prefix="" if files.format == "lines" else files.label_prefix,
        label_separator=files.label_separator,
    )


def read_files(files: Files, request: Request, encoding: str | None) -> Iterator[RawChunk]:
    request = with_options(request, files)
    for folder in files._folders if request.labels else ():
        warn_of_mixed_sets(folder, [path for path in files.paths if path.startswith(folder)])
    for path in files.paths:
        partition = {name: value for name, value in partition_of(path).items() if name in request.sought}
        with open_stream(path) as stream:
            yield from _read_file(
                stream, replace(request, partition=partition), files.format, encoding or files.encoding
            )


def is_on_disk(files: Files) -> bool:
    """Whether none is a pipe."""
    return all(path != "-" and os.path.isfile(path) for path in files.paths)


def format_by_name(path: str) -> str | None:
    stem, suffix = os.path.splitext(path.lower())
    suffix = os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix
    return next((name for name, format in FORMATS.items() if suffix in format.suffixes), None)


def binary_format(stream: ByteStream) -> str | None:
    head = stream.head
    if head[8:].startswith(b'{"__metadata__":{"format":"pyaan"'):
        raise DataError(f"{stream.name} is a pyaan model, not data")
    if head.startswith(_OLD_EXCEL):
        raise DataError(f"{stream.name} is an old (.xls) or encrypted Office file; save it as .xlsx or CSV")
    return next((name for name, format in FORMATS.items() if head.startswith(format.magic)), None)


def _read_file(
    stream: ByteStream, request: Request, named_format: str | None, encoding: str | None
) -> Iterator[RawChunk]:
    if not stream.head:
        return
    request = replace(request, where=stream.name, instead={})
    format = named_format or binary_format(stream) or format_by_name(stream.name)
    if stream.head.startswith(FORMATS["excel"].magic):
        content = stream.seekable_file()
        if members := zip_members(content, stream.name):
            for member in members:
                with member as inner:
                    yield from _read_file(inner, request, named_format, encoding)
            return
        format = "excel"
    elif format and FORMATS[format].magic:
        content = stream.seekable_file()
    else:
        blocks = read_blocks(stream, encoding)
        if (first := next(blocks, None)) is None:
            return
        content = chain([first], blocks)
        format = named_format or text_format(bytes(first.data[: 1 << 16]).lstrip(), format, request)
    logger.info("reading %s as %s", stream.name, format)
    yield from importlib.import_module(f"pyaan.data.readers.{FORMATS[format].reader}").read(content, request)
    request.check_fields()


def text_format(head: bytes, by_name: str | None, request: Request) -> str:
    is_marked = head.startswith(request.label_prefix.encode()) and isinstance(request.texts[0], str)
    if not is_marked:
        if by_name or looks_like_json(head):
            return by_name or "json"
        if looks_like_table(head, request):
            return "csv"
    if names := [name for name in request.texts if header_key(name) != "text"]:
        problem = f"{request.where} has no header with a column {names[0]!r}"
        if request.label_prefix.encode() not in head:
            first = quoted(head.decode(errors="replace").partition("\n")[0])
            raise DataError(
                f"{problem}: it starts with {first}. If it holds one text a line, name no column or give the "
                f"format 'lines'{advice_if_table(head, request)}"
            )
        warn(f"{problem}, and is read in fastText's format")
    return "fasttext"
