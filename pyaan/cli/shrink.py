"""Save an SCBow model with 8-bit weights and, to fit a size, without its weakest features.

examples:
  pyaan shrink model.pyaan -o small.pyaan
  pyaan shrink model.pyaan -o small.pyaan --max-size 2MB --data test.txt
"""

import argparse
import dataclasses
import json

import pyaan
from pyaan.base.model import Model
from pyaan.cli import options
from pyaan.data import open_dataset
from pyaan.errors import SettingsError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help="from 'pyaan train', or fastText's .bin or .ftz")
    add("-o", "--output", required=True, metavar="FILE", help="where to save the small model")
    add("--max-size", metavar="SIZE", help="such as 500KB or 2MB")
    add("--data", action="append", metavar="FILE", help="labelled texts, to report the accuracy lost")
    options.add_label_option(parser, "their labels (default: the model's, or label)")
    add("--json", action="store_true", help="print the result as JSON")
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    from pyaan.scbow.model import SCBow

    files = args.data and options.data_files(args, args.data)
    if files and not open_dataset(files).repeatable:
        raise SettingsError("--data is read twice, so it must be a file and not a pipe")
    options.check_output(args.output, [args.model, *(files.paths if files else [])])
    model = pyaan.load(args.model)
    if not isinstance(model, SCBow):
        raise SettingsError(f"{args.model} is an AAN, and only SCBow models can be shrunk")

    def accuracy(model: Model) -> float | None:
        return model.evaluate(files, text=args.text, label=args.label).accuracy if files else None

    before = accuracy(model)
    saved = model.save(args.output, quantize=True, max_size=args.max_size)
    if files:
        saved = dataclasses.replace(saved, accuracy_before=before, accuracy=accuracy(pyaan.load(args.output)))
    print(json.dumps(dataclasses.asdict(saved)) if args.json else saved)
