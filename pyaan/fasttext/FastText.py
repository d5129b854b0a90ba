"""The module `fasttext.FastText`, which pipelines import from."""

import sys
from typing import Any

from pyaan.fasttext.arguments import TRAINING_NAMES, Args, given_arguments, loss_name, model_name
from pyaan.fasttext.drop_in import BOW, EOS, EOW, FastTextModel, load, tokenize
from pyaan.runtime.atomic import PathName

__all__ = [
    "BOW",
    "EOS",
    "EOW",
    "_FastText",
    "eprint",
    "load_model",
    "loss_name",
    "model_name",
    "tokenize",
    "train_supervised",
]


class _FastText(FastTextModel):
    def __init__(self, model_path: PathName | None = None, args: Args | None = None) -> None:
        if model_path is not None:
            self._hold(load(model_path))
        self.set_args(args)

    def set_args(self, args: Args | None = None) -> None:
        """Makes the settings attributes, such as `model.epoch`."""
        vars(self).update({name: getattr(args, name) for name in TRAINING_NAMES} if args else {})


def load_model(path: PathName) -> _FastText:
    """Reads a supervised `.bin` or `.ftz` file, or a model that pyaan saved."""
    return _FastText(path)


def train_supervised(input: PathName, *positional: Any, **named: Any) -> _FastText:
    """Trains fastText's model, with fastText's arguments and defaults."""
    from pyaan.fasttext.autotune import autotune
    from pyaan.fasttext.training import train

    given = given_arguments((input, *positional), named)
    args, model = Args(**given), _FastText()
    model._hold(autotune(args, set(given)) if args.autotuneValidationFile else train(args))
    model.set_args(model.f.getArgs())
    return model


def eprint(*message: Any, **options: Any) -> None:
    """Scripts replace this to silence a notice that fastText prints on loading. pyaan prints none."""
    print(*message, file=sys.stderr, **options)
