"""Writing that leaves either the old file or the whole new one."""

import contextlib
import errno
import os
import shutil
from collections.abc import Iterator
from typing import BinaryIO

from pyaan.errors import FileError, PyaanError


@contextlib.contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Opens a temporary file that replaces `path` once the block has ended and it is on disk."""
    with _reporting(path):
        if _is_device(path):
            with open(path, "wb") as device:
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


def check_writable(path: str | os.PathLike[str]) -> None:
    """Raises now what `atomic_write` would raise after the work is done. Changes nothing."""
    with _reporting(path):
        if not _is_device(path):
            temporary = _temporary_name(_target(path))
            open(temporary, "xb").close()
            os.remove(temporary)


@contextlib.contextmanager
def _reporting(path: str | os.PathLike[str]) -> Iterator[None]:
    if not isinstance(path, str | os.PathLike) or not os.fspath(path) or "\0" in os.fspath(path):
        raise FileError(f"cannot write to {path!r}: it is not a path")
    try:
        yield
    except (PyaanError, BrokenPipeError):
        raise
    except OSError as error:
        reason = "its folder does not exist" if error.errno == errno.ENOENT else error.strerror
        raise FileError(f"cannot write {os.fspath(path)}: {reason or error}") from error


def _is_device(path: str | os.PathLike[str]) -> bool:
    """A pipe or the like, which a rename would destroy."""
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _target(path: str | os.PathLike[str]) -> str:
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
