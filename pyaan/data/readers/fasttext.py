"""fastText's format and plain lines: one text a line."""

from collections.abc import Iterator, Sequence
from typing import Any

from pyaan import _core
from pyaan.data.columns import Column
from pyaan.data.decoding import Block
from pyaan.data.request import RawChunk, Request, header_key
from pyaan.errors import DataError


def read(blocks: Iterator[Block], request: Request) -> Iterator[RawChunk]:
    """Words that start with the label prefix, if there is one, leave the text and form the column "label"."""
    where, label_prefix = request.where, request.label_prefix
    for name in request.columns:
        if header_key(name) not in (header_key(request.text), "label"):
            raise DataError(
                f"{where} has no column {name!r}: it was read as one text a line, which gives "
                "only 'text' and 'label'. If it is a table, give its format"
            )
    lines = labels = 0
    for block in blocks:
        starts, ends, offsets, codes, values = _core.scan_lines(block.data, label_prefix)
        texts = _core.Texts(block.data, starts, ends)
        cells: dict[str, Sequence[Any] | Column] = {
            name: Column(offsets, codes, values) if header_key(name) == "label" else texts.tolist()
            for name in request.columns
        }
        lines, labels = lines + len(starts), labels + len(codes)
        yield RawChunk(texts, cells)
    if lines and not labels and "label" in map(header_key, request.columns):
        raise DataError(
            f"{where} has no labels: it has no header that names a column {request.text!r}, and "
            f"no line in fastText's format, as in '{label_prefix or '__label__'}good Great food'"
        )
