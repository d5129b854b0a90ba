"""CSV and TSV. The header, and all above it, is always kept."""

import csv
import io
from collections.abc import Iterator

from pyaan.data.decoding import Block
from pyaan.data.readers.csv import CELLS, Layout
from pyaan.data.request import Request
from pyaan.data.selection import Selector
from pyaan.errors import DataError
from pyaan.filtering.records import Records
from pyaan.filtering.score_filter import ScoreFilter


def sift(blocks: Iterator[Block], request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    layout, selector, add = Layout(next(blocks), request), Selector(request), score_filter.rule.add
    header, delimiter, width = layout.header, layout.delimiter, len(layout.header)
    place = header.index(add) if add in header else width
    if place in request.wanted(header):
        raise DataError(f"--add {add} would replace the texts of {request.where}")
    has_names = isinstance(header[0], str)
    yield (
        _extended(layout.preamble, add, delimiter)
        if add and place == width and has_names
        else bytes(layout.preamble)
    )

    for rows in layout.split(blocks):
        records, counts = Records(rows.block, rows.about), rows.about[:, CELLS]
        faults = {
            at: DataError(f"{request.where}, line {rows.line(at):,}: only {counts[at]} of {width} cells")
            for at in layout.short(rows).tolist()
        }
        good = score_filter.without(
            faults | dict(layout.faults(rows)) | records.undecodable(request), len(counts)
        )
        kept, scores = score_filter.keep(selector.select(rows.table(header)).texts.take(good))
        written: list[bytes | bytearray] = list(records.stored(good[kept]))
        for i, (at, score) in (
            enumerate(zip(good[kept].tolist(), scores.tolist(), strict=True)) if add else ()
        ):
            if place == width == counts[at] > 1:
                written[i] = _extended(written[i], repr(score), delimiter)
            else:
                cells = (rows.row(at) + [""] * width)[:width]
                cells[place : place + 1] = [repr(score)]
                written[i] = _written(cells, delimiter) + _ending(written[i])
        yield b"".join(written)
    selector.finish()


def _ending(row: bytes | bytearray) -> bytes:
    return bytes(row[len(row.rstrip(b"\r\n")) :])


def _extended(row: bytes | bytearray, cell: str, delimiter: str) -> bytes:
    return bytes(row.rstrip(b"\r\n")) + _written(["", cell], delimiter) + _ending(row)


def _written(cells: list[str], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerow(cells)
    return text.getvalue().removesuffix("\r\n").encode()
