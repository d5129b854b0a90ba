"""Opens a file, standard input or an archive's member as a stream of plain bytes, whatever its compression."""

import importlib
import io
import re
import select
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from pyaan.errors import DataError, FileError, PyaanError

COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
_COMPRESSED = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<zst>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<bz2>BZh.(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
)
_HEAD_BYTES, _PACKED_BYTES = 4096, 1 << 16
_PIPE_PATIENCE_SECONDS = 0.005


class ArchiveError(DataError):
    pass


class ByteStream(io.RawIOBase):
    """A stream that is read once, but whose `head` can be looked at first."""

    def __init__(self, file: Any, name: str, *, unpacked: bool = False) -> None:
        self.name, self._file, self._unpacked = name, file, unpacked
        self._is_pipe = not unpacked and not file.seekable()
        self.head = self._unread = b""
        # A complete line is no magic number, and its writer may be waiting for our answer.
        while len(self.head) < 512 and b"\n" not in self.head and (piece := self.read(_HEAD_BYTES)):
            self.head += piece
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Reads what is ready, waiting only if nothing is. Returns 0 at the end."""
        view = memoryview(buffer)
        filled = min(len(self._unread), len(view))
        view[:filled], self._unread = self._unread[:filled], self._unread[filled:]
        while filled < len(view) and (not filled or self._is_ready()):
            if not (size := self._read_once(view[filled:])):
                break
            filled += size
        return filled

    @contextmanager
    def random_access(self) -> Iterator[Any]:
        """The whole content as a seekable file, as archives, Parquet and Excel need."""
        if not self._is_pipe and not self._unpacked:
            self._file.seek(0)
            yield self._file
            return
        import tempfile

        with tempfile.TemporaryFile() as copy:
            copy.writelines(iter(partial(self.read, 1 << 20), b""))
            copy.seek(0)
            yield copy

    def _is_ready(self) -> bool:
        return not self._is_pipe or bool(select.select([self._file], [], [], _PIPE_PATIENCE_SECONDS)[0])

    def _read_once(self, view: memoryview) -> int:
        try:
            return int(self._file.readinto1(view) if self._is_pipe else self._file.readinto(view))
        except (PyaanError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has an error class of its own.
            if self._unpacked:
                raise ArchiveError(f"{self.name} is a truncated or damaged archive: {error}") from error
            raise FileError(f"cannot read {self.name}: {error}") from error


class _Decompressed(io.RawIOBase):
    """Every stream of a file. Python's `lzma.open` and `bz2.open` take a bad later one for the end."""

    def __init__(self, file: ByteStream, new_decompressor: Callable[[], Any], padding: bytes = b"") -> None:
        self._pieces = iter(partial(file.read, _PACKED_BYTES), b"")
        self._new, self._decompressor, self._padding = new_decompressor, new_decompressor(), padding

    def readinto(self, buffer: Any) -> int:
        data = b""
        while not data:
            packed = b""
            if self._decompressor.eof:
                rest = (piece.lstrip(self._padding) for piece in self._pieces)
                packed = self._decompressor.unused_data.lstrip(self._padding) or next(filter(None, rest), b"")
                if not packed:
                    return 0
                self._decompressor = self._new()
            elif self._decompressor.needs_input and not (packed := next(self._pieces, b"")):
                raise EOFError("it ends within a stream")
            data = self._decompressor.decompress(packed, len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_stream(path: str) -> Iterator[ByteStream]:
    if path == "-" and sys.stdin is None:
        raise FileError("cannot read standard input: it is closed")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except (OSError, ValueError) as error:
            raise FileError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
        yield unpacked(ByteStream(file, display_name(path)))


def unpacked(stream: ByteStream) -> ByteStream:
    file: Any
    match compression_of(stream):
        case None if len(stream.head) < 10 and stream.name.endswith(COMPRESSED_SUFFIXES):
            raise ArchiveError(f"{stream.name} is a truncated or damaged archive: it ends within its header")
        case None:
            return stream
        case "gz":
            from xopen import xopen

            file = xopen(io.BufferedReader(stream), "rb", threads=0, format="gz")  # with no thread or process
        case "bz2":
            import bz2

            file = _Decompressed(stream, bz2.BZ2Decompressor)
        case "xz":
            import lzma

            file = _Decompressed(stream, partial(lzma.LZMADecompressor, lzma.FORMAT_XZ), padding=b"\0")
        case _:
            package = "compression" if sys.version_info >= (3, 14) else "backports"
            zstd = importlib.import_module(f"{package}.zstd")
            # Dumps are often made with --long=31.
            file = zstd.ZstdFile(stream, options={zstd.DecompressionParameter.window_log_max: 31})
    return ByteStream(file, stream.name, unpacked=True)


def compression_of(stream: ByteStream) -> str | None:
    """By xopen's name for it."""
    match = _COMPRESSED.match(stream.head)
    return match.lastgroup if match else None


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path
