"""Opens a file or standard input as a stream of plain bytes, whatever its compression."""

import io
import re
import select
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from pyaan.data.paths import data_among
from pyaan.errors import DataError, FileError

COMPRESSED_SUFFIXES = (".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz")
# Known here because importing xopen takes a good part of the time of a small training.
_COMPRESSED = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<zst>\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18)|(?P<bz2>BZh.(?:1AY&SY|\x17rE8P))|(?P<xz>\xfd7zXZ\0)"
)
_HEAD_BYTES = 4096
_PIPE_PATIENCE_SECONDS = 0.005


class ArchiveError(DataError):
    pass


class ByteStream(io.RawIOBase):
    """A stream that is read once, but whose `head` can be looked at first."""

    def __init__(self, file: Any, name: str, *, unpacked: bool = False) -> None:
        self.name, self._file, self._unpacked = name, file, unpacked
        self._is_pipe = not unpacked and not file.seekable()
        self.head = self._unread = b""
        piece = bytearray(_HEAD_BYTES)
        # A complete line is no magic number, and its writer may be waiting for our answer.
        while len(self.head) < 64 and b"\n" not in self.head and (size := self.readinto(piece)):
            self.head += piece[:size]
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

    def seekable_file(self) -> Any:
        """The whole content with random access, as Parquet and Excel need."""
        if self._is_pipe or self._unpacked:
            return io.BytesIO(self.readall())
        self._file.seek(0)
        return self._file

    def _is_ready(self) -> bool:
        return not self._is_pipe or bool(select.select([self._file], [], [], _PIPE_PATIENCE_SECONDS)[0])

    def _read_once(self, view: memoryview) -> int:
        try:
            return int(self._file.readinto1(view) if self._is_pipe else self._file.readinto(view))
        except (FileError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has an error class of its own.
            if self._unpacked:
                raise ArchiveError(f"{self.name} is a truncated or damaged archive: {error}") from error
            raise FileError(f"cannot read {self.name}: {error}") from error


@contextmanager
def open_stream(path: str) -> Iterator[ByteStream]:
    if path == "-" and sys.stdin is None:
        raise FileError("cannot read standard input: it is closed")
    with ExitStack() as stack:
        try:
            file = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
        except (OSError, ValueError) as error:
            raise FileError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from error
        yield stack.enter_context(unpacking(ByteStream(file, display_name(path))))


def zip_members(file: Any, name: str) -> list[AbstractContextManager[ByteStream]]:
    """The data files in a zip archive, in the order of their names. A workbook has none."""
    import zipfile

    @contextmanager
    def opened(member: str) -> Iterator[ByteStream]:
        try:
            packed = archive.open(member)
        except (zipfile.BadZipFile, RuntimeError, OSError) as error:  # such as for a password
            raise DataError(f"cannot unpack {member} from {name}: {error}") from error
        with packed, unpacking(ByteStream(packed, f"{name}/{member}", unpacked=True)) as stream:
            yield stream

    try:
        archive = zipfile.ZipFile(file)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise DataError(f"{name} is not a whole Excel workbook or zip archive ({error})") from error
    members = archive.namelist()
    if {"[Content_Types].xml", "mimetype"} & set(members):
        return []
    return list(map(opened, data_among([member for member in members if not member.endswith("/")], name)))


@contextmanager
def unpacking(stream: ByteStream) -> Iterator[ByteStream]:
    if not (compression := compression_of(stream)):
        yield stream
        return
    with _decompressor(io.BufferedReader(stream), compression) as unpacked:
        yield ByteStream(unpacked, stream.name, unpacked=True)


def compression_of(stream: ByteStream) -> str | None:
    """By xopen's name for it."""
    match = _COMPRESSED.match(stream.head)
    return match.lastgroup if match else None


def _decompressor(file: Any, format: str) -> Any:
    if format != "zst":
        from xopen import xopen

        return xopen(file, "rb", threads=0, format=format)  # It then starts neither a thread nor a process.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    # Dumps are often made with --long=31, and xopen cannot allow that window.
    return zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31})


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path
