"""Write one HTML page on what a model learned and where it errs.

examples:
  pyaan report model.pyaan test.csv -o report.html
  pyaan report model.pyaan unlabelled.csv -o report.html
  pyaan report model.pyaan test.csv --source product -o report.html
  pyaan report findings.pyaan test.jsonl --aspect edema --no-quotes -o report.html
  pyaan report findings.pyaan unlabelled.csv --compare seed1.pyaan --compare seed2.pyaan -o report.html
"""

import argparse

from pyaan.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="+",
        help="texts that training did not see, with or without labels",
    )
    parser.add_argument("-o", "--output", required=True, metavar="FILE", help="the page to write")
    options.add_label_option(parser, "the true labels (default: the model's, label, or the aspect)")
    parser.add_argument(
        "--source", type=options.column, metavar="COLUMN", help="add an audit of the sources in this column"
    )
    parser.add_argument(
        "--compare",
        action="append",
        default=[],
        metavar="MODEL",
        help="add the agreement with this model, such as another seed's; repeatable",
    )
    parser.add_argument(
        "--no-quotes", action="store_true", help="leave out all words of texts, and sources' names"
    )
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    from pyaan.report import write_report

    files = options.data_files(args, args.data)
    options.check_output(args.output, [args.model, *args.compare, *files.paths])
    write_report(
        options.load_model(args),
        files,
        args.output,
        text=args.text,
        label=args.label,
        source=args.source,
        aspect=args.aspect,
        quotes=not args.no_quotes,
        compare=[options.load_model(args, path) for path in args.compare],
    )
