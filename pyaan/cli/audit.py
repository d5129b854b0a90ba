"""Find out whether a classifier of this data learns the source, and what the adversary changes.

examples:
  pyaan audit reviews.csv --source product
  pyaan audit reviews.csv --source film --label stars --word superman --json
"""

import argparse

import pyaan
from pyaan.cli import options
from pyaan.runtime.messages import warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files, or - for stdin")
    add("--source", required=True, type=options.column, metavar="COLUMN", help="where each text came from")
    options.add_label_option(parser, "the labels (default: label)", "label")
    add("--word", action="append", default=[], help="show this word's nearest neighbours; may be repeated")
    add(
        "--features", type=int, default=15, metavar="N", help="source-specific features to list (default: 15)"
    )
    add("--preset", metavar="NAME", help="audit this recipe instead of the default one")
    add("--seed", type=int, metavar="N", help="for the folds and the models")
    add("--threads", type=int, metavar="N", help="CPU threads (default and 0: all)")
    add("--json", action="store_true", help="print the findings as JSON")
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    names = ("source", "label", "text", "features", "preset", "seed", "threads")
    result = pyaan.audit(options.data_files(args, args.data), **{name: getattr(args, name) for name in names})
    neighbours = {}
    for word in args.word:
        try:
            neighbours[word] = result.neighbours(word)
        except pyaan.DataError as error:  # A mistyped word should not cost the whole audit.
            warn(str(error))
    if args.json:
        listed = {word: found._asdict() for word, found in neighbours.items()}
        options.print_json(result.to_dict() | {"neighbours": listed})
    else:
        print(result, *(f"nearest to {word!r}\n{found}" for word, found in neighbours.items()), sep="\n\n")
