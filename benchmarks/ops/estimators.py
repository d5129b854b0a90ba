"""What dropout per word and sampled reconstruction (`exact=False`) cost in accuracy, on CEBaB."""

import numpy as np

import pyaan
from benchmarks import harness

PAIRS = [("food", "service"), ("service", "ambiance"), ("ambiance", "food")]


def main() -> None:
    args = harness.parser(__doc__, data="required", seeds=3, pairs=len(PAIRS), epochs=4).parse_args()
    folder = args.data / "aspect" / "cebab"
    options = {
        "keywords": folder / "keywords.json",
        "preset": "paper",
        "epochs": args.epochs,
        "threads": args.threads,
    }

    def scores(label, target, seed, exact):
        model = pyaan.train(
            folder / "train.jsonl.gz", label=label, target=target, seed=seed, exact=exact, **options
        )
        return [
            model.evaluate(folder / "test.jsonl.gz", aspect=name).balanced_accuracy
            for name in (label, target)
        ]

    runs = [(*pair, seed) for pair in PAIRS[: args.pairs] for seed in range(args.seeds)]
    exact, cheap = (100 * np.array([scores(*run, exact) for run in runs]) for exact in (True, False))
    assert (exact[:, 0] > 50).all(), "a model that learned nothing makes the comparison empty"
    errors = (cheap - exact).std(axis=0, ddof=1) / len(runs) ** 0.5
    harness.print_head("aspect", "exact", "`exact=False`", "standard error of the difference")
    for row in zip(["labelled", "target"], exact.mean(0), cheap.mean(0), errors, strict=True):
        harness.print_row(*row)


if __name__ == "__main__":
    main()
