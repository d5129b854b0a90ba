"""fastText's `.bin` and `.ftz` container, read and written as plain arrays.

The format has no checksum, so every size is checked against the bytes that remain before
anything is allocated for it.
"""

from __future__ import annotations

import os
import struct
from dataclasses import dataclass
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model_file import unchanged
from pyaan.errors import FileError, ModelFileError
from pyaan.scbow.weights import unpacked

MAGIC = struct.pack("<i", 793712314)
LOSSES = {1: "hs", 2: "ns", 3: "softmax", 4: "ova"}
SUPERVISED = 3
CENTROIDS = 256
LABEL_PREFIX = "__label__"

_VERSION = 12
_HEADER = "<12id"
_ENTRY_TAIL = "<xq?"  # after a name: its count, and whether it is a label
_LONGEST_NGRAM = 64  # the engine's limit, far beyond any real model


class Header(NamedTuple):
    """The settings that a file stores, in its order and under fastText's names."""

    dim: int
    ws: int
    epoch: int
    minCount: int
    neg: int
    wordNgrams: int
    loss: int
    model: int
    bucket: int
    minn: int
    maxn: int
    lrUpdateRate: int
    t: float


class Codes(NamedTuple):
    """A matrix whose rows are cut into pieces, each stored as the number of a centroid."""

    codes: NDArray[np.uint8]  # [rows, pieces]
    centroids: list[NDArray[np.float32]]  # [CENTROIDS, the piece's width] for each piece


@dataclass(frozen=True)
class FastTextFile:
    """A supervised model. `input` has a row per word, then one per bucket (or kept bucket)."""

    header: Header
    word_bytes: NDArray[np.uint8]  # end to end
    word_offsets: NDArray[np.int64]
    labels: list[bytes]  # with their prefix
    counts: NDArray[np.int64]  # of the words, then of the labels
    kept_buckets: NDArray[np.int32] | None  # pairs of a bucket and its row after the words
    input: NDArray[np.float32]
    output: NDArray[np.float32]
    quantized: bool


class _Cursor:
    def __init__(self, data: NDArray[np.uint8], path: str) -> None:
        self.data, self.path, self.position = data, path, 0

    def require(self, holds: object, problem: str) -> None:
        if not holds:
            raise ModelFileError(f"{self.path} is a damaged fastText model: {problem}")

    def skip(self, size: int, part: str) -> int:
        start = self.position
        self.require(size >= 0, f"its {part} has a negative size")
        self.require(size <= len(self.data) - start, f"it ends within its {part}")
        self.position += size
        return start

    def values(self, layout: str, part: str) -> tuple[Any, ...]:
        return struct.unpack_from(layout, self.data.data, self.skip(struct.calcsize(layout), part))

    def array(self, dtype: str, count: int, part: str) -> NDArray[Any]:
        start = self.skip(count * np.dtype(dtype).itemsize, part)
        return self.data[start : self.position].view(dtype)

    def flag(self, part: str) -> bool:
        (value,) = self.values("<B", part)
        self.require(value <= 1, f"its {part} starts with {value}, not 0 or 1")
        return bool(value)


def take_rows(table: NDArray[np.float32], rows: NDArray[np.integer]) -> NDArray[np.float32]:
    """`table[rows]`, with zeros for a negative row."""
    taken = np.zeros((len(rows), table.shape[1]), np.float32)
    with unchanged(table):
        taken[rows >= 0] = table[rows[rows >= 0]]
    return taken


def is_fasttext_file(path: str | os.PathLike[str]) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def read_file(path: str | os.PathLike[str]) -> FastTextFile:
    """Parse a supervised model. Dense matrices are unaligned, read-only views of the file."""
    try:
        with open(path, "rb") as file:
            is_fasttext = file.read(len(MAGIC)) == MAGIC
            data = _core.map_file(file.fileno(), os.fsencode(path)) if is_fasttext else None
    except FileError:
        raise
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
    if data is None:
        raise ModelFileError(f"{path} is not a fastText model")
    with unchanged(data):
        return parse(data, os.fspath(path))


