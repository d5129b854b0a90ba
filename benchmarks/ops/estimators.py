"""What dropout per word and sampled reconstruction (`exact=False`) cost in accuracy, on CEBaB."""

import numpy as np
import pytest

import pyaan

PAIRS = [("food", "service"), ("service", "ambiance"), ("ambiance", "food")]
SEEDS = range(3)


def test_the_cheaper_estimators_beside_the_exact_ones(data_folder, threads, capsys):
    if data_folder is None:
        pytest.skip("needs --data")
    folder = data_folder / "aspect" / "cebab"
    options = {"keywords": folder / "keywords.json", "preset": "paper", "epochs": 4, "threads": threads}

    def scores(label, target, seed, exact):
        model = pyaan.train(
            folder / "train.jsonl.gz", label=label, target=target, seed=seed, exact=exact, **options
        )
        return [
            model.evaluate(folder / "test.jsonl.gz", aspect=name).balanced_accuracy
            for name in (label, target)
        ]

    runs = [(*pair, seed) for pair in PAIRS for seed in SEEDS]
    exact, cheap = (100 * np.array([scores(*run, exact) for run in runs]) for exact in (True, False))
    errors = (cheap - exact).std(axis=0, ddof=1) / len(runs) ** 0.5
    with capsys.disabled():
        for side, name in enumerate(["labelled aspect", "target aspect"]):
            print(
                f"\n{name}: exact {exact[:, side].mean():.1f}, cheaper {cheap[:, side].mean():.1f}; "
                f"standard error of the difference {errors[side]:.1f} ({len(runs)} runs each)"
            )
    assert (exact[:, 0] > 50).all(), "a model that learned nothing makes the comparison empty"
