"""One text a line. As everywhere, labels in fastText's format are no part of it."""

from collections.abc import Iterator

import numpy as np

from pyaan import _core
from pyaan.data.decoding import Block
from pyaan.data.request import Request
from pyaan.errors import DataError
from pyaan.filtering.records import Records
from pyaan.filtering.score_filter import ScoreFilter


def sift(blocks: Iterator[Block], request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    if score_filter.rule.add:
        raise DataError(f"{request.where} holds one text a line, so --add has no place for the score")
    for block in blocks:
        bounds = _core.split_lines(block.data, block.line_end)
        records = Records(block, np.column_stack([bounds[:-1], bounds[1:], np.arange(len(bounds) - 1)]))
        good = score_filter.without(records.undecodable(request), len(records.spans))
        data = bytearray(block.data)  # Scanning takes the labels out of it.
        starts, ends, *_ = _core.scan_lines(data, request.label_prefix, block.line_end)
        kept, _ = score_filter.keep(_core.Texts(data, starts[good], ends[good]))
        yield b"".join(records.stored(good[kept]))
