"""fastText's supervised Python interface on pyaan: `import pyaan.fasttext as fasttext`.

docs/fasttext.md lists what differs.
"""

from pathlib import Path
from typing import NoReturn

from pyaan.base.model import Model
from pyaan.errors import SettingsError
from pyaan.fasttext import FastText
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.drop_in import BOW, EOS, EOW, FastTextModel, tokenize
from pyaan.fasttext.exporting import write_model
from pyaan.fasttext.FastText import load_model, train_supervised
from pyaan.runtime.atomic import PathName, check_writable

__all__ = [
    "BOW",
    "EOS",
    "EOW",
    "FastText",
    "FastTextModel",
    "export",
    "install",
    "load_model",
    "tokenize",
    "train_supervised",
]
_OTHER_FORMATS = {
    *(".ftz", ".vec", ".pyaan", ".safetensors", ".onnx", ".pt", ".pth", ".gguf"),
    *(".h5", ".keras", ".pb", ".tflite", ".mlmodel", ".pkl", ".pickle", ".joblib"),
    *(".npy", ".npz", ".json", ".csv", ".txt"),
    *(".gz", ".bz2", ".xz", ".zst", ".zip", ".tar", ".tgz"),
}


def export(model: Model, path: PathName) -> None:
    """Writes a model from `pyaan.train(..., preset="fasttext")` as a `.bin` file for fastText itself."""
    check_writable(path, model._inputs)
    if (suffix := Path(path).suffix.lower()) in _OTHER_FORMATS:
        remedy = "; `quantize` makes an .ftz of that" if suffix == ".ftz" else ""
        raise SettingsError(
            f"export writes fastText's .bin format, not {suffix}: end the name in .bin{remedy}"
        )
    write_model(Classifier.from_model(model), path)


def install() -> None:
    """From here on, in this process, `import fasttext` gives this module."""
    from pyaan.fasttext.installing import stand_in

    stand_in(__name__)


def __getattr__(name: str) -> NoReturn:
    if name in ("train_unsupervised", "util"):
        raise AttributeError(f"pyaan.fasttext does not support {name}: it covers supervised models only")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
