"""JSON Lines, JSON, and other runs of records that name their own fields."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from types import NoneType
from typing import Any

from pyaan.data.decoding import Block
from pyaan.data.request import (
    RawChunk,
    Request,
    header_key,
    make_chunk,
    matching_columns,
    missing_column,
    rows_per_chunk,
)
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, quoted, warn

# Unlike Arrow's, this parser leaves each value its own type and spelling.
_DECODER = json.JSONDecoder(strict=False)
_GAP = re.compile(r"[\s\ufeff\x1e]*")


def read_records(batches: Iterable[list[Any]], request: Request, where: str) -> Iterator[RawChunk]:
    """A record is a mapping or a bare text. It may lack a field, but some record must have it."""
    present: dict[Any, None] = {}
    textless = 0
    for records in batches:
        if not records:
            continue
        if set(map(type, records)) != {dict}:
            records = [_as_mapping(record, request.text, where) for record in records]
        present.update(dict.fromkeys(chain.from_iterable(records)))
        fields = list(present)
        if not matching_columns(fields, request.text):
            raise missing_column(fields, request.text, where)
        columns = [_field(records, fields, name) for name in request.names]
        if NoneType in set(map(type, columns[0])):
            names = {field for field in fields if header_key(field) == header_key(request.text)}
            textless += sum(map(names.isdisjoint, records))
        yield make_chunk(request, columns, where)
    if textless:
        warn(
            f"{where} has {counted(textless, 'record')} without the field {request.text!r}, read as empty texts"
        )
    for name in request.columns:
        if present and not matching_columns(list(present), name):
            raise missing_column(present, name, where)


def _as_mapping(record: object, text: str, where: str) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, str | None):
        return {text: record}
    raise DataError(f"{where}: expected a text or an object with named fields, not {quoted(record)}")


def _field(records: list[Any], fields: list[Any], name: str) -> list[Any]:
    cells = [record.get(name) for record in records]
    others = [field for field in fields if field != name]
    for index in matching_columns(others, name):
        cells = [
            cell if cell is not None or name in record else record.get(others[index])
            for cell, record in zip(cells, records, strict=True)
        ]
    return cells


def read_json(blocks: Iterable[Block], request: Request, where: str) -> Iterator[RawChunk]:
    """Streams JSON Lines. Any other JSON is one document, which is held in memory."""
    blocks = (block for block in blocks if not block.data.isspace())
    first = next(blocks, None)
    if first is None:
        return iter(())
    blocks = (block for block in chain([first], blocks))
    if _is_record_line(first.data, request):
        return read_records((_parse_lines(block, where) for block in blocks), request, where)
    text = b"".join(block.data for block in blocks).decode()
    values = parse_json(text, where, first.first_line)
    if len(values) > 1 and all(isinstance(row, list) and dict not in map(type, row) for row in values):
        values = [values]  # a row on each line
    records = [record for value in values for record in _records_in(value, request, where)]
    step = rows_per_chunk([str(record) for record in records[:: len(records) // 32 + 1]])
    batches = (records[start : start + step] for start in range(0, len(records), step))
    return read_records(batches, request, where)


def parse_json(text: str, where: str, first_line: int = 1) -> list[Any]:
    """The JSON values that follow one another in `text`."""
    values, position = [], _skip_gap(text, 0)
    while position < len(text):
        try:
            value, position = _DECODER.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise DataError(
                f"{where}, line {first_line + error.lineno - 1:,}, column {error.colno}: "
                f"not valid JSON ({error.msg.removesuffix(' at')})"
            ) from None
        except (RecursionError, ValueError) as error:
            line = first_line + text.count("\n", 0, position)
            raise DataError(f"{where}, line {line:,}: cannot read this JSON ({error})") from None
        values.append(value)
        position = _skip_gap(text, position)
    return values


def _skip_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _parse_lines(block: Block, where: str) -> list[Any]:
    records, decode = [], _DECODER.raw_decode
    for number, line in enumerate(block.lines(), block.first_line):
        try:
            record, end = decode(line)
            if end == len(line) or line[end:].isspace():
                records.append(record)
                continue
        except (ValueError, RecursionError):
            pass
        records += parse_json(line.rstrip().removesuffix(","), where, number)
    return records


def _is_record_line(data: bytearray, request: Request) -> bool:
    line = re.match(rb'\s*([{"].*)', data)
    if not line:
        return False
    try:
        value = _DECODER.raw_decode(line[1].decode())[0]
    except (ValueError, RecursionError):
        return False
    has_more_lines = bool(re.compile(rb"\S").search(data, line.end()))
    return has_more_lines or _records_in(value, request, "JSON") == [value]


def _records_in(value: Any, request: Request, where: str) -> Sequence[Any]:
    """Finds the records in the usual layouts, including those of pandas' `to_json`."""
    if isinstance(value, list):
        if value and all(isinstance(row, list) for row in value):
            return [dict(zip(map(str, value[0]), row, strict=False)) for row in value[1:]]
        return value
    if not isinstance(value, dict):
        return [value]
    fields = list(value)
    if matches := matching_columns(fields, request.text):
        texts = value[fields[matches[0]]]
        return _transpose(value, texts, where) if isinstance(texts, list | dict) else [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _records_in([value["columns"], *value["data"]], request, where)
    tables = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:
        return tables[0]
    rows = list(value.values())
    if rows and all(isinstance(row, dict) for row in rows):
        return rows if matching_columns(list(rows[0]), request.text) else [value]
    return [value]


def _transpose(table: dict[str, Any], texts: Any, where: str) -> list[dict[str, Any]]:
    columns = {name: cells for name, cells in table.items() if isinstance(cells, type(texts))}
    if isinstance(texts, dict):
        return [{name: cells.get(row) for name, cells in columns.items()} for row in texts]
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} {len(cells):,}" for name, cells in columns.items())
        raise DataError(f"{where} has columns of different lengths: {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