def parse(data: NDArray[np.uint8], name: str) -> FastTextFile:
    cursor = _Cursor(data, name)
    header = _read_header(cursor)

    entries, words, labels, _, kept = cursor.values("<3i2q", "dictionary")
    cursor.require(words >= 0 and labels > 0, f"it has {words} words and {labels} labels")
    cursor.require(entries == words + labels, "its words and labels don't add up")
    names, offsets, counts = _read_entries(cursor, words, labels)
    kept_buckets = None if kept == -1 else _read_kept_buckets(cursor, kept, header.bucket)

    quantized = cursor.flag("input matrix")
    cursor.require(quantized or kept_buckets is None, "it is pruned but not quantized")
    rows = words + (header.bucket if kept_buckets is None else kept)
    inputs = _read_matrix(cursor, quantized, (rows, header.dim), "input matrix")
    quantized_output = cursor.flag("output matrix") and quantized
    output = _read_matrix(cursor, quantized_output, (labels, header.dim), "output matrix")
    end = offsets[words]
    dictionary = names[:end], offsets[: words + 1], unpacked(names[end:], offsets[words:] - end), counts
    return FastTextFile(header, *dictionary, kept_buckets, inputs, output, quantized)


def _read_header(cursor: _Cursor) -> Header:
    _, version = cursor.values("<2i", "header")
    if version not in (11, _VERSION):
        raise ModelFileError(f"{cursor.path} has fastText's format {version}; pyaan reads 11 and 12")
    header = Header(*cursor.values(_HEADER, "header"))
    if header.model in (1, 2):
        raise ModelFileError(f"{cursor.path} holds fastText word vectors, not a classifier")
    if version == 11:  # its classifiers ignored the character n-grams that they were asked for
        header = header._replace(maxn=0)
    cursor.require(header.model == SUPERVISED, f"its kind of model is {header.model}")
    cursor.require(header.loss in LOSSES, f"its loss is {header.loss}")
    cursor.require(header.dim > 0, f"its dimension is {header.dim}")
    lengths = (header.wordNgrams, header.minn, header.maxn)
    cursor.require(all(0 <= length <= _LONGEST_NGRAM for length in lengths), f"its n-grams span {lengths}")
    hashes = header.wordNgrams > 1 or header.maxn > 0
    cursor.require(header.bucket >= int(hashes), f"it has {header.bucket} buckets")
    return header


def _read_entries(
    cursor: _Cursor, words: int, labels: int
) -> tuple[NDArray[np.uint8], NDArray[np.int64], NDArray[np.int64]]:
    names, offsets, counts = _core.read_dictionary(cursor.data[cursor.position :], words, labels)
    cursor.require(
        len(counts) == words + labels,
        f"entry {len(counts)} of its dictionary is cut short, corrupt or repeated",
    )
    cursor.skip(len(names) + len(counts) * struct.calcsize(_ENTRY_TAIL), "dictionary")
    # fastText's tree of labels takes 1e15 for infinity.
    label_counts = counts[words:]
    cursor.require(
        label_counts.min() >= 0 and label_counts.sum(dtype=float) < 1e15,
        "a label's count is impossible",
    )
    return names, offsets, counts


def _read_kept_buckets(cursor: _Cursor, kept: int, buckets: int) -> NDArray[np.int32]:
    pairs = cursor.array("<i4", 2 * kept, "list of kept n-grams").reshape(kept, 2).copy()
    cursor.require(
        ((pairs >= 0) & (pairs < (buckets, kept))).all()
        and len(np.unique(pairs[:, 0])) == len(np.unique(pairs[:, 1])) == kept,
        "its list of kept n-grams is corrupt",
    )
    # No size in a pruned file depends on the number of buckets, but hashes spread evenly over them.
    reach = int(pairs[:, 0].max(initial=0)) + 1
    cursor.require(
        2 * reach > buckets or (reach / buckets) ** kept > 1e-12,
        f"it claims {buckets:,} buckets, but its {kept:,} n-grams all lie in the first {reach:,}",
    )
    return pairs


