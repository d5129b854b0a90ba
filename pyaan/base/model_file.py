"""The model file: tensors and JSON in the safetensors layout, with a version and a checksum.

The safetensors library reads these files. It is not used here because it copies the tensors,
whereas processes that load the same model should share them.
"""

import json
import math
import os
import re
import stat
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.errors import FileError, ModelFileError
from pyaan.runtime.atomic import InputFiles, atomic_write

FORMAT_VERSION = 3
Tensors = dict[str, NDArray[Any]]

# Every version's header opens like this. The checksum covers all that follows it in the file.
_OPENING = '{"__metadata__":{"format":"pyaan","version":"%d","crc32":"%08x",'
_OPENING_PATTERN = re.compile(
    rb'\{"__metadata__":\{"format":"pyaan","version":"(\d{1,9})","crc32":"(\w{8})",'
)
_LENGTH_BYTES = 8
_ALIGNMENT = 64
_PIECE_BYTES = 16 << 20  # Ctrl-C is noticed between pieces.
_MAP_FROM_BYTES = 4 << 20  # A smaller file is copied, and may then be overwritten while in use.
# Only a table's readers watch the file. These are read with it or on loading, and all else is copied out.
_SHARED = {"table", "key_of_row", "word_sizes", "word_bytes"}
_DTYPES = {
    name: np.dtype(code)
    for name, code in {
        "F64": "<f8",
        "F32": "<f4",
        "F16": "<f2",
        "I64": "<i8",
        "I32": "<i4",
        "I16": "<i2",
        "I8": "i1",
        "U64": "<u8",
        "U32": "<u4",
        "U16": "<u2",
        "U8": "u1",
        "BOOL": "?",
    }.items()
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}


def write_model_file(
    path: str | os.PathLike[str],
    metadata: Mapping[str, Any],
    tensors: Mapping[str, NDArray[Any]],
    inputs: InputFiles | None = None,
) -> None:
    header, arrays = _lay_out(metadata, tensors)
    checksum = zlib.crc32(header)
    for piece in _pieces(*arrays):
        checksum = zlib.crc32(piece, checksum)
    header = (_OPENING % (FORMAT_VERSION, checksum)).encode() + header
    with atomic_write(path, inputs) as file:
        file.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
        for piece in _pieces(*arrays):
            file.write(piece)


def file_size(metadata: Mapping[str, Any], tensors: Mapping[str, NDArray[Any]]) -> int:
    """The number of bytes that `write_model_file` would write."""
    header, arrays = _lay_out(metadata, tensors)
    return _opening_size() + len(header) + sum(array.nbytes for array in arrays)


def read_model_file(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Tensors]:
    """The metadata and the read-only tensors of a file that has passed every check."""
    name = os.fspath(path)
    try:
        with open(path, "rb") as file:
            return _read(file, name)
    except OSError as error:
        raise FileError(f"cannot read {name}: {error.strerror}") from error


@contextmanager
def unchanged(array: NDArray[Any]) -> Iterator[None]:
    """For reading an array that may lie in a mapped file. Raises if someone has written to the file."""
    _core.require_unchanged(array)
    try:
        yield
    finally:
        _core.require_unchanged(array)


def _opening_size() -> int:
    return _LENGTH_BYTES + len(_OPENING % (FORMAT_VERSION, 0))


def _lay_out(
    metadata: Mapping[str, Any], tensors: Mapping[str, NDArray[Any]]
) -> tuple[bytes, list[NDArray[np.uint8]]]:
    """The header after its opening, and the tensors' bytes in file order."""
    # The layout allows no gaps, so tensors stay aligned only if those of round sizes come first.
    names = sorted(tensors, key=lambda n: (-math.gcd(tensors[n].nbytes, _ALIGNMENT), -tensors[n].nbytes, n))
    entries = ['"model":' + _to_json(_to_json(metadata)) + "}"]
    arrays, position = [], 0
    for name in names:
        tensor = tensors[name]
        span = [position, position + tensor.nbytes]
        entry = {"dtype": _DTYPE_NAMES[tensor.dtype], "shape": tensor.shape, "data_offsets": span}
        entries.append(f"{_to_json(name)}:{_to_json(entry)}")
        arrays.append(np.ascontiguousarray(tensor).reshape(-1).view(np.uint8))
        position += tensor.nbytes
    header = (",".join(entries) + "}").encode()
    return header + b" " * (-(_opening_size() + len(header)) % _ALIGNMENT), arrays


