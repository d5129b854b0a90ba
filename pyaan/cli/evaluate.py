"""Score a model on labelled texts.

examples:
  pyaan evaluate model.pyaan test.txt
  pyaan evaluate model.pyaan test.csv --text review --label stars --per-label
  pyaan evaluate model.pyaan test.txt -k 5 --json
  pyaan evaluate model.pyaan test.txt --precision 0.95
"""

import argparse

from pyaan.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("data", metavar="DATA", nargs="+", help="files, or - for stdin")
    options.add_label_option(parser, "the true labels (default: the model's, label, or the aspect)")
    parser.add_argument("-k", "--top", type=int, default=1, metavar="K", help="for P@k and R@k (default: 1)")
    parser.add_argument(
        "--threshold", type=float, default=0.0, metavar="P", help="for P@k and R@k (default: 0)"
    )
    parser.add_argument(
        "--precision", type=float, metavar="P", help="find the threshold at which P@k reaches this"
    )
    parser.add_argument("--per-label", action="store_true", help="add each label's scores")
    parser.add_argument("--json", action="store_true", help="print all scores as JSON")
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    files = options.data_files(args, args.data)
    scores = options.load_model(args).evaluate(
        files,
        k=args.top,
        threshold=args.threshold,
        precision=args.precision,
        text=args.text,
        label=args.label,
        aspect=args.aspect,
    )
    if args.json:
        options.print_json(scores.to_dict())
    else:
        print(f"{scores}\n\n{scores.label_table()}" if args.per_label else scores)
