"""Runs of records that name their own fields, as JSON objects and dicts do."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from types import NoneType
from typing import Any

from pyaan.data.names import ABSENT, fields_of
from pyaan.data.request import RawChunk, Request
from pyaan.errors import DataError
from pyaan.runtime.messages import counted, listed, quoted, warn


def read_records(batches: Iterable[list[Any]], request: Request) -> Iterator[RawChunk]:
    """A record is a mapping or a bare text. It may lack a field, but some record must have it."""
    textless, is_first = 0, True
    for records in filter(None, batches):
        if is_first:
            request, is_first = chosen_for(records, request), False
        if set(map(type, records)) != {dict}:
            records = [_as_mapping(record, request) for record in records]
        columns = [request.fields(records, name, name) for name in request.names]
        if NoneType in set(map(type, columns[0])):
            texts = zip(*(fields_of(records, name) for name in request.texts), strict=True)
            textless += sum(all(cell is ABSENT for cell in cells) for cells in texts)
        yield request.chunk_of_fields(columns)
    if textless:
        warn(
            f"{request.where} has {counted(textless, 'record')} without the field {listed(request.texts)}, "
            "read as empty texts"
        )


def chosen_for(records: list[Any], request: Request) -> Request:
    if isinstance(records[0], str | None):
        request = replace(request, usual_texts=())
    names = (
        [*request.sought, *request.partition]
        if request.usual_texts or request.usual_labels or request.partition
        else []
    )
    return request.chosen([name for name in names if any(c is not ABSENT for c in fields_of(records, name))])


def _as_mapping(record: object, request: Request) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, str | None):
        return dict.fromkeys(request.texts) | {request.texts[0]: record}
    if isinstance(record, list | tuple) and request.by_number:
        return dict(enumerate(record))
    raise DataError(f"{request.where}: expected a text or an object with named fields, not {quoted(record)}")
