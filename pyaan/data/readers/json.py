"""JSON Lines and JSON."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from pyaan.data.decoding import Block
from pyaan.data.headers import HEADER_SEARCH_ROWS
from pyaan.data.names import ABSENT, fields_of, matching_columns, places_of
from pyaan.data.records import chosen_for, read_records
from pyaan.data.request import LARGE_BYTES, RawChunk, Request, rows_per_chunk
from pyaan.errors import DataError

# Unlike Arrow's, this parser leaves each value its own type and spelling.
_DECODER = json.JSONDecoder(strict=False)
_SAMPLE_BYTES = 1 << 14
_VALUE_START = re.compile(r"[^\s\ufeff]")


def read(blocks: Iterator[Block], request: Request) -> Iterator[RawChunk]:
    """Streams JSON Lines. Any other JSON is one document, which is held in memory."""
    blocks = (block for block in blocks if not block.data.isspace())
    first = next(blocks, None)
    if first is None:
        return iter(())
    blocks, where = chain([first], blocks), request.where
    if _is_record_line(first.data, request):
        return _read_lines(first, blocks, request)
    text = b"".join(block.data for block in blocks).decode()
    values = parse_json(text, where, first.first_line)
    if len(values) > 1 and all(isinstance(row, list) and dict not in map(type, row) for row in values):
        values = [values]  # a row on each line
    records = [record for value in values for record in _records_in(value, request)]
    step = rows_per_chunk([str(record) for record in records[:: len(records) // 32 + 1]])
    batches = (records[start : start + step] for start in range(0, len(records), step))
    return read_records(batches, request)


def _read_lines(first: Block, blocks: Iterator[Block], request: Request) -> Iterator[RawChunk]:
    """`blocks` start with `first`."""
    if len(first.data) >= LARGE_BYTES:
        from pyaan.data.readers.ordinary import read_json_lines

        head = first.data[: first.data.find(b"\n", _SAMPLE_BYTES) + 1]
        sample = _parse_lines(Block(head, first.first_line), request.where)
        if set(map(type, sample)) == {dict}:
            request = chosen_for(sample, request)
            blocks = yield from read_json_lines(blocks, sample, request)
    yield from read_records((_parse_lines(block, request.where) for block in blocks), request)


def looks_like_json(head: bytes) -> bool:
    if re.match(rb'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*"[^\n]*"\s*[,\]]', head):
        return True
    try:
        return isinstance(json.loads(head), dict | list) and b"\n" in head.strip()
    except (ValueError, RecursionError):
        return False


def parse_json(text: str, where: str, first_line: int = 1) -> list[Any]:
    """The JSON values that follow one another in `text`."""
    values, position = [], 0
    while start := _VALUE_START.search(text, position):
        try:
            value, position = _DECODER.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise DataError(
                f"{where}, line {first_line + error.lineno - 1:,}, column {error.colno}: "
                f"not valid JSON ({error.msg.removesuffix(' at')})"
            ) from None
        except (RecursionError, ValueError) as error:
            line = first_line + text.count("\n", 0, start.start())
            raise DataError(f"{where}, line {line:,}: cannot read this JSON ({error})") from None
        values.append(value)
    return values


def _parse_lines(block: Block, where: str) -> list[Any]:
    records, decode = [], _DECODER.raw_decode
    for number, line in enumerate(map(bytes.decode, io.BytesIO(block.data)), block.first_line):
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
    return has_more_lines or _records_in(value, request) == [value]


def _records_in(value: Any, request: Request) -> Sequence[Any]:
    """Finds the records in the usual layouts, including those of pandas' `to_json`."""
    if isinstance(value, list):
        if value and all(isinstance(row, list) for row in value):
            if request.is_headless(value[:HEADER_SEARCH_ROWS]):
                return value
            request.fitted(value[0], value[:HEADER_SEARCH_ROWS])
            return [dict(zip(map(str, value[0]), row, strict=False)) for row in value[1:]]
        return value
    if not isinstance(value, dict):
        return [value]
    fields = list(value)
    text = request.chosen(fields).texts[0]
    if matches := matching_columns(fields, text):
        texts = value[fields[matches[0]]]
        return _transpose(value, texts, request.where) if isinstance(texts, list | dict) else [value]
    if isinstance(text, str) and fields_of([value], text) != [ABSENT]:
        return [value]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        return _records_in([value["columns"], *value["data"]], request)
    tables = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(tables) == 1:
        return tables[0]
    rows = list(value.values())
    if rows and all(isinstance(row, dict) for row in rows):
        fields = list(rows[0])
        return rows if places_of(fields, request.chosen(fields).texts[0]) else [value]
    return [value]


def _transpose(table: dict[str, Any], texts: Any, where: str) -> list[dict[str, Any]]:
    columns = {name: cells for name, cells in table.items() if isinstance(cells, type(texts))}
    if isinstance(texts, dict):
        return [{name: cells.get(row) for name, cells in columns.items()} for row in texts]
    if len({len(cells) for cells in columns.values()}) > 1:
        lengths = ", ".join(f"{name!r} {len(cells):,}" for name, cells in columns.items())
        raise DataError(f"{where} has columns of different lengths: {lengths}")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
