"""Opens a file or standard input as a stream of plain bytes, whatever its compression."""

import io
import os
import select
import stat
import sys
import zlib
from typing import Any

from pyaan.errors import DataError, FileError

COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_PIPE_PATIENCE_SECONDS = 0.005


class ByteStream:
    """A stream that is read once, but whose start can be looked at first."""

    def __init__(self, path: str) -> None:
        self.name = display_name(path)
        try:
            self._file: Any = sys.stdin.buffer if path == "-" else open(path, "rb", buffering=0)  # noqa: SIM115
        except OSError as error:
            raise FileError(f"cannot read {path}: {error.strerror}") from error
        except (ValueError, AttributeError) as error:
            raise FileError(f"cannot read {path!r}: {error}") from error
        self._owns_file = path != "-"
        self._size = _regular_size(self._file)
        self._raw = _Rewindable(self._file, is_pipe=self._size is None)
        self._decompressor = _decompressor(self._raw)

    def close(self) -> None:
        if self._owns_file:
            self._file.close()

    @property
    def size(self) -> int | None:
        """The number of bytes in the stream, if that is known."""
        return self._size if self._decompressor is None else None

    def peek(self, count: int) -> bytes:
        """The start of the file as stored."""
        return self._raw.peek(count)

    def readinto(self, buffer: memoryview) -> int:
        """Reads what is ready, waiting only if nothing is. Returns 0 at the end."""
        if self._decompressor is None:
            try:
                return self._raw.readinto(buffer)
            except OSError as error:
                raise FileError(f"cannot read {self.name}: {error.strerror}") from error
        import lzma

        try:
            return int(self._decompressor.readinto(buffer))
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            raise DataError(f"{self.name} is a truncated or damaged archive: {error}") from error

    def seekable_file(self) -> Any:
        """The whole content with random access, as Parquet and Excel need."""
        if self.size is None or not self._owns_file:
            content, buffer = io.BytesIO(), memoryview(bytearray(1 << 20))
            while count := self.readinto(buffer):
                content.write(buffer[:count])
            content.seek(0)
            return content
        self._file.seek(0)
        return self._file


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


class _Rewindable(io.RawIOBase):
    def __init__(self, file: Any, *, is_pipe: bool) -> None:
        self._file, self._is_pipe = file, is_pipe
        self._head = b""

    def readable(self) -> bool:
        return True

    def peek(self, count: int) -> bytes:
        # A complete line is no magic number, and its writer may be waiting for our answer.
        while len(self._head) < count and b"\n" not in self._head:
            buffer = bytearray(1 << 16)
            size = self._read_once(memoryview(buffer))
            if not size:
                break
            self._head += buffer[:size]
        return self._head[:count]

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        filled = min(len(self._head), len(view))
        view[:filled], self._head = self._head[:filled], self._head[filled:]
        while filled < len(view) and (not filled or self._is_ready()):
            size = self._read_once(view[filled:])
            if not size:
                break
            filled += size
        return filled

    def _read_once(self, view: memoryview) -> int:
        return int(getattr(self._file, "readinto1", self._file.readinto)(view))

    def _is_ready(self) -> bool:
        if not self._is_pipe:
            return True
        try:
            return bool(select.select([self._file], [], [], _PIPE_PATIENCE_SECONDS)[0])
        except (OSError, ValueError):  # no descriptor to wait on
            return True


def _regular_size(file: Any) -> int | None:
    try:
        status = os.fstat(file.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) and status.st_size else None


def _decompressor(raw: _Rewindable) -> Any:
    magic = raw.peek(10)
    if magic.startswith(b"\x1f\x8b"):
        import gzip

        return gzip.GzipFile(fileobj=raw)
    if magic.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")):
        import pyarrow

        return pyarrow.CompressedInputStream(raw, "zstd")
    if magic.startswith(b"BZh") and magic[4:] == b"1AY&SY":
        import bz2

        return bz2.BZ2File(raw)
    if magic.startswith(b"\xfd7zXZ\0"):
        import lzma

        return lzma.LZMAFile(raw)  # type: ignore[arg-type]
    return None
