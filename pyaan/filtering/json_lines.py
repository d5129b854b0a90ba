"""JSON Lines."""

import json
import re
from collections.abc import Iterator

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
from pyaan.filtering.records import Records
from pyaan.filtering.score_filter import ScoreFilter
from pyaan.runtime.messages import listed


def sift(blocks: Iterator[Block], request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    selector, add = Selector(request), score_filter.rule.add
    for block in blocks:
        if block.first_line == 1 and re.match(rb"\s*\[\s*\{", block.data):
            raise DataError(
                f"{request.where} holds a JSON array; filtering needs JSON Lines, with an object a line"
            )
        lines = _core.JsonLines(block.data, block.line_end, [*map(str, request.sought), add or ""], None)
        for start, end, line in lines.bad_lines().tolist():
            score_filter.reject(bad_line(block.data[start:end], request.where, block.first_line + line))
        table, records = table_of_lines(lines), Records(block, lines.records())
        names = selector.choose(table, "text", request.text)
        columns, faults = [table.cells(name, is_text=True) for name in names], records.undecodable(request)
        if not all(isinstance(cells, _core.Texts) for cells in columns):
            faults |= _without_text(columns, names, records, request)
            columns = [
                ["" if i in faults else c for i, c in enumerate(cell_list(cells))] for cells in columns
            ]
        good = score_filter.without(faults, table.size)
        kept, scores = score_filter.keep(joined_texts(columns, request.where).take(good))
        chosen = good[kept]
        yield b"".join(_with_scores(lines, records, chosen, add, scores) if add else records.stored(chosen))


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


def _with_scores(
    lines: _core.JsonLines, records: Records, chosen: NDArray[np.intp], name: str, scores: NDArray[np.float64]
) -> Iterator[bytes | bytearray]:
    """Every other byte stays. A field of that name gets the new value, and a new one goes as deep as it can."""
    data, keys = records.block.data, lines.keys()
    leading = sorted((key for key in keys if f"{name}.".startswith(f"{key}.")), key=len, reverse=True)
    places = [(key, lines.places(keys.index(key))[chosen].tolist()) for key in leading]
    new_keys = {key: json.dumps(name.removeprefix(f"{key}.")).encode() + b": " for key in leading}
    whole_key = json.dumps(name).encode() + b": "
    for at, ((start, end), score) in enumerate(
        zip(records.spans[chosen, :2].tolist(), scores.tolist(), strict=True)
    ):
        first, last, lead = start, end, whole_key
        for key, spans in places:
            if spans[at][1] and (key == name or data[spans[at][0]] == ord("{")):
                (first, last), lead = spans[at], b"" if key == name else new_keys[key]
                break
        if lead:
            first = last = data.rindex(b"}", first, last)
            lead = lead if data[start:first].rstrip().endswith(b"{") else b", " + lead
        yield from (data[start:first], b"%b%a" % (lead, score), data[last:end])
