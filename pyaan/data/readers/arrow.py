"""Parquet and Feather files, and anything in memory that speaks Arrow."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from pyaan import _core
from pyaan.data import request as rows
from pyaan.data.columns import Column
from pyaan.data.request import RawChunk, Request, find_columns, to_texts
from pyaan.errors import DataError, PyaanError


def read_arrow_file(file: Any, request: Request, where: str, *, parquet: bool) -> Iterator[RawChunk]:
    try:
        batches = _parquet_batches(file, request, where) if parquet else _ipc_batches(file)
        yield from read_batches(batches, request, where)
    except PyaanError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        kind = "Parquet" if parquet else "Arrow"
        raise DataError(f"{where} is not a whole {kind} file: {error}") from error


def _parquet_batches(file: Any, request: Request, where: str) -> Iterable[Any]:
    import pyarrow.parquet

    table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    header = table.schema_arrow.names
    wanted = {header[i]: None for i in find_columns(header, request.names, where)}
    yield from table.iter_batches(batch_size=8192, columns=list(wanted))


def _ipc_batches(file: Any) -> Iterable[Any]:
    is_stream = file.read(6) != b"ARROW1"
    file.seek(0)
    if is_stream:
        yield from pa.ipc.open_stream(file)
    else:
        reader = pa.ipc.open_file(file)
        yield from map(reader.get_batch, range(reader.num_record_batches))


def read_batches(batches: Iterable[Any], request: Request, where: str) -> Iterator[RawChunk]:
    """Reads record batches or tables."""
    for batch in batches:
        columns = [batch.column(i) for i in find_columns(batch.schema.names, request.names, where)]
        yield from read_arrays(columns, request, where)


def read_arrays(columns: Sequence[Any], request: Request, where: str) -> Iterator[RawChunk]:
    """Reads one array for each of `request.names`."""
    count = len(columns[0])
    step = max(1, rows.CHUNK_BYTES // (columns[0].nbytes // max(count, 1) + 32))
    for start in range(0, count, step):
        texts, *others = (_contiguous(column.slice(start, step)) for column in columns)
        cells = dict(zip(request.columns, map(_cells, others), strict=True))
        yield RawChunk(arrow_texts(texts, where), cells)


def arrow_texts(array: Any, where: str) -> _core.Texts:
    """Texts that point into the array's own memory."""
    array = _contiguous(array)
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if not _is_string(array.type):
        return to_texts(array.to_pylist(), where)
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    _, offset_buffer, data = array.buffers()
    if data is None or not len(array):
        return _core.Texts([""] * len(array))
    width = np.int32 if pa.types.is_string(array.type) else np.int64
    offsets = np.frombuffer(offset_buffer, width, len(array) + 1, array.offset * width().itemsize)
    starts, ends = offsets[:-1].astype(np.int64), offsets[1:].astype(np.int64)
    if array.null_count:
        ends = np.where(array.is_null().to_numpy(zero_copy_only=False), starts, ends)
    return _core.Texts(np.frombuffer(data, np.uint8), starts, ends)


def _is_string(kind: Any) -> bool:
    checks = (pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view)
    return any(check(kind) for check in checks)


def _contiguous(array: Any) -> Any:
    if not isinstance(array, pa.ChunkedArray):
        return array
    return array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()


def _cells(array: Any) -> Sequence[Any] | Column:
    """Flat columns are coded by Arrow, so that Python sees each distinct value once."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()  # A dictionary may list values that no row has.
    if pa.types.is_string_view(array.type):
        array = array.cast(pa.large_string())
    if not (_is_string(array.type) or pa.types.is_integer(array.type)):
        return list(array.to_pylist())
    coded = array.dictionary_encode(null_encoding="encode")
    offsets = np.arange(len(array) + 1, dtype=np.int64)
    return Column(offsets, coded.indices.to_numpy(), coded.dictionary.to_pylist())
