"""Show what in a text led to its label.

examples:
  pyaan explain model.pyaan "The soup was cold, but the staff were lovely"
  pyaan explain reports.pyaan "No effusion. Mild edema." --aspect edema --json
"""

import argparse
import dataclasses
from typing import Any

from pyaan.cli import options
from pyaan.errors import SettingsError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("texts", metavar="TEXT", nargs="+", help="a text, in quotes")
    parser.add_argument("--json", action="store_true", help="print a JSON object per text")


def run(args: argparse.Namespace) -> None:
    model = options.load_model(args)
    if args.aspect is not None and not model.takes_aspect:
        raise SettingsError(f"{args.model} has no aspects: it was trained without keywords")
    aspect: dict[str, Any] = {} if args.aspect is None else {"aspect": args.aspect}
    explanations = [model.explain(text, **aspect) for text in args.texts]
    if args.json:
        for explanation in explanations:
            options.print_json(dataclasses.asdict(explanation))
    else:
        print(*explanations, sep="\n\n")
