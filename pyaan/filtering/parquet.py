"""Parquet files, with their schema and each column's compression."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pyaan.data.readers.arrow import cells_of, reporting_damage
from pyaan.data.request import Request
from pyaan.data.selection import Selector
from pyaan.data.table import Table
from pyaan.filtering.chain import Chain
from pyaan.filtering.parquet_footer import Footer
from pyaan.filtering.parquet_metadata import index_to_write, with_fields

_BATCH_BYTES, _BATCH_ROWS, _ROW_GROUP_BYTES = 4 << 20, 2048, 64 << 20
_ARRAY_BYTES = 512  # what Arrow needs for one, however short


class _Sink(io.RawIOBase):
    """Lets the writer's last bytes, with its footer, be sent elsewhere."""

    def __init__(self, file: Any) -> None:
        self.file = file

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        return int(self.file.write(data))


def sift(file: Any, output: Any, request: Request, chain: Chain) -> None:
    with reporting_damage(request.where, "Parquet"):
        source, footer = _open(file)
    schema = source.schema_arrow
    places = chain.places(schema.names, request)
    fields = [pa.field(name, _type_of(dtype)) for name, dtype in chain.job.added.items()]
    index = index_to_write(footer.metadata, [*schema.names, *places], source.metadata.num_rows)
    if index:
        places[index[0]] = len(schema) + len(places.keys() - schema.names)
        fields.append(pa.field(index[0], pa.int64()))
    for field in fields:
        place = places[field.name]
        schema = schema.set(place, field) if place < len(schema) else schema.append(field)

    def kept_batches() -> Iterator[Any]:
        selector, start = Selector(request), 0
        for batch in _batches(source, request.where):
            chosen = selector.select(_table(batch))
            rows, added = chain.keep(chosen.texts, chosen.others, np.arange(len(batch)))
            if len(rows):
                added |= {index[0]: index[1].start + index[1].step * (start + rows)} if index else {}
                columns = batch.take(rows).columns
                for name, place in places.items():
                    columns[place : place + 1] = [_array(added[name])]
                yield pa.RecordBatch.from_arrays(columns, schema=schema)
            start += len(batch)
        selector.finish()

    end = _write(kept_batches(), schema, _compression(footer, schema), output)
    written, metadata = Footer(end), with_fields(footer.metadata, fields, index[0] if index else None)
    output.write(end.getvalue()[: written.start] + written.restored(footer, places.values(), metadata))


def _open(file: Any) -> tuple[Any, Footer]:
    """A column of categories stays one, since only its dictionary holds their order and the unused ones."""
    kinds = [kind for field in pq.ParquetFile(file).schema_arrow for kind in _leaf_types(field.type)]
    try:
        stored = (footer := Footer(file)).as_stored()
    except (ValueError, TypeError) as error:
        raise pa.ArrowInvalid("its footer is encrypted, or of an unknown form") from error
    source = pq.ParquetFile(
        file,
        metadata=pq.read_metadata(pa.BufferReader(stored)),
        read_dictionary=[leaf for leaf, kind in enumerate(kinds) if pa.types.is_dictionary(kind)],
        arrow_extensions_enabled=False,
        buffer_size=1 << 20,
        pre_buffer=False,
    )
    return source, footer


def _leaf_types(kind: Any) -> list[Any]:
    kind = getattr(kind, "storage_type", kind)
    return [leaf for i in range(kind.num_fields) for leaf in _leaf_types(kind.field(i).type)] or [kind]


def _batches(source: Any, where: str) -> Iterator[Any]:
    """Each is sized by the one before, since a file stores a repeated cell once and does not tell."""
    with reporting_damage(where, "Parquet"):
        for batch in source.iter_batches(8, use_threads=False):
            fitting = _BATCH_BYTES * len(batch) // max(_size(batch), 1)
            source.reader.set_batch_size(max(min(fitting, 4 * len(batch), _BATCH_ROWS), 1))
            yield batch


def _size(batch: Any) -> int:
    """Less its dictionaries, which do not grow with it."""
    return sum(getattr(column, "indices", column).nbytes + _ARRAY_BYTES for column in batch.columns)


def _table(batch: Any) -> Table:
    return Table(batch.schema.names, len(batch), lambda i, is_text: cells_of(batch.column(i), is_text))


def _type_of(dtype: np.dtype[Any]) -> Any:
    return pa.string() if dtype.hasobject else pa.from_numpy_dtype(dtype)


def _array(cells: Any) -> Any:
    return pa.array(list(map(str, cells)) if cells.dtype.hasobject else cells)


def _write(batches: Iterator[Any], schema: Any, compression: Any, output: Any) -> io.BytesIO:
    """Returns the end of the file, which it has not written."""
    sink, end = _Sink(output), io.BytesIO()
    with pq.ParquetWriter(
        pa.PythonFile(sink, "w"), schema, compression=compression, store_schema=False
    ) as writer:
        group: list[Any] = []
        size = 0
        for batch in batches:
            batch, new_bytes = _sharing_dictionaries(batch, group[-1] if group else batch)
            group.append(batch)
            if (size := size + _size(batch) + new_bytes) > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(pa.Table.from_batches(group))
        sink.file = end
    return end


def _sharing_dictionaries(batch: Any, last: Any) -> tuple[Any, int]:
    """The reader gives each batch its own copy. Also returns the size of those that differ from the last."""
    columns, new_bytes = batch.columns, 0
    for i, (column, earlier) in enumerate(zip(batch.columns, last.columns, strict=True)):
        if isinstance(column, pa.DictionaryArray) and column.dictionary.equals(earlier.dictionary):
            columns[i] = pa.DictionaryArray.from_arrays(column.indices, earlier.dictionary, safe=False)
        elif isinstance(column, pa.DictionaryArray):
            new_bytes += column.dictionary.nbytes
    return pa.RecordBatch.from_arrays(columns, schema=batch.schema), new_bytes


def _compression(original: Footer, schema: Any) -> dict[bytes, str]:
    """By the writer's own paths, which an empty file shows. A new column follows the first."""
    pq.write_metadata(schema, empty := io.BytesIO())
    codecs = original.codecs()
    first = next(iter(codecs.values()), "snappy")
    return {b".".join(path): codecs.get(path[0], first) for path, _ in Footer(empty).leaves()}
