"""`pyaan filter` beside the usual fastText loop, on gzipped JSON Lines, from process start to exit."""

import gzip
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import fasttext

import pyaan
from benchmarks import harness
from benchmarks.classify import sets
from pyaan.data import synthetic

SHARDS = 8
LOOP = """
import json, pathlib, sys, fasttext
{opener}
model, data, label, output = fasttext.load_model(sys.argv[1]), *sys.argv[2:]
pathlib.Path(output).mkdir()
for path in pathlib.Path(data).iterdir():
    with opened(path, "rb") as lines, opened(pathlib.Path(output, path.name), "wb") as kept:
        for line in lines:
            labels, scores = model.predict(json.loads(line)["text"].replace("\\n", " "), k=-1)
            if scores[labels.index("__label__" + label)] >= 0.5:
                kept.write(line)
"""
OPENERS = {
    "fastText, the usual loop": "from gzip import open as opened",
    "the same with pyaan's gzip library and level": (
        "from xopen import xopen; opened = lambda path, mode: xopen(path, mode, 2, threads=0)"
    ),
}


def write_shards(texts: list[str], folder: Path, megabytes: int) -> int:
    folder.mkdir()
    records, draw = 0, random.Random(0)
    for shard in range(SHARDS):
        with open(folder / f"{shard}.jsonl.gz", "wb") as file, gzip.open(file, "wt", 6) as lines:
            while file.tell() < megabytes * 1e6 / SHARDS:
                about = {"url": f"https://example.org/{records}", "date": "2024-05-17"}
                print(json.dumps({"id": records, "text": draw.choice(texts), "metadata": about}), file=lines)
                records += 1
    return records


def kept_lines(folder: Path) -> set[int]:
    found = set()
    for path in folder.glob("*.gz"):
        with gzip.open(path) as lines:
            found.update(map(hash, lines))
    return found


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    args = harness.parser(__doc__, rounds=3, megabytes=200).parse_args()
    if args.data:
        files = sets.raw(args.data, "imdb")
        train, test = harness.read_table(files.train), harness.read_table(files.test)
    else:
        train, test = (synthetic.reviews(20_000, seed=seed).train for seed in (0, 1))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shards, output, theirs, ours = (folder / name for name in ("in", "out", "model.bin", "model.pyaan"))
        records = write_shards(list(test["text"]), shards, args.megabytes)
        harness.write_fasttext(folder / "train", train["text"], train["label"])
        fasttext.train_supervised(str(folder / "train"), wordNgrams=2, lr=0.5, verbose=0).save_model(
            str(theirs)
        )
        (model := pyaan.train(folder / "train")).save(ours)
        label = str(model.classes_[0])

        others = [folder / f"{seed}.pyaan" for seed in (1, 2)]
        for seed, path in enumerate(others, 1):
            pyaan.train(folder / "train", seed=seed).save(path)

        def command(model: Path, threads: int, *flags: object) -> list[object]:
            step = ["--score", label, *(flags or ["--above", 0.5])]
            return ["-m", "pyaan", "filter", model, shards, *step, "--threads", threads, "-o", output]

        def three(*first: object) -> list[object]:
            second, third = (["--then", path, "--score", label] for path in others)
            return command(
                ours, 1, *first, "--add", "a", *second, *first, "--add", "b", *third, "--above", 0.5
            )

        runs = {
            name: ["-c", LOOP.format(opener=code), theirs, shards, label, output]
            for name, code in OPENERS.items()
        }
        for name, path in [("fastText's model", theirs), ("pyaan's model", ours)]:
            runs[f"`pyaan filter`, {name}"] = command(path, 1)
            runs[f"the same, {name}, {args.threads} threads"] = command(path, args.threads)
        runs["pyaan's model and two more, each on what the last kept"] = three("--above", 0.5)
        runs["pyaan's model and two more, each on every record"] = three()
        runs["pyaan's model, `--top 0.5`"] = command(ours, 1, "--top", 0.5)
        seconds, kept, sizes = defaultdict(list), {}, {}
        for _ in range(args.rounds):
            for name, arguments in runs.items():
                line, before = [sys.executable, *map(str, arguments)], cpu_seconds()
                wall = harness.timed(lambda line=line: subprocess.run(line, check=True, capture_output=True))[
                    1
                ]
                seconds[name].append((wall, cpu_seconds() - before))
                kept[name] = kept.get(name) or kept_lines(output)
                sizes[name] = sum(path.stat().st_size for path in output.iterdir())
                shutil.rmtree(output)

    usual = next(iter(runs))
    for name in runs:  # Scores within rounding of the threshold may fall on either side.
        assert "pyaan's model" in name or len(kept[name] ^ kept[usual]) < records / 1000, name
    medians = {
        name: list(map(statistics.median, zip(*times, strict=True))) for name, times in seconds.items()
    }
    harness.print_head(
        "", "records a second", "against the usual loop", "by CPU time", "kept, %", "written, MB"
    )
    for name, (wall, cpu) in medians.items():
        ratios = f"{medians[usual][0] / wall:.1f}x", f"{medians[usual][1] / cpu:.1f}x"
        harness.print_row(
            name, f"{records / wall:,.0f}", *ratios, 100 * len(kept[name]) / records, sizes[name] / 1e6
        )


if __name__ == "__main__":
    main()
