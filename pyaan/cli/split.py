"""Cut data into kept, rejected and unseen sets, to test how much a classifier leans on sources.

In k_train and k_test each source has one label. r holds the same sources with other labels, and u
other sources. Train on k_train, and evaluate on the other three.

examples:
  pyaan split reviews.csv --source product -o sets
  pyaan split reviews.csv --source product --kept 50 --rejected 10 -o sets
"""

import argparse

from pyaan.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", help="files, or - for stdin")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="for four .jsonl.gz files")
    parser.add_argument(
        "--source", required=True, type=options.column, metavar="COLUMN", help="where each text came from"
    )
    options.add_label_option(parser, "the labels (default: label)", "label")
    for name, default, meaning in (
        ("kept", 20, "texts of one label that a kept source gives to K"),
        ("rejected", 5, "texts of other labels that it gives to R"),
        ("unseen", 5, "most texts of each label that another source gives to U"),
        ("seed", 0, "for the random choices"),
    ):
        parser.add_argument(
            f"--{name}", type=int, default=default, metavar="N", help=f"{meaning} (default: {default})"
        )
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    from pyaan.sources.splits import set_paths, split

    files = options.data_files(args, args.data)
    for path in set_paths(args.output).values():
        if path.exists():
            options.check_output(str(path), files.paths)
    names = ("source", "label", "text", "kept", "rejected", "unseen", "seed")
    splits = split(files, **{name: getattr(args, name) for name in names})
    splits.save(args.output)
    print(splits)
