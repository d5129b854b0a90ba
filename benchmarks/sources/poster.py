"""Reproduces the poster of Bouvier et al.: its Table 4 (lambda), Figure 1 (learning curves) and Table 1."""

from pathlib import Path

import numpy as np

import pyaan
from benchmarks import harness
from benchmarks.sources import sets

# Lambda, and the poster's gains on R and U over its four data sets. 0 is our control.
POSTER = {0: ("", ""), 0.01: ("< 1", "< 1"), 1: ("1.33", "1.04"), 10: ("1.64", "1.04"), 100: ("1.23", "< 1")}
EPOCHS, SWITCH = 20, 10  # The adversary starts after the switch.
CURVES = {"K-test": "#555555", "R": "#e06c1e", "U": "#2578eb"}


def learning_curves(parts, strength, seed, threads):
    """[epochs, 3]. Runs repeat exactly, so one run is scored on K-test, R and U by training it three times."""
    options = {"preset": "paper", "source": "source", "adversary": strength, "seed": seed, "threads": threads}
    histories = [
        pyaan.train(parts["k_train"], validation=parts[part], **options).history_ for part in sets.TESTS
    ]
    assert all(len(history) == EPOCHS for history in histories), "validation ended a run early"
    return 100 * np.transpose([[epoch["validation_accuracy"] for epoch in history] for history in histories])


def draw(curves, path):
    """`curves[lambda][name]` is [epochs, 3]."""
    import matplotlib.pyplot as plt

    names, epochs = list(curves[1]), np.arange(1, EPOCHS + 1)
    figure, panels = plt.subplots(
        1, len(names), figsize=(4.6 * len(names), 3.4), squeeze=False, layout="constrained"
    )
    for panel, name in zip(panels[0], names, strict=True):
        for column, (title, colour) in enumerate(CURVES.items()):
            for strength, style in ((1, "-"), (0, ":")):
                scores = curves[strength][name][:, column]
                panel.plot(
                    epochs, scores / scores[SWITCH - 1], style, color=colour, label=f"{title}, λ = {strength}"
                )
        panel.axvline(SWITCH, color="#bbbbbb", linewidth=1, zorder=0)
        panel.set(title=name, xlabel="epoch", xticks=[1, *range(5, EPOCHS + 1, 5)])
        panel.spines[["top", "right"]].set_visible(False)
    panels[0, 0].set_ylabel(f"accuracy relative to epoch {SWITCH}")
    panels[0, 0].legend(frameon=False, fontsize="small", ncols=1)
    figure.savefig(path, dpi=110)


def main():
    parser = harness.parser(__doc__, sets=sets.SPLIT, seeds=3)
    parser.add_argument("--picture", type=Path, default=Path("poster-curves.png"))
    parser.add_argument("--word", help="also list this word's neighbours, on the first data set")
    args = parser.parse_args()
    data, curves = sets.load(args), {}
    harness.print_head(
        "lambda", *(f"{name}: K-test / R / U" for name in data), "R gain", "U gain", "poster: R", "U"
    )
    for strength, published in POSTER.items():
        curves[strength] = {
            name: np.mean(
                [learning_curves(parts, strength, seed, args.threads) for seed in range(args.seeds)], 0
            )
            for name, parts in data.items()
        }
        ours = np.array(list(curves[strength].values()))
        gains = (ours[:, -1] / ours[:, SWITCH - 1]).mean(0)[1:]
        harness.print_row(
            str(strength), *map(sets.slashed, ours[:, -1]), *(f"{gain:.2f}" for gain in gains), *published
        )
    draw(curves, args.picture)
    if args.word:
        train = next(iter(data.values()))["k_train"]
        print(f"\n{pyaan.audit(train, source='source', threads=args.threads).neighbours(args.word)}")


if __name__ == "__main__":
    main()
