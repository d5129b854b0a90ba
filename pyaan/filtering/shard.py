"""From one input to its output, in the same format and compression."""

import codecs
import contextlib
import io
import itertools
import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, BinaryIO

from pyaan.data.archives import is_tar
from pyaan.data.decoding import Block, checked, encoding_of, read_blocks
from pyaan.data.formats import FORMATS, binary_format, text_format
from pyaan.data.paths import partition_of
from pyaan.data.request import Request
from pyaan.data.streams import ArchiveError, ByteStream, compression_of, open_stream, unpacked
from pyaan.errors import DataError
from pyaan.filtering import json_lines, plain_lines, tables
from pyaan.filtering.chain import Chain
from pyaan.runtime.messages import quoted

BLOCK_BYTES = 4 << 20  # With smaller ones, the steps would keep pushing each other's model out of the cache.
_SIFTERS = {"json": json_lines.sift, "csv": tables.sift, "fasttext": plain_lines.sift}  # by their readers
_LEVELS = {"gz": 2, "xz": 1}  # At the usual levels, these two would take far longer than all the rest.
_EMPTY_ZSTD_FRAME = bytes.fromhex("28b52ffd2000010000")

logger = logging.getLogger(__name__)


class _CountingFile(io.FileIO):
    chain: Chain

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer) or 0
        self.chain.bytes_read += size
        return size


def filter_shard(path: str, output: BinaryIO, chain: Chain) -> None:
    request = replace(chain.job.request, where=path, partition=partition_of(path))
    try:
        with _opened(path, chain) as stored, _packing(output, stored) as packed:
            _sift(unpacked(stored), packed, request, chain)
    except ArchiveError as error:
        raise DataError(f"{error} (near line {_readable_lines(path) + 1:,})") from error
    except MemoryError:
        place = f", near line {chain.line:,}" * bool(chain.line)
        raise DataError(f"{path}{place}: out of memory, as from a huge record") from None
    except UnicodeEncodeError as error:
        text = error.object[error.start : error.end]
        raise DataError(f"cannot add {quoted(text)} to {path}: its encoding has no such character") from None
    if chain.bad and not chain.tallies()[0].read:
        raise DataError(f"{chain.first_bad}. No line of the file is good")


def _sift(stream: ByteStream, output: Any, request: Request, chain: Chain) -> None:
    if not stream.head:
        return
    if (format := binary_format(stream, request.format)) == "parquet":
        from pyaan.filtering import parquet

        with stream.random_access() as file:
            parquet.sift(file, output, request, chain)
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
    blocks = _followed(itertools.chain([first], blocks), chain)
    if request.encoding:
        blocks = checked(blocks, stream.name, request.encoding)
    encoding = encoding_of(stream, request.encoding)
    if stream.head.startswith(mark := "\ufeff".encode(encoding, "ignore")):
        output.write(mark)
    encode = codecs.getincrementalencoder(encoding)().encode
    for kept in _SIFTERS[FORMATS[format].reader](blocks, request, chain):
        output.write(kept if encoding == "utf-8" else encode(kept.decode()))


def _followed(blocks: Iterator[Block], chain: Chain) -> Iterator[Block]:
    for block in blocks:
        chain.line = block.first_line
        yield block


@contextlib.contextmanager
def _opened(path: str, chain: Chain) -> Iterator[ByteStream]:
    with _CountingFile(path) as file:
        file.chain = chain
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
