"""Wording and layout shared by errors, warnings and printed results."""

import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType

from pyaan.errors import PyaanWarning


def warn(message: str) -> None:
    """Issues a `PyaanWarning` that points at the caller's own code."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "pyaan":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PyaanWarning, stacklevel=level)


def quoted(value: object, width: int = 40) -> str:
    """A value's repr, cut short: a cell can hold a whole document."""
    if isinstance(value, str):
        return repr(value if len(value) <= width else value[:width] + "...")
    text = repr(value)
    return text if len(text) <= width else text[:width] + "..."


def listed(values: Iterable[object], limit: int = 12) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:limit]) or "none"
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def table(rows: Iterable[Sequence[object]], alignment: str) -> str:
    """Columns two spaces apart. `alignment` has a "<" or a ">" for each."""
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(alignment, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in cells)
