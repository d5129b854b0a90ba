"""CSV and TSV, as spreadsheets, programs and people write them."""

import csv
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, dropwhile
from typing import Any

from pyaan.data.decoding import MAX_LINE_BYTES, Block
from pyaan.data.request import (
    HEADER_SEARCH_ROWS,
    RawChunk,
    Request,
    find_columns,
    header_key,
    header_score,
    make_chunk,
)
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, warn

DELIMITERS = ",;\t|"
# Stand-ins for what the csv module refuses in a cell. Decoded text never holds a surrogate.
_CR, _NUL, _NO_DELIMITER = "\udc0d", "\udc00", "\udc2c"
_LONE_CR = re.compile(r"\r(?![\r\n]|\Z)")
_LONE_CR_BYTE = re.compile(_LONE_CR.pattern.encode())
_QUOTED = re.compile(rb'"[^"]*"')


@dataclass(frozen=True)
class Header:
    cells: list[str]
    delimiter: str
    padded: bool  # whether a space follows each delimiter
    end: int  # the number of lines up to and including it
    found: int  # how many of the wanted names it has


def read_delimited(
    blocks: Iterable[Block], request: Request, where: str, delimiters: str
) -> Iterator[RawChunk]:
    blocks = dropwhile(lambda block: not block.data or block.data.isspace(), blocks)
    first = next(blocks, None)
    if first is None:
        return
    if _rows_end_in_cr(first.data):
        first = _with_lf(first)
        blocks = map(_with_lf, blocks)
    header = find_header(first.data, request.names, delimiters)
    indices = find_columns(header.cells, request.names, where)
    for rows in Records(header, where).batches(chain([first], blocks)):
        yield make_chunk(request, [[row[i] for row in rows] for i in indices], where)


def find_header(data: bytes | bytearray, names: Sequence[str], delimiters: str) -> Header:
    """The first row near the top, and its delimiter, that gives the most of `names`."""
    lines = data[: 1 << 20].decode(errors="replace").split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]
    best, best_score = Header([], delimiters[0], False, 0, 0), (-1, False)
    for number, line in enumerate(lines):
        if not line.strip() or re.match(r'"?sep=.', line):
            continue
        for delimiter in sorted(delimiters, key=lambda d: -line.count(d)):
            reader = csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            padded = len(cells) > 1 and line.count(delimiter + " ") == line.count(delimiter)
            found, is_wide = header_score(cells, names)
            # A lone name may be a title above the real header, but not above prose that uses the word.
            score = found, is_wide and not (padded and found == best.found > 0)
            if score > best_score:
                best, best_score = Header(cells, delimiter, padded, number + reader.line_num, found), score
        if best_score == (len(names), True):
            break
    return best


def _rows_end_in_cr(data: bytearray) -> bool:
    """Whether every LF at the top lies within quotes, as in Excel's "CSV (Macintosh)"."""
    if b"\r" not in data[: data.find(b"\n")].rstrip(b"\r"):
        return False
    outside = _QUOTED.sub(b"", data[: 1 << 16]).partition(b'"')[0]
    return b"\n" not in outside.rstrip()


