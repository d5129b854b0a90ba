"""The `pyaan` command. Results go to stdout; progress, warnings and errors go to stderr."""

import argparse
import importlib
import logging
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import pyaan
from pyaan.runtime.command import run_command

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
    return run_command(lambda: _run(arguments))


def _run(arguments: list[str]) -> int:
    args = make_parser(arguments[:1] if arguments[0] in COMMANDS else COMMANDS).parse_args(arguments)
    if args.verbose:
        logging.getLogger("pyaan").setLevel(logging.INFO)
    return int(args.run(args) or 0)
