"""The flags of `pyaan filter` that each step has for itself, and their checks."""

import argparse
import math
from dataclasses import replace
from itertools import permutations
from typing import Any

from pyaan.base.model import Model
from pyaan.cli import options
from pyaan.data.labels import match_labels
from pyaan.data.names import Name, Named, header_key, named
from pyaan.data.request import Request
from pyaan.errors import SettingsError
from pyaan.filtering.steps import Job, Step
from pyaan.runtime.messages import listed, printable

FLAGS = ("aspect", "score", "grade", "above", "below", "top", "per", "add", "add_label")


class _Then(argparse.Action):
    """Sets the flags so far aside, so that the next step can have them again."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, model: Any, flag: Any = None) -> None:
        namespace.then = [*namespace.then, (_flags(namespace), model)]
        for name in FLAGS:
            setattr(namespace, name, parser.get_default(name))
            getattr(namespace, "given", {}).pop(name, None)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a step (these and --aspect go with the model before them)").add_argument
    add("--score", metavar="LABEL", help="score by this label's probability")
    add("--grade", action="store_true", help="score by the expected label, where labels are numbers")
    add("--above", type=float, metavar="X", help="keep the records that score at least X")
    add("--below", type=float, metavar="X", help="keep the records that score less than X")
    add("--top", type=float, metavar="SHARE", help="keep the best share, such as 0.1; takes one more reading")
    add("--per", type=options.column, metavar="FIELD", help="take --top within each value of this field")
    add("--add", metavar="FIELD", help="write the score into each kept record")
    add("--add-label", metavar="FIELD", help="write the likeliest label into each kept record")
    add(
        "--then", action=_Then, default=[], metavar="MODEL", help="start another step, on what is kept so far"
    )


def job_of(args: argparse.Namespace, request: Request) -> Job:
    names = [args.model, *(model for _, model in args.then)]
    steps = []
    for name, flags in zip(names, [*(flags for flags, _ in args.then), _flags(args)], strict=True):
        try:
            _check_flags(argparse.Namespace(**flags))
            steps.append(_step(name, options.load_model(args, name), flags))
        except SettingsError as error:
            raise SettingsError(f"step {len(steps) + 1} ({name}): " * bool(args.then) + str(error)) from None
    request = replace(request, text=_text(steps, args.text), others=_own_groups(steps))
    _check_added(steps, request)
    return Job(steps, request, args.skip_bad)


def _flags(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in FLAGS}


def _check_flags(flags: argparse.Namespace) -> None:
    bounds = [bound for bound in (flags.above, flags.below) if bound is not None]
    if any(not name or printable(name) != name for name in {flags.add, flags.add_label} - {None}):
        raise SettingsError("--add and --add-label need the name of a field")
    if flags.grade and flags.score is not None:
        raise SettingsError("give either --score or --grade; --then starts a step for the other")
    if not (flags.grade or flags.add_label) and flags.score is None:
        raise SettingsError("give --score LABEL, --grade or --add-label FIELD")
    if not all(math.isfinite(bound) if flags.grade else 0 <= bound <= 1 for bound in bounds):
        raise SettingsError(
            f"--above and --below take {'a number' if flags.grade else 'a probability, from 0 to 1'}"
        )
    if len(bounds) == 2 and flags.above >= flags.below:
        raise SettingsError("no score can be both --above and --below: for a band, --above must be the lower")
    if flags.top is not None and not 0 < flags.top <= 1:
        raise SettingsError("--top takes a share above 0 and up to 1, such as 0.1 for a tenth")
    if flags.top and bounds:
        raise SettingsError("give either --top or --above and --below; --then starts a step for the other")
    if flags.per is not None and not flags.top:
        raise SettingsError("--per needs --top SHARE")
    if not (bounds or flags.top or flags.add or flags.add_label):
        raise SettingsError("give --above, --below or --top, or --add FIELD to score every record")


def _step(name: str, model: Model, flags: dict[str, Any]) -> Step:
    model._check_aspect(flags["aspect"])
    if flags["grade"]:
        model.predict_grade([], aspect=flags["aspect"])  # Raises unless the labels are numbers.
    label = flags.pop("score")
    return Step(name, model, code=None if label is None else _code(model, label), **flags)


def _code(model: Model, label: str) -> int:
    for code in match_labels([label, label.removeprefix("__label__")], model.classes_):
        if code >= 0:
            return int(code)
    raise SettingsError(f"the model has no label {label!r}; it has {listed(model.classes_.tolist())}")


def _text(steps: list[Step], given: Any) -> Named:
    """All steps read the same texts."""
    choices = [named(step.model._text_names(given)) for step in steps]
    own = list(dict.fromkeys(choice for choice in choices if choice.names != ("text",)))
    if len(own) > 1:
        raise SettingsError(f"the models were trained on different columns ({own[0]}; {own[1]}): give --text")
    return (own or choices)[0]


def _own_groups(steps: list[Step]) -> tuple[Name, ...]:
    """The fields for --per that no step has added by then."""
    names = []
    for number, step in enumerate(steps, 1):
        if step.per is None or str(step.per) in (earlier.add_label for earlier in steps[:number]):
            continue
        if str(step.per) in (earlier.add for earlier in steps[:number]):
            raise SettingsError(f"--per {step.per} is a score; it needs a label, as from --add-label")
        names.append(step.per)
    return tuple(dict.fromkeys(names))


def _check_added(steps: list[Step], request: Request) -> None:
    added = [name for step in steps for name in (step.add_label, step.add) if name]
    for name, other in permutations(added, 2):
        if f"{other}.".startswith(f"{name}."):
            raise SettingsError(f"the added field {name!r} would replace {other!r}: give each its own name")
    for name in added:
        texts = map(header_key, request.text.names + request.texts)
        if any(f"{key}.".startswith(f"{header_key(name)}.") for key in texts):
            raise SettingsError(f"the added field {name!r} would replace the texts")