def _to_json(value: object) -> str:
    def built_in(item: object) -> object:
        if isinstance(item, np.generic | np.ndarray):
            return item.tolist()
        if isinstance(item, os.PathLike):
            return os.fspath(item)
        raise TypeError(f"a model file cannot hold a {type(item).__name__}")

    return json.dumps(value, separators=(",", ":"), default=built_in)


def _pieces(*arrays: NDArray[np.uint8]) -> Iterator[memoryview]:
    for array in arrays:
        for start in range(0, len(array), _PIECE_BYTES):
            yield array[start : start + _PIECE_BYTES].data


def _read(file: BinaryIO, name: str) -> tuple[dict[str, Any], Tensors]:
    start = file.read(128)
    opening = _OPENING_PATTERN.match(start, _LENGTH_BYTES)
    if not opening:
        raise ModelFileError(f"{name} is not a pyaan model{_what_it_is(start)}")
    version = int(opening[1])
    if version > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {version}, but this release of pyaan reads up to "
            f"{FORMAT_VERSION}; upgrade pyaan"
        )
    content = _content(file, start, name)
    data_start = _LENGTH_BYTES + int.from_bytes(start[:_LENGTH_BYTES], "little")
    if data_start > len(content):
        raise ModelFileError(f"{name} is truncated or corrupt: it ends inside its header")
    try:
        # The header is ASCII, which stops a wrong length before it costs any memory to speak of.
        pieces = _pieces(content[_LENGTH_BYTES:data_start])
        header = json.loads("".join(str(piece, "ascii") for piece in pieces))
        metadata = dict(json.loads(header.pop("__metadata__")["model"]))
        size = data_start + max((entry["data_offsets"][1] for entry in header.values()), default=0)
        if size > len(content):
            raise ModelFileError(f"{name} is truncated: it has {len(content):,} of {size:,} bytes")
        checksum = 0
        for piece in _pieces(content[opening.end() :]):
            checksum = zlib.crc32(piece, checksum)
        if b"%08x" % checksum != opening[2] or version < 1 or size < len(content):
            raise ModelFileError(f"{name} is corrupt: its checksum does not match its content")
        tensors = {key: _tensor(content[data_start:], entry) for key, entry in header.items()}
        with unchanged(content):
            shared = _SHARED if "table" in tensors else set()
            copied = tensors.keys() - shared if _core.is_mapped(content) else ()
            return metadata, tensors | {key: tensors[key].copy() for key in copied}
    except ModelFileError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise ModelFileError(f"{name} is corrupt: its header cannot be read") from error


def _content(file: BinaryIO, start: bytes, name: str) -> NDArray[np.uint8]:
    status = os.fstat(file.fileno())
    if stat.S_ISREG(status.st_mode) and status.st_size >= _MAP_FROM_BYTES:
        return _core.map_file(file.fileno(), os.fsencode(name))
    return np.frombuffer(start + file.read(), np.uint8)


def _tensor(data: NDArray[np.uint8], entry: dict[str, Any]) -> NDArray[Any]:
    begin, end = entry["data_offsets"]
    if not 0 <= begin <= end or min(entry["shape"], default=0) < 0:
        raise ValueError("negative size")
    tensor = data[begin:end].view(_DTYPES[entry["dtype"]]).reshape(entry["shape"])
    if not tensor.flags.aligned:
        raise ValueError("misaligned tensor")
    return tensor


def _what_it_is(start: bytes) -> str:
    if not start:
        return ": it is empty"
    if len(start) < _opening_size() and _OPENING.encode().startswith(start[_LENGTH_BYTES:40] or b"?"):
        return ": it is truncated"
    if start.startswith(b"version https://git-lfs"):
        return ": it is a Git LFS pointer; run 'git lfs pull'"
    if start.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\x28\xb5\x2f\xfd")):
        return ": it is a compressed file or an archive"
    if start.startswith((b"\x80\x04", b"\x80\x05")):
        return ": it is a pickle, which pyaan never loads"
    return ": it is a text file" if start.isascii() and b"\0" not in start else ""
