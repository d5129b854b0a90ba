"""CSV and TSV. The header, and all above it, is always kept."""

import re
from collections.abc import Iterator

from pyaan.data.decoding import Block
from pyaan.data.readers.csv import CELLS, Layout, Rows
from pyaan.data.request import Request
from pyaan.data.selection import Selector
from pyaan.errors import DataError
from pyaan.filtering.chain import Chain, Kept
from pyaan.filtering.records import Records
from pyaan.runtime.messages import inert


def sift(blocks: Iterator[Block], request: Request, chain: Chain) -> Iterator[bytes]:
    layout, selector = Layout(next(blocks), request), Selector(request)
    header, width = list(layout.header), len(layout.header)
    places = chain.places(header, request)
    new_names = [name for name in places if name not in header and isinstance(header[0], str)]
    yield _extended(layout.preamble, [_cell(name, layout.delimiter) for name in new_names], layout.delimiter)

    for rows in layout.split(blocks):
        records, counts = Records(rows.block, rows.about), rows.about[:, CELLS]
        faults = {
            at: DataError(f"{request.where}, line {rows.line(at):,}: only {counts[at]} of {width} cells")
            for at in layout.short(rows).tolist()
        }
        good = chain.without(faults | dict(layout.faults(rows)) | records.undecodable(request), len(counts))
        chosen = selector.select(rows.table(header))
        kept = chain.keep(chosen.texts, chosen.others, good)
        yield b"".join(_with_cells(rows, kept, places, layout) if places else records.stored(kept.rows))
    selector.finish()


def _with_cells(rows: Rows, kept: Kept, places: dict[str, int], layout: Layout) -> Iterator[bytes]:
    delimiter, width = layout.delimiter, len(layout.header)
    only_appends = min(places.values()) >= width > 1
    for at, *values in zip(
        kept.rows.tolist(), *(cells.tolist() for cells in kept.added.values()), strict=True
    ):
        row, new = rows.stored(at), [_cell(inert(str(value)), delimiter) for value in values]
        if only_appends and rows.about[at, CELLS] == width:
            yield _extended(row, new, delimiter)
            continue
        cells = (_stored_cells(rows, at, delimiter) + [b""] * width)[:width]
        for place, cell in zip(places.values(), new, strict=True):
            cells[place : place + 1] = [cell]
        yield delimiter.encode().join(cells) + _ending(row)


def _stored_cells(rows: Rows, at: int, delimiter: str) -> list[bytes]:
    """With their quotes, by which readers tell an empty text from a missing one."""
    between = re.escape(delimiter.encode())
    cell = rb'(?s)%b((?: *"[^"]*(?:""[^"]*)*")?.*?)(?=%b|\Z)' % (between, between)
    cells = re.findall(cell, delimiter.encode() + rows.stored(at).rstrip(b"\r\n"))
    if len(cells) == rows.about[at, CELLS]:
        return cells
    return [_cell(text, delimiter) for text in rows.row(at)]  # as where a lone column has bare commas


def _cell(text: str, delimiter: str) -> bytes:
    needs_quotes = any(mark in text for mark in (delimiter, '"', "\r", "\n"))
    return ('"' + text.replace('"', '""') + '"' if needs_quotes else text).encode()


def _ending(row: bytearray) -> bytes:
    return bytes(row[len(row.rstrip(b"\r\n")) :])


def _extended(row: bytearray, cells: list[bytes], delimiter: str) -> bytes:
    return delimiter.encode().join([row.rstrip(b"\r\n"), *cells]) + _ending(row)
