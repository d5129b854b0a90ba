"""Where the points and ticks of each learning curve lie in its picture."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

Points = Sequence[tuple[float, float]]


class Chart:
    width, height = 300, 170
    left, right, top, bottom = 40, 292, 8, 148

    def __init__(self, key: str, x_name: str, line: Points, chance: Points) -> None:
        """Beside `chance`, if there is one, the axis starts at 0 to keep the gap in proportion."""
        self.title = "Label loss" if key == "loss" else key.replace("_", " ").capitalize()
        self.x_name = x_name
        xs, ys = [x for x, _ in (*line, *chance)], [y for _, y in (*line, *chance)]
        low, high = (min(xs), max(xs)) if min(xs) < max(xs) else (xs[0] - 1, xs[0] + 1)
        y_ticks = _ticks(min(0, *ys), 1.1 * max(ys)) if chance else _ticks(min(ys), max(ys))

        def across(x: float) -> float:
            return round(self.left + (self.right - self.left) * (x - low) / (high - low), 1)

        def down(y: float) -> float:
            return round(
                self.bottom - (self.bottom - self.top) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1
            )

        self.x_ticks = {f"{x:g}": across(x) for x in _ticks(low, high) if low <= x <= high and x == round(x)}
        self.y_ticks = {f"{y:g}": down(y) for y in y_ticks}
        self.line = [(across(x), down(y)) for x, y in line]
        self.chance = [(across(x), down(y)) for x, y in [(low, chance[0][1]), *chance]] if chance else []


def learning_curves(history: Sequence[Mapping[str, Any]]) -> Iterator[Chart]:
    x_name = "step" if history and "step" in history[0] else "epoch"

    def points(key: str) -> Points:
        recorded = ((entry[x_name], entry.get(key)) for entry in history)
        return [(x, y) for x, y in recorded if isinstance(y, int | float) and math.isfinite(y)]

    scores = (key for entry in history for key in entry if key.endswith(("loss", "accuracy")))
    for key in filter(points, dict.fromkeys(["loss", "adversary_loss", *scores])):
        yield Chart(key, x_name, points(key), points("adversary_chance") if key == "adversary_loss" else [])


def _ticks(low: float, high: float) -> list[float]:
    """About five round numbers that enclose the range."""
    if high - low < 1e-3 * max(abs(high), 1e-3):
        low, high = low - 0.01 * max(abs(low), 1), high + 0.01 * max(abs(high), 1)
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 5)
    return [round(index * step, 10) for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
