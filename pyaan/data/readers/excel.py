"""Excel workbooks (.xlsx)."""

import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from pyaan.data.headers import HEADER_SEARCH_ROWS, header_score, is_blank
from pyaan.data.names import Name, matching_columns
from pyaan.data.request import RawChunk, Request
from pyaan.errors import DataError, PyaanError
from pyaan.runtime.messages import listed, warn

_ROWS_PER_CHUNK = 10_000
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, SyntaxError, ValueError)


def read(file: Any, request: Request) -> Iterator[RawChunk]:
    """Reads the named sheet, or else the first that has the requested columns."""
    with open_sheets(file, request.where, request.sheet) as sheets:
        scores = {name: _best_header(rows, request.sought) for name, rows in sheets.items()}
        chosen = max(scores, key=lambda name: scores[name][0])
        score, line = scores[chosen]
        rivals = [name for name in scores if name != chosen and scores[name][0] == score]
        top = list(islice(filled_rows(sheets[chosen]), HEADER_SEARCH_ROWS))
        if not top:
            return
        if request.is_headless(top):
            request, line = request.fitted(range(max(map(len, top)))), -1
        else:
            request = request.fitted(top[line], top[line:])
        if rivals:
            warn(f"{request.where}: read sheet {chosen!r} and left out {listed(rivals)}; name one to choose")
        rows = islice(filled_rows(sheets[chosen]), line + 1, None)
        while batch := list(islice(rows, _ROWS_PER_CHUNK)):
            yield request.chunk(
                [row[i] if i < len(row) else None for row in batch] for i, _ in request.places
            )


@contextmanager
def open_sheets(file: Any, where: str, sheet: str | None) -> Iterator[dict[str, Any]]:
    """The named sheet, or all the visible ones, by name."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we don't read
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = {page.title: page for page in book.worksheets}
        if sheet is None:
            yield {n: page for n, page in sheets.items() if page.sheet_state == "visible"} or sheets
        elif len(matches := matching_columns(titles := list(sheets), sheet)) == 1:
            yield {titles[matches[0]]: book[titles[matches[0]]]}
        else:
            raise DataError(f"{where} has no sheet {sheet!r}; it has {listed(titles)}")
    except PyaanError:
        raise
    except _DAMAGE as error:
        raise DataError(f"{where} is not a whole Excel workbook ({error})") from error


def filled_rows(page: Any) -> Iterator[list[Any]]:
    page.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    for row in page.iter_rows(values_only=True):
        if not all(map(is_blank, row)):
            yield [unescape(cell) if isinstance(cell, str) else cell for cell in row]


def _best_header(page: Any, names: set[Name]) -> tuple[tuple[int, bool], int]:
    top = islice(chain(filled_rows(page), [[]]), HEADER_SEARCH_ROWS)
    scores = [header_score(row, names) for row in top]
    return max(scores), scores.index(max(scores))
