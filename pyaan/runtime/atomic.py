"""Writing that leaves either the old file or the whole new one, and never replaces an input."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import BinaryIO

from pyaan.errors import FileError, PyaanError

PathName = str | os.PathLike[str]


class InputFiles:
    """Files that no output may replace, under whatever name. "-" is standard input."""

    def __init__(self, paths: Iterable[PathName] = ()) -> None:
        files = (0 if path == "-" else _resolved(path) for path in paths)
        self._files = {identity: file for file in files if (identity := _identity(file))}

    def refuse(self, output: PathName | int, shown: str | None = None) -> None:
        """Raises if `output`, a path or a descriptor, is one of them."""
        identity = _identity(output if isinstance(output, int) else _resolved(os.path.expanduser(output)))
        # An input may be gone by now, and its number given to another file.
        if identity in self._files and _identity(self._files[identity]) == identity:
            raise FileError(f"cannot write {shown or output}: it is also an input")


@contextlib.contextmanager
def atomic_write(path: PathName, inputs: InputFiles | None = None) -> Iterator[BinaryIO]:
    """Opens a temporary file that replaces `path` once the block has ended and it is on disk."""
    with _reporting(path):
        if inputs:
            inputs.refuse(path)
        if (stream := _stream(path)) is not None:
            with open(stream, "wb", closefd=isinstance(stream, str)) as device:
                yield device
            return
        target = _target(path)
        temporary = _temporary_name(target)
        try:
            with open(temporary, "xb") as file:
                with contextlib.suppress(OSError):  # There may be no old file, or no modes here.
                    shutil.copymode(target, temporary)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(temporary, target)
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(temporary)
            raise


def write_together(contents: Mapping[Path, bytes], inputs: InputFiles | None = None) -> None:
    """Replaces none of the files until all are on disk."""
    with contextlib.ExitStack() as stack:
        for path, content in contents.items():
            file = stack.enter_context(atomic_write(path, inputs))
            file.write(content)
            file.flush()
            if _identity(file.fileno()):
                os.fsync(file.fileno())


def check_writable(path: PathName, inputs: InputFiles | None = None) -> None:
    """Raises now what `atomic_write` would raise after the work is done. Changes nothing."""
    with _reporting(path):
        if inputs:
            inputs.refuse(path)
        if _stream(path) is None:
            temporary = _temporary_name(_target(path))
            open(temporary, "xb").close()
            os.remove(temporary)


def remove_leftovers(paths: Iterable[PathName]) -> None:
    """Removes the temporary files of earlier writes to these paths, which were killed."""
    stems = {_temporary_name(os.path.realpath(path)).rsplit(".", 2)[0] for path in paths}
    for folder in filter(os.path.isdir, set(map(os.path.dirname, stems))):
        for entry in os.scandir(folder):
            if entry.name.endswith(".tmp") and entry.path.rsplit(".", 2)[0] in stems:
                os.remove(entry)


def _resolved(path: PathName) -> str:
    if "\0" in os.fspath(path):
        return ""
    return os.path.realpath(path if os.path.exists(path) else os.path.expanduser(path))


def _identity(file: str | int) -> tuple[int, int] | None:
    """What all names and descriptors of one ordinary file share. None for anything else."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


@contextlib.contextmanager
def _reporting(path: PathName) -> Iterator[None]:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise FileError(f"cannot write to {path!r}: it is not a path")
    try:
        yield
    except (PyaanError, BrokenPipeError):
        raise
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise FileError(f"cannot write {os.fspath(path)}: {reason or error}") from error


def _stream(path: PathName) -> int | str | None:
    """A descriptor, as /dev/stdout names one, or a pipe or the like: what a rename would destroy."""
    path = link = os.path.expanduser(path)
    if not os.path.exists(path):
        return None
    while True:
        folder, name = os.path.split(link)
        if name.isdigit() and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(link):
            return None if os.path.isfile(path) or os.path.isdir(path) else path
        link = os.path.join(folder, os.readlink(link))


def _target(path: PathName) -> str:
    target = os.path.realpath(os.path.expanduser(path))
    if os.path.isdir(target) or os.fspath(path).endswith(os.sep):
        raise OSError(errno.EISDIR, "it is a folder")
    with contextlib.suppress(FileNotFoundError):
        os.stat(target)  # Raises for a name that is too long, or a loop of links.
        if not os.access(target, os.W_OK):
            raise OSError(errno.EACCES, "it is read-only")
    return target


def _temporary_name(target: str) -> str:
    folder, name = os.path.split(target)
    return os.path.join(folder, f".{name[:50]}.{os.urandom(6).hex()}.tmp")
