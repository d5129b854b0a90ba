"""Turns a stream of bytes in any encoding into blocks of whole lines of valid UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pyaan import _core
from pyaan.data import request
from pyaan.data.streams import ByteStream
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import counted, warn

MAX_LINE_BYTES = 256 << 20
_CR_ONLY_AFTER_BYTES = 32 << 20  # A file with no LF this far in is taken to have none.
# With a free choice, the detector misreads more files than it rescues.
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# Four aligned bytes below 0x80 end a character in every one of those, and in UTF-8.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:....)*[\0-\x7f]{4}|.*")
_ADVICE = "give its encoding (encoding= or --encoding), such as utf-8, cp1251, shift_jis or gb18030"


@dataclass(frozen=True, eq=False)
class Block:
    """Whole lines. Only a file's last block may end without LF."""

    data: bytearray
    first_line: int


def read_blocks(stream: ByteStream, encoding: str | None) -> Iterator[Block]:
    """Without `encoding`, the first block that is more than ASCII decides it."""
    encoding = encoding_at_start(stream, encoding)
    recoded = encoding not in (None, "utf-8")
    line, replaced, first_replaced_line = 1, 0, 0
    try:
        for data in _whole_lines(stream, encoding if recoded else None):
            if not recoded and not data.isascii():
                bad = _first_bad_line(data)
                if encoding is None and bad is not None and data[:bad].isascii() and not _mostly_utf8(data):
                    place = f"{stream.name}, line {line + count_lines(data[:bad]):,}"
                    encoding = _detect(bytes(data[bad : bad + 4096]), ["cp1252"], place)
                encoding = encoding or "utf-8"
                if encoding != "utf-8":
                    data = bytearray(data.decode(encoding), "utf-8")
                elif bad is not None:
                    replaced += len(data) - len(data.decode(errors="ignore").encode())
                    first_replaced_line = first_replaced_line or line + count_lines(data[:bad])
                    data = bytearray(data.decode(errors="replace"), "utf-8")
            while line == 1 and data.startswith(codecs.BOM_UTF8):
                del data[: len(codecs.BOM_UTF8)]
            yield Block(data, line)
            line += count_lines(data)
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise DataError(
            f"{stream.name}, near line {line:,}: not valid {encoding} ({error.reason}). "
            f"Unless the file is cut short, {_ADVICE}"
        ) from None
    if replaced:
        warn(
            f"{stream.name} is UTF-8 but for {counted(replaced, 'bad byte')}, read as "
            f"U+FFFD (the first is in line {first_replaced_line:,})"
        )


def read_undecoded(stream: ByteStream) -> Iterator[bytearray]:
    """Whole lines with their bytes as they are, UTF-8 or not. Only UTF-16 and UTF-32 are recoded."""
    if stream.head.startswith(_WIDE_MARKS) or stream.head.count(0) > len(stream.head) // 20:
        return (block.data for block in read_blocks(stream, None))
    return _whole_lines(stream, None)


def encoding_at_start(stream: ByteStream, named: str | None) -> str | None:
    """The one that is named, or else that the first bytes show."""
    return _evident_encoding(stream) if named is None else _named_encoding(named, stream.head)


def _named_encoding(encoding: str, head: bytes) -> str:
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as base64
        name = codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise SettingsError(f"unknown encoding {encoding!r}") from None
    if name in ("utf-16", "utf-32") and not head.startswith(_WIDE_MARKS):
        return name + ("-be" if head.startswith(b"\0") else "-le")
    return name.removesuffix("-sig")


def _evident_encoding(stream: ByteStream) -> str | None:
    """UTF-16 and UTF-32 show at the start, by a byte order mark or by zero bytes."""
    head = stream.head
    if head.startswith(_WIDE_MARKS) or head.count(0) > len(head) // 20:
        return _detect(_WHOLE_CHARACTERS.findall(head)[0], ["utf_8", "cp1252", *_WIDE_ENCODINGS], stream.name)
    return "utf-8" if head.startswith(codecs.BOM_UTF8) else None


def _detect(sample: bytes, candidates: list[str], place: str) -> str:
    from charset_normalizer import from_bytes

    # The fallback accepts any text that decodes, which is safe only after a byte order mark.
    match = from_bytes(sample, cp_isolation=candidates, enable_fallback=sample.startswith(_WIDE_MARKS)).best()
    if match is None:
        raise DataError(
            f"{place}: this is not text in UTF-8, UTF-16 or Windows-1252. If it is text, {_ADVICE}"
        )
    encoding = codecs.lookup(match.encoding).name
    if encoding != "utf-8":
        warn(f"{place}: not UTF-8, so the file is read as {encoding}. If that is wrong, {_ADVICE}")
    return encoding


def _whole_lines(stream: ByteStream, recode_from: str | None) -> Iterator[bytearray]:
    """CR ends lines only in a file that has no LF."""
    decoder = recode_from and codecs.getincrementaldecoder(recode_from)()
    carried = bytearray()
    seen_lf = cr_only = ended = False
    while not ended:
        start = len(carried)
        data = _core.uninitialised_bytearray(start + max(request.CHUNK_BYTES, start))
        data[:start] = carried
        size = stream.readinto(memoryview(data)[start:])
        del data[start + size :]
        ended = not size
        if decoder:
            data[start:] = decoder.decode(data[start:], final=ended).encode(errors="replace")
        seen_lf = seen_lf or b"\n" in data
        cr_only = cr_only or (not seen_lf and (ended or len(data) > _CR_ONLY_AFTER_BYTES) and b"\r" in data)
        if cr_only:
            data = data.replace(b"\r", b"\n")
        if len(data) > MAX_LINE_BYTES and data.find(b"\n", 0, MAX_LINE_BYTES) < 0:
            raise DataError(f"{stream.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        cut = len(data) if ended else data.rfind(b"\n") + 1
        carried = data[cut:]
        if cut:
            del data[cut:]
            yield data


def _mostly_utf8(data: bytearray) -> bool:
    """Whether the valid characters beyond ASCII outnumber the bad bytes."""
    valid = data.decode(errors="ignore")
    return len(valid) - len(valid.encode("ascii", "ignore")) > len(data) - len(valid.encode())


def _first_bad_line(data: bytearray) -> int | None:
    """Where the first line that is not UTF-8 starts. Small pieces keep the decoded text in the cache."""
    view, start = memoryview(data), 0
    try:
        while start < len(data):
            end = start + (1 << 14)
            start += codecs.utf_8_decode(view[start:end], None, end >= len(data))[1]
    except UnicodeDecodeError as error:
        return data.rfind(b"\n", 0, start + error.start) + 1
    return None


def count_lines(data: bytearray) -> int:
    """Several times faster than `data.count`. Small pieces keep the comparison's result in the cache."""
    text, step = np.frombuffer(data, np.uint8), 1 << 16
    return sum(int(np.count_nonzero(text[at : at + step] == ord("\n"))) for at in range(0, len(text), step))
