"""The formats, and how a file's name and first bytes tell them apart."""

import os
import re
from typing import NamedTuple

from pyaan.data.decoding import ENCODING_ADVICE, Block
from pyaan.data.names import header_key
from pyaan.data.readers.csv import advice_if_table, looks_like_table
from pyaan.data.readers.json import looks_like_json
from pyaan.data.request import Request
from pyaan.data.streams import COMPRESSED_SUFFIXES, ByteStream
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted, warn


class Format(NamedTuple):
    reader: str  # a module in `readers`, imported on first use, with a function `read(content, request)`
    suffixes: tuple[str, ...] = ()
    # With magic numbers `content` is a seekable file, and without, blocks of text.
    magic: tuple[bytes, ...] = ()


FORMATS = {
    "fasttext": Format("fasttext"),
    "lines": Format("fasttext"),
    "documents": Format("documents"),
    "csv": Format("csv", (".csv",)),
    "tsv": Format("csv", (".tsv", ".tab")),
    "json": Format("json", (".json",)),
    "jsonl": Format("json", (".jsonl", ".ndjson")),
    "parquet": Format("arrow", (".parquet",), (b"PAR1\x15",)),
    "arrow": Format("arrow", (".feather",), (b"ARROW1\0", b"\xff\xff\xff\xff")),
    "excel": Format("excel", (".xlsx",), (b"PK\x03\x04",)),
}
_CONVERT = "; convert it to CSV or JSON Lines"
_OTHER_BINARIES = {
    rb'.{8}\{"__metadata__":\{"format":"pyaan"': "a pyaan model, not data",
    rb"\xba\x16\x4f\x2f": "a fastText model, not data",
    rb"\xd0\xcf\x11\xe0": "an old (.xls) or encrypted Office file; save it as .xlsx or CSV",
    rb"7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18": "a 7z, RAR or LZ4 archive; unpack it first",
    rb"\x1f\x8b": "compressed twice; unpack it once",
    rb"\x89PNG|\xff\xd8\xff|\x93NUMPY|\x89HDF": "an image, or a NumPy or HDF5 file",
    rb"%PDF-\d|SQLite format 3\0|Obj\x01|\x80[\x02-\x05]": f"a PDF, SQLite, Avro or pickle file{_CONVERT}",
}
_OTHER_TEXTS = {
    r"WARC/\d\.\d+\s*\n": f"a WARC or WET file{_CONVERT}",
    r"(?i)(%.*\n\s*)*@relation\s.*\n\s*(%.*\n\s*)*@attribute\s": f"an ARFF file{_CONVERT}",
    r"(?i)<\?xml\s|<!doctype\s": f"an XML or HTML file{_CONVERT}",
}


def suffix_of(path: str) -> str:
    """In lower case, and less that of its compression."""
    stem, suffix = os.path.splitext(path.lower())
    return os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix


def format_by_name(path: str) -> str | None:
    suffix = suffix_of(path)
    return next((name for name, format in FORMATS.items() if suffix in format.suffixes), None)


def binary_format(stream: ByteStream, named: str | None = None) -> str | None:
    """None for text."""
    for start, what in _OTHER_BINARIES.items():
        if re.match(start, stream.head, re.DOTALL):
            raise DataError(f"{stream.name} is {what}")
    by_content = next((name for name in FORMATS if stream.head.startswith(FORMATS[name].magic)), None)
    format = named or by_content or format_by_name(stream.name)
    return format if format and FORMATS[format].magic else None


def text_format(first: Block, request: Request) -> str:
    head, by_name = first.head, format_by_name(request.where)
    for start, what in _OTHER_TEXTS.items():
        if re.match(start, head):
            raise DataError(f"{request.where} is {what}")
    if head.count("\0") > len(head) / 20 + 2:
        raise DataError(f"{request.where} is no text, or UTF-16 with no byte order mark. {ENCODING_ADVICE}")
    if not head.startswith(request.label_prefix) or isinstance(request.texts[0], int):
        if by_name or looks_like_json(head):
            return by_name or "json"
        if looks_like_table(first, request):
            return "csv"
    if names := [name for name in request.texts if header_key(name) != "text"]:
        problem = f"{request.where} has no header with a column {names[0]!r}"
        if request.label_prefix not in head:
            raise DataError(
                f"{problem}: it starts with {quoted(head.partition(chr(10))[0])}. If it holds one text a line, "
                f"name no column or give the format 'lines'{advice_if_table(first, request)}"
            )
        warn(f"{problem}, and is read in fastText's format")
    return "fasttext"
