"""Show what in a text led to its label.

examples:
  pyaan explain model.pyaan "The soup was cold, but the staff were lovely"
  pyaan explain reports.pyaan "No effusion. Mild edema." --aspect edema --json
"""

import argparse
import dataclasses
from typing import Any

from pyaan.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("texts", metavar="TEXT", nargs="+", help="a text, in quotes")
    parser.add_argument("--json", action="store_true", help="print a JSON object per text")


def run(args: argparse.Namespace) -> None:
    model = options.load_model(args)
    model._check_aspect(args.aspect)
    aspect: dict[str, Any] = {} if args.aspect is None else {"aspect": args.aspect}
    explanations = [model.explain(text, **aspect) for text in args.texts]
    if args.json:
        for explanation in explanations:
            options.print_json(dataclasses.asdict(explanation))
    else:
        print(*explanations, sep="\n\n")
