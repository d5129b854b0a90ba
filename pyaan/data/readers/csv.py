"""CSV and TSV. The core splits the rows, and this finds the delimiter and the header."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data.decoding import MAX_LINE_BYTES, Block
from pyaan.data.headers import HEADER_SEARCH_ROWS, advice_on_numbers, best_header, find_header, usual_width
from pyaan.data.names import places_of
from pyaan.data.request import Request
from pyaan.data.table import Table
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, warn

DELIMITERS = "\t|;,"  # On a tie, the rarer in prose wins.
START, END, LINE, FIRST_CELL, CELLS, FAULT = range(6)  # the members of Row in csrc/text/delimited.h
_FAULTS = {
    1: "{} cells, but the header has {}. A text that holds {!r} must be in double quotes",
    2: 'a quoted cell is not closed properly. A quote inside a cell must be doubled ("")',
}
_JOINED = 3
_EXCEL_HINT = re.compile(r'"?sep=.')


class Rows(NamedTuple):
    """Those that end in one block."""

    block: Block
    about: NDArray[np.int64]
    cells: _core.Texts

    def row(self, at: int) -> list[str]:
        first, count = self.about[at, FIRST_CELL : CELLS + 1]
        return self.cells.take(np.arange(first, first + count)).tolist()

    def stored(self, at: int) -> bytearray:
        return self.block.data[self.about[at, START] : self.about[at, END]]

    def line(self, at: int) -> int:
        return self.block.first_line + int(self.about[at, LINE])

    def table(self, header: Sequence[object]) -> Table:
        first, count = self.about[:, FIRST_CELL], self.about[:, CELLS]
        return Table(header, len(first), lambda i, _: self.cells.take(np.where(i < count, first + i, -1)))


class Top(NamedTuple):
    """A table's first rows, cut at one delimiter."""

    delimiter: str
    found: Rows
    rows: list[list[str]]
    regularity: float  # the share that have the same number of cells, and more than one

    def is_padded(self, at: int) -> bool:
        """Whether a space stands beside each of the row's delimiters."""
        return not re.search(f"(?<! ){re.escape(self.delimiter)}(?! )".encode(), self.found.stored(at))

    def quotes_strings(self, start: int) -> bool:
        """Whether every name in the header above `start` is quoted, and something in most rows below."""
        header, *below = (self.found.stored(at).count(b'"') for at in range(start - 1, len(self.rows)))
        return header >= 2 * len(self.rows[start - 1]) > 2 and 2 * below.count(0) < len(below)


def read(blocks: Iterator[Block], request: Request) -> Iterator[Table]:
    layout = Layout(next(blocks), request)
    short_rows = first_short_line = 0
    for rows in layout.split(blocks):
        for _, error in layout.faults(rows):
            raise error
        if len(short := layout.short(rows)):
            short_rows, first_short_line = short_rows + len(short), first_short_line or rows.line(short[0])
        yield rows.table(layout.header)
    if short_rows:
        problem = f"{counted(short_rows, 'row')} with fewer cells than its header"
        warn(
            f"{request.where} has {problem} (the first is line {first_short_line:,}); the rest count as empty"
        )


