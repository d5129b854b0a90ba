"""CSV and TSV, as spreadsheets, programs and people write them."""

import contextlib
import csv
import io
import re
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, dropwhile
from typing import Any

from pyaan.data.decoding import MAX_LINE_BYTES, Block
from pyaan.data.names import header_key
from pyaan.data.readers.layout import Header, lay_out
from pyaan.data.request import LARGE_BYTES, RawChunk, Request
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, warn

# Stand-ins for what the csv module refuses in a cell. Decoded text never holds a surrogate.
_CR, _NUL, _NO_DELIMITER = "\udc0d", "\udc00", "\udc2c"
_ESCAPED_QUOTE = '\\"'  # as Spark and MySQL write it
_LONE_CR = re.compile(r"\r(?![\r\n]|\Z)")
_LONE_CR_BYTE = re.compile(_LONE_CR.pattern.encode())


def read(blocks: Iterator[Block], request: Request) -> Iterator[RawChunk]:
    blocks = dropwhile(lambda block: not block.data or block.data.isspace(), blocks)
    first = next(blocks, None)
    if first is None:
        return
    if rows_end_in_cr(first.data):
        first, blocks = _with_lf(first), map(_with_lf, blocks)
    header, request = lay_out(first.data, request)
    if (
        len(first.data) >= LARGE_BYTES
        and len(header.cells) > 1
        and header.delimiter.isascii()
        and not header.padded
    ):
        from pyaan.data.readers.ordinary import read_csv

        blocks = yield from read_csv(chain([_below(header, first)], blocks), header, request)
        if (first := next(blocks, None)) is None:
            return
        header = replace(header, end=0)
    for rows in Table(chain([first], blocks), header, request.where).batches(first.first_line):
        yield request.chunk([row[i] for row in rows] for i, _ in request.places)


def _below(header: Header, first: Block) -> Block:
    start = 0
    for _ in range(header.end):
        start = first.data.find(b"\n", start) + 1 or len(first.data)
    return Block(first.data[start:], first.first_line + header.end)


def rows_end_in_cr(data: bytearray) -> bool:
    """Whether every LF at the top lies within quotes, as in Excel's "CSV (Macintosh)"."""
    if b"\r" not in data[: data.find(b"\n")].rstrip(b"\r"):
        return False
    outside = re.sub(rb'"[^"]*"', b"", data[: 1 << 16]).partition(b'"')[0]
    return b"\n" not in outside.rstrip()


def _with_lf(block: Block) -> Block:
    return Block(block.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), block.first_line)


