"""The `pyaan` command. Results go to stdout; progress, warnings and errors go to stderr."""

import argparse
import importlib
import io
import logging
import os
import resource
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn, TextIO

import pyaan
from pyaan.runtime.messages import printable

# Each is a module with `add_arguments(parser)` and `run(args)`. The first line of its docstring is its
# summary, and the rest closes its help.
COMMANDS = [
    "demo",
    "train",
    "predict",
    "filter",
    "evaluate",
    "explain",
    "report",
    "audit",
    "split",
    "shrink",
    "export",
    "info",
]
_PACKAGE_OF = {"backports": "backports.zstd"}
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


class _Once(argparse.Action):
    """Stores a flag's value, and refuses a second one, which argparse would let win in silence."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: Any = None) -> None:
        given = vars(namespace).setdefault("given", {})
        if given.setdefault(self.dest, value) is not value and given[self.dest] != value:
            raise argparse.ArgumentError(self, f"takes one value, but got {given[self.dest]!r} and {value!r}")
        setattr(namespace, self.dest, value)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see '{self.prog} --help')\n")


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _tell(record.getMessage())


def make_parser(commands: Sequence[str] = COMMANDS) -> argparse.ArgumentParser:
    layout: dict[str, Any] = {"formatter_class": argparse.RawDescriptionHelpFormatter, "allow_abbrev": False}
    parser = _Parser(
        prog="pyaan",
        description=pyaan.__doc__,
        epilog="Start with 'pyaan demo'. 'pyaan COMMAND --help' has a command's options and examples.",
        **layout,
    )
    parser.add_argument("--version", action="version", version=f"pyaan {pyaan.__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in commands:
        module = importlib.import_module(f"pyaan.cli.{name}")
        summary, _, rest = (module.__doc__ or "").partition("\n")
        command = subparsers.add_parser(
            name, help=summary, description=summary, epilog=rest.strip("\n"), **layout
        )
        module.add_arguments(command)
        command.add_argument("-v", "--verbose", action="store_true", help="log what was detected and chosen")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    for name, descriptor in (("stdout", 1), ("stderr", 2)):
        if getattr(sys, name) is None:
            setattr(sys, name, _stand_in(descriptor))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            args = make_parser(arguments[:1] if arguments[0] in COMMANDS else COMMANDS).parse_args(arguments)
            return _run(args)
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        _tell("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        _drop_unwritten_output()
        return _PIPE_CLOSED
    except pyaan.PyaanError as error:
        _tell(f"error: {error}")
    except OSError as error:
        _drop_unwritten_output()
        _tell(f"error: {error.filename or 'cannot write the output'}: {error.strerror or error}")
    except MemoryError:
        _tell(f"error: out of memory{_address_limit()}")
    except ModuleNotFoundError as error:
        _tell(f"error: {_missing(error)}")
    except ImportError as error:
        if not _address_limit():
            raise
        _tell(f"error: cannot load a library ({error}){_address_limit()}")
    return 1


def _run(args: argparse.Namespace) -> int:
    logger, handler = logging.getLogger("pyaan"), _Teller()
    level = logger.level
    logger.setLevel(logging.INFO if args.verbose else logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", pyaan.PyaanWarning)
            warnings.showwarning = lambda message, *_, **__: _tell(f"warning: {message}")
            return int(args.run(args) or 0)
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
