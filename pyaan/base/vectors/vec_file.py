"""The text format of word2vec, fastText and GloVe: a word and its numbers on each line."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyaan.data.decoding import read_blocks
from pyaan.data.streams import ByteStream, open_stream
from pyaan.errors import DataError


def read_vec_file(
    path: Path, words: Sequence[str], common: int
) -> tuple[dict[str, NDArray[np.float32]], list[str]]:
    """The vectors of `words` and of the file's first `common` alphabetic words, lower-cased.

    Such files list frequent words first. Only the lines that are wanted get parsed.
    """
    wanted = set(words)
    found: dict[str, NDArray[np.float32]] = {}
    frequent: list[str] = []
    with open_stream(str(path.absolute())) as stream:
        for number, spelt, numbers, width in _entries(stream, path):
            spelling = spelt.decode(errors="replace")
            word = spelling.lower()
            if word in found:
                if word != spelling:  # "Apple" stands in only where "apple" is missing
                    continue
            elif len(frequent) < common and word.isalpha():
                frequent.append(word)
            elif word not in wanted:
                continue
            found[word] = _vector(numbers, width, f"{path}, line {number}")
    if not found:
        raise DataError(f"{path} holds no word vectors")
    return found, frequent


def read_all_vectors(path: Path) -> dict[bytes, NDArray[np.float32]]:
    """Every word, spelt as the file has it."""
    with open_stream(str(path.absolute())) as stream:
        entries = _entries(stream, path)
        found = {
            word: _vector(numbers, width, f"{path}, line {number}")
            for number, word, numbers, width in entries
        }
    if not found:
        raise DataError(f"{path} holds no word vectors")
    return found


def _entries(stream: ByteStream, path: Path) -> Iterator[tuple[int, bytes, bytes, int]]:
    """Each line's number, word and unparsed numbers, with the width that the file began with."""
    promised = width = entries = 0
    lines = (
        line
        for data, _, end in read_blocks(stream, None)
        for line in bytes(data).removesuffix(end).split(end)
    )
    for number, line in enumerate(lines, 1):
        fields = line.split(maxsplit=1)
        if not fields:
            continue
        word, numbers = fields[0], fields[1] if len(fields) > 1 else b""
        if not width:
            if word.isdigit() and numbers.strip().isdigit():
                promised, width = int(word), int(numbers)
                continue
            width = len(numbers.split())
            _vector(numbers, width, f"{path}, line {number}")
        entries += 1
        # Some published files have a few "words" with spaces, which no token could match.
        if numbers[:1] in b"+-0123456789" or len(numbers.split()) <= width:
            yield number, word, numbers, width
    if entries < promised:
        raise DataError(f"{path} is cut short: it promises {promised} words and holds {entries}")


def _vector(numbers: bytes, width: int, place: str) -> NDArray[np.float32]:
    try:
        vector = np.array(numbers.split(), dtype=np.float32)
    except ValueError:
        vector = np.empty(0, dtype=np.float32)
    if not len(vector):
        raise DataError(f"{place}: expected a word and its numbers, as in a .vec text file")
    if len(vector) != width or not np.isfinite(vector).all():
        raise DataError(f"{place}: expected {width} finite numbers after the word")
    return vector
