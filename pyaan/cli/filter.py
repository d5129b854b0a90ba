"""Keep the records of a corpus that score above or below a threshold.

Each input gets an output in FOLDER, at the same relative path and in the same format and
compression. Kept lines are the input's, byte for byte. A second run does only the missing outputs.

examples:
  pyaan filter quality.pyaan crawl/ --score good --above 0.9 -o kept
  pyaan filter lid.176.ftz 'crawl/**/*.jsonl.gz' --score de --above 0.65 --add de_score -o german
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from pyaan.base.model import Model
from pyaan.cli import options
from pyaan.data.labels import LabelMatcher
from pyaan.data.names import header_key, named
from pyaan.errors import SettingsError
from pyaan.filtering import manifest
from pyaan.filtering.corpus import Outcome, check_paths, filter_corpus, without_own_outputs
from pyaan.filtering.inputs import find_inputs
from pyaan.filtering.score_filter import Rule
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.messages import counted, listed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("data", metavar="DATA", nargs="+", help="files, patterns or folders")
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True, help="write here")
    parser.add_argument("--score", metavar="LABEL", required=True, help="the label whose probability counts")
    parser.add_argument("--above", type=float, metavar="P", help="keep the records that score at least P")
    parser.add_argument("--below", type=float, metavar="P", help="keep the records that score less than P")
    parser.add_argument("--add", metavar="FIELD", help="write the score into each kept record")
    parser.add_argument("--skip-bad", action="store_true", help="leave out bad lines, and count them")
    options.add_data_options(parser, texts_only=True)


def run(args: argparse.Namespace) -> int:
    _check_bounds(args)
    model = options.load_model(args)
    model._check_aspect(args.aspect)
    rule = Rule(model, _code(model, args.score), args.aspect, args.above, args.below, args.add, args.skip_bad)
    given = options.data_files(args, args.model)  # only to check the options
    request = replace(given.request, text=named(model._text_names(args.text)))
    keys = map(header_key, request.sought)
    if args.add and any(f"{key}.".startswith(f"{header_key(args.add)}.") for key in keys):
        raise SettingsError(f"--add {args.add} would replace the texts")

    folder = Path(args.output).expanduser()
    files = without_own_outputs(find_inputs(args.data), folder)
    inputs = InputFiles([args.model, *(file.path for file in files)])
    check_paths(files, folder, inputs)
    settings = {
        "MODEL": manifest.checksum(os.path.expanduser(args.model)),
        "--score": str(model.classes_[rule.code]),
        "--text": listed(request.text.names),
        "--label-prefix": args.label_prefix,
        **{
            f"--{name}": getattr(args, name)
            for name in ("above", "below", "add", "aspect", "format", "delimiter")
        },
    }
    with manifest.open_manifest(folder, settings) as book:
        outcome = filter_corpus(files, folder, book, request, rule, inputs)
    print(_summary(outcome))
    return int(outcome.failed > 0)


def _check_bounds(args: argparse.Namespace) -> None:
    bounds = [bound for bound in (args.above, args.below) if bound is not None]
    if not all(0 <= bound <= 1 for bound in bounds):
        raise SettingsError("--above and --below take a probability, from 0 to 1")
    if len(bounds) == 2 and args.above >= args.below:
        raise SettingsError("no score can be both --above and --below: for a band, --above must be the lower")
    if args.add == "" or not (bounds or args.add):
        raise SettingsError("give --above P or --below P, or --add FIELD to score every record")
    if not args.output:
        raise SettingsError("-o needs the name of a folder")


def _code(model: Model, label: str) -> int:
    codes = [
        code for code in LabelMatcher(model.classes_)([label, label.removeprefix("__label__")]) if code >= 0
    ]
    if not codes:
        raise SettingsError(f"the model has no label {label!r}; it has {listed(model.classes_.tolist())}")
    return int(codes[0])


def _summary(outcome: Outcome) -> str:
    entries = outcome.earlier + outcome.written
    read, kept, bad = (sum(getattr(entry, name) for entry in entries) for name in ("read", "kept", "bad"))
    parts = [
        f"read {counted(read, 'record')} in {counted(len(entries), 'file')}, kept {kept:,} ({kept / (read or 1):.1%})"
    ]
    parts += [f"skipped {counted(bad, 'bad line')}"] * bool(bad)
    parts += [f"{counted(len(outcome.earlier), 'file')} done before"] * bool(outcome.earlier)
    parts += [f"{counted(outcome.failed, 'file')} failed"] * bool(outcome.failed)
    return "; ".join(parts)
