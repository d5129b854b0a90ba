"""Whether a table's top rows hold a header, and what to tell a user whose table has none."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest

from pyaan.data.names import Name, matching_columns, places_of

HEADER_SEARCH_ROWS = 50
Rows = Sequence[Sequence[object]]


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def header_score(row: Sequence[object], names: Iterable[Name]) -> tuple[int, bool]:
    """How much a row looks like the header. Of rows that score alike, the first is the header."""
    found = sum(bool(places_of(row, name)) for name in set(names) if isinstance(name, str))
    return found, sum(not is_blank(cell) for cell in row) > 1


def names_numbers(row: Sequence[object], numbers: Sequence[Name]) -> bool:
    """Whether columns have these numbers for names: pandas writes 0, 1, 2, and one may be called 2024."""
    if not all(matching_columns(row, number) for number in numbers):
        return False
    return all(is_blank(cell) or str(cell).isdigit() for cell in row) or max(map(int, numbers)) >= len(row)


def looks_like_header(rows: Rows) -> bool:
    """Whether the first row is short, and in some column has the only value that comes just once."""
    if header_score(rows[0], ("text", "label"))[0]:
        return True
    columns = _columns(rows)
    stands_out = any(c[0] not in c[1:] and 5 * len(set(c)) < len(c) for c in columns)
    return stands_out and all(len(column[0].split()) <= 2 for column in columns)


def advice_on_numbers(rows: Rows, labelled: bool) -> str:
    """The arguments that would read these rows: the longest cells as text, the most repeated as labels."""
    columns = _columns(rows)
    if len(columns) < 1 + labelled or looks_like_header(rows):
        return ""
    text = max(range(len(columns)), key=lambda i: (len(set(columns[i])) > 1, sum(map(len, columns[i]))))
    numbers = {"text": text}
    if labelled:
        variety = {i: len(set(cells)) for i, cells in enumerate(columns) if i != text}
        numbers["label"] = min(variety, key=lambda i: (variety[i] == 1, variety[i]))
    arguments = ", ".join(f"{role}={number}" for role, number in numbers.items())
    flags = " ".join(f"--{role} {number}" for role, number in numbers.items())
    return f". If it is a table with no header, give the columns by number, as in {arguments} or {flags}"


def _columns(rows: Rows) -> list[list[str]]:
    return [list(map(str, cells)) for cells in zip_longest(*rows, fillvalue="")]
