"""What all benchmarks share: options, data files, clocks, memory, fresh processes and Markdown tables.

It imports only the standard library, so that a peer's process holds nothing of pyaan. Memory needs Linux.
"""

import argparse
import ctypes
import gzip
import importlib
import json
import os
import pickle
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

LABEL = "__label__"

Call = Callable[[], Any]
Table = dict[str, list[Any]]  # columns by name


def parser(
    description: str,
    *,
    sections: Sequence[Callable[..., None]] = (),
    sets: Iterable[str] = (),
    data: str | None = "optional",
    threads: int | None = 2,
    **counts: int,
) -> argparse.ArgumentParser:
    """The usual options. `data` is "optional", "required" or None, and `counts` are such as `seeds=3`."""
    result = argparse.ArgumentParser(description=description)
    by_name = {section.__name__: section for section in sections}

    def section(name: str) -> Callable[..., None]:
        if name not in by_name:
            raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(by_name)}")
        return by_name[name]

    if sections:
        result.add_argument("sections", nargs="*", type=section, default=sections, help=", ".join(by_name))
    if data:
        about = "folder of real data sets (docs/benchmarks.md)"
        about += "; default: generated text" if data == "optional" else ""
        result.add_argument("--data", type=Path, required=data == "required", help=about)
    if names := list(sets):
        result.add_argument("--sets", nargs="+", choices=names, default=names, help="default: all")
    for name, count in (counts | ({"threads": threads} if threads else {})).items():
        result.add_argument(f"--{name.replace('_', '-')}", type=int, default=count, help=f"default: {count}")
    return result


def read_table(path: Path) -> Table:
    """Reads JSON Lines, or fastText's format as `text` and a list in `label`. The file may be gzipped."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8", newline="\n") as lines:
        rows = list(map(json.loads if ".jsonl" in path.suffixes else _fasttext_row, lines))
    return {column: [row[column] for row in rows] for column in rows[0]}


def _fasttext_row(line: str) -> dict[str, Any]:
    head = re.match(rf"(?:{LABEL}\S+\s+)*", line)[0]
    return {"text": line[len(head) :].strip(), "label": head.replace(LABEL, "").split()}


def write_fasttext(path: Path, texts: Iterable[str], labels: Iterable[Any]) -> None:
    """Each text has a label, or a list of them."""
    with open(path, "w", encoding="utf-8") as file:
        for text, own in zip(texts, labels, strict=True):
            print(
                *(f"{LABEL}{label}" for label in (own if isinstance(own, list) else [own])), text, file=file
            )


def timed(call: Call) -> tuple[Any, float]:
    """The call's result, and its seconds."""
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def race(
    calls: Mapping[str, Call], rounds: int, timer: Callable[[Call], tuple[Any, float]] = timed
) -> dict[str, float]:
    """Median seconds by name. The calls take turns, so that a busy moment slows them all."""
    seconds = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            seconds[name].append(timer(call)[1])
    return {name: statistics.median(times) for name, times in seconds.items()}


def median_seconds(call: Call, rounds: int) -> float:
    return race({"alone": call}, rounds)["alone"]


def memory_bytes(field: str) -> int:
    """This process's "VmRSS" (resident), "VmHWM" (its peak) or "RssAnon" (less the mapped files)."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_rise(call: Call) -> float:
    """By how many bytes a call raises the resident size, once the allocator has given back what it can."""
    try:
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except (AttributeError, OSError):  # not glibc, or a sandbox
        return float("nan")
    before = memory_bytes("VmRSS")
    call()
    return memory_bytes("VmHWM") - before


@contextmanager
def own_memory(interval: float) -> Iterator[list[int]]:
    """Samples, in bytes, without the pages of mapped files, which the system can take back."""
    samples, done = [memory_bytes("RssAnon")], threading.Event()

    def watch() -> None:
        while not done.wait(interval):
            samples.append(memory_bytes("RssAnon"))

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield samples
    finally:
        done.set()


def in_fresh_process(
    function: Callable[..., Any], *arguments: Any, environment: Mapping[str, str] | None = None
) -> Any:
    """Calls a function in a process that imports only its module, so that memory and warm-up are its own.

    multiprocessing would import the running script there too, and with it every rival.
    """
    module = sys.modules[function.__module__].__spec__.name
    with tempfile.TemporaryDirectory() as folder:
        exchange = Path(folder, "call")
        exchange.write_bytes(pickle.dumps((module, function.__name__, arguments)))
        script = f"import {__name__}; {__name__}._answer({str(exchange)!r})"
        subprocess.run([sys.executable, "-c", script], env={**os.environ, **(environment or {})}, check=True)
        return pickle.loads(exchange.read_bytes())


def _answer(exchange: str) -> None:
    module, name, arguments = pickle.loads(Path(exchange).read_bytes())
    Path(exchange).write_bytes(pickle.dumps(getattr(importlib.import_module(module), name)(*arguments)))


def print_head(*cells: Any) -> None:
    """Starts a Markdown table."""
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: Any) -> None:
    """Floats get one decimal."""
    shown = (f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("|", " | ".join(shown), "|", flush=True)
