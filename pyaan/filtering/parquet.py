"""Parquet files, with their schema and each column's compression."""

from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from pyaan.data.readers.arrow import read_batches, reporting_damage
from pyaan.data.request import Request
from pyaan.data.selection import Selector
from pyaan.errors import DataError
from pyaan.filtering.score_filter import ScoreFilter

_BATCH_BYTES, _ROW_GROUP_BYTES = 4 << 20, 64 << 20
_CODECS = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # where the writer's name is another


def sift(file: Any, output: Any, request: Request, score_filter: ScoreFilter) -> None:
    with reporting_damage(request.where, "Parquet"):
        source = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    schema, add = source.schema_arrow, score_filter.rule.add
    if add in (schema.names[i] for i in request.wanted(schema.names)):
        raise DataError(f"--add {add} would replace the texts of {request.where}")
    if add:
        place, field = schema.get_field_index(add), pa.field(add, pa.float64())
        schema = schema.append(field) if place < 0 else schema.set(place, field)
    with pq.ParquetWriter(output, schema, compression=_compression(source.metadata, add)) as writer:
        group: list[Any] = []
        for batch in _kept_batches(source, schema, request, score_filter):
            group.append(batch)
            if sum(batch.nbytes for batch in group) > _ROW_GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group))
                group.clear()
        if group:
            writer.write_table(pa.Table.from_batches(group))


def _kept_batches(source: Any, schema: Any, request: Request, score_filter: ScoreFilter) -> Any:
    about, selector = source.metadata, Selector(request)
    size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    # The size is of the encoded values, and repeated ones take little room there.
    rows = min(max(_BATCH_BYTES * about.num_rows // max(size, 1), 1), 8192)
    with reporting_damage(request.where, "Parquet"):
        for batch in source.iter_batches(rows, use_threads=False):
            start = 0
            for chunk in map(selector.select, read_batches([batch], request)):
                kept, scores = score_filter.keep(chunk.texts)
                columns = batch.take(kept + start).columns
                start += len(chunk.texts)
                if score_filter.rule.add:
                    place = schema.get_field_index(score_filter.rule.add)
                    columns[place : place + 1] = [pa.array(scores)]
                if len(kept):
                    yield pa.RecordBatch.from_arrays(columns, schema=schema)
    selector.finish()


def _compression(about: Any, added: str | None) -> dict[str, str] | str:
    if not about.num_row_groups:
        return "snappy"
    columns = map(about.row_group(0).column, range(about.num_columns))
    codecs = {
        column.path_in_schema: _CODECS.get(column.compression, column.compression) for column in columns
    }
    first = next(iter(codecs.values()))
    return first if len(set(codecs.values())) == 1 else {added or "": first} | codecs
