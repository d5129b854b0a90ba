"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet

from pyaan.data.readers.arrow import read_arrays, reporting_damage, without_placeholders
from pyaan.data.request import RawChunk, Request


def read(file: Any, request: Request) -> Iterator[RawChunk]:
    with reporting_damage(request.where, "Parquet"):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        header = table.schema_arrow.names
        request = request.fitted(header)
        wanted = list(dict.fromkeys(header[place.column] for place in request.places))
        for batch in table.iter_batches(batch_size=8192, columns=wanted):
            batch = without_placeholders(batch, table.schema_arrow)
            yield from read_arrays([batch.column(header[place.column]) for place in request.places], request)
