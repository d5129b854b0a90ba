"""A file for each text, in a folder for each class."""

import os
from dataclasses import replace

from pyaan.data.archives import Opener, is_tar
from pyaan.data.decoding import checked, read_blocks
from pyaan.data.formats import binary_format, format_by_name, text_format
from pyaan.data.names import Name
from pyaan.data.paths import warn_of_left_out
from pyaan.data.readers.json import text_of
from pyaan.data.request import Request
from pyaan.data.streams import ByteStream
from pyaan.errors import DataError
from pyaan.runtime.messages import warn

_BLOCK_BYTES = 1 << 18
_MOST_LINES = 500  # Longer files may as well hold a text a line.
_ADVICE = "give the format 'documents' if each file is a text, or 'lines' if each line is"


def read(stream: ByteStream, request: Request) -> dict[Name, object]:
    blocks = checked(read_blocks(stream, request.encoding, _BLOCK_BYTES), stream.name, request.encoding)
    text = text_of(blocks).strip()
    if request.label_prefix and text.startswith(request.label_prefix):
        raise DataError(f"{stream.name} is in fastText's format, but the files beside it have no labels")
    return dict.fromkeys(request.texts) | {request.texts[0]: text, **request.partition}


def label_of(path: str) -> str:
    return os.path.basename(os.path.dirname(os.path.abspath(path)))


def lay_out(paths: list[str], opener: Opener, request: Request) -> tuple[list[str], Request, bool]:
    """The files to read, the request with their format, and whether their folders' names are their labels."""
    folders = [os.path.dirname(os.path.abspath(path)) for path in paths]
    root = os.path.commonpath(folders)
    inside = {path: folder for path, folder in zip(paths, folders, strict=True) if folder != root}
    samples = {folder: path for path, folder in reversed(inside.items())}
    is_candidate = len(samples) > 1 and not any("=" in folder[len(root) :] for folder in samples)
    if not is_candidate or request.format not in (None, "documents", "lines"):
        return paths, request, request.format == "documents"
    wants_labels = "label" in request.columns
    if not request.format:
        if any(map(format_by_name, inside)) or None in (lengths := _lengths(samples, opener, request)):
            return paths, request, False
        are_texts = len(inside) > len(samples) and min(filter(None, lengths), default=0) <= _MOST_LINES
        if wants_labels and not are_texts:
            raise DataError(f"{request.where}: no labels, but a folder for each class? Then {_ADVICE}")
        if not wants_labels:
            if are_texts:
                warn(f"{request.where}: each line is read as a text. To choose, {_ADVICE}")
            return paths, request, False
    if wants_labels and {os.path.dirname(folder) for folder in samples} != {root}:
        raise DataError(f"{root} has folders within folders: name the one that holds a folder for each class")
    if wants_labels:
        beside = [os.path.basename(path) for path in paths if path not in inside]
        warn_of_left_out(beside, root, "they are in no class's folder")
        paths = list(inside)
    return paths, replace(request, format=request.format or "documents"), True


def _lengths(samples: dict[str, str], opener: Opener, request: Request) -> list[int | None]:
    """The number of lines at the start of each, up to a None for the first that is more than plain text."""
    lengths: list[int | None] = []
    for path in samples.values():
        with opener(path) as stream:
            if is_tar(stream) or binary_format(stream):
                return [None]
            if first := next(read_blocks(stream, request.encoding, _BLOCK_BYTES), None):
                format = text_format(first, replace(request, where=stream.name))
                if format != "fasttext" or request.label_prefix in first.head:
                    return [None]
                lengths.append(first.head.count("\n"))
    return lengths