def _with_lf(block: Block) -> Block:
    return Block(block.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n"), block.first_line)


class Records:
    """Parses the rows below a header, each to the header's width."""

    def __init__(self, header: Header, where: str) -> None:
        self._header, self._where = header, where
        self._width = len(header.cells)
        self._first_key = header_key(header.cells[0]) if self._width > 1 else None
        self._dialect: dict[str, Any] = {
            # With one column, a comma can only be text.
            "delimiter": header.delimiter if self._width > 1 else _NO_DELIMITER,
            "skipinitialspace": header.padded,
            "strict": True,
        }
        self._short_rows = self._first_short_line = 0
        self._has_bare_quotes = False

    def batches(self, blocks: Iterable[Block]) -> Iterator[list[list[str]]]:
        pending: list[str] = []  # the lines of a row that goes on in the next block
        skip, line, escaped = self._header.end, 0, False
        for block in chain(blocks, [None]):
            lines = pending
            if block is not None:
                fresh, has_stand_ins = _split_lines(block)
                escaped |= has_stand_ins
                line = block.first_line + skip - len(pending)
                lines, skip = pending + fresh[skip:], 0
            with _long_cells():
                rows, used = self._parse(lines, line, last=block is None)
            pending, line = lines[used:], line + used
            if sum(map(len, pending)) > MAX_LINE_BYTES:
                raise DataError(f"{self._where}, line {line:,}: a quote opens and never closes")
            if escaped:
                rows = [[c.replace(_CR, "\r").replace(_NUL, "\0") for c in row] for row in rows]
            if rows:
                yield rows
        if self._short_rows:
            warn(
                f"{self._where} has {counted(self._short_rows, 'row')} with fewer cells than its "
                f"header (the first is line {self._first_short_line:,}); the rest count as empty"
            )

    def _parse(self, lines: list[str], first_line: int, last: bool) -> tuple[list[list[str]], int]:
        """The complete rows in `lines`, and how many lines they take."""
        rows: list[list[str]] = []
        width, final_name = self._width, self._header.cells[-1]
        done = 0
        while done < len(lines):
            start = done
            reader = csv.reader(map(lines.__getitem__, range(start, len(lines))), **self._dialect)
            try:
                for row in reader:
                    end = start + reader.line_num
                    if end > done + 1 and self._are_separate_rows(lines[done:end], first_line + done):
                        raise csv.Error("a quote that is text")
                    if len(row) == width and row[-1].strip() and row[-1] != final_name:
                        rows.append(row)
                    elif fitted := self._fit(row, first_line + done):
                        rows.append(fitted)
                    done = end
            except csv.Error as error:
                if "end of data" in str(error) and not last:
                    break
                rows.append(self._parse_leniently(lines[done], first_line + done))
                done += 1
        return rows, done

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
        """Pads or trims an odd row. Blank rows, Markdown's fence and repeats of the header give None."""
        if "".join(row).strip() in ("", "```", "\x1a"):
            return row if len(row) == self._width == 1 else None
        if row[1:] == self._header.cells[1:] and header_key(row[0]) == self._first_key:
            return None
        if "".join(row[self._width :]).strip():
            raise DataError(
                f"{self._where}, line {line:,}: {len(row)} cells, but the header has "
                f"{self._width}. A text that holds {self._header.delimiter!r} must be in "
                "double quotes"
            )
        if len(row) < self._width and any(self._header.cells[len(row) :]):
            self._short_rows += 1
            self._first_short_line = self._first_short_line or line
        return row[: self._width] + [""] * (self._width - len(row))

    def _parse_leniently(self, text: str, line: int) -> list[str]:
        """A line with broken quoting is accepted if another reading gives the header's width."""
        readings: list[dict[str, Any]] = [{"escapechar": "\\"}] if '\\"' in text else []
        for reading in [*readings, {"quoting": csv.QUOTE_NONE}]:
            try:
                row = next(csv.reader([text], **self._dialect, **reading))
            except csv.Error:
                continue
            if len(row) == self._width:
                self._has_bare_quotes = "quoting" in reading
                return row
        raise DataError(
            f"{self._where}, line {line:,}: a quoted cell is not closed properly. "
            'A quote inside a cell must be doubled ("")'
        )


def _split_lines(block: Block) -> tuple[list[str], bool]:
    data, lines = block.data, list(block.lines())
    has_nul = sys.version_info < (3, 11) and b"\0" in data
    if not has_nul and (b"\r" not in data or not _LONE_CR_BYTE.search(data)):
        return lines, False
    return [_LONE_CR.sub(_CR, line).replace("\0", _NUL) for line in lines], True


@contextmanager
def _long_cells() -> Iterator[None]:
    """Lifts the csv module's limit of 128 kB a cell, which is global, for a moment."""
    previous = csv.field_size_limit(2 * MAX_LINE_BYTES)
    try:
        yield
    finally:
        csv.field_size_limit(previous)
