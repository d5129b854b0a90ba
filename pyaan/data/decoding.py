"""Turns a stream of bytes in any encoding into blocks of whole lines of valid UTF-8."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass

from pyaan import _core
from pyaan.data import request as rows
from pyaan.data.streams import ByteStream
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.messages import counted, warn

MAX_LINE_BYTES = 256 << 20
_CR_ONLY_AFTER_BYTES = 32 << 20  # A file with no LF this far in is taken to have none.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}

logger = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Block:
    """Whole lines. Only a file's last block may end without LF."""

    data: bytearray
    first_line: int

    def lines(self) -> Iterator[str]:
        """With their line ends."""
        return map(bytes.decode, io.BytesIO(self.data))


def read_blocks(stream: ByteStream, encoding: str | None) -> Iterator[Block]:
    reader = _Transcoder(stream, encoding)
    checker = _Utf8Checker(stream.name, guess=reader.encoding is None)
    line = 1
    for data in _whole_lines(reader):
        if line == 1:
            while data.startswith(codecs.BOM_UTF8):
                del data[: len(codecs.BOM_UTF8)]
        survey = _core.survey_utf8(data)
        yield Block(checker.repair(data, survey, line), line)
        line += survey.lines
    checker.report()


class _Transcoder:
    """Reads pieces of the stream, converted to UTF-8 if it is known to be something else."""

    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.name = stream.name
        self.encoding = None if encoding is None else _canonical(encoding)
        self._stream = stream
        self._left = stream.size
        self._started = False
        self._decoder: codecs.IncrementalDecoder | None = None
        self._line = 1

    def read_after(self, carried: bytearray) -> tuple[bytearray, bool]:
        """`carried` and the next piece in one new buffer, and whether the stream has ended."""
        wanted = max(rows.CHUNK_BYTES, len(carried))
        if self._left is not None and self._left >= 0:
            wanted = min(wanted, self._left + 1)
        data = _core.uninitialised_bytearray(len(carried) + wanted)
        data[: len(carried)] = carried
        with memoryview(data) as view, view[len(carried) :] as free:
            size = self._stream.readinto(free)
        del data[len(carried) + size :]
        if self._left is not None:
            self._left -= size
        if not self._started:
            self._start(bytes(data[:4096]))
        if self._decoder:
            data[len(carried) :] = self._decode(self._decoder, data[len(carried) :])
        return data, size == 0

    def _start(self, head: bytes) -> None:
        self._started = True
        if self.encoding is None:
            self.encoding = _evident_encoding(head)
        elif self.encoding in ("utf-16", "utf-32") and not head.startswith(tuple(_BYTE_ORDER_MARKS)):
            self.encoding += "-be" if head.startswith(b"\0") else "-le"
        if self.encoding not in (None, "utf-8"):
            self._decoder = codecs.getincrementaldecoder(self.encoding)()

    def _decode(self, decoder: codecs.IncrementalDecoder, piece: bytearray) -> bytes:
        try:
            text = decoder.decode(piece, final=not piece)
        except UnicodeError as error:
            before = bytes(piece[: getattr(error, "start", 0)])
            line = self._line + before.count(b"\n")
            raise DataError(
                f"{self.name}, near line {line:,}: not valid {self.encoding} "
                f"({getattr(error, 'reason', error)}); the file is cut short or has another encoding"
            ) from None
        self._line += text.count("\n")
        return text.encode(errors="replace")


def _canonical(encoding: str) -> str:
    try:
        "a".encode(encoding)  # refuses codecs that are not for text, such as base64
        name = codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise SettingsError(f"unknown encoding {encoding!r}") from None
    return "utf-8" if name == "utf-8-sig" else name


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows by the zero byte that each ASCII character has on one side.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) >= max(2, len(head) / 20) and min(even, odd) <= max(even, odd) / 4:
        encoding = "utf-16-be" if even > odd else "utf-16-le"
        newline = "\n".encode(encoding)
        if head.count(newline) * 2 >= head.count(b"\n"):
            return encoding
    return None


def _whole_lines(reader: _Transcoder) -> Iterator[bytearray]:
    """CR ends lines only in a file that has no LF."""
    carried = bytearray()
    seen_lf = cr_only = ended = False
    while not ended:
        data, ended = reader.read_after(carried)
        seen_lf = seen_lf or b"\n" in data
        if not seen_lf and (ended or len(data) > _CR_ONLY_AFTER_BYTES) and b"\r" in data:
            cr_only = True
        if cr_only:
            data = data.replace(b"\r", b"\n")
        if len(data) > MAX_LINE_BYTES and data.find(b"\n", 0, MAX_LINE_BYTES) < 0:
            raise DataError(f"{reader.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        cut = len(data) if ended else data.rfind(b"\n") + 1
        carried = data[cut:]
        if cut:
            del data[cut:]
            yield data


class _Utf8Checker:
    """Text stays UTF-8 while that explains most of its other-than-ASCII bytes."""

    def __init__(self, name: str, *, guess: bool) -> None:
        self._name, self._guess = name, guess
        self._valid = self._invalid = self._replaced = self._first_replaced_line = 0

    def repair(self, data: bytearray, survey: _core.Utf8Survey, line: int) -> bytearray:
        self._valid += survey.multibyte
        self._invalid += survey.invalid
        if not survey.invalid:
            return data
        bad_line = line + data.count(b"\n", 0, survey.first_invalid)
        if self._guess and line == 1:
            self._refuse_binary(data)
        if self._guess and self._invalid > 2 * self._valid:
            return self._from_windows_1252(data, bad_line)
        self._replaced += survey.invalid
        self._first_replaced_line = self._first_replaced_line or bad_line
        return bytearray(data.decode(errors="replace"), "utf-8")

    def report(self) -> None:
        if self._replaced:
            warn(
                f"{self._name} is UTF-8 but for {counted(self._replaced, 'bad byte')}, read as "
                f"U+FFFD (the first is in line {self._first_replaced_line:,})"
            )

    def _refuse_binary(self, data: bytearray) -> None:
        head = data[:4096]
        if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", head)) > max(4, len(head) / 30):
            raise DataError(f"{self._name} is not a text file; if it is, give its encoding")

    def _from_windows_1252(self, data: bytearray, line: int) -> bytearray:
        # Western text has an accent here and there; other scripts come in long runs.
        sample = data[: 1 << 18]
        in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", sample)))
        try:
            if in_runs <= max(8, len(re.findall(rb"[\x80-\xff]", sample)) / 3):
                converted = bytearray(data.decode("cp1252"), "utf-8")
                logger.info("%s is not UTF-8 (line %d); reading it as cp1252", self._name, line)
                return converted
        except UnicodeDecodeError:
            pass
        raise DataError(
            f"{self._name}, line {line:,}: the text is neither UTF-8 nor Windows-1252; "
            "give its encoding, such as cp1251, shift_jis or gb18030"
        )
