"""Files in fastText's format, read as fastText reads them: words and labels are bytes, whatever they spell."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Files
from pyaan.data.decoding import read_blocks
from pyaan.data.streams import open_stream
from pyaan.errors import DataError, FileError


class CannotOpenError(FileError, ValueError):
    """Scripts written for fastText catch a ValueError."""


class Lines(NamedTuple):
    texts: _core.Texts
    offsets: NDArray[np.int64]  # [texts + 1]: where each text's labels lie in `codes`
    codes: NDArray[np.int32]
    labels: list[bytes]  # by code, with their prefix


def read_lines(path: Any, label_prefix: str) -> Iterator[Lines]:
    try:
        for name in Files(path, label_prefix=label_prefix or "__label__").paths:
            with open_stream(name) as stream:
                for data, _, line_end in read_blocks(stream, None):
                    starts, ends, offsets, codes, labels = _core.scan_lines(data, label_prefix, line_end)
                    prefixed = [(label_prefix + label).encode(errors="surrogateescape") for label in labels]
                    yield Lines(_core.Texts(data, starts, ends), offsets, codes, prefixed)
    except FileError as error:
        raise CannotOpenError(str(error)) from error


def read_labelled(path: Any, label_prefix: str) -> Iterator[Lines]:
    if not label_prefix:
        raise DataError("the labels share no prefix, so a file's labels cannot be told from its words")
    any_lines = any_labels = False
    for lines in read_lines(path, label_prefix):
        any_lines, any_labels = True, any_labels or bool(lines.labels)
        yield lines
    if any_lines and not any_labels:
        raise DataError(f"{path} has no labels: no line is like '{label_prefix}good Great food'")
