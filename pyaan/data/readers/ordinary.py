"""Large CSV and JSON Lines files through Arrow's parsers, with no Python object per row.

Arrow reads odd input in its own way, or fails without naming the line. So each function here reads only as
long as the blocks are ordinary, and returns the rest for the careful reader.
"""

import codecs
from collections.abc import Generator, Iterator
from functools import reduce
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv, json

from pyaan.data.decoding import Block, count_lines
from pyaan.data.readers.arrow import read_arrays
from pyaan.data.readers.layout import Header
from pyaan.data.request import RawChunk, Request

Reading = Generator[RawChunk, None, Iterator[Block]]

_QUOTE, _CR, _LF = b'"\r\n'
_JSON_TYPES = {str: pa.string(), int: pa.int64()}


def read_csv(blocks: Iterator[Block], header: Header, request: Request) -> Reading:
    """The blocks start below the header."""
    unfinished = None  # a row whose quoted cell goes on in the next block
    for block in blocks:
        if unfinished:
            block = Block(unfinished.data + block.data, unfinished.first_line)
        end = _end_of_regular_rows(block.data, header.delimiter)
        columns = (
            _csv_columns(block.data[:end] if end < len(block.data) else block.data, header, request)
            if end
            else None
        )
        if columns is None:
            return chain([block], blocks)
        yield from read_arrays(columns, request)
        rest = block.data[end:]
        unfinished = (
            Block(rest, block.first_line + count_lines(block.data) - count_lines(rest)) if rest else None
        )
    return iter([unfinished] if unfinished else [])


def _end_of_regular_rows(data: bytearray, delimiter: str) -> int:
    """Where the last whole row ends, or 0 if a quote or a CR is not as RFC 4180 has it."""
    text = np.frombuffer(data, np.uint8)

    def neighbours_are(places: NDArray[np.intp], *allowed: int) -> bool:
        return bool(np.isin(text[places[(places >= 0) & (places < len(text))]], allowed).all())

    quotes, edges = np.flatnonzero(text == _QUOTE), (ord(delimiter), _QUOTE, _LF)
    if not (
        neighbours_are(quotes[::2] - 1, *edges)
        and neighbours_are(quotes[1::2] + 1, *edges, _CR)
        and (_CR not in data or neighbours_are(np.flatnonzero(text == _CR) + 1, _LF))
    ):
        return 0
    if len(quotes) % 2 == 0:
        return len(data)
    ends = np.flatnonzero(text == _LF)
    return int(ends[np.searchsorted(quotes, ends) % 2 == 0].max(initial=-1)) + 1


def _csv_columns(data: bytearray, header: Header, request: Request) -> list[Any] | None:
    names = [str(index) for index in range(len(header.cells))]
    wanted = [names[place.column] for place in request.places]
    strings = dict.fromkeys([*wanted, names[-1]], pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data), column_names=names),
            csv.ParseOptions(delimiter=header.delimiter, newlines_in_values=True),
            csv.ConvertOptions(column_types=strings, include_columns=list(strings), check_utf8=False),
        )
    except pa.ArrowException:
        return None
    # Patterns, because to make an Arrow value from a Python one imports pandas.
    blank = (pc.or_(pc.utf8_is_space(column), pc.match_like(column, "")) for column in table.columns)
    as_in_header = pc.match_like(table[names[-1]], str(header.cells[-1]).replace("\\", "_"))
    is_odd = (
        data.startswith(codecs.BOM_UTF8)
        or pc.any(pc.or_(reduce(pc.and_, blank), as_in_header)).as_py()
        or (header.delimiter == "\t" and len(table) < count_lines(data))  # Stray quotes may have joined rows.
    )
    return None if is_odd else [table[name] for name in wanted]


def read_json_lines(blocks: Iterator[Block], sample: list[dict[Any, Any]], request: Request) -> Reading:
    """Every record must have the fields that the sample's have, under the very names and of the same types."""
    kinds = {name: {_json_type(record.get(name)) for record in sample} for name in request.names}
    if any(len(found) > 1 or None in found for found in kinds.values()):
        return blocks
    schema = pa.schema({name: found.pop() for name, found in kinds.items()})
    fitted = request.fitted(schema.names)
    options = json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
    for block in blocks:
        data = block.data
        try:
            whole = json.ReadOptions(use_threads=False, block_size=len(data))
            table = json.read_json(pa.BufferReader(data), whole, options) if data.startswith(b"{") else None
            if table:
                table.validate(full=True)  # An escape can spell half of a character.
        except pa.ArrowException:
            table = None
        lines = count_lines(data) + (data[-1] != _LF)
        if not table or len(table) != lines or any(column.null_count for column in table.columns):
            return chain([block], blocks)
        request.instead.update(dict.fromkeys(request.names))
        yield from read_arrays([table.column(place.column) for place in fitted.places], fitted)
    return blocks


def _json_type(value: Any) -> Any:
    """None for a value that Arrow would not give back as it was."""
    if not isinstance(value, list):
        return _JSON_TYPES.get(type(value))
    kind = _JSON_TYPES.get(type(value[0]) if value else str)
    return kind and pa.list_(kind)
