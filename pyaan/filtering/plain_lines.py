"""One text a line. As everywhere, labels in fastText's format are no part of it."""

from collections.abc import Iterator

import numpy as np

from pyaan import _core
from pyaan.data.request import Request
from pyaan.errors import DataError
from pyaan.filtering.score_filter import ScoreFilter
from pyaan.filtering.text_file import TextFile


def sift(file: TextFile, request: Request, score_filter: ScoreFilter) -> Iterator[bytes]:
    if score_filter.rule.add:
        raise DataError(f"{file.name} holds one text a line, so --add has no place for the score")
    for lines in file.blocks():
        for line in lines.undecodable:
            score_filter.reject(file.undecodable(lines.first + line))
        data = bytearray(lines.data)  # Scanning takes the labels out of it.
        starts, ends, *_ = _core.scan_lines(data, request.label_prefix)
        good = np.delete(np.arange(len(starts)), lines.undecodable)
        kept, _ = score_filter.keep(_core.Texts(data, starts[good], ends[good]))
        yield b"".join(lines.chosen(good[kept]))