class Table:
    """Parses the rows below a header, each to the header's width."""

    def __init__(self, blocks: Iterator[Block], header: Header, where: str) -> None:
        # The limit is 128 kB a cell, and global: to put it back would break a reader in another thread.
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        self._blocks, self._header, self._where = blocks, header, where
        self._width = len(header.cells)
        self._dialect: dict[str, Any] = {
            # With one column, a comma can only be text.
            "delimiter": header.delimiter if self._width > 1 else _NO_DELIMITER,
            "skipinitialspace": header.padded,
            "strict": True,
        }
        self._waiting: deque[str] = deque()  # lines that the parser has yet to see
        self._taken: list[str] = []  # the lines of the row that it is on
        self._short_rows = self._first_short_line = 0
        self._has_bare_quotes = self._has_stand_ins = False

    def batches(self, first_line: int, spans: list[range] | None = None) -> Iterator[list[list[str]]]:
        """The rows that start in each block, so that a pipe gets its answers at once.

        `spans` then holds the numbers of each row's lines.
        """
        waiting, taken, width, final_name = self._waiting, self._taken, self._width, self._header.cells[-1]
        self._read_block()
        for _ in range(min(self._header.end, len(waiting))):
            waiting.popleft()
        line, reader = first_line + self._header.end, csv.reader(self._lines(), **self._dialect)
        while waiting or self._read_block():
            rows, end = [], line + len(waiting)
            if spans:
                spans.clear()
            while line < end:
                try:
                    row = next(reader)
                    if len(taken) > 1 and self._are_separate_rows(taken, line):
                        raise csv.Error("a quote that is text")
                    if len(row) != width and _ESCAPED_QUOTE in "".join(taken):
                        raise csv.Error("a quote that does not end the cell")
                except csv.Error:
                    row = self._parse_leniently(line)
                    reader = csv.reader(self._lines(), **self._dialect)
                if len(row) == width and row[-1].strip() and row[-1] != final_name:
                    rows.append(row)
                elif fitted := self._fit(row, line):
                    rows.append(fitted)
                if spans is not None and len(spans) < len(rows):
                    spans.append(range(line, line + len(taken)))
                line += len(taken)
                taken.clear()
            if self._has_stand_ins:
                rows = [[cell.replace(_CR, "\r").replace(_NUL, "\0") for cell in row] for row in rows]
            if rows:
                yield rows
        if self._short_rows:
            warn(
                f"{self._where} has {counted(self._short_rows, 'row')} with fewer cells than its "
                f"header (the first is line {self._first_short_line:,}); the rest count as empty"
            )

    def _lines(self) -> Iterator[str]:
        waiting, taken = self._waiting, self._taken
        while waiting or self._read_block():
            line = waiting.popleft()
            taken.append(line)
            yield line

    def _read_block(self) -> bool:
        if (block := next(self._blocks, None)) is None:
            return False
        data = block.data
        lines: Iterator[str] = map(bytes.decode, io.BytesIO(data))
        if (b"\r" in data and _LONE_CR_BYTE.search(data)) or (sys.version_info < (3, 11) and b"\0" in data):
            lines = (_LONE_CR.sub(_CR, line).replace("\0", _NUL) for line in lines)
            self._has_stand_ins = True
        self._waiting.extend(lines)
        return True

    def _are_separate_rows(self, lines: list[str], line: int) -> bool:
        """TSV is often written without quoting, so two stray quotes can enclose whole rows."""
        if self._dialect["delimiter"] != "\t" or '""' in "".join(lines):
            return False
        if any(text.strip().count("\t") != self._width - 1 for text in lines):
            return False
        if not self._has_bare_quotes:
            warn(
                f"{self._where}, lines {line:,} to {line + len(lines) - 1:,}: quotes join these into one row, "
                "though each looks like a row of its own; if so, quote the cells that hold a quote"
            )
        return self._has_bare_quotes

    def _fit(self, row: list[str], line: int) -> list[str] | None:
        """Pads or trims an odd row. Blank rows and repeats of the header give None."""
        if not "".join(row).strip():
            return row if len(row) == self._width == 1 else None
        names = self._header.cells
        if self._width > 1 and row[1:] == names[1:] and header_key(row[0]) == header_key(names[0]):
            return None
        if "".join(row[self._width :]).strip():
            raise DataError(
                f"{self._where}, line {line:,}: {len(row)} cells, but the header has "
                f"{self._width}. A text that holds {self._header.delimiter!r} must be in "
                "double quotes"
            )
        if len(row) < self._width and any(names[len(row) :]):
            self._short_rows += 1
            self._first_short_line = self._first_short_line or line
        return row[: self._width] + [""] * (self._width - len(row))

    def _parse_leniently(self, line: int) -> list[str]:
        """A row with broken quoting is accepted if another reading gives the header's width."""
        readings: list[dict[str, Any]] = [{"escapechar": "\\"}] * any(
            _ESCAPED_QUOTE in t for t in self._taken
        )
        for reading in [*readings, {"quoting": csv.QUOTE_NONE}]:
            self._waiting.extendleft(reversed(self._taken))  # A stray quote may have swallowed many lines.
            self._taken.clear()
            with contextlib.suppress(csv.Error):
                row = next(csv.reader(self._lines(), **self._dialect, **reading))
                if len(row) == self._width:
                    self._has_bare_quotes = "quoting" in reading
                    return row
        raise DataError(
            f"{self._where}, line {line:,}: a quoted cell is not closed properly. "
            'A quote inside a cell must be doubled ("")'
        )
