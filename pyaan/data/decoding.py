"""Turns a stream of bytes into blocks of whole lines of UTF-8."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from pyaan import _core
from pyaan.data import table
from pyaan.data.streams import ByteStream
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import counted, warn

MAX_LINE_BYTES = 256 << 20
ENCODING_ADVICE = (
    "Save it as UTF-8, or give its encoding (encoding= or --encoding), such as cp1252 for Western European "
    "text, cp1250, cp1251, shift_jis or gb18030. For UTF-8 with a few bad bytes, give utf-8"
)
_CR_ONLY_AFTER_BYTES = 32 << 20  # A file with no LF this far in is taken to have none.
_QUOTED_CELL = re.compile(rb'(?<![^\r,;\t|])(?:"[^"]*(?:"|\Z))+')


class Block(NamedTuple):
    data: bytearray
    first_line: int
    line_end: bytes  # LF, which may follow a CR, or else CR

    @property
    def head(self) -> str:
        """The start of the text, by which its format is known."""
        return self.data[: 1 << 18].replace(self.line_end, b"\n").decode(errors="replace").lstrip()


def codec_name(encoding: str) -> str:
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as base64
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise SettingsError(f"unknown encoding {encoding!r}") from None


def encoding_of(stream: ByteStream, named: str | None) -> str:
    """That of a byte order mark, or else the named one. The name says the byte order."""
    name: str = json.detect_encoding(stream.head)
    if named is not None and name not in ("utf-8-sig", "utf-16", "utf-32"):
        name = codec_name(named)
    if name in ("utf-16", "utf-32"):
        return name + ("-be" if stream.head.startswith((codecs.BOM_UTF16_BE, b"\0")) else "-le")
    return name.removesuffix("-sig")


def read_blocks(stream: ByteStream, named: str | None, size: int | None = None) -> Iterator[Block]:
    """The first block holds more than blank lines. UTF-8 passes as it is, bad bytes too: see `checked`."""
    encoding = encoding_of(stream, named)
    decoder = codecs.getincrementaldecoder(encoding)()
    carried, line, line_end, ended = bytearray(), 1, b"", False
    while not ended:
        start = len(carried)
        data = _core.uninitialised_bytearray(start + max(size or table.CHUNK_BYTES, start))
        data[:start] = carried
        del data[start + stream.readinto(memoryview(data)[start:]) :]
        ended = len(data) == start
        try:
            if encoding != "utf-8":
                data[start:] = decoder.decode(data[start:], ended).encode(errors="replace")
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(encoding, "replace")
            line += data.count(b"\n", 0, start) + before.count("\n")
            problem = f"{stream.name}, line {line:,}: cut short, or not valid {encoding}"
            raise DataError(f"{problem}. {ENCODING_ADVICE}") from None
        while line == 1 and data.startswith(codecs.BOM_UTF8):
            del data[: len(codecs.BOM_UTF8)]
        if not line_end and (ended or re.match(rb"\s*\S.*\n", data) or len(data) > _CR_ONLY_AFTER_BYTES):
            line_end = _line_end(data)
        if len(data) > MAX_LINE_BYTES and data.find(line_end or b"\n", 0, MAX_LINE_BYTES) < 0:
            problem = f"a line longer than the limit of {MAX_LINE_BYTES >> 20} MB"
            raise DataError(f"{stream.name} has {problem} (line {line:,})")
        cut = len(data) if ended else data.rfind(line_end) + 1 if line_end else 0
        carried = data[cut:]
        if cut:
            del data[cut:]
            lines = len(_core.split_lines(data, line_end)) - 1  # beats `count`
            yield Block(data, line, line_end)
            line += lines


def checked(blocks: Iterator[Block], where: str, named: str | None) -> Iterator[Block]:
    """Bad bytes are an error, unless UTF-8 was `named`. Then they are counted, and read as U+FFFD."""
    bad_bytes = first_bad_line = 0
    for block in blocks:
        if (valid := _core.valid_utf8_bytes(block.data)) < len(block.data):
            line = block.first_line + block.data.count(block.line_end, 0, valid)
            if named is None:
                raise not_utf8(where, line)
            bad_bytes += len(block.data) - len(block.data.decode(errors="ignore").encode())
            first_bad_line = first_bad_line or line
        yield block
    if bad_bytes:
        count = counted(bad_bytes, "bad byte")
        warn(f"{where} is UTF-8 but for {count}, read as U+FFFD (the first is in line {first_bad_line:,})")


def not_utf8(where: str, line: int) -> DataError:
    return DataError(f"{where}, line {line:,}: not valid UTF-8. {ENCODING_ADVICE}")


def _line_end(data: bytearray) -> bytes:
    """CR, if the only LFs are in quoted cells, as in Excel's "CSV (Macintosh)", or at the very end."""
    if b"\r" not in data[: data.find(b"\n")].rstrip(b"\r"):
        return b"\n"
    outside = _QUOTED_CELL.sub(b"x", data)
    has_only_cr = b"\n" not in outside.rstrip() and outside.count(b"\r") > 2 * outside.count(b"\n")
    return b"\r" if has_only_cr else b"\n"
