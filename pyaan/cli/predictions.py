"""The forms in which `pyaan predict` writes a batch of columns."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pyaan.data.columns import is_missing

Columns = dict[str, Any]
Encoder = Callable[[Columns], str]

_NEEDS_ESCAPE = re.compile(r"[\x00-\x1f\\\x7f-\x9f\u2028\u2029]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def tab_lines(columns: Columns) -> str:
    rows = zip(*(_strings(cells, _escaped) for cells in _lists(columns)), strict=True)
    return "\n".join([*map("\t".join, rows), ""])


def json_lines(columns: Columns) -> str:
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    cells = ([None if is_missing(cell) else cell for cell in cells] for cells in _lists(columns))
    return "".join(encode(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*cells, strict=True))


def csv_header(names: list[str]) -> str:
    return "\ufeff" + _csv([map(_inert, names)])  # Without the mark, Excel misreads UTF-8.


def csv_rows(columns: Columns) -> str:
    return _csv(zip(*(map(_inert, _strings(cells, str)) for cells in _lists(columns)), strict=True))


def _csv(rows: Iterable[Iterable[str]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def _lists(columns: Columns) -> list[list[Any]]:
    """The columns as lists, with probabilities in no more digits than float32 has."""
    lists = []
    for name, cells in columns.items():
        if isinstance(cells, np.ndarray):
            cells = (_shortened(cells) if cells.dtype == np.float32 else cells).tolist()
        elif name == "probability":
            cells = [[float(f"{p:.6g}") for p in row] for row in cells]
        lists.append(cells)
    return lists


def _shortened(probabilities: Any) -> Any:
    return np.array(list(map("{:.6g}".format, probabilities.tolist())), float)


def _strings(cells: list[Any], escape: Callable[[str], str]) -> list[str]:
    kinds = set(map(type, cells))
    if kinds == {str} and not _NEEDS_ESCAPE.search("".join(set(cells))):
        return cells
    if kinds == {int}:
        return list(map(str, cells))

    def one(cell: object) -> str:
        if isinstance(cell, list):
            return ",".join(one(item).replace(",", "\\,") for item in cell)
        return "" if is_missing(cell) else escape(str(cell))

    return list(map(one, cells))


def _escaped(text: str) -> str:
    """Keeps a cell on its line, and control characters off the terminal."""
    return _NEEDS_ESCAPE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def _inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell
