"""SCBow on generated text of 1, 10 and 100 times imdb's size. The largest needs 11 GB of free disk.

Prints the table of docs/scaling.md:  pytest benchmarks/classify/test_scbow_scale.py -m slow -s
"""

import classification_sets
import contenders
import pytest

IMDB_TEXTS = 25_000


@pytest.mark.slow
def test_time_per_token_and_memory_as_the_corpus_grows(benchmark, threads, tmp_path):
    train, test = tmp_path / "train", tmp_path / "test"
    classification_sets.write_zipf(test, 5_000, seed=1)

    def measure():
        print(
            "\n| size | text | system | seconds | ns a token | own memory | accuracy |\n" + "| --- " * 7 + "|"
        )
        for times, rounds in ((1, 5), (10, 3), (100, 1)):
            tokens = classification_sets.write_zipf(train, times * IMDB_TEXTS)
            systems = [("pyaan", {}, rounds)]
            if times == 10:
                tuned, faster = classification_sets.TUNED["zipf"]
                systems.append(("fasttext", tuned | faster, 1))
            for system, settings, count in systems:
                runs = [
                    contenders.run(system, train, test, threads, settings, full=False) for _ in range(count)
                ]
                run = sorted(runs, key=lambda run: run["seconds"])[count // 2]
                assert run["accuracy"] > 0.9
                benchmark.extra_info[f"{system} at {times}x"] = run
                print(
                    f"| {times}x | {train.stat().st_size / 1e6:,.0f} MB | {system} | {run['seconds']:.2f} "
                    f"| {1e9 * run['seconds'] / tokens:.0f} | {run['own_bytes'] / 1e6:,.0f} MB "
                    f"| {run['accuracy']:.1%} |"
                )

    try:
        benchmark.pedantic(measure, rounds=1)
    finally:
        train.unlink(missing_ok=True)