class Layout:
    """A table's header and dialect, which its first block shows."""

    def __init__(self, first: Block, request: Request) -> None:
        top = top_rows(first, request)
        self._where, self._has_warned = request.where, False
        # Spaces part words too, so unless the texts are quoted, they take all that the other columns leave.
        is_loose = top.delimiter == " " and (top.regularity < 1 or '"' not in first.head)
        numbers = [name for name in request.names if isinstance(name, int)]
        width = max(numbers, default=0) + 1 if is_loose else usual_width(top.rows)
        self.header, start = find_header(top.rows, request, width) if top.rows else (request.sought, 0)
        quotes_strings, below = start > 0 and top.quotes_strings(start), top.rows[start:]
        if quotes_strings and all(len(row) == len(self.header) + 1 and row[-1] for row in below):
            self.header = ["", *self.header]  # R gives the column of row names no heading.
        width, usual = len(self.header), "\t" if request.format == "tsv" else ","
        self.delimiter = top.delimiter if width > 1 else request.delimiter or usual
        texts = places_of(self.header, request.text.names[0]) or places_of(self.header, "text")
        are_padded = map(top.is_padded, [start - 1] if start else range(len(top.rows)))
        self._dialect = _core.Dialect(
            top.delimiter if width > 1 else "",  # With one column, a comma can only be text.
            first.line_end,
            width,
            [str(name).strip() for name in self.header] if start else [],
            padded=is_loose or (width > 1 and top.delimiter != " " and all(are_padded)),
            quotes_strings=quotes_strings,
            free_column=texts[0].column if is_loose and texts else -1,
        )
        about = top.found.about
        cut = int(about[start - 1, END] if start else about[0, START]) if top.rows else len(first.data)
        #: The header, and all above it.
        self.preamble = first.data[:cut]
        line = first.first_line + self.preamble.count(first.line_end)
        self._below = Block(first.data[cut:], line, first.line_end)

    def split(self, later_blocks: Iterator[Block]) -> Iterator[Rows]:
        rest = None  # a row whose quoted cell goes on in the next block
        for block in chain([self._below], later_blocks):
            if rest:
                block = rest._replace(data=rest.data + block.data)
            about, cells, end, lines = _core.scan_rows(block.data, self._dialect, MAX_LINE_BYTES)
            yield Rows(block, about, cells)
            is_whole = end == len(block.data)
            rest = None if is_whole else Block(block.data[end:], block.first_line + lines, block.line_end)
        if rest:
            yield Rows(rest, *_core.scan_rows(rest.data, self._dialect, 0)[:2])

    def short(self, rows: Rows) -> NDArray[np.intp]:
        """The rows that end before the last column that has a name."""
        named = max((i for i, name in enumerate(self.header) if name != ""), default=0)
        return np.flatnonzero(rows.about[:, CELLS] <= named)

    def faults(self, rows: Rows) -> Iterator[tuple[int, DataError]]:
        for at in np.flatnonzero(rows.about[:, FAULT]).tolist():
            line, fault = rows.line(at), rows.about[at, FAULT]
            if fault != _JOINED:
                problem = _FAULTS[fault].format(rows.about[at, CELLS], len(self.header), self.delimiter)
                yield at, DataError(f"{self._where}, line {line:,}: {problem}")
            elif not self._has_warned:
                self._has_warned = True
                last = line + rows.stored(at).rstrip().count(rows.block.line_end)
                warn(
                    f"{self._where}, lines {line:,} to {last:,}: quotes join these into one row, "
                    "though each looks like a row of its own; if so, quote the cells that hold a quote"
                )


def top_rows(
    block: Block, request: Request, delimiters: str = DELIMITERS, most: int = HEADER_SEARCH_ROWS
) -> Top:
    """Cut at the delimiter that gives the most names, or else the most rows of one width."""
    start = re.match(rb"\s*", block.data).end()  # type: ignore[union-attr]
    block = block._replace(data=block.data[: start + (most << 14)])

    def cut(delimiter: str) -> Top:
        found = Rows(block, *_core.scan_rows(block.data, _core.Dialect(delimiter, block.line_end), 0)[:2])
        has_hint = bool(_EXCEL_HINT.match(block.data[start : start + 9].decode(errors="replace")))
        found = found._replace(about=found.about[has_hint : has_hint + most])
        rows = list(map(found.row, range(len(found.about))))
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return Top(delimiter, found, rows, max(widths.values(), default=0) / max(len(rows), 1))

    def rank(top: Top) -> tuple[object, ...]:
        cuts_all = sum(len(row) > 1 for row in top.rows) >= 0.9 * len(top.rows)
        is_free = top.delimiter != request.label_separator
        return best_header(top.rows, request.sought)[0][0], cuts_all, cuts_all and is_free, top.regularity

    return max(map(cut, request.delimiter or delimiters), key=rank)


def looks_like_table(block: Block, request: Request) -> bool:
    """Whether a file is a table, when its name does not tell."""
    top = top_rows(block, request)
    (found, _), at = best_header(top.rows, request.sought)
    if found > 1:
        return True
    if found and len(top.rows[at]) == 1:  # A line may be just the word "text".
        return at == 0 and not best_header(top.rows[:1], ["text", "label"])[0][0]
    # A line of prose may well hold ", text,".
    if found and at < 5 and not any(len(c) > 60 or (" " in c and top.is_padded(at)) for c in top.rows[at]):
        return True
    if not request.by_number or not request.text.optional:
        return request.by_number
    # Only a model's memory speaks for numbers, and commas are common in plain lines.
    return top.regularity >= 0.9 and (top.delimiter == "\t" or bool(request.label.names))


def advice_if_table(block: Block, request: Request) -> str:
    """For a message about a file that was taken for plain lines."""
    top = top_rows(block, request)
    return advice_on_numbers(top.rows, request) if top.regularity >= 0.9 else ""
