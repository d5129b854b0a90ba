"""Arrow and Feather files, and anything in memory that speaks Arrow."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyaan import _core
from pyaan.data import request as rows
from pyaan.data.columns import Column
from pyaan.data.request import RawChunk, Request, to_texts
from pyaan.errors import DataError

_STRINGS = (pa.string(), pa.large_string())


def read(file: Any, request: Request) -> Iterator[RawChunk]:
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    with reporting_damage(request.where, "Arrow"):
        reader = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
        batches = reader if is_stream else map(reader.get_batch, range(reader.num_record_batches))
        yield from read_batches(batches, request)


@contextmanager
def reporting_damage(where: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{where} is not a whole {kind} file: {error}") from error


def read_batches(batches: Iterable[Any], request: Request) -> Iterator[RawChunk]:
    """Reads record batches or tables."""
    for batch in batches:
        fitted, batch = request.fitted(batch.schema.names), without_placeholders(batch, batch.schema)
        yield from read_arrays([batch.column(place.column) for place in fitted.places], fitted)


def without_placeholders(batch: Any, schema: Any) -> Any:
    """Hugging Face describes its columns in the schema, and marks an unlabelled row by a ClassLabel of -1."""
    try:
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        labels = [
            n for n, kind in features.items() if isinstance(kind, dict) and kind.get("_type") == "ClassLabel"
        ]
    except (TypeError, LookupError, ValueError, AttributeError):
        return batch
    for place, name in enumerate(batch.schema.names):
        if name in labels and pa.types.is_integer(batch.column(place).type):
            known = pc.greater_equal(batch.column(place), 0)
            batch = batch.set_column(place, name, pc.if_else(known, batch.column(place), None))
    return batch


def read_arrays(columns: Sequence[Any], request: Request) -> Iterator[RawChunk]:
    """Reads an array or a list for each of a fitted request's places."""
    count = len(columns[0])
    size = sum(getattr(column, "nbytes", 0) for column in columns[: len(request.texts)])
    step = max(1, rows.CHUNK_BYTES // (size // max(count, 1) + 32))
    for start in range(0, count, step):
        parts: list[Any] = []
        for index, (column, place) in enumerate(zip(columns, request.places, strict=True)):
            array = _plain(column[start : start + step])
            if isinstance(array, list) or place.inner:
                parts.append(_as_list(array))
            else:
                parts.append(_texts(array, request.where) if index < len(request.texts) else _cells(array))
        yield request.chunk(parts)


def _plain(array: Any) -> Any:
    """An array in one piece, with no dictionary and no views. A list stays as it is."""
    if isinstance(array, list):
        return array
    if isinstance(array, pa.ChunkedArray):
        pieces = [_plain(piece) for piece in array.chunks]
        return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)
    if pa.types.is_dictionary(array.type):  # A dictionary may list values that no row has.
        return _plain(array.dictionary).take(array.indices)
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


def _as_list(array: Any) -> list[Any]:
    if isinstance(array, list):
        return array
    cells: list[Any] = array.to_pylist()
    return [pairs and dict(pairs) for pairs in cells] if pa.types.is_map(array.type) else cells


def _texts(array: Any, where: str) -> _core.Texts:
    """Texts that point into the array's own memory."""
    if array.type not in _STRINGS:
        return to_texts(array.to_pylist(), where)
    _, offset_buffer, data = array.buffers()
    if data is None or not len(array):
        return _core.Texts([""] * len(array))
    width = np.int32 if pa.types.is_string(array.type) else np.int64
    offsets = np.frombuffer(offset_buffer, width, len(array) + 1, array.offset * width().itemsize)
    starts, ends = offsets[:-1].astype(np.int64), offsets[1:].astype(np.int64)
    if array.null_count:
        ends = np.where(array.is_null().to_numpy(zero_copy_only=False), starts, ends)
    return _core.Texts(np.frombuffer(data, np.uint8), starts, ends)


def _cells(array: Any) -> Sequence[Any] | Column:
    """Flat columns are coded by Arrow, so that Python sees each distinct value once."""
    if array.type not in _STRINGS and not pa.types.is_integer(array.type):
        return _as_list(array)
    coded = array.dictionary_encode(null_encoding="encode")
    offsets = np.arange(len(array) + 1, dtype=np.int64)
    codes = np.frombuffer(coded.indices.buffers()[1], np.int32, len(array))  # `to_numpy` imports pandas.
    return Column(offsets, codes, coded.dictionary.to_pylist())
