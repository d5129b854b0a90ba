"""SCBow on generated text of 1, 10 and 100 times imdb's size. The largest needs 11 GB of free disk."""

import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.classify import contenders, sets

IMDB_TEXTS = 25_000
ROUNDS = {1: 5, 10: 3}  # by size; any other runs once
PEER_SIZE = 10


def measure(times: int, train: Path, test: Path, threads: int) -> None:
    tokens = sets.write_zipf(train, times * IMDB_TEXTS)
    sets.write_zipf(test, 5_000, seed=1)
    systems = [("pyaan", contenders.Pyaan, {}, ROUNDS.get(times, 1))]
    if times == PEER_SIZE:
        tuned, faster = sets.TUNED["zipf"]
        systems.append(("fastText at its fastest", contenders.FastText, tuned | faster, 1))
    for name, system, settings, rounds in systems:
        runs = [contenders.run(system, settings, train, test, threads) for _ in range(rounds)]
        run = sorted(runs, key=lambda run: run["seconds"])[rounds // 2]
        assert run["accuracy"] > 0.9, f"{name} did not learn"
        harness.print_row(
            f"{times}x",
            f"{train.stat().st_size / 1e6:,.0f} MB",
            name,
            f"{run['seconds']:.2f}",
            round(1e9 * run["seconds"] / tokens),
            f"{run['own_bytes'] / 1e6:,.0f} MB",
            f"{run['accuracy']:.1%}",
        )


def main() -> None:
    parser = harness.parser(__doc__, data=None)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 10, 100], help="the sizes")
    args = parser.parse_args()
    harness.print_head("size", "text", "system", "seconds", "ns a token", "own memory", "accuracy")
    for times in args.times:
        with tempfile.TemporaryDirectory() as folder:
            measure(times, Path(folder, "train"), Path(folder, "test"), args.threads)


if __name__ == "__main__":
    main()
