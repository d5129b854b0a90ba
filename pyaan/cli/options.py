"""Arguments that several commands share."""

import argparse
import json
import re
from collections.abc import Iterable
from typing import Any

import pyaan
from pyaan.base.model import Model
from pyaan.data.files import Files
from pyaan.data.formats import FORMATS
from pyaan.data.names import TEXT, Name
from pyaan.runtime.atomic import InputFiles, check_writable
from pyaan.runtime.messages import printable_json


def column(name: str) -> Name:
    """Digits are a column's number, unless the data has a column of that name."""
    return int(name) if re.fullmatch("0|[1-9][0-9]{0,8}", name) else name


class Columns(argparse.Action):
    """A flag that names one column each time it is given."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, name: Any, flag: Any = None) -> None:
        earlier = getattr(namespace, self.dest)
        setattr(namespace, self.dest, [*(earlier if isinstance(earlier, list) else []), column(name)])


def add_label_option(parser: argparse.ArgumentParser, meaning: str, default: str | None = None) -> None:
    meaning += "; repeat it for labels in several columns"
    parser.add_argument("--label", action=Columns, default=default, metavar="COLUMN", help=meaning)


def add_data_options(parser: argparse.ArgumentParser, *, texts_only: bool = False) -> None:
    group = parser.add_argument_group("reading the data")
    group.add_argument(
        "--text",
        action=Columns,
        default=TEXT,
        metavar="COLUMN",
        help="the texts' column, by name, as object.field, or by number from 0; several are joined "
        "(default: the model's, or text)",
    )
    group.add_argument(
        "--format", choices=FORMATS, metavar="NAME", help=f"{', '.join(FORMATS)} (default: detected)"
    )
    group.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8, UTF-16 or UTF-32)")
    group.add_argument("--delimiter", metavar="CHAR", help="between a table's cells (default: detected)")
    if not texts_only:
        group.add_argument(
            "--sheet", metavar="NAME", help="of a workbook (default: the first with the columns)"
        )
    group.add_argument(
        "--label-prefix",
        default="__label__",
        metavar="TEXT",
        help="in fastText's format (default: __label__)",
    )
    if texts_only:
        parser.set_defaults(sheet=None, label_separator=None)
    else:
        group.add_argument("--label-separator", metavar="TEXT", help="between several labels in one cell")


def data_files(args: argparse.Namespace, paths: str | list[str]) -> Files:
    return Files(
        paths,
        format=args.format,
        encoding=args.encoding,
        delimiter="\t" if args.delimiter in ("\\t", "tab") else args.delimiter,
        sheet=args.sheet,
        label_prefix=args.label_prefix,
        label_separator=args.label_separator,
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="from 'pyaan train', or fastText's .bin or .ftz")
    parser.add_argument("--aspect", help="the aspect to classify (AAN; default: the only target)")
    parser.add_argument("--threads", type=int, metavar="N", help="CPU threads (default and 0: all)")


def load_model(args: argparse.Namespace, path: str | None = None) -> Model:
    model = pyaan.load(args.model if path is None else path)
    model.threads = args.threads
    return model


def check_output(output: str, inputs: Iterable[str]) -> None:
    """Refuses, before any work, an output that cannot be written or that would replace an input."""
    check_writable(output, InputFiles(inputs))


def print_json(value: object) -> None:
    print(printable_json(json.dumps(value, ensure_ascii=False)))
