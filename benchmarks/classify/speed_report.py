"""Turns speed.py's results into the tables and the chart of docs/benchmarks.md."""

import io
import re
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from benchmarks import harness

DOCS = Path(__file__).parents[2] / "docs"
PEER, FASTEST, RUST, SVM = "fastText", "fastText, fastest", "fasttext-new", "linear SVM"
OURS, PRESET, ONE_THREAD, RAW = "pyaan", "pyaan, preset", "pyaan, 1 thread", "pyaan, raw"

Systems = dict[str, dict[str, Any]]  # one set's results, by system
Row = tuple[str, Callable[[Systems], Any], str]  # its name, its value for one set, and a format


def speed_up(systems: Systems, ours: str, peer: str = PEER) -> float:
    return systems[peer]["median"] / systems[ours]["median"]


def print_table(title: str, sets: dict[str, Systems], rows: list[Row]) -> None:
    """Ratios, whose format ends in x, get a mean."""
    has_means = any(form.endswith("x") for *_, form in rows)
    harness.print_head(title, *sets, *["geometric mean"] * has_means)
    for name, value_of, form in rows:
        values = []
        for systems in sets.values():
            try:
                values.append(value_of(systems))
            except KeyError:
                values.append(None)
        mean = form.format(geometric_mean(values)) if form.endswith("x") and None not in values else ""
        cells = ("not run" if value is None else form.format(value) for value in values)
        harness.print_row(name, *cells, *[mean] * has_means)


def print_tables(sets: dict[str, Systems], import_seconds: float) -> None:
    def of(system: str, field: str, factor: float = 1) -> Callable[[Systems], float]:
        return lambda systems: factor * systems[system][field]

    def ratio(field: str, above: str, below: str) -> Callable[[Systems], float]:
        return lambda systems: systems[above][field] / systems[below][field]

    def timed(system: str) -> Callable[[Systems], str]:
        return lambda s: "{median:.3g} ({min:.3g}-{max:.3g})".format(**s[system])

    everyone = [PEER, FASTEST, RUST, SVM, PRESET, OURS]
    accuracy = [(name, of(name, "accuracy", 100), "{:.1f}") for name in [*everyone, RAW]]
    accuracy.append(("pyaan's mean confidence", of(OURS, "confidence", 100), "{:.1f}"))
    speed = [
        ("**engine alone**: preset against fastText", lambda s: speed_up(s, PRESET), "{:.1f}x"),
        ("**engine and recipe**: pyaan against fastText", lambda s: speed_up(s, OURS), "{:.0f}x"),
        ("pyaan against fastText, fastest", lambda s: speed_up(s, OURS, FASTEST), "{:.0f}x"),
        ("pyaan against fasttext-new", lambda s: speed_up(s, OURS, RUST), "{:.0f}x"),
        ("pyaan against the linear SVM", lambda s: speed_up(s, OURS, SVM), "{:.0f}x"),
        ("pyaan against itself on 1 thread", lambda s: speed_up(s, OURS, ONE_THREAD), "{:.2f}x"),
        ("pyaan's million tokens a second", lambda s: s[OURS]["tokens"] / s[OURS]["median"] / 1e6, "{:.1f}"),
        (
            "fastText's million tokens a second",
            lambda s: s[PEER]["tokens"] / s[PEER]["median"] / 1e6,
            "{:.2f}",
        ),
    ]
    prediction = [
        *(
            (f"{name}, thousand texts a second", of(name, "texts_per_second", 1e-3), "{:,.0f}")
            for name in (PEER, RUST, OURS)
        ),
        ("batch: pyaan against fastText", ratio("texts_per_second", OURS, PEER), "{:.1f}x"),
        ("batch: pyaan against fasttext-new", ratio("texts_per_second", OURS, RUST), "{:.1f}x"),
        ("batch: preset against fastText", ratio("texts_per_second", PRESET, PEER), "{:.1f}x"),
        *(
            (f"{name}, µs for one short text", of(name, "one_text_seconds", 1e6), "{:.1f}")
            for name in (PEER, RUST, OURS)
        ),
    ]
    sizes = [
        *((f"peak memory, {name}", of(name, "peak_bytes", 1e-6), "{:,.0f}") for name in everyone),
        ("peak memory, pyaan over fastText", ratio("peak_bytes", OURS, PEER), "{:.2f}"),
        *((f"model file, {name}", of(name, "file_bytes", 1e-6), "{:,.1f}") for name in (PEER, PRESET, OURS)),
        ("model file, pyaan over fastText", ratio("file_bytes", OURS, PEER), "{:.3f}"),
    ]
    print_table("Precision at 1, %", sets, accuracy)
    print_table("Seconds from file to model", sets, [(name, timed(name), "{}") for name in everyone])
    print_table("Training speed", sets, speed)
    print_table("Prediction", sets, prediction)
    print_table("Megabytes", sets, sizes)
    print(f"\n`import pyaan` takes {import_seconds:.2f} s.")


def draw(sets: dict[str, Systems], path: Path) -> None:
    import matplotlib.pyplot as plt

    shown = {
        PEER: ("fastText, tuned per set", "#9aa3ad"),
        PRESET: ("pyaan, fastText's algorithm and settings", "#8dbdf0"),
        OURS: ("pyaan, no settings", "#1f6fd0"),
    }
    figure, axes = plt.subplots(figsize=(8, 1 + 0.72 * len(sets)), layout="constrained")
    for place, (system, (legend, colour)) in enumerate(shown.items()):
        times = [systems[system]["median"] for systems in sets.values()]
        bars = axes.barh(
            [i + 0.28 * (place - 1) for i in range(len(sets))], times, 0.26, color=colour, label=legend
        )
        notes = [
            f"{s[system]['median']:.2g} s, {s[system]['accuracy']:.1%} right"
            + (f", {speed_up(s, system):.0f}x as fast" if system != PEER else "")
            for s in sets.values()
        ]
        axes.bar_label(bars, notes, padding=4, fontsize=8.5)
    axes.set_yticks(range(len(sets)), list(sets))
    axes.set_xlim(0, 1.25 * max(systems[PEER]["median"] for systems in sets.values()))
    axes.set_xlabel("seconds from file to model")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    figure.savefig(path, dpi=110)


def write_to_manual(sets: dict[str, Systems], import_seconds: float) -> None:
    with redirect_stdout(io.StringIO()) as tables:
        print_tables(sets, import_seconds)
    print(tables.getvalue())
    page, between = DOCS / "benchmarks.md", r"(?s)(?<=<!-- benchmarks.classify.speed -->\n).*(?=<!-- end -->)"
    page.write_text(re.sub(between, lambda _: tables.getvalue() + "\n", page.read_text("utf-8")), "utf-8")
    draw(sets, DOCS / "images/speed.png")
