"""fastText's command line for supervised models, with its flags and its output."""

import argparse
import math
import sys
from collections.abc import Iterable, Sequence
from dataclasses import fields
from functools import partial
from inspect import signature
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from pyaan.fasttext.arguments import TRAINING_NAMES, Args
from pyaan.fasttext.FastText import load_model, train_supervised
from pyaan.fasttext.lines import read_lines
from pyaan.fasttext.vectors import mean_vector
from pyaan.runtime.atomic import InputFiles, atomic_write, check_writable
from pyaan.runtime.command import run_command
from pyaan.runtime.messages import printable

_FLAGS = {
    "autotuneValidationFile": "autotune-validation",
    "autotuneMetric": "autotune-metric",
    "autotunePredictions": "autotune-predictions",
    "autotuneDuration": "autotune-duration",
    "autotuneModelSize": "autotune-modelsize",
}
_FILE_NAMES = ("input", "pretrainedVectors", "autotuneValidationFile")
_ADDED = 1e-5  # to each probability that fastText prints. A tree's have it already.


def supervised(output: str, saveOutput: bool = False, **given: Any) -> None:
    """train a classifier, and write OUTPUT.bin and OUTPUT.vec"""
    path = output + (".ftz" if given.get("autotuneModelSize") else ".bin")
    inputs = InputFiles(given[name] for name in _FILE_NAMES if name in given)
    for name in (path, f"{output}.vec", *[f"{output}.output"] * saveOutput):
        check_writable(name, inputs)
    model = train_supervised(**{name: given[name] for name in TRAINING_NAMES if name in given})
    if given.get("verbose", 2):
        print(f"Number of words:  {len(model.words)}\nNumber of labels: {len(model.labels)}", file=sys.stderr)
    model.save_model(path)
    classifier, dim = model._classifier, model.get_dimension()
    _write_vectors(
        f"{output}.vec", classifier.words, map(partial(mean_vector, classifier), classifier.words), dim
    )
    if saveOutput:
        _write_vectors(f"{output}.output", classifier.labels, model.get_output_matrix(), dim)


def quantize(output: str, **given: Any) -> None:
    """make OUTPUT.ftz from OUTPUT.bin"""
    check_writable(f"{output}.ftz", InputFiles([given["input"], f"{output}.bin"]))
    model = load_model(f"{output}.bin")
    given.setdefault("epoch", 5)
    model.quantize(**{name: given[name] for name in signature(model.quantize).parameters if name in given})
    model.save_model(f"{output}.ftz")


def test(model: str, file: str, k: int, threshold: float) -> None:
    """measure precision and recall"""
    examples, precision, recall = load_model(model).test(file, k, threshold)
    print(f"N\t{examples}\nP@{k}\t{precision:.3g}\nR@{k}\t{recall:.3g}")


def test_label(model: str, file: str, k: int, threshold: float) -> None:
    """measure them for each label too"""
    meter = load_model(model)._meter(file, k, threshold)
    for label, measures in meter.measures_by_label().items():
        shown = {name: "-" * 8 if math.isnan(value) else f"{value:.6f}" for name, value in measures.items()}
        line = "F1-Score : {f1score}  Precision : {precision}  Recall : {recall}  ".format(**shown)
        print(line, _shown(label.encode()).decode())
    precision, recall, _ = meter.measures().values()
    print(f"N\t{meter.examples}\nP@{k}\t{precision:.3f}\nR@{k}\t{recall:.3f}")


def predict(model: str, file: str, k: int, threshold: float, form: bytes = b"%(label)s") -> None:
    """print each line's likeliest labels"""
    # After ">>", it would read its own results forever.
    InputFiles([model, file]).refuse(1, "standard output")
    classifier = load_model(model)._classifier
    labels, added = list(map(_shown, classifier.labels)), _ADDED * (not classifier.is_tree)
    for lines in read_lines(file, classifier.args.label):
        for _, texts in classifier.model._parts(lines.texts, classifier.model._checked_k(k, 0.0)):
            codes, probabilities, kept = classifier.top(texts, k, threshold)
            pairs = zip(codes[kept].tolist(), probabilities[kept].tolist(), strict=True)
            cells = [form % {b"label": labels[code], b"p": p + added} for code, p in pairs]
            bounds = [0, *np.cumsum(kept.sum(axis=1)).tolist()]
            sys.stdout.buffer.writelines(
                b" ".join(cells[start:end]) + b"\n" for start, end in pairwise(bounds)
            )
            sys.stdout.buffer.flush()


def predict_prob(model: str, file: str, k: int, threshold: float) -> None:
    """print them with their probabilities"""
    predict(model, file, k, threshold, b"%(label)s %(p).6g")


def _shown(label: bytes) -> bytes:
    """A pipe gets the bytes that fastText would print, on one line. A terminal gets none that could act on it."""
    if sys.stdout.isatty():
        return printable(label.decode(errors="replace")).encode()
    return b" ".join(label.splitlines())


def _write_vectors(path: str, names: list[bytes], vectors: Iterable[NDArray[np.float32]], dim: int) -> None:
    form = b"%s " + b"%.5g " * dim + b"\n"
    with atomic_write(path) as file:
        file.write(b"%d %d\n" % (len(names), dim))
        for name, vector in zip(names, vectors, strict=True):
            file.write(form % (name, *vector.tolist()))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(1, f"{self.format_usage()}error: {printable(message)}\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="python -m pyaan.fasttext", description=__doc__)
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for run in (supervised, quantize, test, test_label, predict, predict_prob):
        name = run.__name__.replace("_", "-")
        command = commands.add_parser(name, help=run.__doc__, argument_default=argparse.SUPPRESS)
        command.set_defaults(run=run)
        if run in (supervised, quantize):
            _add_flags(command)
            continue
        command.add_argument("model")
        command.add_argument("file", help="- for standard input")
        command.add_argument("k", nargs="?", type=int, default=1, help="labels a line (default: 1; -1: all)")
        command.add_argument("threshold", nargs="?", type=float, default=0.0, help="least probability")
    return parser


def _add_flags(command: argparse.ArgumentParser) -> None:
    for field in fields(Args):
        flag = f"-{_FLAGS.get(field.name, field.name)}"
        kind: type = type(field.default)
        if kind is bool:
            command.add_argument(flag, action="store_true")
        elif field.name != "model":
            required = field.name in ("input", "output")
            about = f"default: {getattr(field.default, 'name', field.default)}" if field.default else None
            command.add_argument(
                flag,
                dest=field.name,
                type=kind if kind in (int, float) else str,
                required=required,
                help=about,
            )


def main(argv: Sequence[str] | None = None) -> int:
    def command() -> None:
        given = vars(_parser().parse_args(argv))
        given.pop("run")(**given)

    return run_command(command)


if __name__ == "__main__":
    sys.exit(main())
