"""Keep the records of a corpus that pass one model, or several in turn.

Each input gets an output in FOLDER, at the same relative path and in the same format and
compression. Kept lines are the input's, byte for byte. A second run does only the missing outputs.

examples:
  pyaan filter quality.pyaan crawl/ --score good --above 0.9 -o kept
  pyaan filter lid.176.ftz 'crawl/**/*.jsonl.gz' --score de --above 0.65 --add de_score -o german
  pyaan filter lid.176.ftz crawl/ --add-label lang --then stars.pyaan --grade --top 0.1 --per lang -o best
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from pyaan.cli import filter_steps, options
from pyaan.data.decoding import codec_name
from pyaan.errors import SettingsError
from pyaan.filtering import summary
from pyaan.filtering.corpus import Run
from pyaan.filtering.inputs import checksum, find_inputs
from pyaan.filtering.manifest import open_manifest
from pyaan.filtering.outputs import check_paths, without_own_outputs
from pyaan.filtering.steps import Job
from pyaan.runtime.atomic import InputFiles
from pyaan.runtime.hub import local_path
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import listed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_model_options(parser)
    parser.add_argument("data", metavar="DATA", nargs="+", help="files, patterns or folders")
    parser.add_argument("-o", "--output", metavar="FOLDER", required=True, help="write here")
    filter_steps.add_arguments(parser)
    parser.add_argument("--skip-bad", action="store_true", help="leave out bad lines, and count them")
    parser.add_argument("--json", action="store_true", help="print the closing table as JSON")
    options.add_data_options(parser, texts_only=True)


def run(args: argparse.Namespace) -> int:
    if not args.output:
        raise SettingsError("-o needs the name of a folder")
    request = options.data_files(args, "-").request  # only to check the options
    request = replace(request, encoding=None if args.encoding is None else codec_name(args.encoding))
    job = filter_steps.job_of(args, request)

    folder, models = Path(args.output).expanduser(), [local_path(step.name) for step in job.steps]
    files = without_own_outputs(find_inputs(args.data), folder)
    inputs = InputFiles([*models, *(file.path for file in files)])
    check_paths(files, folder, inputs)
    with open_manifest(folder, _settings(job, models)) as manifest:
        outcome = Run(job, folder, manifest, inputs, thread_count(args.threads)).filter(files)
    figures = summary.summarise(job.steps, outcome)
    if args.json:
        options.print_json(figures)
    else:
        print(summary.as_text(figures))
    return int(bool(outcome.failed))


def _settings(job: Job, models: list[str]) -> dict[str, Any]:
    """All that decides what an output holds, by the names that the user knows."""
    settings: dict[str, Any] = {"number of steps": len(job.steps)}
    for number, (step, path) in enumerate(zip(job.steps, models, strict=True), 1):
        own = {"MODEL": checksum(path)} | {f"--{name}": getattr(step, name) for name in filter_steps.FLAGS}
        place = f" in step {number}" * (len(job.steps) > 1)
        settings |= {name.replace("_", "-") + place: value for name, value in own.items()}
    request = job.request
    return settings | {
        "--text": listed(request.text.names),
        "--format": request.format,
        "--encoding": request.encoding or "utf-8",
        "--delimiter": request.delimiter,
        "--label-prefix": request.label_prefix,
    }
