"""The page's building blocks. Each escapes what it is given, unless that is already `Html`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from pyaan.base.explanation import escape

Points = Sequence[tuple[float, float]]

_WIDTH, _HEIGHT = 300, 170  # of a chart
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 292, 8, 148


class Html(str):
    """Markup, as opposed to text that must be escaped."""


def tag(name: str, *content: object, **attributes: object) -> Html:
    """`class_` is spelt "class", and `text_anchor` "text-anchor"."""
    spelt = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"' for key, value in attributes.items()
    )
    inner = "".join(part if isinstance(part, Html) else escape(part) for part in content)
    return Html(f"<{name}{spelt}>{inner}</{name}>")


def card(title: str, note: str, *content: object, wide: bool = False) -> Html:
    return tag("section", tag("h2", title), tag("p", note, class_="note"), *content, class_="wide" * wide)


def tiles(figures: Iterable[tuple[str, str, str]]) -> Html:
    """Headline figures, each a name, a value and a remark."""
    boxes = (
        tag("div", tag("span", name), tag("b", value), tag("small", remark))
        for name, value, remark in figures
    )
    return tag("div", *boxes, class_="tiles")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Html:
    head = tag("tr", *(tag("th", heading) for heading in headings))
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("thead", head), tag("tbody", *body)), class_="scroll")


def bars(title: object, values: Sequence[tuple[str, float]], spelling: str) -> Html:
    longest = max((value for _, value in values), default=0) or 1
    rows = (
        tag(
            "li",
            tag("span", name, title=name, dir="auto"),
            tag("span", tag("i", style=f"width:{100 * value / longest:.0f}%")),
            tag("span", format(value, spelling)),
        )
        for name, value in values
    )
    return tag("div", tag("h3", title), tag("ol", *rows), class_="bars")


def heat_map(counts: NDArray[np.int64], labels: Sequence[object]) -> Html:
    """Counts [true, predicted], shaded by their share of the row."""
    head = tag("tr", tag("th"), *(tag("th", tag("span", label), title=label) for label in labels))
    rows = []
    for index, (label, row) in enumerate(zip(labels, counts.tolist(), strict=True)):
        cells = []
        for column, count in enumerate(row):
            colour = "--blue" if column == index else "--orange"
            opacity = 0.6 * math.sqrt(count / max(1, sum(row)))  # the root keeps rare errors visible
            cells.append(
                tag(
                    "td", f"{count:,}" if count else "", style=f"background:rgba(var({colour}),{opacity:.2f})"
                )
            )
        rows.append(tag("tr", tag("th", label, title=label), *cells))
    return tag(
        "div", tag("table", head, *rows, class_="heat" + " dense" * (len(labels) > 5)), class_="scroll"
    )


def line_chart(title: str, x_name: str, line: Points, chance: Points) -> Html:
    """Finite (x, y) points. Beside `chance`, if there is one, the axis starts at 0 to keep the gap in proportion."""
    xs, ys = [x for x, _ in (*line, *chance)], [y for _, y in (*line, *chance)]
    y_ticks = _ticks(min(0, *ys), 1.1 * max(ys)) if chance else _ticks(min(ys), max(ys))
    x_low, x_high = (min(xs), max(xs)) if min(xs) < max(xs) else (xs[0] - 1, xs[0] + 1)

    def across(x: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (x - x_low) / (x_high - x_low), 1)

    def down(y: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1)

    def path(points: Points) -> str:
        return " ".join(f"{across(x)},{down(y)}" for x, y in points)

    shapes = []
    for y in y_ticks:
        shapes.append(tag("line", x1=_LEFT, x2=_RIGHT, y1=down(y), y2=down(y)))
        shapes.append(tag("text", f"{y:g}", x=_LEFT - 6, y=down(y) + 4, text_anchor="end"))
    for x in _ticks(x_low, x_high):
        if x_low <= x <= x_high and x == round(x):
            shapes.append(tag("text", f"{x:g}", x=across(x), y=_HEIGHT - 6, text_anchor="middle"))
    shapes.append(tag("polyline", points=path(line)))
    shapes.append(tag("circle", cx=across(line[-1][0]), cy=down(line[-1][1]), r=2.5))
    if chance:
        shapes.append(tag("polyline", points=path([(x_low, chance[0][1]), *chance]), class_="chance"))
        shapes.append(tag("text", "chance", x=_LEFT + 2, y=down(chance[0][1]) - 6, class_="chance"))
    picture = tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {_HEIGHT}", role="img", aria_label=title)
    return tag("div", tag("h3", title, tag("small", f" by {x_name}")), picture)


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that enclose the range."""
    if high - low < 1e-3 * max(abs(high), 1e-3):
        low, high = low - 0.01 * max(abs(low), 1), high + 0.01 * max(abs(high), 1)
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 5)
    return [round(index * step, 10) for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
