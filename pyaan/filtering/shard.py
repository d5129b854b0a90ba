"""From one input to its output, in the same format and compression."""

import codecs
import contextlib
import io
import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, BinaryIO

from pyaan.data.archives import is_tar
from pyaan.data.decoding import checked, encoding_of, read_blocks
from pyaan.data.formats import FORMATS, binary_format, text_format
from pyaan.data.request import Request
from pyaan.data.streams import ArchiveError, ByteStream, compression_of, open_stream, unpacked
from pyaan.errors import DataError
from pyaan.filtering import json_lines, plain_lines, tables
from pyaan.filtering.score_filter import ScoreFilter

BLOCK_BYTES = 1 << 20  # small enough to stay in the cache from reading to writing
_SIFTERS = {"json": json_lines.sift, "csv": tables.sift, "fasttext": plain_lines.sift}  # by their readers
_LEVELS = {"gz": 2, "xz": 1}  # At the usual levels, these two would take far longer than all the rest.
_EMPTY_ZSTD_FRAME = bytes.fromhex("28b52ffd2000010000")

logger = logging.getLogger(__name__)


class _CountingFile(io.FileIO):
    score_filter: ScoreFilter

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self.score_filter.bytes_read += size
        return size


def filter_shard(path: str, output: BinaryIO, request: Request, score_filter: ScoreFilter) -> None:
    try:
        with _opened(path, score_filter) as stored, _packing(output, stored) as packed:
            _sift(unpacked(stored), packed, replace(request, where=path), score_filter)
    except ArchiveError as error:
        raise DataError(f"{error} (near line {_readable_lines(path) + 1:,})") from error
    if score_filter.bad and not score_filter.read:
        raise DataError(f"{score_filter.first_bad}. No line of the file is good")


def _sift(stream: ByteStream, output: Any, request: Request, score_filter: ScoreFilter) -> None:
    if not stream.head:
        return
    if (format := binary_format(stream, request.format)) == "parquet":
        from pyaan.filtering import parquet

        with stream.random_access() as file:
            parquet.sift(file, output, request, score_filter)
        return
    if format or is_tar(stream) or request.format == "documents":
        raise DataError(f"cannot filter {stream.name}: it is not JSON Lines, Parquet, CSV or plain lines")
    blocks = read_blocks(stream, request.encoding, BLOCK_BYTES)
    if not (first := next(blocks, None)):
        return
    format = request.format or text_format(first, request)
    logger.info("reading %s as %s", stream.name, format)
    if first.data.isspace() and FORMATS[format].reader != "fasttext":
        return
    blocks = chain([first], blocks)
    if request.encoding:
        blocks = checked(blocks, stream.name, request.encoding)
    encoding = encoding_of(stream, request.encoding)
    if stream.head.startswith(mark := "\ufeff".encode(encoding, "ignore")):
        output.write(mark)
    encode = codecs.getincrementalencoder(encoding)().encode
    for kept in _SIFTERS[FORMATS[format].reader](blocks, request, score_filter):
        output.write(kept if encoding == "utf-8" else encode(kept.decode()))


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
