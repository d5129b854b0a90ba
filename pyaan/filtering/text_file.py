"""A text file as blocks of UTF-8 lines, any of which can be written again as the bytes that they were."""

import codecs
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data.decoding import MAX_LINE_BYTES, encoding_at_start
from pyaan.data.streams import ByteStream
from pyaan.errors import DataError

BLOCK_BYTES = 1 << 20  # small enough to stay in the cache from reading to writing
_SWAP_CR_AND_LF = bytes.maketrans(b"\r\n", b"\n\r")
_MARKS = {  # UTF-32's first, since they start as UTF-16's do
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class Lines(NamedTuple):
    data: bytes
    bounds: NDArray[np.int64]  # [lines + 1]; each line has its ending
    undecodable: list[int]
    first: int  # the number in the file, from 1

    def texts(self) -> _core.Texts:
        return _core.Texts(self.data, self.bounds[:-1], self.bounds[1:])

    def chosen(self, positions: NDArray[np.intp]) -> list[bytes]:
        spans = zip(self.bounds[positions].tolist(), self.bounds[positions + 1].tolist(), strict=True)
        return [self.data[start:end] for start, end in spans]


class TextFile:
    def __init__(self, stream: ByteStream, encoding: str | None) -> None:
        self.name, self._stream = stream.name, stream
        self._encoding = encoding_at_start(stream, encoding) or "utf-8"
        #: The byte order mark that the output needs whether or not it keeps the first line.
        self.mark = b""
        if self._encoding in ("utf-16", "utf-32"):
            self.mark, self._encoding = next(
                pair for pair in _MARKS.items() if stream.head.startswith(pair[0])
            )
            stream.read(len(self.mark))
        self._encoder = codecs.getincrementalencoder(self._encoding)()
        pieces = self._utf8_pieces()
        #: The start of the text.
        self.head = next(pieces, b"")
        self._pieces: Iterator[bytes] = chain([self.head], pieces)
        self._ends_lines_in_cr = False
        if b"\n" not in self.head and b"\r" in self.head:
            self.end_lines_in_cr()

    def end_lines_in_cr(self) -> None:
        if not self._ends_lines_in_cr:
            self._ends_lines_in_cr, self.head = True, self.head.translate(_SWAP_CR_AND_LF)
            self._pieces = (piece.translate(_SWAP_CR_AND_LF) for piece in self._pieces)

    def blocks(self) -> Iterator[Lines]:
        first = 1
        for data in self._whole_lines():
            lines = Lines(data, *_core.split_lines(data), first)
            yield lines
            first += len(lines.bounds) - 1

    def as_stored(self, data: bytes) -> bytes:
        data = data.translate(_SWAP_CR_AND_LF) if self._ends_lines_in_cr else data
        return data if self._encoding == "utf-8" else self._encoder.encode(data.decode(errors="replace"))

    def undecodable(self, line: int) -> DataError:
        return DataError(
            f"{self.name}, line {line:,}: not valid {self._encoding}. If the file has another encoding, "
            "give --encoding, such as cp1252"
        )

    def _whole_lines(self) -> Iterator[bytes]:
        carried: list[bytes | memoryview] = []
        for piece in self._pieces:
            if cut := piece.rfind(b"\n") + 1:
                yield b"".join([*carried, memoryview(piece)[:cut]])
                carried.clear()
            carried.append(piece[cut:])
            if sum(map(len, carried)) > MAX_LINE_BYTES:
                raise DataError(f"{self.name} has a line longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        if rest := b"".join(carried):
            yield rest

    def _utf8_pieces(self) -> Iterator[bytes]:
        pieces = iter(lambda: self._stream.read(BLOCK_BYTES) or b"", b"")
        if self._encoding == "utf-8":
            yield from pieces
            return
        try:  # A byte that has no meaning becomes one that is not UTF-8.
            for text in codecs.iterdecode(pieces, self._encoding, "surrogateescape"):
                yield text.encode(errors="surrogatepass")
        except UnicodeDecodeError as error:
            raise DataError(
                f"{self.name} is cut short, or not valid {self._encoding}: {error.reason}"
            ) from None
