"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet

from pyaan.data.readers.arrow import read_batches, reporting_damage
from pyaan.data.request import RawChunk, Request


def read(file: Any, request: Request) -> Iterator[RawChunk]:
    with reporting_damage(request.where, "Parquet"):
        table = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        wanted = request.select(table.schema_arrow.names)
        yield from read_batches(table.iter_batches(batch_size=8192, columns=wanted), request)
