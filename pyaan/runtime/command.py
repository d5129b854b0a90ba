"""The manners of a command: results on stdout, and each warning or error as one line on stderr."""

import io
import logging
import os
import resource
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from pyaan.errors import PyaanError, PyaanWarning
from pyaan.runtime.messages import printable

_PACKAGE_OF = {"backports": "backports.zstd"}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


def run_command(command: Callable[[], int | None]) -> int:
    """Returns the exit status."""
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if getattr(sys, name) is None:
            setattr(sys, name, _stand_in(descriptor))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            with _telling():
                return command() or 0
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        _tell("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return _PIPE_CLOSED
    except PyaanError as error:
        _tell(f"error: {error}")
    except OSError as error:
        _drop_unwritten_output()
        if error.errno:
            _tell(f"error: {error.filename or 'cannot write the output'}: {error.strerror}")
        else:  # as from ctypes, with which torch loads some of its libraries
            _tell(f"error: {error}{_address_limit()}")
    except MemoryError:
        _tell(f"error: out of memory{_address_limit()}")
    except ModuleNotFoundError as error:
        _tell(f"error: {_missing(error)}")
    except ImportError as error:
        if not _address_limit():
            raise
        _tell(f"error: cannot load a library ({error}){_address_limit()}")
    return 1


@contextmanager
def _telling() -> Iterator[None]:
    """The command may lower the logger's level."""
    logger, handler = logging.getLogger("pyaan"), _Teller()
    level = logger.level
    logger.setLevel(logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", PyaanWarning)
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


def _missing(error: ModuleNotFoundError) -> str:
    module = (error.name or "pyaan").partition(".")[0]
    if (
        module == "pyaan" or module in sys.stdlib_module_names
    ):  # A package of that name would be a stranger's.
        return str(error)
    return f"this needs a package that is not installed: pip install {_PACKAGE_OF.get(module, module)}"


def _address_limit() -> str:
    """Libraries count towards it, so it runs out long before the machine's memory does."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return (
        "" if limit == resource.RLIM_INFINITY else f": 'ulimit -v' allows this process {limit / 1e9:.2f} GB"
    )


def _tell(message: str) -> None:
    print("pyaan:", printable(" ".join(message.splitlines())), file=sys.stderr)


def _stand_in(descriptor: int) -> TextIO:
    """For a closed stream: results then fail as on a full disk, and messages go nowhere."""
    return open(os.open(os.devnull, os.O_RDONLY if descriptor == 1 else os.O_WRONLY), "w")


def _drop_unwritten_output() -> None:
    """Python would otherwise try again, and complain, as it exits."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
