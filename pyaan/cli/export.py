"""Write a model in fastText's format, for fastText itself to load.

examples:
  pyaan train train.txt --preset fasttext -o model.pyaan
  pyaan export model.pyaan -o model.bin
"""

import argparse

import pyaan
from pyaan.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="trained with --preset fasttext")
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the .bin file to write")


def run(args: argparse.Namespace) -> None:
    from pyaan.fasttext import export

    options.check_output(args.output, [args.model])
    export(pyaan.load(args.model), args.output)
