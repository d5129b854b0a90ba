"""The files that pyaan and its peers classify: prepared copies of real sets, or generated Zipf text."""

import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.harness import LABEL, read_table, write_fasttext

# fastText's tuned settings, and then the changes that make it fastest at about the same accuracy.
TUNED = {
    "imdb": ({"lr": 0.5, "epoch": 5, "wordNgrams": 2}, {"dim": 10}),
    "ag_news_20k": ({"lr": 0.5, "epoch": 5, "wordNgrams": 2}, {"dim": 10}),
    "banking77": ({"lr": 1.0, "epoch": 25, "wordNgrams": 2}, {"dim": 32}),
    "cooking": ({"lr": 0.5, "epoch": 25, "wordNgrams": 2, "loss": "ova"}, {"dim": 32}),
    "langid": ({"lr": 1.0, "epoch": 25, "minn": 2, "maxn": 4, "dim": 16}, {"epoch": 15}),
    "zipf": ({"lr": 0.5, "epoch": 5, "wordNgrams": 2}, {"dim": 10}),
}
REAL = [name for name in TUNED if name != "zipf"]


@dataclass(frozen=True)
class Files:
    train: Path
    test: Path


@cache
def _token_pattern() -> re.Pattern[str]:
    marks = "".join(
        chr(code) for code in range(sys.maxunicode >> 4) if unicodedata.category(chr(code))[0] == "M"
    )
    return re.compile(rf"[\w{marks}]+|\S")


def raw(data: Path, name: str) -> Files:
    return Files(data / "classify" / name / "train.txt.gz", data / "classify" / name / "test.txt.gz")


def tidy(text: str) -> str:
    """Lower case with punctuation split off, as fastText's tutorial advises."""
    return " ".join(_token_pattern().findall(text.lower()))


def prepare(source: Files, folder: Path) -> Files:
    """Every system reads these files."""
    for part, path in (("train", source.train), ("test", source.test)):
        table = read_table(path)
        write_fasttext(folder / part, map(tidy, table["text"]), table["label"])
    return Files(folder / "train", folder / "test")


def write_zipf(path: Path, texts: int, *, length: int = 280, classes: int = 2, seed: int = 0) -> int:
    """Texts whose vocabulary keeps growing as a real one does. Some words tell the label. Returns the tokens."""
    rng = np.random.default_rng(seed)
    largest = 26**5
    ranks = np.arange(1 << 16)
    common = _spellings(ranks)
    with open(path, "wb") as file:
        for start in range(0, texts, 4096):
            count = min(4096, texts - start)
            uniform = 1 - rng.random((count, length), np.float32)
            words = np.minimum(8 * (uniform ** np.float32(-2) - 1), largest - 1).astype(np.int64)
            labels = rng.integers(classes, size=count)
            telling = rng.integers(length, size=(count, max(length // 20, 2)))
            cues = 100 + classes * rng.integers(200, size=telling.shape) + labels[:, None]
            np.put_along_axis(words, telling, cues, 1)
            spelled = common[np.minimum(words, len(ranks) - 1)]
            spelled[words >= len(ranks)] = _spellings(words[words >= len(ranks)])
            heads = (
                np.array([f"\n{LABEL}{label} " for label in labels], "S16").view(np.uint64).reshape(count, 2)
            )
            file.write(np.hstack([heads, spelled]).tobytes().translate(None, b"\0")[1:] + b"\n")
    return texts * length


def _spellings(ranks: np.ndarray) -> np.ndarray:
    """Each rank in base 26, between two letters and a space, packed into 8 bytes with NULs to fill."""
    letters = np.zeros((len(ranks), 8), np.uint8)
    letters[:, 0], letters[:, 1], letters[:, 7] = ord("a") + ranks % 7, ord("h") + ranks % 11, ord(" ")
    for place in range(5):
        letters[:, 2 + place] = np.where(ranks >= 26**place, ord("a") + ranks // 26**place % 26, 0)
    return letters.view(np.uint64)[:, 0]


def generate(folder: Path) -> Files:
    write_zipf(folder / "train", 20_000, length=80, classes=4)
    write_zipf(folder / "test", 5_000, length=80, classes=4, seed=1)
    return Files(folder / "train", folder / "test")
