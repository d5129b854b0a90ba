"""fastText's supervised Python interface on pyaan: `import pyaan.fasttext as fasttext`.

docs/fasttext.md lists what differs.
"""

from typing import NoReturn

from pyaan.fasttext.drop_in import EOS, FastTextModel, export, load_model, train_supervised

__all__ = ["EOS", "FastTextModel", "export", "load_model", "train_supervised"]


def __getattr__(name: str) -> NoReturn:
    if name in ("train_unsupervised", "tokenize", "util"):
        raise AttributeError(f"pyaan.fasttext does not support {name}: it covers supervised models only")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
