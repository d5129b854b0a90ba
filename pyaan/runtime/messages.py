"""Wording and layout shared by errors, warnings and printed results."""

import json
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from types import FrameType

from pyaan.errors import PyaanWarning

# Control characters could move the cursor or recolour a terminal, direction overrides could
# reorder the figures beside a text, and lone surrogates can't be encoded at all.
_BEYOND_ASCII = "\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[\x00-\x1f{_BEYOND_ASCII}]")
_UNPRINTABLE_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def warn(message: str) -> None:
    """Issues a `PyaanWarning` that points at the caller's own code."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in ("pyaan", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, PyaanWarning, stacklevel=level)


def printable(text: str) -> str:
    """Replace each character that could act on a display, keeping every offset as it was."""
    return _UNPRINTABLE.sub(lambda found: " " if found[0].isspace() else "\ufffd", text)


def printable_json(text: str) -> str:
    """The same JSON, with an escape for each such character that the encoder lets through."""
    return (
        text if text.isascii() else _UNPRINTABLE_IN_JSON.sub(lambda found: json.dumps(found[0])[1:-1], text)
    )


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula."""
    return "'" + cell if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def quoted(value: object) -> str:
    """A value's repr, cut short: a cell can hold a whole document."""
    if isinstance(value, str):
        return repr(_cut(value))
    return _cut(repr(value))


def _cut(text: str) -> str:
    return text if len(text) <= 40 else text[:40] + "..."


def listed(values: Iterable[object], limit: int = 12) -> str:
    items = list(values)
    shown = ", ".join(quoted(item) for item in items[:limit]) or "none"
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def table(rows: Iterable[Sequence[object]], alignment: str) -> str:
    """Columns two spaces apart. `alignment` has a "<" or a ">" for each."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    layout = "  ".join(f"{{:{side}{width}}}" for side, width in zip(alignment, widths, strict=True))
    return "\n".join(layout.format(*row).rstrip() for row in cells)
