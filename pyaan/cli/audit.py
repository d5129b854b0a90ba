"""Check labelled data: list the likeliest wrong labels or, with --source, see whether a model learns the source.

examples:
  pyaan audit reviews.csv
  pyaan audit reviews.csv --source product
  pyaan audit reviews.csv --source film --label stars --word superman --json
"""

import argparse

import pyaan
from pyaan.base.settings import whole_number
from pyaan.cli import options
from pyaan.data import open_dataset
from pyaan.data.names import named
from pyaan.runtime.messages import table, warn
from pyaan.scbow.settings import SCBowSettings

_SHOWN_CHARACTERS = 200


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files, or - for stdin")
    add("--source", type=options.column, metavar="COLUMN", help="where each text came from")
    options.add_label_option(parser, "the labels (default: label)", "label")
    add("--count", type=int, metavar="N", help="without --source: labels to list (default: 30)")
    add("--word", action="append", help="with --source: show this word's nearest neighbours; may be repeated")
    add("--features", type=int, metavar="N", help="with --source: features to list (default: 15)")
    add("--graded", action=argparse.BooleanOptionalAction, help="whether the labels are numbers on a scale")
    add("--preset", metavar="NAME", help="audit this recipe instead of the default one")
    add("--seed", type=int, metavar="N", help="for the folds and the models")
    add("--threads", type=int, metavar="N", help="CPU threads (default and 0: all)")
    add("--json", action="store_true", help="print the findings as JSON")
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    if args.source is None and (args.word or args.features is not None):
        raise pyaan.SettingsError(
            "--word and --features need --source, the column that says where texts came from"
        )
    if args.source is not None and args.count is not None:
        raise pyaan.SettingsError(
            "--count is for the list of wrong labels, which audit gives without --source"
        )
    (_audit_labels if args.source is None else _audit_sources)(args)


def _audit_labels(args: argparse.Namespace) -> None:
    from pyaan.scbow.label_errors import suspects

    count = whole_number("--count", 30 if args.count is None else args.count, 1)
    settings = SCBowSettings.from_options(
        {name: getattr(args, name) for name in ("graded", "preset", "seed", "threads")}
    )
    files = options.data_files(args, args.data)
    # The texts are kept for printing, since a pipe cannot be read again.
    texts, labels = [], []
    for chunk in open_dataset(files, text=args.text, columns={"label": named(args.label)}).chunks():
        texts += chunk.texts.tolist()
        labels += chunk.columns["label"].tolist()
    dataset = open_dataset(texts, columns={"label": labels})
    dataset.name = str(files)
    found = [each for each in suspects(dataset, args.label, settings, count) if each.given != each.likelier]
    if args.json:
        listed = [vars(each) | {"text": texts[each.position]} for each in found]
        options.print_json({"label_errors": listed})
    elif found:
        rows = [
            [
                each.position + 1,
                *(", ".join(map(str, names)) or "(none)" for names in (each.given, each.likelier)),
                _shortened(texts[each.position]),
            ]
            for each in found
        ]
        print(table([["row", "given", "likelier", "text"], *rows], "><<<"))
    else:
        print("Models trained on the other texts agree with every label.")


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def _audit_sources(args: argparse.Namespace) -> None:
    names = ("source", "label", "text", "features", "graded", "preset", "seed", "threads")
    given = {name: value for name in names if (value := getattr(args, name)) is not None}
    result = pyaan.audit(options.data_files(args, args.data), **given)
    neighbours = {}
    for word in args.word or ():
        try:
            neighbours[word] = result.neighbours(word)
        except pyaan.DataError as error:  # A mistyped word should not cost the whole audit.
            warn(str(error))
    if args.json:
        listed = {word: found._asdict() for word, found in neighbours.items()}
        options.print_json(result.to_dict() | {"neighbours": listed})
    else:
        print(result, *(f"nearest to {word!r}\n{found}" for word, found in neighbours.items()), sep="\n\n")
