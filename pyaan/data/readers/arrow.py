"""Parquet, Arrow and Feather files, and anything in memory that speaks Arrow."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pyaan import _core
from pyaan.data.columns import Cells, Column
from pyaan.data.request import Request
from pyaan.data.table import Table, tables_of_columns
from pyaan.errors import DataError

_STRINGS = (pa.string(), pa.large_string())


def read(file: Any, request: Request) -> Iterator[Table]:
    is_stream, schema = file.read(6) != b"ARROW1", None
    file.seek(0)
    with reporting_damage(request.where, str(request.format).title()):
        if request.format == "parquet":
            from pyarrow.parquet import ParquetFile

            source = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
            schema = source.schema_arrow
            wanted = list(dict.fromkeys(schema.names[i] for i in request.wanted(schema.names)))
            batches = source.iter_batches(batch_size=8192, columns=wanted)
        else:
            source = pa.ipc.open_stream(file) if is_stream else pa.ipc.open_file(file)
            batches = source if is_stream else map(source.get_batch, range(source.num_record_batches))
        yield from read_batches(batches, request, schema)


@contextmanager
def reporting_damage(where: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise DataError(f"{where} is not a whole {kind} file: {error}") from error


def read_batches(batches: Iterable[Any], request: Request, schema: Any = None) -> Iterator[Table]:
    """Reads record batches or tables. With a `schema`, they need hold only the wanted columns of it."""
    for batch in batches:
        whole = batch.schema if schema is None else schema
        header, names, class_labels = whole.names, batch.schema.names, _class_labels(whole)
        columns = {}
        for i in request.wanted(header):
            columns[i] = column = batch.column(i if names == header else names.index(header[i]))
            if header[i] in class_labels and pa.types.is_integer(column.type):
                columns[i] = pc.if_else(pc.greater_equal(column, 0), column, None)
        yield from tables_of_columns(header, columns, request.where, cells_of)


def _class_labels(schema: Any) -> list[str]:
    """Hugging Face describes its columns in the schema, and marks an unlabelled row by a ClassLabel of -1."""
    with suppress(TypeError, LookupError, ValueError, AttributeError):
        kinds = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return [n for n, kind in kinds.items() if "_type" in kind and kind["_type"] == "ClassLabel"]
    return []


def as_arrow(column: Any) -> Any:
    """A series of pandas or Polars, with no copy. A list stays as it is."""
    if isinstance(column, list | pa.Array | pa.ChunkedArray):
        return column
    return column.to_arrow() if hasattr(column, "to_arrow") else pa.array(column)


def cells_of(array: Any, is_text: bool) -> Cells:
    """Texts point into the array's own memory, and Python sees each other string once. A list stays as it is."""
    if isinstance(array, list):
        return array
    array = _plain(array)
    if array.type not in _STRINGS or not len(array):
        cells: list[Any] = array.to_pylist()
        return [pairs and dict(pairs) for pairs in cells] if pa.types.is_map(array.type) else cells
    if not is_text:
        coded = array.dictionary_encode(null_encoding="encode")
        codes = np.frombuffer(coded.indices.buffers()[1], np.int32, len(array))  # `to_numpy` imports pandas.
        return Column.of_codes(codes, coded.dictionary.to_pylist())
    _, offset_buffer, data = array.buffers()
    width = np.int32 if pa.types.is_string(array.type) else np.int64
    offsets = np.frombuffer(offset_buffer, width, len(array) + 1, array.offset * width().itemsize)
    starts, ends = offsets[:-1].astype(np.int64), offsets[1:].astype(np.int64)
    if array.null_count:
        ends = np.where(array.is_null().to_numpy(zero_copy_only=False), starts, ends)
    return _core.Texts(np.frombuffer(data or b"", np.uint8), starts, ends)


def _plain(array: Any) -> Any:
    """An array in one piece, with no dictionary and no views."""
    if isinstance(array, pa.ChunkedArray):
        pieces = [_plain(piece) for piece in array.chunks] or [pa.nulls(0)]
        return pieces[0] if len(pieces) == 1 else pa.concat_arrays(pieces)
    if pa.types.is_dictionary(array.type):  # A dictionary may list values that no row has.
        return _plain(array.dictionary).take(array.indices)
    return array.cast(pa.large_string()) if pa.types.is_string_view(array.type) else array
