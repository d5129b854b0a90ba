"""JSON Lines."""

import json
import re
from collections.abc import Iterator
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data.columns import ABSENT, Cells, cell_list
from pyaan.data.decoding import Block
from pyaan.data.names import Name
from pyaan.data.readers.json import bad_line, table_of_lines
from pyaan.data.request import Request
from pyaan.data.selection import Selector, joined_texts
from pyaan.errors import DataError
from pyaan.filtering.chain import Chain, Kept
from pyaan.filtering.records import Records
from pyaan.runtime.messages import listed


def sift(blocks: Iterator[Block], request: Request, chain: Chain) -> Iterator[bytes]:
    selector, added = Selector(request), chain.job.added
    for block in blocks:
        if block.first_line == 1 and re.match(rb"\s*\[\s*\{", block.data):
            raise DataError(
                f"{request.where} holds a JSON array; filtering needs JSON Lines, with an object a line"
            )
        lines = _core.JsonLines(block.data, block.line_end, [*map(str, request.sought), *added], None)
        for start, end, line in lines.bad_lines().tolist():
            chain.reject(bad_line(block.data[start:end], request.where, block.first_line + line))
        table, records = table_of_lines(lines), Records(block, lines.records())
        names = selector.choose(table, "text", request.text)
        columns, faults = [table.cells(name, is_text=True) for name in names], records.undecodable(request)
        if not all(isinstance(cells, _core.Texts) for cells in columns):
            faults |= _without_text(columns, names, records, request)
            columns = [
                ["" if i in faults else c for i, c in enumerate(cell_list(cells))] for cells in columns
            ]
        good = chain.without(faults, table.size)
        fields = {name: selector.cells(table, name) for name in request.others}
        kept = chain.keep(joined_texts(columns, request.where), fields, good)
        yield b"".join(_with_fields(lines, records, kept) if added else records.stored(kept.rows))
    selector.finish()


def _without_text(
    columns: list[Cells], names: tuple[Name, ...], records: Records, request: Request
) -> dict[int, DataError]:
    faults = {}
    for at, cells in enumerate(zip(*map(cell_list, columns), strict=True)):
        if all(cell is ABSENT for cell in cells):
            (line,) = records.stored(np.array([at]))
            fields = _core.JsonLines(line, records.block.line_end, list(map(str, names)), None).keys()
            problem = f"no field {listed(names)} (see --text); the record has {listed(fields)}"
        elif any(isinstance(cell, list | dict) for cell in cells):
            problem = f"{listed(names)} must be a string, not a list or an object"
        else:
            continue
        faults[at] = DataError(f"{request.where}, line {records.line(at):,}: {problem}")
    return faults


def _with_fields(lines: _core.JsonLines, records: Records, kept: Kept) -> Iterator[bytes | bytearray]:
    """Every other byte stays."""
    data = records.block.data
    fields = [_edits(lines, records, kept.rows, name, cells) for name, cells in kept.added.items()]
    for (start, end), *edits in zip(records.spans[kept.rows, :2].tolist(), *fields, strict=True):
        for first, last, text in sorted(edits, key=itemgetter(0)):
            yield (before := data[start:first])
            opens = before[-1:] in b"{ \t\r\n" and before.rstrip().endswith(b"{")
            yield text if first < last or opens else b", " + text
            start = last
        yield data[start:end]


def _edits(
    lines: _core.JsonLines, records: Records, rows: NDArray[np.intp], name: str, cells: NDArray[Any]
) -> Iterator[tuple[int, int, bytes]]:
    """Each row's span, and what replaces it. A field that the record lacks goes as deep as it can."""
    data, keys = records.block.data, lines.keys()
    leading = sorted((key for key in keys if f"{name}.".startswith(f"{key}.")), key=len, reverse=True)
    places = [(key, lines.places(keys.index(key))[rows].tolist()) for key in leading]
    new_keys = {key: json.dumps(name.removeprefix(f"{key}.")).encode() + b": " for key in leading}
    whole_key = json.dumps(name).encode() + b": "
    values = json.dumps(cells.tolist(), separators=("\n", ""))[1:-1].encode().splitlines()
    for at, ((first, last), value) in enumerate(zip(records.spans[rows, :2].tolist(), values, strict=True)):
        lead = whole_key
        for key, spans in places:
            if spans[at][1] and (key == name or data[spans[at][0]] == ord("{")):
                (first, last), lead = spans[at], b"" if key == name else new_keys[key]
                break
        if lead:
            first = last = data.rindex(b"}", first, last)
        yield first, last, lead + value
