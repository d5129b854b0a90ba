"""Excel workbooks (.xlsx)."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape

from pyaan.data.headers import HEADER_SEARCH_ROWS, best_header, is_blank, read_rows
from pyaan.data.names import places_of
from pyaan.data.request import Request
from pyaan.data.table import Table
from pyaan.errors import DataError, PyaanError
from pyaan.runtime.messages import listed, warn

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, OSError, SyntaxError, ValueError)
_MERGED = re.compile(rb"""mergeCell ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")


def read(file: Any, request: Request) -> Iterator[Table]:
    with open_sheet(file, request) as rows:
        yield from read_rows(rows, request)


@contextmanager
def open_sheet(file: Any, request: Request) -> Iterator[Iterator[list[Any]]]:
    """The rows of the named sheet, or else of the first visible one that has the requested columns."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which we don't read
            pages = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        if not pages:
            raise DataError(f"{request.where} has no sheets, or is Strict Open XML; save it as a plain .xlsx")
        if request.sheet is not None:
            titles = [page.title for page in pages]
            if len(places := places_of(titles, request.sheet)) != 1 or places[0].inner:
                raise DataError(f"{request.where} has no sheet {request.sheet!r}; it has {listed(titles)}")
            pages = [pages[places[0].column]]
        pages = [page for page in pages if page.sheet_state == "visible"] or pages
        tops = (list(islice(_filled_rows(page, {}), HEADER_SEARCH_ROWS)) for page in pages)
        scores = [(best_header(top, request.sought)[0], bool(top)) for top in tops]
        page, *rivals = (page for page, score in zip(pages, scores, strict=True) if score == max(scores))
        if rivals and max(scores)[1]:
            others = listed(rival.title for rival in rivals)
            warn(f"{request.where}: read sheet {page.title!r} and left out {others}; name one to choose")
        yield _filled_rows(page, _merged_down(page))
    except PyaanError:
        raise
    except _DAMAGE as error:
        raise DataError(f"{request.where} is not a whole Excel workbook ({error})") from error


def _merged_down(page: Any) -> dict[int, dict[int, int]]:
    """By the first row and column of each merged cell, its last row. openpyxl would load all cells to tell."""
    merged: dict[int, dict[int, int]] = {}
    with page._get_source() as xml:
        text = b""
        while piece := xml.read(1 << 20):
            for cells in _MERGED.findall(text := text[-64:] + piece):
                left, top, _, bottom = range_boundaries(cells.decode())
                merged.setdefault(top, {})[left - 1] = bottom
    return merged


def _filled_rows(page: Any, merged: dict[int, dict[int, int]]) -> Iterator[list[Any]]:
    """A merged cell's value counts for each of its rows."""
    page.reset_dimensions()  # Some programs store a wrong size, which would hide rows.
    running: dict[int, tuple[int, Any]] = {}  # by column: the last row, and the value
    for number, cells in enumerate(page.iter_rows(values_only=True), 1):
        row = [_unescaped(cell) if isinstance(cell, str) and "_x" in cell else cell for cell in cells]
        running |= {i: (last, row[i]) for i, last in merged.get(number, {}).items() if i < len(row)}
        if not all(map(is_blank, row)):
            for i, (last, value) in running.items():
                if number <= last:
                    row += [None] * (i + 1 - len(row))
                    row[i] = value
            yield row


def _unescaped(text: str) -> str:
    """An emoji is escaped as two halves."""
    return str(unescape(text).encode("utf-16", "surrogatepass").decode("utf-16", "replace"))
