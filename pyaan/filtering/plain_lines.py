"""One text a line. As everywhere, labels in fastText's format are no part of it."""

from collections.abc import Iterator

import numpy as np

from pyaan import _core
from pyaan.data.decoding import Block
from pyaan.data.request import Request
from pyaan.errors import DataError
from pyaan.filtering.chain import Chain
from pyaan.filtering.records import Records


def sift(blocks: Iterator[Block], request: Request, chain: Chain) -> Iterator[bytes]:
    if chain.job.added:
        raise DataError(
            f"{request.where} holds one text a line, which has no place for the score or the label"
        )
    if request.columns:
        raise DataError(
            f"{request.where} holds one text a line, and no field {request.columns[0]!r} for --per"
        )
    for block in blocks:
        bounds = _core.split_lines(block.data, block.line_end)
        records = Records(block, np.column_stack([bounds[:-1], bounds[1:], np.arange(len(bounds) - 1)]))
        good = chain.without(records.undecodable(request), len(records.spans))
        data = bytearray(block.data)  # Scanning takes the labels out of it.
        starts, ends, *_ = _core.scan_lines(data, request.label_prefix, block.line_end)
        fields = {name: [request.partition[name]] * len(starts) for name in request.others}
        yield b"".join(records.stored(chain.keep(_core.Texts(data, starts, ends), fields, good).rows))
