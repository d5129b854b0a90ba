"""CSV and TSV. The header, and all above it, is always kept."""

import codecs
import csv
import io
from collections.abc import Iterator
from itertools import chain

from pyaan.data.decoding import Block
from pyaan.data.readers.csv import Table
from pyaan.data.readers.layout import Header, lay_out
from pyaan.data.request import Request
from pyaan.errors import DataError
from pyaan.filtering.score_filter import ScoreFilter
from pyaan.filtering.text_file import TextFile


class _Rows(Table):
    """Remembers the lines behind its rows, and hands bad ones to the filter."""

    def __init__(self, file: TextFile, request: Request, score_filter: ScoreFilter) -> None:
        self._file, self._score_filter = file, score_filter
        self._held: list[bytes] = []
        self._first_held = 1
        self._undecodable: set[int] = set()
        self.trimmed: set[int] = set()  # the first lines of rows that end in further, empty cells
        blocks = self._decoded_blocks()
        first = next(blocks)
        self.header, self.request = lay_out(first.data, request)
        super().__init__(chain([first], blocks), self.header, file.name)

    def stored(self, lines: range) -> bytes:
        return b"".join(self._held[lines.start - self._first_held : lines.stop - self._first_held])

    def is_decodable(self, lines: range) -> bool:
        if bad := self._undecodable and self._undecodable.intersection(lines):
            self._score_filter.reject(self._file.undecodable(min(bad)))
        return not bad

    def forget_before(self, line: int) -> None:
        del self._held[: line - self._first_held]
        self._first_held = line
        self._undecodable = {number for number in self._undecodable if number >= line}
        self.trimmed.clear()

    def _decoded_blocks(self) -> Iterator[Block]:
        for lines in self._file.blocks():
            self._held += io.BytesIO(lines.data)
            self._undecodable.update(lines.first + line for line in lines.undecodable)
            data = lines.data.decode(errors="replace").encode() if lines.undecodable else lines.data
            yield Block(bytearray(data.removeprefix(codecs.BOM_UTF8)), lines.first)

    def _parse_leniently(self, line: int) -> list[str]:
        try:
            return super()._parse_leniently(line)
        except DataError as error:
            self._score_filter.reject(error)
            return []

    def _fit(self, row: list[str], line: int) -> list[str] | None:
        try:
            if "".join(row).strip() and any(self._header.cells[len(row) :]):
                raise DataError(f"{self._where}, line {line:,}: only {len(row)} of {self._width} cells")
            if len(row) != self._width:
                self.trimmed.add(line)
            return super()._fit(row, line)
        except DataError as error:
            self._score_filter.reject(error)
            return None


def sift(file: TextFile, request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    table, add = _Rows(file, request, score_filter), score_filter.rule.add
    header, request, top = table.header, table.request, table.stored(range(1, table.header.end + 1))
    place = header.cells.index(add) if add in header.cells else len(header.cells)
    if place in (i for i, _ in request.places):
        raise DataError(f"--add {add} would replace the texts of {request.where}")
    is_new, has_names = place == len(header.cells), isinstance(header.cells[0], str)
    yield _extended(top, add, header) if add and is_new and has_names else top

    spans: list[range] = []
    for batch in table.batches(1, spans):
        rows = [(row, lines) for row, lines in zip(batch, spans, strict=True) if table.is_decodable(lines)]
        kept, scores = score_filter.keep(
            request.chunk([row[i] for row, _ in rows] for i, _ in request.places).texts
        )
        written = []
        for (row, lines), score in zip(map(rows.__getitem__, kept.tolist()), scores.tolist(), strict=True):
            stored = table.stored(lines)
            if add and is_new and len(row) > 1 and lines.start not in table.trimmed:
                stored = _extended(stored, repr(score), header)
            elif add:
                stored = _written([*row[:place], repr(score), *row[place + 1 :]], header) + _ending(stored)
            written.append(stored)
        table.forget_before(spans[-1].stop)
        yield b"".join(written)


def _ending(row: bytes) -> bytes:
    return row[len(row.rstrip(b"\r\n")) :]


def _extended(row: bytes, cell: str, header: Header) -> bytes:
    return row.rstrip(b"\r\n") + _written(["", cell], header) + _ending(row)


def _written(cells: list[str], header: Header) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=header.delimiter).writerow(cells)
    return text.getvalue().removesuffix("\r\n").encode()
