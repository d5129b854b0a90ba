"""fastText's format and plain lines: one text a line."""

import re
from collections.abc import Iterator

from pyaan import _core
from pyaan.data.columns import Column
from pyaan.data.decoding import Block
from pyaan.data.names import header_key
from pyaan.data.readers.layout import advice_if_table
from pyaan.data.request import Cells, RawChunk, Request
from pyaan.errors import DataError, MissingColumnError
from pyaan.runtime.messages import quoted, warn


def read(blocks: Iterator[Block], request: Request) -> Iterator[RawChunk]:
    """Words that start with the label prefix, if there is one, leave the text and form the column "label"."""
    where, label_prefix = request.where, request.label_prefix
    lines = labels = 0
    head = b""
    for block in blocks:
        head = head or bytes(block.data[: 1 << 14])
        _check_columns(request, head)
        starts, ends, offsets, codes, values = _core.scan_lines(block.data, label_prefix)
        texts = _core.Texts(block.data, starts, ends)
        cells: dict[str | int, Cells] = {
            name: [value] * len(texts) for name, value in request.partition.items()
        }
        for name in request.columns:
            cells[name] = Column(offsets, codes, values) if header_key(name) == "label" else texts.tolist()
        if labels or len(codes):  # As in a table, the file's own labels win over its folder's.
            cells |= {name: Column(offsets, codes, values) for name in cells if header_key(name) == "label"}
        if not labels and request.labels:
            _warn_of_glued_words(values, request)
        lines, labels = lines + len(starts), labels + len(codes)
        yield RawChunk(texts, cells, request.labels, whole_labels=True)
    if lines and not labels and "label" in map(header_key, request.columns):
        raise DataError(
            f"{where} has no labels: it has no header that names a column {request.texts[0]!r}, and "
            f"no line in fastText's format, as in '{label_prefix or '__label__'}good Great food'"
            + advice_if_table(head, request)
        )


def _check_columns(request: Request, head: bytes) -> None:
    for name in request.columns:
        if header_key(name) not in (header_key(request.texts[0]), "label"):
            raise MissingColumnError(
                f"{request.where} has no column {name!r}: it was read as one text a line, which gives "
                "only 'text' and 'label'. If it is a table, give its format" + advice_if_table(head, request)
            )


def _warn_of_glued_words(labels: list[str], request: Request) -> None:
    glued = [label for label in labels if re.search("[,;|]", label)]
    if len(glued) > len(labels) / 2 and not request.label_separator:
        warn(
            f"{request.where} has labels such as {quoted(glued[0])}: in fastText's format only a space or a tab "
            "ends a label. For a table give the columns by number, as in text=1, label=0, and for several "
            "labels in one word give label_separator"
        )
