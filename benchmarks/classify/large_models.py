"""A fastText model of a gigabyte in a pipeline's worker: the wait, the memory, and one text a call."""

import importlib
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks import harness
from benchmarks.classify import sets

MODELS = {
    "langid": {"dim": 256, "minn": 2, "maxn": 5, "bucket": 1_000_000, "minCount": 5, "lr": 1.0},
    "imdb": {"wordNgrams": 2, "lr": 0.5},
}
MODULES = {"fastText": "fasttext", "the drop-in": "pyaan.fasttext"}
TEXTS = 5000


def train(settings: dict[str, float], data: Path, path: Path, threads: int) -> None:
    import fasttext

    fasttext.train_supervised(str(data), thread=threads, verbose=0, **settings).save_model(str(path))


def work(module: str, path: Path, texts: list[str]) -> tuple[list[float], list[tuple]]:
    """Seconds from the import to the first answer, private bytes, and CPU seconds a text; then the answers."""
    start = time.perf_counter()
    model = importlib.import_module(module).load_model(str(path))
    model.predict(texts[0])
    waited, start = time.perf_counter() - start, time.process_time()
    answers = [model.predict(text) for text in texts]
    seconds = time.process_time() - start
    return [waited, harness.memory_bytes("RssAnon"), seconds / len(texts)], answers


def measure(name: str, path: Path, texts: list[str], rounds: int) -> None:
    figures = {key: [] for key in MODULES}
    for _ in range(rounds):
        answers = []
        for key, module in MODULES.items():
            measured, given = harness.in_fresh_process(work, module, path, texts)
            figures[key].append(measured)
            answers.append(list(zip(*given, strict=True)))
        (labels, probabilities), (our_labels, our_probabilities) = answers
        assert our_labels == labels
        np.testing.assert_allclose(our_probabilities, probabilities, atol=1e-4)
    theirs, ours = (np.median(rows, axis=0) for rows in figures.values())
    for key, (waited, private, each) in zip(MODULES, (theirs, ours), strict=True):
        title = f"{name}, {path.stat().st_size / 1e6:,.0f} MB: {key}"
        harness.print_row(title, f"{waited:.2f}", f"{private / 1e6:,.0f}", 1e6 * each)
    harness.print_row(f"{name}: fastText over the drop-in", *(f"{ratio:.1f}x" for ratio in theirs / ours))


def main() -> None:
    args = harness.parser(__doc__, sets=MODELS, data="required", rounds=7).parse_args()
    harness.print_head("model", "seconds to the first answer", "private MB", "µs a text")
    for name in args.sets:
        with tempfile.TemporaryDirectory() as folder:
            files, path = sets.prepare(sets.raw(args.data, name), Path(folder)), Path(folder, "model.bin")
            harness.in_fresh_process(train, MODELS[name], files.train, path, args.threads)
            measure(name, path, harness.read_table(files.test)["text"][:TEXTS], args.rounds)


if __name__ == "__main__":
    main()
