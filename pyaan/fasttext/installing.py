"""Answers for fastText in this process: to `import`, and to programs that look for its distribution."""

import os
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Any

# The names under which pipelines check for it. datatrove insists on the last.
_DISTRIBUTIONS = ("fasttext", "fasttext-wheel", "fasttext-numpy2-wheel")
_VERSION = "0.9.3"  # whose interface this is


class _Distribution(metadata.Distribution):
    def __init__(self, name: str) -> None:
        self._text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {_VERSION}\nSummary: pyaan's stand-in\n"

    def read_text(self, filename: str) -> str | None:
        return self._text if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parent / path


class _Finder(metadata.DistributionFinder):
    def find_spec(self, *_: Any) -> None:
        return None

    def find_distributions(
        self,
        context: metadata.DistributionFinder.Context = metadata.DistributionFinder.Context(),  # noqa: B008
    ) -> Iterator[metadata.Distribution]:
        wanted = context.name and context.name.lower().replace("_", "-")
        return (_Distribution(name) for name in _DISTRIBUTIONS if wanted in (None, name))


def stand_in(package: str) -> None:
    sys.modules["fasttext"] = sys.modules[package]
    sys.modules["fasttext.FastText"] = sys.modules[f"{package}.FastText"]
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.append(_Finder())
