"""fastText's format and plain lines: one text a line."""

import re
from collections.abc import Iterator

from pyaan import _core
from pyaan.data.columns import Cells, Column
from pyaan.data.decoding import Block
from pyaan.data.names import header_key
from pyaan.data.readers.csv import advice_if_table
from pyaan.data.request import Request
from pyaan.data.table import Table
from pyaan.errors import MissingColumnError
from pyaan.runtime.messages import quoted, warn

_SPACE_ADVICE = ". If each line is a label, a space and a text, give the delimiter ' ' with text=1, label=0"


def read(blocks: Iterator[Block], request: Request) -> Iterator[Table]:
    """Words that start with the label prefix, if there is one, leave the text and form the column "label"."""
    keys = {header_key(name): name for name in request.columns}
    lacking = [name for key, name in keys.items() if key not in (header_key(request.texts[0]), "label")]
    first, has_labels, prefix = None, False, request.label_prefix
    for block in blocks:
        first = first or block._replace(data=block.data[: 1 << 14])
        if lacking:
            raise MissingColumnError(
                f"{request.where} has no column {lacking[0]!r}: it was read as one text a line, which gives "
                "only 'text' and 'label'. If it is a table, give its format" + advice_if_table(first, request)
            )
        starts, ends, offsets, codes, spelt = _core.scan_lines(block.data, prefix, block.line_end)
        labels = [label.encode(errors="surrogateescape").decode(errors="replace") for label in spelt]
        if not has_labels and request.label.names:
            _warn_of_glued_words(labels, request)
        has_labels = has_labels or bool(labels)
        yield _table(_core.Texts(block.data, starts, ends), Column(offsets, codes, labels), request)
    if first and not has_labels and "label" in keys:
        raise MissingColumnError(
            f"{request.where} has no labels: it has no header that names a column {request.texts[0]!r}, and "
            f"no line in fastText's format, as in '{prefix or '__label__'}good Great food'"
            + (advice_if_table(first, request) or _SPACE_ADVICE)
        )


def _table(texts: _core.Texts, labels: Column, request: Request) -> Table:
    header = [request.texts[0], "label", *request.texts[1:]]
    columns: list[Cells] = [texts, labels, *([""] * len(texts) for _ in header[2:])]
    return Table(header, len(texts), lambda i, _: columns[i], are_records=True, whole_labels=True)


def _warn_of_glued_words(labels: list[str], request: Request) -> None:
    glued = [label for label in labels if re.search("[,;|].", label)]
    if len(glued) > len(labels) / 2 and not request.label_separator:
        warn(
            f"{request.where} has labels such as {quoted(glued[0])}: in fastText's format only a space or a tab "
            "ends a label. For a table give the columns by number, as in text=1, label=0, and for several "
            "labels in one word give label_separator"
        )
