"""Data in files: which files, and the reader for each."""

import importlib
import logging
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

from pyaan.data.archives import Opener, is_tar, open_archive
from pyaan.data.decoding import checked, read_blocks
from pyaan.data.formats import FORMATS, binary_format, text_format
from pyaan.data.paths import expand, partition_of, warn_of_copies, warn_of_mixed_sets
from pyaan.data.readers import documents
from pyaan.data.request import Request, read_records
from pyaan.data.selection import Selection, select
from pyaan.data.streams import ByteStream, display_name, open_stream
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.atomic import PathName
from pyaan.runtime.messages import quoted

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
        given: list[Any] = [one for p in paths for one in (p if isinstance(p, list | tuple) else [p])]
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
        self.paths = [path for name in given for path in expand(name)]
        self._folders = list(filter(os.path.isdir, map(os.path.expanduser, given)))
        self.request = Request(
            str(self),
            encoding=encoding,
            format=format or ("csv" if delimiter else None),
            delimiter=delimiter or ("\t" if format == "tsv" else None),
            sheet=sheet,
            label_prefix="" if format in ("lines", "documents") else label_prefix,
            label_separator=label_separator,
        )

    def __str__(self) -> str:
        names = [display_name(path) for path in self.paths]
        return " and ".join(names) if len(names) < 3 else f"{names[0]} and {len(names) - 1} more"

    def __repr__(self) -> str:
        return f"Files({', '.join(map(repr, self.paths))})"


def read_files(files: Files, request: Request) -> Iterator[Selection]:
    for folder in files._folders if request.label.names else ():
        warn_of_mixed_sets(folder, files.paths)
    opened = _open_all(files.paths, open_stream, request)
    for are_documents, group in groupby(opened, lambda file: file[1].format == "documents"):
        if are_documents:
            yield from select(read_records((documents.read(*file) for file in group), request), request)
            continue
        for content, own in group:
            logger.info("reading %s as %s", own.where, own.format)
            reader = importlib.import_module(f"pyaan.data.readers.{FORMATS[own.format or ''].reader}")
            yield from select(reader.read(content, own), own)


def _open_all(paths: list[str], opener: Opener, request: Request) -> Iterator[tuple[Any, Request]]:
    """What the reader of each file takes, and the request with that file's name and format."""
    paths, request, by_folder = documents.lay_out(paths, opener, request)
    warn_of_copies(paths)
    for path in paths:
        partition = ({"label": documents.label_of(path)} if by_folder else {}) | partition_of(path)
        with opener(path) as stream:
            yield from _open(stream, replace(request, where=stream.name, partition=partition))


def _open(stream: ByteStream, request: Request) -> Iterator[tuple[Any, Request]]:
    is_archive = stream.head.startswith(FORMATS["excel"].magic) or is_tar(stream)
    format = "excel" if is_archive else binary_format(stream, request.format)
    if format and stream.head:
        with stream.random_access() as file:
            if format == "excel" and (archive := open_archive(file, stream.name, tar=is_tar(stream))):
                if request.label.names:
                    warn_of_mixed_sets(stream.name, archive[0])
                yield from _open_all(*archive, request)
            else:
                yield file, replace(request, format=format)
    elif request.format == "documents":
        yield stream, request
    elif first := next(blocks := read_blocks(stream, request.encoding), None):
        format = request.format or text_format(first, request)
        if FORMATS[format].reader == "fasttext" or not first.data.isspace():
            blocks = checked(chain([first], blocks), stream.name, request.encoding)
            yield blocks, replace(request, format=format)
