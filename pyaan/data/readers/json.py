"""JSON Lines, which the core scans, and JSON documents."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from pyaan import _core
from pyaan.data.columns import ABSENT, Cells, Column
from pyaan.data.decoding import Block
from pyaan.data.headers import read_rows
from pyaan.data.names import places_of
from pyaan.data.request import Request, read_records
from pyaan.data.table import Table
from pyaan.errors import DataError

_DECODER = json.JSONDecoder(strict=False)
_VALUE_START = re.compile(r"[^\s\ufeff]")


def read(blocks: Iterator[Block], request: Request) -> Iterator[Table]:
    """Streams JSON Lines. Any other JSON is one document, which is held in memory."""
    first = next(blocks)
    blocks, paths = chain([first], blocks), list(map(str, request.sought))
    if _starts_with_record(first, request):
        for block in blocks:
            lines = _core.JsonLines(block.data, block.line_end, paths, str(request.texts[0]))
            for start, end, line in lines.bad_lines():
                raise bad_line(block.data[start:end], request.where, block.first_line + line)
            yield table_of_lines(lines)
        return
    values = parse_json(text_of(blocks), request.where)
    if len(values) > 1 and all(isinstance(row, list) and dict not in map(type, row) for row in values):
        values = [values]  # a row on each line
    items = [item for value in values for item in _items_in(value, request)]
    yield from (read_rows if set(map(type, items)) == {list} else read_records)(items, request)


def table_of_lines(lines: _core.JsonLines) -> Table:
    def column(key: int, is_text: bool) -> Cells:
        if is_text and (texts := lines.strings(key)) is not None:
            return texts
        codes, spelt = _core.distinct(lines.values(key))
        try:
            values = _DECODER.decode(f"[{','.join(value or 'null' for value in spelt)}]")
        except ValueError as error:  # a number of thousands of digits
            raise DataError(f"cannot read the JSON field {lines.keys()[key]!r} ({error})") from None
        cells = [value if text else ABSENT for text, value in zip(spelt, values, strict=True)]
        return Column.of_codes(codes, cells)

    return Table(lines.keys(), len(lines.records()), column, are_records=True)


def bad_line(line: bytearray, where: str, number: int) -> DataError:
    try:
        parse_json(line.decode(errors="replace").rstrip(), where, number)
    except DataError as error:
        return error
    return DataError(f"{where}, line {number:,}: expected one JSON object, nested no more than 200 deep")


def looks_like_json(head: str) -> bool:
    if re.match(r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]', head):
        return True
    try:
        return isinstance(json.loads(head), dict | list) and "\n" in head.strip()
    except (ValueError, RecursionError):
        return False


def text_of(blocks: Iterator[Block]) -> str:
    return b"".join(block.data.replace(block.line_end, b"\n") for block in blocks).decode(errors="replace")


def parse_json(text: str, where: str, first_line: int = 1) -> list[Any]:
    """The JSON values that follow one another in `text`."""
    values, position = [], 0
    while start := _VALUE_START.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            place = f"{where}, line {first_line + error.lineno - 1:,}, column {error.colno}"
            raise DataError(f"{place}: not valid JSON ({error.msg.removesuffix(' at')})") from None
        except (RecursionError, ValueError) as error:
            line = first_line + text.count("\n", 0, start.start())
            raise DataError(f"{where}, line {line:,}: cannot read this JSON ({error})") from None
        values.append(value)
    return values


def _starts_with_record(block: Block, request: Request) -> bool:
    if not (line := re.match(rb'\s*([{"][^%b]*)\s*' % block.line_end, block.data)):
        return False
    try:
        value = _DECODER.raw_decode(line[1].decode(errors="replace"))[0]
    except (ValueError, RecursionError):
        return False
    return line.end() < len(block.data) or _items_in(value, request) == [value]


def _items_in(value: Any, request: Request) -> Sequence[Any]:
    """The records or the rows in the usual layouts, including those of pandas' `to_json`."""

    def texts_in(record: dict[str, Any]) -> list[Any]:
        keys, names = list(record), request.text.names + request.texts
        places = (place for name in names for place in places_of(keys, str(name)))
        return [None if place.inner else record[keys[place.column]] for place in places]

    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if texts := texts_in(value):
        is_column = isinstance(texts[0], list | dict)
        return _transpose(value, texts[0], request.where) if is_column else [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return [value["columns"], *value["data"]]
    rows = list(value.values())
    tables = [row for row in rows if isinstance(row, list) and row and isinstance(row[0], dict)]
    if len(tables) == 1:
        return tables[0]
    return rows if set(map(type, rows)) == {dict} and texts_in(rows[0]) else [value]


def _transpose(table: dict[str, Any], texts: Any, where: str) -> list[dict[str, Any]]:
    columns = {name: cells for name, cells in table.items() if isinstance(cells, type(texts))}
    if isinstance(texts, dict):
        return [{name: cells.get(row) for name, cells in columns.items()} for row in texts]
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} {len(cells):,}" for name, cells in columns.items())
        raise DataError(f"{where} has columns of different lengths: {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