def _read_matrix(cursor: _Cursor, quantized: bool, shape: tuple[int, int], part: str) -> NDArray[np.float32]:
    has_norms = quantized and cursor.flag(part)
    stored = cursor.values("<2q", part)
    cursor.require(stored == shape, f"its {part} is {stored}, not {shape}")
    rows, dim = shape
    if not quantized:
        return cursor.array("<f4", rows * dim, part).reshape(shape)
    (code_count,) = cursor.values("<i", part)
    matrix = _decode(cursor, cursor.array("u1", code_count, part), shape, part)
    if has_norms:
        with np.errstate(over="ignore", invalid="ignore"):  # the caller refuses what isn't finite
            matrix *= _decode(cursor, cursor.array("u1", rows, part), (rows, 1), part)
    return matrix


def _decode(
    cursor: _Cursor, codes: NDArray[np.uint8], shape: tuple[int, int], part: str
) -> NDArray[np.float32]:
    """Read a product quantizer, and spell out each row as the centroids that its codes name."""
    rows, dim = shape
    stored_dim, pieces, width, last_width = cursor.values("<4i", part)
    cursor.require(
        stored_dim == dim == (pieces - 1) * width + last_width
        and 0 < last_width <= width
        and pieces > 0
        and len(codes) == rows * pieces,
        f"the quantizer of its {part} doesn't fit it",
    )
    centroids = cursor.array("<f4", dim * CENTROIDS, part).copy()
    matrix = np.empty(shape, dtype=np.float32)
    for piece, start in enumerate(range(0, dim, width)):
        table = centroids[start * CENTROIDS : (start + width) * CENTROIDS].reshape(CENTROIDS, -1)
        matrix[:, start : start + width] = table[codes[piece::pieces]]
    return matrix


def write_dictionary(
    file: BinaryIO,
    header: Header,
    words: list[bytes],
    labels: list[bytes],
    counts: list[int],
    kept_buckets: NDArray[np.intp] | None = None,
) -> None:
    """Write all that comes before the two matrices. `kept_buckets` are in the order of their rows."""
    kept = -1 if kept_buckets is None else len(kept_buckets)
    file.write(MAGIC + struct.pack("<i", _VERSION) + struct.pack(_HEADER, *header))
    file.write(struct.pack("<3i2q", len(counts), len(words), len(labels), sum(counts), kept))
    file.writelines(
        name + struct.pack(_ENTRY_TAIL, count, index >= len(words))
        for index, (name, count) in enumerate(zip(words + labels, counts, strict=True))
    )
    if kept_buckets is not None:
        file.write(np.column_stack([kept_buckets, np.arange(kept)]).astype("<i4").tobytes())


def write_matrix(file: BinaryIO, table: NDArray[np.float32], rows: NDArray[np.int32]) -> None:
    """Write `table[rows]`, with zeros for a negative row, without ever holding all of it."""
    dim = table.shape[1]
    file.write(struct.pack("<?2q", False, len(rows), dim))
    step = max(1, 2**20 // dim)
    for start in range(0, len(rows), step):
        file.write(take_rows(table, rows[start : start + step]).data)


def write_quantized(file: BinaryIO, matrix: Codes, norms: Codes | None) -> None:
    dim = sum(piece.shape[1] for piece in matrix.centroids)
    file.write(struct.pack("<??2qi", True, norms is not None, len(matrix.codes), dim, matrix.codes.size))
    for codes, centroids in filter(None, (matrix, norms)):
        widths = [piece.shape[1] for piece in centroids]
        file.write(codes.tobytes() + struct.pack("<4i", sum(widths), len(widths), widths[0], widths[-1]))
        file.writelines(piece.astype("<f4").tobytes() for piece in centroids)
