"""What a run read and kept, as JSON and as a table."""

import os
from typing import Any

from pyaan.filtering.corpus import Outcome
from pyaan.filtering.steps import Step
from pyaan.filtering.tally import QUANTILES, Tally
from pyaan.filtering.top import Cuts
from pyaan.runtime.messages import counted, table

_SHARES = [f"{share:.0%}" for share in QUANTILES]


def summarise(steps: list[Step], outcome: Outcome) -> dict[str, Any]:
    entries = outcome.earlier + outcome.written
    tallies = [Tally.total([entry.tallies[number] for entry in entries]) for number in range(len(steps))]
    return {
        "read": tallies[0].read,
        "kept": tallies[-1].kept,
        "bad_lines": sum(entry.bad for entry in entries),
        "files": len(entries),
        "done_before": len(outcome.earlier),
        "failed": outcome.failed,
        "steps": [_step(step, tallies[i], outcome.cuts.get(i, {})) for i, step in enumerate(steps)],
    }


def as_text(summary: dict[str, Any]) -> str:
    read, kept = summary["read"], summary["kept"]
    files, share = counted(summary["files"], "file"), kept / (read or 1)
    parts = [f"read {counted(read, 'record')} in {files}, kept {kept:,} ({share:.1%})"]
    parts += [f"skipped {counted(summary['bad_lines'], 'bad line')}"] * bool(summary["bad_lines"])
    parts += [f"{counted(summary['done_before'], 'file')} done before"] * bool(summary["done_before"])
    parts += [f"{counted(len(summary['failed']), 'file')} failed"] * bool(summary["failed"])
    rows = [["step", "read", "kept", "share", "threshold", "scores at " + _SHARES[0], *_SHARES[1:]]]
    for number, step in enumerate(summary["steps"], 1):
        rows.append(_row(f"{number} {os.path.basename(step['model'])}, {step['score']}", step))
        rows += [_row(f"    {group['group'] or '(none)'}", group) for group in step["groups"]]
    return "; ".join(parts) + (f"\n\n{table(rows, '<' + '>' * (len(rows[0]) - 1))}" if read else "")


def _step(step: Step, tally: Tally, cuts: Cuts) -> dict[str, Any]:
    def figures(tally: Tally, threshold: float | None) -> dict[str, Any]:
        quantiles = dict(zip(_SHARES, tally.quantiles(step.scale), strict=False))
        return {"read": tally.read, "kept": tally.kept, "threshold": threshold, "quantiles": quantiles}

    score = "likeliest label" if step.score is None else f"label {step.score}"
    threshold = cuts[""].score if step.per is None and cuts else step.above
    groups = sorted(cuts.items(), key=lambda group: -group[1].tally.read) if step.per is not None else []
    return {
        "model": step.name,
        "score": "grade" if step.grade else score,
        **figures(tally, step.below if threshold is None else threshold),
        "groups": [{"group": name or None, **figures(cut.tally, cut.score)} for name, cut in groups],
    }


def _row(name: str, figures: dict[str, Any]) -> list[str]:
    read, kept, threshold = figures["read"], figures["kept"], figures["threshold"]
    quantiles = [f"{figures['quantiles'][share]:.3f}" if read else "" for share in _SHARES]
    shown = "" if threshold is None else f"{threshold:.9g}"
    return [name, f"{read:,}", f"{kept:,}", f"{kept / (read or 1):.1%}", shown, *quantiles]
