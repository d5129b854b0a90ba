"""Arrow and Feather files, and anything in memory that speaks Arrow."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa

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
        columns = [batch.column(i) for i in request.find(batch.schema.names)]
        yield from read_arrays(columns, request)


def read_arrays(columns: Sequence[Any], request: Request) -> Iterator[RawChunk]:
    """Reads an array of texts, and an array or a list for each of `request.columns`."""
    count = len(columns[0])
    step = max(1, rows.CHUNK_BYTES // (columns[0].nbytes // max(count, 1) + 32))
    for start in range(0, count, step):
        texts, *others = (_plain(column[start : start + step]) for column in columns)
        cells = dict(zip(request.columns, map(_cells, others), strict=True))
        yield RawChunk(_texts(texts, request.where), cells)


def _plain(array: Any) -> Any:
    """An array in one piece, with no dictionary and no views. A list stays as it is."""
    if isinstance(array, list):
        return array
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()  # A dictionary may list values that no row has.
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array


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
    if isinstance(array, list):
        return array
    if array.type not in _STRINGS and not pa.types.is_integer(array.type):
        return list(array.to_pylist())
    coded = array.dictionary_encode(null_encoding="encode")
    offsets = np.arange(len(array) + 1, dtype=np.int64)
    return Column(offsets, coded.indices.to_numpy(), coded.dictionary.to_pylist())
