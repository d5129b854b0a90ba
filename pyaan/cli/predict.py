"""Print a label, or a grade, for each text.

One line comes out for each text, in order: the kept columns, the label, its probability and the
score, separated by tabs. Several labels are separated by commas. A backslash escapes tabs, line
breaks, backslashes, and commas in a list.

examples:
  pyaan predict model.pyaan reviews.txt
  echo "The soup was cold" | pyaan predict model.pyaan -k 3 --probabilities
  pyaan predict model.pyaan reviews.jsonl.gz --keep id --score positive -o scored.csv
"""

import argparse
import contextlib
import sys

from pyaan.cli import options, predictions
from pyaan.data.formats import FORMATS, format_by_name
from pyaan.data.streams import COMPRESSED_SUFFIXES
from pyaan.errors import SettingsError
from pyaan.runtime.atomic import InputFiles, atomic_write, check_writable
from pyaan.runtime.progress import Progress

_STANDARD_OUTPUT = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("data", metavar="DATA", nargs="*", default=["-"], help="files (default and -: stdin)")
    parser.add_argument("-o", "--output", metavar="FILE", help="write here; .csv and .jsonl set the format")
    parser.add_argument("-k", "--top", type=int, metavar="K", help="give the K best labels (-1: all)")
    parser.add_argument("--threshold", type=float, metavar="P", help="give the labels at least this likely")
    parser.add_argument("-p", "--probabilities", action="store_true", help="add each label's probability")
    parser.add_argument("--score", metavar="LABEL", help="add the probability of this label")
    parser.add_argument(
        "--keep", action=options.Columns, default=[], metavar="COLUMN", help="copy a column (repeatable)"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON object per text")
    options.add_data_options(parser)


def run(args: argparse.Namespace) -> None:
    files = options.data_files(args, args.data)
    output = None if args.output == "-" else args.output
    inputs = InputFiles([args.model, *files.paths])
    if output is None:  # After ">>", it would read its own results forever.
        inputs.refuse(_STANDARD_OUTPUT, "standard output")
    else:
        check_writable(output, inputs)
    encode = _encoder(output, args.json)
    model = options.load_model(args)
    gives_grades = model._graded and args.top is None and args.threshold is None
    if gives_grades and args.probabilities:
        raise SettingsError(
            f"{args.model} gives grades, which have no probability; -k gives their bins, which do"
        )
    batches = model.predict_batches(
        files,
        keep=args.keep,
        k=args.top,
        threshold=args.threshold,
        score=args.score,
        text=args.text,
        aspect=args.aspect,
    )
    shown = args.probabilities or (encode is predictions.json_lines and not gives_grades)
    names = [
        *dict.fromkeys(args.keep),
        "prediction",
        *["probability"] * shown,
        *["score"] * (args.score is not None),
    ]
    scrolls_by = not output and sys.stdout.isatty()  # That is progress enough.
    with (
        atomic_write(output, inputs) if output else contextlib.nullcontext(sys.stdout.buffer) as file,
        Progress("predicting", None, False if scrolls_by else None, " texts") as bar,
    ):
        if encode is predictions.csv_rows:
            file.write(predictions.csv_header(names).encode(errors="replace"))
        done = 0
        for batch in batches:
            file.write(encode({str(name): batch[name] for name in names}).encode(errors="backslashreplace"))
            file.flush()
            done += len(batch["prediction"])
            bar.update(done)


def _encoder(output: str | None, as_json: bool) -> predictions.Encoder:
    by_name = format_by_name(output or "")
    if (by_name and FORMATS[by_name].magic) or (output or "").lower().endswith(COMPRESSED_SUFFIXES):
        raise SettingsError(f"cannot write {output}: predictions are written as .csv, .jsonl or plain lines")
    if as_json or by_name in ("json", "jsonl"):
        return predictions.json_lines
    return predictions.csv_rows if by_name == "csv" else predictions.tab_lines
