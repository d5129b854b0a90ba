"""Parquet files."""

from collections.abc import Iterator
from typing import Any

import pyarrow.parquet

from pyaan.data.readers.arrow import read_batches, reporting_damage
from pyaan.data.request import Request
from pyaan.data.table import Table


def read(file: Any, request: Request) -> Iterator[Table]:
    with reporting_damage(request.where, "Parquet"):
        source = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        schema = source.schema_arrow
        wanted = list(dict.fromkeys(schema.names[i] for i in request.wanted(schema.names)))
        yield from read_batches(source.iter_batches(batch_size=8192, columns=wanted), request, schema)
