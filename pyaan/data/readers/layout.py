"""How a table in text is laid out: its delimiter, and its header if it has one."""

import contextlib
import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from pyaan.data.headers import HEADER_SEARCH_ROWS, advice_on_numbers, header_score
from pyaan.data.names import Name
from pyaan.data.request import Request

_DELIMITERS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=.')


@dataclass(frozen=True)
class Header:
    cells: list[Any]  # names or, in a table without them, numbers
    delimiter: str
    padded: bool  # whether a space follows each delimiter
    end: int  # the number of lines up to and including it
    found: int  # how many of the wanted names it has


class TopRows(NamedTuple):
    delimiter: str
    rows: list[list[str]]
    is_regular: bool  # whether nearly all have the same number of cells, and more than one


def lay_out(head: bytes | bytearray, request: Request) -> tuple[Header, Request]:
    """The table's header, and the request fitted to it."""
    delimiters = request.delimiter or _DELIMITERS
    header = _find_header(head, request.sought, delimiters)
    if header.found:
        return header, request.fitted(header.cells)
    delimiter, rows, _ = top_rows(head, delimiters)
    if request.is_headless(rows):
        lines = _top_lines(head)
        width = Counter(map(len, rows)).most_common(1)[0][0]
        padded = width > 1 and all(_is_padded(line, delimiter) for line in lines)
        header = Header(list(range(width)), delimiter, padded, int(bool(_EXCEL_HINT.match(lines[0]))), 0)
    return header, request.fitted(header.cells, rows)


def looks_like_table(head: bytes, request: Request) -> bool:
    """Whether a file is a table, when its name does not tell."""
    header = _find_header(head, request.sought, _DELIMITERS)
    if header.found > 1:
        return True
    if header.found and len(header.cells) == 1:  # A line may be just the word "text".
        return header.end == 1 and not header_score(header.cells, ["text", "label"])[0]
    # A line of prose may well hold ", text,".
    is_prose = any(len(cell) > 60 or (header.padded and " " in cell) for cell in header.cells)
    if header.found and header.end <= 5 and not is_prose:
        return True
    if not request.by_number or not request.usual_texts:
        return request.by_number
    # Only a model's memory speaks for numbers, and commas are common in plain lines.
    delimiter, _, is_regular = top_rows(head)
    return is_regular and (delimiter == "\t" or bool(request.labels))


def advice_if_table(head: bytes, request: Request) -> str:
    """For a message about a file that was taken for plain lines."""
    _, rows, is_regular = top_rows(head)
    return advice_on_numbers(rows, bool(request.labels)) if is_regular else ""


def top_rows(head: bytes | bytearray, delimiters: str = _DELIMITERS) -> TopRows:
    """The first rows, cut at the delimiter that gives the most of them one width."""
    lines = [line for line in _top_lines(head) if not _EXCEL_HINT.match(line)]
    best, best_share = TopRows(delimiters[0], [], False), -1.0
    for delimiter in sorted(delimiters, key=lambda d: "\t|;,".find(d)):  # On a tie, the rarer in prose.
        rows: list[list[str]] = []
        with contextlib.suppress(csv.Error):
            rows += filter(None, csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        share = count / len(rows) if width > 1 else 0
        if share > best_share:
            best, best_share = TopRows(delimiter, rows, share >= 0.9), share
    return best


def _top_lines(head: bytes | bytearray) -> list[str]:
    return head[: 1 << 20].decode(errors="replace").split("\n", HEADER_SEARCH_ROWS)[:HEADER_SEARCH_ROWS]


def _is_padded(line: str, delimiter: str) -> bool:
    return line.count(delimiter + " ") == line.count(delimiter)


def _find_header(head: bytes | bytearray, names: Collection[Name], delimiters: str) -> Header:
    """The first row near the top, and its delimiter, that gives the most of `names`."""
    lines = _top_lines(head)
    best, best_score = Header([], delimiters[0], False, 0, 0), (-1, False)
    for number, line in enumerate(lines):
        if not line.strip() or _EXCEL_HINT.match(line):
            continue
        for delimiter in sorted(delimiters, key=lambda d: -line.count(d)):
            reader = csv.reader(lines[number:], delimiter=delimiter, skipinitialspace=True)
            try:
                cells = next(reader)
            except csv.Error:
                continue
            padded = len(cells) > 1 and _is_padded(line, delimiter)
            found, is_wide = header_score(cells, names)
            # A lone name may be a title above the real header, but not above prose that uses the word.
            score = found, is_wide and not (padded and found == best.found > 0)
            if score > best_score:
                best, best_score = Header(cells, delimiter, padded, number + reader.line_num, found), score
        if best_score == (len(names), True):
            break
    return best
