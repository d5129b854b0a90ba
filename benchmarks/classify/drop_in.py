"""The drop-in beside fastText: one text a call, each loss at the tutorial's settings, and autotuning."""

import random
import statistics
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

import fasttext

import pyaan.fasttext
from benchmarks import harness
from benchmarks.classify import sets

MODULES = {"fastText": fasttext, "pyaan": pyaan.fasttext}
AUTOTUNE_SECONDS = {"fastText": 300, "pyaan": 10}


def one_text(args: Namespace, folder: Path) -> None:
    import fasttext_new

    modules = {"fasttext-new": fasttext_new} | MODULES
    models = {name: module.load_model(str(args.data / "lid.176.ftz")) for name, module in modules.items()}
    harness.print_head(
        "lid.176.ftz, one text a call", *(f"{name}, µs" for name in modules), "against fastText"
    )

    def ask(model: object, texts: list[str], k: int) -> list[str]:
        return [model.predict(text, k)[0][0] for text in texts]

    for name, k in [("banking77", 1), ("banking77", -1), ("imdb", 1)]:
        texts = harness.read_table(sets.raw(args.data, name).test)["text"][:3000]
        calls = {key: partial(ask, model, texts, k) for key, model in models.items()}
        assert calls["fastText"]() == calls["pyaan"]()
        rust, theirs, ours = (
            1e6 * seconds / len(texts) for seconds in harness.race(calls, args.rounds).values()
        )
        harness.print_row(f"{name}'s texts, `k={k}`", rust, theirs, ours, f"{theirs / ours:.1f}x")


def losses(args: Namespace, folder: Path) -> None:
    files = sets.prepare(sets.raw(args.data, "cooking"), folder)
    harness.print_head("cooking, `lr=1.0, epoch=25`, P@1", *MODULES)
    for loss in ("softmax", "hs", "ns"):
        settings = {"lr": 1.0, "epoch": 25, "loss": loss, "thread": 1, "verbose": 0}
        precisions = (
            statistics.mean(
                module.train_supervised(str(files.train), seed=seed, **settings).test(str(files.test))[1]
                for seed in range(1, args.seeds + 1)
            )
            for module in MODULES.values()
        )
        harness.print_row(f"`{loss}`", *(100 * precision for precision in precisions))


def autotune(args: Namespace, folder: Path) -> None:
    harness.print_head("autotuning", "fastText, P@1", "seconds", "pyaan, P@1", "seconds")
    for name in args.sets:
        files, rest, validation = sets.prepare(sets.raw(args.data, name), folder), folder / "a", folder / "b"
        lines = files.train.read_bytes().splitlines(keepends=True)
        random.Random(0).shuffle(lines)
        validation.write_bytes(b"".join(lines[: len(lines) // 10]))
        rest.write_bytes(b"".join(lines[len(lines) // 10 :]))
        cells = []
        for key, module in MODULES.items():
            limits = {"autotuneValidationFile": str(validation), "autotuneDuration": AUTOTUNE_SECONDS[key]}
            model, seconds = harness.timed(
                partial(module.train_supervised, str(rest), thread=args.threads, verbose=0, **limits)
            )
            cells += [100 * model.test(str(files.test))[1], seconds]
        harness.print_row(name, *cells)


def main() -> None:
    parser = harness.parser(
        __doc__,
        sections=[one_text, losses, autotune],
        sets=["cooking", "banking77"],
        data="required",
        rounds=9,
        seeds=3,
    )
    args = parser.parse_args()
    for section in args.sections:
        with tempfile.TemporaryDirectory() as folder:
            section(args, Path(folder))


if __name__ == "__main__":
    main()
