"""Which of a table's top rows is its header, and what to tell a user whose table has none."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from pyaan.data.names import Name, header_key, places_of
from pyaan.data.request import Request
from pyaan.data.table import Table, batched, table_of_rows
from pyaan.runtime.messages import listed, warn

HEADER_SEARCH_ROWS = 50
Rows = Sequence[Sequence[object]]
_NUMERIC = re.compile(r"[-+]?\d[\d\s.,:/T-]*|")  # numbers, dates and blanks


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def usual_width(rows: Rows) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def best_header(rows: Rows, names: Sequence[Name]) -> tuple[tuple[int, bool], int]:
    """The score and the place of the first row that has the most names. One that is as wide as the table wins."""
    words, width = [name for name in names if isinstance(name, str)], usual_width(rows)
    best, place = (0, False), 0
    for at, row in enumerate(rows):
        found = sum(bool(places_of(row, name)) for name in words)
        score = found, len(row) >= width > 1 and sum(not is_blank(cell) for cell in row) > 1
        if score > best:
            best, place = score, at
        if best == (len(words), True):
            break
    return best, place


def find_header(rows: Rows, request: Request, width: int) -> tuple[Sequence[object], int]:
    """The header, and where the rows below it start. There is none when all columns go by number."""
    (found, _), at = best_header(rows[:5] if request.by_number else rows, request.sought)
    if not found and not request.by_number:
        name = next(name for name in request.names if isinstance(name, str))
        raise request.missing(name, rows[at], advice_on_numbers(rows, request))
    if not found and not _names_numbers(rows[0], request.names):
        if _looks_like_header(rows):
            warn(
                f"{request.where}: columns go by number, so its first row ({listed(rows[0], 4)}) is read as data. "
                "If that is a header, give the columns' names"
            )
        return range(width), 0
    header, below = rows[at], [row for row in rows[at + 1 :] if row != rows[at]]
    columns = zip(header, _columns(below), strict=False)
    if any(header_key(name) == header_key(c[0]) != "" and c[0] not in c[1:] for name, c in columns) or (
        _tops_numbers(below)
    ):
        warn(
            f"{request.where}: the row below its header ({listed(below[0], 4)}) is read as data. "
            "If the header has several rows, delete all but the one with the names"
        )
    return header, at + 1


def read_rows(rows: Iterable[Sequence[object]], request: Request) -> Iterator[Table]:
    """From a header, if there is one, and the rows below it."""
    rows = iter(rows)
    if top := list(islice(rows, HEADER_SEARCH_ROWS)):
        header, start = find_header(top, request, max(map(len, top)))
        for batch in batched(row for row in chain(top[start:], rows) if row != header):
            yield table_of_rows(header, batch)


def advice_on_numbers(rows: Rows, request: Request) -> str:
    """The arguments that would read these rows: the longest cells as text, the most repeated as labels."""
    columns, labelled = _columns(rows), bool(request.label.names)
    if len(columns) < 1 + labelled or _looks_like_header(rows):
        return ""
    text = max(range(len(columns)), key=lambda i: (len(set(columns[i])) > 1, sum(map(len, columns[i]))))
    numbers = {"text": text}
    if labelled:
        variety = {i: len(set(cells)) for i, cells in enumerate(columns) if i != text}
        numbers["label"] = min(variety, key=lambda i: (variety[i] == 1, variety[i]))
    arguments = ", ".join(f"{role}={number}" for role, number in numbers.items())
    flags = " ".join(f"--{role} {number}" for role, number in numbers.items())
    return f". If it is a table with no header, give the columns by number, as in {arguments} or {flags}"


def _names_numbers(row: Sequence[object], numbers: Sequence[Name]) -> bool:
    """Whether columns have these numbers for names: pandas writes 0, 1, 2, and one may be called 2024."""
    if not all(number in row or str(number) in row for number in numbers):
        return False
    return all(is_blank(cell) or str(cell).isdigit() for cell in row) or max(map(int, numbers)) >= len(row)


def _looks_like_header(rows: Rows) -> bool:
    """Whether the first row is short, and in some column has the only value that comes just once."""
    if best_header(rows[:1], ("text", "label"))[0][0] or _tops_numbers(rows):
        return True
    columns = _columns(rows)
    stands_out = any(c[0] not in c[1:] and 5 * len(set(c)) < len(c) for c in columns)
    return stands_out and all(len(column[0].split()) <= 2 for column in columns)


def _tops_numbers(rows: Rows) -> bool:
    """Whether there are columns of numbers or dates, and words at the top of each."""
    numeric = [c for c in _columns(rows) if sum(map(bool, c[3:])) > 4 and all(map(_NUMERIC.fullmatch, c[3:]))]
    return bool(numeric) and not any(_NUMERIC.fullmatch(column[0]) for column in numeric)


def _columns(rows: Rows) -> list[list[str]]:
    return [["" if cell is None else str(cell) for cell in cells] for cells in zip_longest(*rows)]
