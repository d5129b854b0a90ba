"""Keywords per aspect, from a mapping, a JSON file or a two-column table."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from pyaan.data.decoding import Block, checked, read_blocks
from pyaan.data.formats import binary_format, format_by_name
from pyaan.data.headers import is_blank
from pyaan.data.names import Named, header_key
from pyaan.data.readers.csv import DELIMITERS, top_rows
from pyaan.data.readers.json import parse_json, text_of
from pyaan.data.request import Request
from pyaan.data.streams import ByteStream, open_stream
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted

_EXAMPLE = '{"food": ["dish", "taste"]}'
_Table = list[tuple[int, list[Any]]]  # rows with their line numbers


def read_keywords(
    keywords: str | os.PathLike[str] | Mapping[str, Iterable[str]], encoding: str | None = None
) -> dict[str, list[str]]:
    """Each aspect's keywords, in order and without repeats."""
    if isinstance(keywords, Mapping):
        return _tidy(keywords.items(), "keywords")
    if not isinstance(keywords, str | os.PathLike):
        raise DataError(f"keywords must be a file or a mapping such as {_EXAMPLE}, not {quoted(keywords)}")
    with open_stream(os.path.expanduser(keywords)) as stream:
        pairs = _read_pairs(stream, encoding)
    # One aspect may be typed in several ways; it takes its commonest spelling.
    spellings = Counter(unicodedata.normalize("NFC", str(aspect)).strip() for aspect, _ in pairs)
    names = {_aspect_key(name): name for name, _ in reversed(spellings.most_common())}
    return _tidy(((names[_aspect_key(aspect)], words) for aspect, words in pairs), stream.name)


def _aspect_key(aspect: object) -> str:
    return header_key(aspect).removesuffix(".")


def _read_pairs(stream: ByteStream, encoding: str | None) -> list[tuple[Any, Any]]:
    where = stream.name
    request = Request(where, Named(("aspect", "aspects", "keyword", "keywords")))
    if binary_format(stream) == "excel":
        from pyaan.data.readers.excel import open_sheet

        with stream.random_access() as file, open_sheet(file, request) as rows:
            return _table_pairs(list(enumerate(rows, 1)), where)
    text = text_of(checked(read_blocks(stream, encoding), where, encoding))
    if format_by_name(where) in ("json", "jsonl") or text.lstrip().startswith(("{", "[")):
        return _json_pairs(parse_json(text, where), where)
    text = re.sub(r"(?m)^#.*", "", text)
    # The aspect ends at the first mark of its row, and others may stand between its keywords.
    last_row = text.strip().rpartition("\n")[2] + DELIMITERS + ":"
    delimiters = "".join(sorted(DELIMITERS + ":", key=last_row.find))
    top = top_rows(Block(bytearray(text, "utf-8"), 1, b"\n"), request, delimiters, most=len(text))
    return _table_pairs([(top.found.line(at), row) for at, row in enumerate(top.rows)], where)


def _json_pairs(values: list[Any], where: str) -> list[tuple[Any, Any]]:
    objects = [item for value in values for item in (value if isinstance(value, list) else [value])]
    pairs: list[tuple[Any, Any]] = []
    for item in objects:
        if not isinstance(item, dict):
            raise DataError(f"{where} must hold an object such as {_EXAMPLE}")
        if columns := _header_columns(list(item)):
            cells = list(item.values())
            pairs.append((cells[columns[0]], cells[columns[1]]))
        else:
            pairs += item.items()
    return pairs


def _table_pairs(table: _Table, where: str) -> list[tuple[Any, Any]]:
    """Rows are an aspect and its keywords. A header, and titles above it, are optional."""
    for index, (_, header) in enumerate(table):
        if columns := _header_columns(header):
            aspect, words = columns
            # In the last column, a list of keywords may run on without quotes.
            end = None if all(map(is_blank, header[words + 1 :])) else words + 1
            table = [
                (line, [row[aspect] if aspect < len(row) else None, *row[words:end]])
                for line, row in table[index + 1 :]
                if _header_columns(row) is None
            ]
            break
    else:
        while table and sum(not is_blank(cell) for cell in table[0][1]) < 2:
            table = table[1:]
        while table and all(is_blank(row[0]) for _, row in table):
            table = [(line, row[1:]) for line, row in table]
    pairs: list[tuple[Any, Any]] = []
    for line, (aspect, *cells) in table:
        if is_blank(aspect) and pairs:  # a merged cell, or an aspect named once above its keywords
            aspect = pairs[-1][0]
        if is_blank(aspect) or all(map(is_blank, cells)):
            raise DataError(f"{where}, line {line}: expected an aspect and then a keyword")
        pairs += [(aspect, str(cell)) for cell in cells if not is_blank(cell)]
    return pairs


def _header_columns(row: list[Any]) -> tuple[int, int] | None:
    keys = [header_key(cell).removesuffix("s") for cell in row]
    return (keys.index("aspect"), keys.index("keyword")) if {"aspect", "keyword"} <= set(keys) else None


def _tidy(pairs: Iterable[tuple[Any, Any]], where: str) -> dict[str, list[str]]:
    keywords: dict[str, dict[str, None]] = {}
    for aspect, words in pairs:
        if isinstance(words, str):
            words = re.split(r"[,;\n]", words)
        if not isinstance(aspect, str):
            raise DataError(f"{where}: an aspect's name must be a string, not {quoted(aspect)}")
        if isinstance(words, Mapping) or not isinstance(words, Iterable):
            raise DataError(f"{where}: {aspect!r} needs a list of keywords, not {quoted(words)}")
        for word in sorted(words, key=str) if isinstance(words, set | frozenset) else words:
            if not isinstance(word, str):
                raise DataError(f"{where}: keyword {quoted(word)} of {aspect!r} is not a string")
            if word := " ".join(unicodedata.normalize("NFC", word).replace("\0", " ").split()):
                keywords.setdefault(aspect, {})[word] = None
        if aspect not in keywords:
            raise DataError(f"{where} has no keywords for {aspect!r}")
    if not keywords:
        raise DataError(f"{where} has no keywords: expected aspects, each with some words")
    return {aspect: list(words) for aspect, words in keywords.items()}
