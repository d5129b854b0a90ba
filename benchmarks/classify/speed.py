"""SCBow beside fastText and a linear SVM, from file to model: the tables of docs/benchmarks.md."""

import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import harness
from benchmarks.classify import contenders, sets, speed_report
from benchmarks.classify.contenders import FastText, FastTextNew, LinearSvm, Pyaan
from benchmarks.classify.speed_report import FASTEST, ONE_THREAD, OURS, PEER, PRESET, RAW, RUST, SVM, Systems

SHORT_REPEATS = 3  # Runs of under a second are the noisiest.
# A pyaan that falls this far behind fastText has a fault, and its time would mean nothing.
ACCURACY_SLACK = 0.01


def import_seconds() -> float:
    script = "import time; start = time.perf_counter(); import pyaan; print(time.perf_counter() - start)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(7))


def measure(name: str, files: sets.Files, raw: sets.Files | None, threads: int, seeds: int) -> Systems:
    """Every system's results on one set. They take turns, so that a slow minute falls on all of them."""
    tuned, faster = sets.TUNED[name]
    runs = defaultdict(list)

    def run(label, system, settings, seed, files=files, threads=threads):
        full = label in (PEER, RUST, PRESET, OURS) and not runs[label]
        runs[label].append(contenders.run(system, settings, files.train, files.test, threads, seed, full))

    for seed in range(seeds):
        run(PEER, FastText, tuned, seed)
        run(PRESET, Pyaan, contenders.as_preset(tuned), seed)
        for _ in range(SHORT_REPEATS):
            run(OURS, Pyaan, {}, seed)
            run(ONE_THREAD, Pyaan, {}, seed, threads=1)
        if raw:
            run(RAW, Pyaan, {}, seed, files=raw)
        run(FASTEST, FastText, tuned | faster, seed)
        if seed == 0:
            run(RUST, FastTextNew, tuned, seed)
        # Word features cannot tell languages apart at a tolerable cost.
        if seed == 0 and "minn" not in tuned:
            run(SVM, LinearSvm, {}, seed)

    facts = {"tokens": len(files.train.read_bytes().split())}
    systems = {label: facts | summary(of_system) for label, of_system in runs.items()}
    for label in systems.keys() & {PRESET, OURS, ONE_THREAD, RAW}:
        accuracy, peer_accuracy = systems[label]["accuracy"], systems[PEER]["accuracy"]
        assert accuracy > peer_accuracy - ACCURACY_SLACK, f"{name}, {label}: {accuracy} to {peer_accuracy}"
    return systems


def summary(runs: list[dict[str, float]]) -> dict[str, float]:
    """The first run's sizes and prediction times, with the accuracy and the training time of all."""
    times = [run["seconds"] for run in runs]
    spread = {"median": statistics.median(times), "min": min(times), "max": max(times)}
    return runs[0] | spread | {"accuracy": statistics.mean(run["accuracy"] for run in runs)}


def main() -> None:
    parser = harness.parser(__doc__, sets=sets.REAL, seeds=3)
    parser.add_argument("--write", action="store_true", help="put the tables and the chart into docs/")
    args = parser.parse_args()
    if args.write and (not args.data or args.sets != sets.REAL):
        parser.error("--write needs --data and all the sets")
    results = {}
    for name in args.sets if args.data else ["zipf"]:
        with tempfile.TemporaryDirectory() as folder:
            raw = sets.raw(args.data, name) if args.data else None
            files = sets.prepare(raw, Path(folder)) if raw else sets.generate(Path(folder))
            results[name] = measure(name, files, raw, args.threads, args.seeds)
    (speed_report.write_to_manual if args.write else speed_report.print_tables)(results, import_seconds())


if __name__ == "__main__":
    main()
