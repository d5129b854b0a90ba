"""Runs of records that name their own fields, as JSON objects and dicts do."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from types import NoneType
from typing import Any

from pyaan.data.request import RawChunk, Request, header_key, matching_columns
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, quoted, warn


def read_records(batches: Iterable[list[Any]], request: Request) -> Iterator[RawChunk]:
    """A record is a mapping or a bare text. It may lack a field, but some record must have it."""
    present: dict[Any, None] = {}
    textless = 0
    for records in batches:
        if not records:
            continue
        if set(map(type, records)) != {dict}:
            records = [_as_mapping(record, request) for record in records]
        present.update(dict.fromkeys(chain.from_iterable(records)))
        fields = list(present)
        if not matching_columns(fields, request.text):
            raise request.missing(fields, request.text)
        columns = [_field(records, fields, name) for name in request.names]
        if NoneType in set(map(type, columns[0])):
            names = {field for field in fields if header_key(field) == header_key(request.text)}
            textless += sum(map(names.isdisjoint, records))
        yield request.chunk(columns)
    if textless:
        warn(
            f"{request.where} has {counted(textless, 'record')} without the field {request.text!r}, read as empty texts"
        )
    for name in request.columns:
        if present and not matching_columns(list(present), name):
            raise request.missing(present, name)


def _as_mapping(record: object, request: Request) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, str | None):
        return {request.text: record}
    raise DataError(f"{request.where}: expected a text or an object with named fields, not {quoted(record)}")


def _field(records: list[Any], fields: list[Any], name: str) -> list[Any]:
    cells = [record.get(name) for record in records]
    others = [field for field in fields if field != name]
    for index in matching_columns(others, name):
        cells = [
            cell if cell is not None or name in record else record.get(others[index])
            for cell, record in zip(cells, records, strict=True)
        ]
    return cells
