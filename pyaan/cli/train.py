"""Train a model and save it.

With --keywords or --unlabeled the model is the AAN, and otherwise SCBow. A setting that is left
out is chosen from the data.

examples:
  pyaan train train.txt -o model.pyaan
  pyaan train reviews.csv --text review --label stars --source product -o model.pyaan
  pyaan train train.txt --preset fasttext --word-ngrams 2 --epochs 25 -o model.pyaan
  pyaan train reports.csv --label effusion --target edema --keywords keywords.json -o edema.pyaan
  pyaan train hotels.jsonl --label room --keywords keywords.json --unlabeled cafes.jsonl -o cafes.pyaan
"""

import argparse
import os
import re
import sys
import time
import typing
from collections.abc import Mapping
from typing import Any

import pyaan
from pyaan.api import settings_by_model
from pyaan.base.model import Model
from pyaan.cli import options
from pyaan.data import Files
from pyaan.errors import SettingsError
from pyaan.runtime import distributed

_METAVARS = {"vectors": "FILE|MODEL", "checkpoint": "FILE", "negations": "FILE", "unmentioned": "LABEL"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("data", metavar="DATA", nargs="+", help="files, or - for stdin")
    add("-o", "--output", required=True, metavar="MODEL", help="where to save the model")
    add(
        "--label",
        action="append",
        metavar="COLUMN",
        help="the labels (default: label); repeat it for a 0/1 column a label, or for the AAN's aspects",
    )
    add("--validation", action="append", metavar="FILE", help="labelled data to choose the best epoch by")
    add("--json", action="store_true", help="print a summary as JSON")
    options.add_data_options(parser)
    groups = {title: parser.add_argument_group(title) for title, _, _ in settings_by_model()}
    add = groups["SCBow"].add_argument
    add(
        "--source",
        type=options.column,
        metavar="COLUMN",
        help="where each text came from; turns on the source adversary",
    )
    add("--sample-weight", type=options.column, metavar="COLUMN", help="each text's weight")
    add("--start-from", metavar="MODEL", help="continue training this model")
    add = groups["the AAN"].add_argument
    add("--keywords", metavar="FILE", help="each aspect's keywords, as JSON or a two-column table")
    add("--target", action="append", metavar="ASPECT", help="an aspect to classify (repeatable)")
    add("--unlabeled", action="append", metavar="FILE", help="texts of the new domain (repeatable)")
    for title, settings, fields in settings_by_model():
        kinds = typing.get_type_hints(settings)
        for field in fields:
            flag = _flag(kinds[field.name])
            flag |= {"metavar": _METAVARS[field.name]} if field.name in _METAVARS else {}
            help_text = field.metadata["help"].replace("%", "%%")
            groups[title].add_argument("--" + field.name.replace("_", "-"), help=help_text, **flag)


def run(args: argparse.Namespace) -> None:
    files = options.data_files(args, args.data)
    unlabeled = args.unlabeled and options.data_files(args, args.unlabeled)
    validation = args.validation and (_share(args.validation) or options.data_files(args, args.validation))
    inputs = [
        path for data in (files, unlabeled, validation) if isinstance(data, Files) for path in data.paths
    ]
    if [*inputs, args.keywords].count("-") > 1:
        raise SettingsError("standard input can be read only once")
    options.check_output(
        args.output, [*inputs, args.keywords or "", args.vectors or "", args.negations or ""]
    )
    labels = args.label if args.keywords or not args.label else list(map(options.column, args.label))
    started = time.perf_counter()
    model = pyaan.train(
        files,
        text=args.text,
        label=labels[0] if labels and len(labels) == 1 else labels,
        validation=validation,
        source=args.source,
        sample_weight=args.sample_weight,
        start_from=args.start_from,
        keywords=args.keywords,
        target=args.target,
        unlabeled=unlabeled,
        **{field.name: getattr(args, field.name) for *_, fields in settings_by_model() for field in fields},
    )
    seconds = time.perf_counter() - started
    model.save(args.output)
    if distributed.is_main():
        _report(model, args, seconds)


def _share(validation: list[str]) -> float | None:
    is_share = len(validation) == 1 and re.fullmatch(r"0?\.\d+", validation[0])
    return float(validation[0]) if is_share else None


def _flag(annotation: Any) -> dict[str, Any]:
    """How argparse reads a setting of this type."""
    members = typing.get_args(annotation) or (annotation,)
    kinds = [typing.get_origin(member) or member for member in members]
    if Mapping in kinds:
        return {"type": _name_or_weights, "metavar": "NAME|A=1,B=2"}
    if kinds[0] is bool:
        return {"action": argparse.BooleanOptionalAction}
    if kinds[0] is tuple:
        return {"type": int, "nargs": 2, "metavar": ("MIN", "MAX")}
    if kinds[0] in (int, float):
        return {"type": kinds[0], "metavar": "N" if kinds[0] is int else "X"}
    return {"metavar": "NAME"}


def _name_or_weights(text: str) -> str | dict[str, float]:
    if "=" not in text:
        return text
    try:
        pairs = (item.rsplit("=", 1) for item in text.split(","))
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected weights such as spam=3,ham=1, not {text!r}") from None


def _report(model: Model, args: argparse.Namespace, seconds: float) -> None:
    size = os.path.getsize(os.path.expanduser(args.output))
    if args.json:
        summary = {
            "model": args.output,
            "kind": model.kind,
            "bytes": size,
            "seconds": round(seconds, 3),
            "labels": model.classes_.tolist(),
            "settings": model.settings,
            "history": model.history_,
            "source_verdict": getattr(model, "source_verdict_", None),
        }
        options.print_json(summary)
    else:
        learned = "on grades" if model._graded else f"with {len(model.classes_):,} labels"
        print(
            f"Trained {type(model).__name__} {learned} in {seconds:.2f} s "
            f"and saved it to {args.output} ({size / 1e6:,.1f} MB)",
            file=sys.stderr,
        )
        if verdict := getattr(model, "source_verdict_", None):
            print(verdict, file=sys.stderr)
