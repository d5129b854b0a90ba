"""What a model saw in one text, for programs, terminals and notebooks."""

from __future__ import annotations

import html
import os
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from pyaan.runtime.messages import printable

_SHADES = 4
_ANSI_FOR = (195, 153, 117, 75)  # blues and oranges, which colour-blind readers can tell apart
_ANSI_AGAINST = (230, 223, 216, 209)
_RGB_FOR = "37,120,235"
_RGB_AGAINST = "240,110,30"
_BAR_WIDTH = 12


def escape(value: object) -> str:
    """Spell a user's text or label so that HTML shows it and never interprets it."""
    return html.escape(printable(str(value)))


@dataclass(frozen=True)
class Span:
    """A feature or sentence at `text[start:end]`. One with no place (a bias) has `start == end`."""

    start: int
    end: int
    feature: str
    weight: float


@dataclass(frozen=True, repr=False)
class Explanation:
    """Why `text` got `label`.

    With `kind="contribution"` each span is a feature, and its weight is what it adds to the
    label's score. With `kind="relevance"` each span is a sentence, and its weight is how much
    the model attends to it. Spans may overlap. With `kind="grade"` the label is a grade, which
    has no probability, and the features' weights add up to it.
    """

    text: str
    label: object
    probability: float | None
    kind: Literal["contribution", "relevance", "grade"]
    spans: list[Span]

    def top(self, count: int = 10) -> list[tuple[str, float]]:
        """The strongest features or sentences and their weights. A feature's repeats add up."""
        totals: defaultdict[str, float] = defaultdict(float)
        for span in self.spans:
            if self.kind != "relevance":
                totals[span.feature] += span.weight
            else:
                totals[self.text[span.start : span.end].strip()] = span.weight
        return sorted(totals.items(), key=lambda item: -abs(item[1]))[:count]

    def to_text(self, color: bool = False, count: int = 10) -> str:
        """The label, the text (shaded if `color`) and a chart of the `count` strongest spans."""
        shaded = "".join(_ansi(printable(piece), shade if color else 0) for piece, shade in self._pieces())
        lines = [printable(" ".join(self._heading())), shaded, ""]
        strongest = self.top(count)
        scale = self._full_scale([weight for _, weight in strongest])
        for name, weight in strongest:
            bar = ("+" if weight > 0 else "-") * round(_BAR_WIDTH * abs(weight) / scale)
            figure = f"{weight:+8.3f}" if self.kind != "relevance" else f"{weight:8.3f}"
            lines.append(f"{figure}  {bar:<{_BAR_WIDTH}}  {printable(name)}")
        return "\n".join(lines).rstrip()

    def to_html(self) -> str:
        """The shaded text as an HTML fragment that needs no style sheet."""
        shaded = "".join(_mark(escape(piece), shade) for piece, shade in self._pieces())
        return f'<span dir="auto" style="line-height:1.7;overflow-wrap:anywhere">{shaded}</span>'

    def __repr__(self) -> str:
        return self.to_text()

    def __str__(self) -> str:
        on_terminal = sys.stdout is not None and sys.stdout.isatty()
        wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        return self.to_text(color=on_terminal and wanted)

    def _repr_html_(self) -> str:
        legend = _mark("relevant", _SHADES)
        label, remark = self._heading()
        if self.kind != "relevance":
            legend = f"{_mark('for', _SHADES)} {_mark('against', -_SHADES)}"
        # The classes keep MathJax from typesetting whatever lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(label)}</b> '
            f"{remark} &ensp;<small>{legend}</small></p>"
            f"<p>{self.to_html()}</p></div>"
        )

    def _heading(self) -> tuple[str, str]:
        if self.probability is None:
            return f"{self.label:.4g}", "(expected grade)"
        return str(self.label), f"(probability {self.probability:.3f})"

    def _full_scale(self, weights: list[float]) -> float:
        """The weight drawn at full strength. Relevance has its own scale: 1 is fully relevant."""
        largest = max(map(abs, weights), default=0.0)
        return max(largest, 1.0) if self.kind == "relevance" else largest or 1.0

    def _pieces(self) -> Iterator[tuple[str, int]]:
        """Cut the whole text into runs of one shade, from -_SHADES to _SHADES."""
        placed = [span for span in self.spans if span.end > span.start]
        heat = np.zeros(len(self.text))
        if self.kind == "relevance":
            for span in placed:
                heat[span.start : span.end] = span.weight
        else:
            # Each word takes an equal share of every feature that covers it.
            words = np.array([found.span() for found in re.finditer(r"\S+", self.text)], dtype=int)
            starts, ends = words.reshape(-1, 2).T
            for span in placed:
                first = int(np.searchsorted(ends, span.start, side="right"))
                last = int(np.searchsorted(starts, span.end))
                for word in range(first, last):
                    covered = slice(max(span.start, starts[word]), min(span.end, ends[word]))
                    heat[covered] += span.weight / (last - first)
        scale = self._full_scale([float(np.abs(heat).max(initial=0.0))])
        shades = np.rint(_SHADES * heat / scale).astype(int)
        cuts = [0, *(np.flatnonzero(np.diff(shades)) + 1).tolist(), len(self.text)]
        for start, end in pairwise(cuts):
            if end > start:
                yield self.text[start:end], int(shades[start])


def _ansi(text: str, shade: int) -> str:
    if shade == 0:
        return text
    background = (_ANSI_FOR if shade > 0 else _ANSI_AGAINST)[abs(shade) - 1]
    return f"\x1b[38;5;16;48;5;{background}m{text}\x1b[0m"


def _mark(markup: str, shade: int) -> str:
    if shade == 0:
        return markup
    # Translucent, so that the text stays legible on light and dark pages.
    colour = f"rgba({_RGB_FOR if shade > 0 else _RGB_AGAINST},{0.55 * abs(shade) / _SHADES:.2f})"
    return f'<span style="background:{colour};border-radius:3px;padding:1px 0">{markup}</span>'
