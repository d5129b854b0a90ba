"""Writing that leaves either the old file or the whole new one."""

import contextlib
import errno
import os
import shutil
import stat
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
            with _create(temporary) as file:
                with contextlib.suppress(OSError):  # There may be no old file, or no modes here.
                    os.chmod(file.fileno(), stat.S_IMODE(os.stat(target).st_mode))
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


@contextlib.contextmanager
def _create(path: str) -> Iterator[BinaryIO]:
    """On Linux the file has no name until it is whole, so that even a kill leaves nothing behind."""
    with contextlib.ExitStack() as stack:
        try:
            descriptors = os.open("/proc/self/fd", os.O_RDONLY)
            stack.callback(os.close, descriptors)
            unnamed = os.open(os.path.dirname(path), os.O_TMPFILE | os.O_RDWR, 0o666)
        except (AttributeError, OSError):
            unnamed = None
        with open(path, "xb") if unnamed is None else open(unnamed, "r+b") as file:
            yield file
            if unnamed is not None:
                try:
                    os.link(str(unnamed), path, src_dir_fd=descriptors, follow_symlinks=True)
                except OSError:  # Some sandboxes forbid links.
                    _copy(file, path)


def _copy(file: BinaryIO, path: str) -> None:
    file.seek(0)
    with open(path, "xb") as copy:
        os.chmod(copy.fileno(), stat.S_IMODE(os.fstat(file.fileno()).st_mode))
        shutil.copyfileobj(file, copy)
        copy.flush()
        os.fsync(copy.fileno())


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
