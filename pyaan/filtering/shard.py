"""From one input to its output, in the same format and compression."""

import contextlib
import io
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO, NamedTuple

from pyaan.data.files import FORMATS, binary_format, format_by_name, text_format
from pyaan.data.readers.csv import rows_end_in_cr
from pyaan.data.request import Request
from pyaan.data.streams import ArchiveError, ByteStream, compression_of, open_stream, unpacking
from pyaan.errors import DataError
from pyaan.filtering import json_lines, plain_lines, tables
from pyaan.filtering.score_filter import ScoreFilter
from pyaan.filtering.text_file import TextFile

_SIFTERS = {"json": json_lines.sift, "csv": tables.sift, "fasttext": plain_lines.sift}  # by their readers
_LEVELS = {"gz": 2, "xz": 1}  # At the usual levels, these two would take far longer than all the rest.
_EMPTY_ZSTD_FRAME = bytes.fromhex("28b52ffd2000010000")

logger = logging.getLogger(__name__)


class Reading(NamedTuple):
    request: Request
    format: str | None
    encoding: str | None


class _CountingFile(io.FileIO):
    score_filter: ScoreFilter

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self.score_filter.bytes_read += size
        return size


def filter_shard(path: str, output: BinaryIO, reading: Reading, score_filter: ScoreFilter) -> None:
    try:
        with (
            _opened(path, score_filter) as stored,
            unpacking(stored) as stream,
            _packing(output, stored) as packed,
        ):
            _sift(stream, packed, reading, score_filter)
    except ArchiveError as error:
        raise DataError(f"{error} (near line {_readable_lines(path) + 1:,})") from error
    if score_filter.bad and not score_filter.read:
        raise DataError(f"{score_filter.first_bad}. No line of the file is good")


def _sift(stream: ByteStream, output: Any, reading: Reading, score_filter: ScoreFilter) -> None:
    if not stream.head:
        return
    request = replace(reading.request, where=stream.name, instead={})
    format = reading.format or binary_format(stream) or format_by_name(stream.name)
    if format == "parquet":
        from pyaan.filtering import parquet

        parquet.sift(stream.seekable_file(), output, request, score_filter)
        return
    if format and FORMATS[format].magic:
        raise DataError(f"cannot filter {stream.name}: it is not JSON Lines, Parquet, CSV or plain lines")
    file = TextFile(stream, reading.encoding)
    if not (head := file.head[: 1 << 16].removeprefix(b"\xef\xbb\xbf").lstrip()) and format:
        return
    format = reading.format or text_format(head, format, request)
    logger.info("reading %s as %s", stream.name, format)
    if FORMATS[format].reader == "csv" and rows_end_in_cr(bytearray(head)):
        file.end_lines_in_cr()
    output.write(file.mark)
    for kept in _SIFTERS[FORMATS[format].reader](file, request, score_filter):
        output.write(file.as_stored(kept))


@contextlib.contextmanager
def _opened(path: str, score_filter: ScoreFilter) -> Iterator[ByteStream]:
    with _CountingFile(path) as file:
        file.score_filter = score_filter
        yield ByteStream(io.BufferedReader(file), path)


@contextlib.contextmanager
def _packing(output: BinaryIO, like: ByteStream) -> Iterator[Any]:
    if not (compression := compression_of(like)):
        yield output
        return
    from xopen import xopen

    with xopen(output, "wb", _LEVELS.get(compression), threads=0, format=compression) as packed:
        yield packed
    if compression == "zst" and not output.tell():  # Its readers refuse a file with no frame.
        output.write(_EMPTY_ZSTD_FRAME)


def _readable_lines(path: str) -> int:
    """A large read loses all that it got before the damage, so this takes small ones."""
    lines = 0
    with contextlib.suppress(ArchiveError), open_stream(path) as stream:
        while piece := stream.read(1024):
            lines += piece.count(b"\n")
    return lines
