"""fastText's settings, under its own names."""

from dataclasses import dataclass, fields
from enum import Enum
from typing import Any

from pyaan.errors import SettingsError
from pyaan.fasttext.file_format import LABEL_PREFIX, SUPERVISED, Header


class _Named(str, Enum):
    """Equal to its name, and `int` gives its number in a model file."""

    def __int__(self) -> int:
        return list(type(self)).index(self) + 1


class loss_name(_Named):
    hs = "hs"
    ns = "ns"
    softmax = "softmax"
    ova = "ova"


class model_name(_Named):
    cbow = "cbow"
    skipgram = "skipgram"
    supervised = "supervised"


@dataclass
class Args:
    """What `model.f.getArgs()` returns. Up to `output`, these are `train_supervised`'s, in order."""

    input: Any = ""
    lr: float = 0.1
    dim: int = 100
    ws: int = 5
    epoch: int = 5
    minCount: int = 1
    minCountLabel: int = 0
    minn: int = 0
    maxn: int = 0
    neg: int = 5
    wordNgrams: int = 1
    loss: loss_name = loss_name.softmax
    bucket: int = 2_000_000
    thread: int = 0  # all
    lrUpdateRate: int = 100
    t: float = 1e-4
    label: str = LABEL_PREFIX
    verbose: int = 2
    pretrainedVectors: Any = ""
    seed: int = 0
    autotuneValidationFile: Any = ""
    autotuneMetric: str = "f1"
    autotunePredictions: int = 1
    autotuneDuration: int = 300
    autotuneModelSize: int | str = ""

    output: str = ""
    model: model_name = model_name.supervised
    saveOutput: bool = False
    qout: bool = False
    retrain: bool = False
    qnorm: bool = False
    cutoff: int = 0
    dsub: int = 2

    def __post_init__(self) -> None:
        name = getattr(self.loss, "name", self.loss)
        if name not in (*loss_name, "one-vs-all"):
            raise SettingsError(f"loss must be 'softmax', 'ova', 'ns' or 'hs', not {self.loss!r}")
        self.loss = loss_name("ova" if name == "one-vs-all" else name)


_NAMES = [field.name for field in fields(Args)]
TRAINING_NAMES = _NAMES[: _NAMES.index("output")]
_ALIASES = {
    "min_count": "minCount",
    "word_ngrams": "wordNgrams",
    "lr_update_rate": "lrUpdateRate",
    "label_prefix": "label",
    "pretrained_vectors": "pretrainedVectors",
}


def given_arguments(positional: tuple[Any, ...], named: dict[str, Any]) -> dict[str, Any]:
    """Those of a call to `train_supervised`, by their usual names. None leaves the default."""
    given = dict(zip(TRAINING_NAMES, positional, strict=False))
    for spelling, value in named.items():
        name = _ALIASES.get(spelling, spelling)
        if name not in TRAINING_NAMES or name in given:
            raise TypeError(f"train_supervised() got an unexpected or repeated argument {spelling!r}")
        given[name] = value
    return {name: value for name, value in given.items() if value is not None}


def to_header(args: Args) -> Header:
    stored = {name: getattr(args, name) for name in Header._fields}
    return Header(**stored | {"loss": int(args.loss), "model": SUPERVISED})


def from_header(header: Header) -> Args:
    """A file does not keep the learning rate, and fastText then reports 0.05."""
    named: dict[str, Any] = {"loss": list(loss_name)[header.loss - 1], "model": model_name.supervised}
    return Args(**header._asdict() | named, lr=0.05)
