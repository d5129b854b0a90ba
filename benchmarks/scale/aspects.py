"""The AAN's defaults on generated text of 1 and 10 times hotels_to_restaurants' size."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness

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


def measure(folder, threads):
    import torch._dynamo  # noqa: F401  (torch's optimisers import it; its seconds do not grow with the data)

    import pyaan.aan.train

    task = {"label": "room", "keywords": KEYWORDS, "unlabeled": folder / "target.csv"}
    with harness.own_memory(interval=0.05) as samples:
        model, seconds = harness.timed(lambda: pyaan.train(folder / "labelled.csv", threads=threads, **task))
    return seconds, model.history_[-1]["step"], max(samples), model.evaluate(folder / "test.csv").accuracy


def main() -> None:
    parser = harness.parser(__doc__, data=None)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10], help="the sizes")
    args = parser.parse_args()
    harness.print_head("size", "tokens", "steps", "seconds", "ns a token", "own memory", "accuracy")
    for times in args.times:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            write_reviews(folder / "labelled.csv", times * TEXTS_A_SIDE, own_cues=2000, seed=0)
            write_reviews(folder / "target.csv", times * TEXTS_A_SIDE, own_cues=3000, seed=1)
            write_reviews(folder / "test.csv", 2000, own_cues=3000, seed=2)
            seconds, steps, memory, accuracy = harness.in_fresh_process(measure, folder, args.threads)
        assert accuracy > 0.9, "the run did not learn"
        tokens = 2 * times * TEXTS_A_SIDE * SENTENCES * (WORDS + 1)
        cost = seconds, round(1e9 * seconds / tokens), f"{memory / 1e6:,.0f} MB"
        harness.print_row(f"{times}x", f"{tokens / 1e6:.0f}M", f"{steps:,}", *cost, f"{accuracy:.1%}")


if __name__ == "__main__":
    main()
