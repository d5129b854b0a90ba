"""The AAN's defaults on generated text of 1 and 10 times hotels_to_restaurants' size.

    python benchmarks/aspects/scale.py

Prints Markdown. Each size trains in a process of its own, whose memory is sampled.
"""

import argparse
import multiprocessing
import re
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

TEXTS_A_SIDE, SENTENCES, WORDS, VOCABULARY = 20_000, 14, 14, 100_000
KEYWORDS = {"room": ["w40", "w50"], "service": ["w45", "w55"]}


def write_reviews(path, count, own_cues, seed):
    """Zipf's words. Each side tells the label by 20 shared cue words and by 40 of its own."""
    rng = np.random.default_rng(seed)
    spellings = np.array([f"w{rank} " for rank in range(VOCABULARY)] + [". "], "S8")
    with open(path, "wb") as file:
        file.write(b"room,text")
        for _ in range(count // 2000):
            uniform = 1 - rng.random((2000, SENTENCES, WORDS), np.float32)
            words = (8 * (uniform**-2.0 - 1)).clip(max=1e15).astype(np.int64) % VOCABULARY
            labels = rng.integers(2, size=(2000, 1))
            cues = rng.integers(60, size=(2000, SENTENCES // 2))
            agrees = rng.random(cues.shape) < 0.95
            words[:, ::2, 5] = np.where(cues < 20, 1000, own_cues) + 2 * cues + (labels == agrees)
            rows = spellings[np.pad(words, [(0, 0), (0, 0), (0, 1)], constant_values=VOCABULARY)]
            heads = np.array([b"\nbad,", b"\ngood,"], "S8")[labels]
            file.write(np.hstack([heads, rows.reshape(2000, -1)]).tobytes().translate(None, b"\0"))


def own_bytes():
    """Without the pages of mapped files, which the system can take back."""
    return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(folder, threads):
    import torch._dynamo  # noqa: F401  (torch's optimisers import it; its seconds do not grow with the data)

    import pyaan.aan.train

    memory = [own_bytes()]

    def watch():
        while True:
            time.sleep(0.05)
            memory.append(own_bytes())

    threading.Thread(target=watch, daemon=True).start()
    started = time.perf_counter()
    model = pyaan.train(
        folder / "labelled.csv",
        label="room",
        keywords=KEYWORDS,
        unlabeled=folder / "target.csv",
        threads=threads,
    )
    seconds = time.perf_counter() - started
    return seconds, model.history_[-1]["step"], max(memory), model.evaluate(folder / "test.csv").accuracy


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--threads", type=int, default=2)
    args = parser.parse_args()
    print("| size | tokens | steps | seconds | ns a token | own memory | accuracy |\n" + "| --- " * 7 + "|")
    for times in args.times:
        with tempfile.TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1) as pool:
            folder = Path(name)
            write_reviews(folder / "labelled.csv", times * TEXTS_A_SIDE, own_cues=2000, seed=0)
            write_reviews(folder / "target.csv", times * TEXTS_A_SIDE, own_cues=3000, seed=1)
            write_reviews(folder / "test.csv", 2000, own_cues=3000, seed=2)
            seconds, steps, memory, accuracy = pool.apply(measure, (folder, args.threads))
        tokens = 2 * times * TEXTS_A_SIDE * SENTENCES * (WORDS + 1)
        print(
            f"| {times}x | {tokens / 1e6:.0f}M | {steps:,} | {seconds:.1f} | {1e9 * seconds / tokens:.0f} "
            f"| {memory / 1e6:,.0f} MB | {accuracy:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
