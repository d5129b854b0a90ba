"""Shows in a minute or two what the stable preset's adversary gains, on a generated task that needs no data.

The sides share a quarter of their opinion words and no others, and 80% of the target's texts are good, against 50%.
"""

import warnings
from random import Random

import numpy as np

import pyaan
from benchmarks import harness

TASK = {"label": "room", "target": "food", "keywords": {"room": ["room"], "food": ["food"]}}
SMALL = {"dim": 16, "hidden": 16, "batch_size": 32, "epochs": 15, "lr": 0.005, "exact": False, "threads": 1}
SYSTEMS = {
    "stable": {"preset": "stable"},
    "no adversary": {"preset": "stable", "adversary": 0},
    "paper": {"preset": "paper"},
}


def reviews(size, topic, share_good, seed):
    random = Random(seed)
    labels = random.choices(["good", "bad"], [share_good, 1 - share_good], k=size)

    def sentence(label):
        word = f"{'shared' if random.random() < 0.25 else topic}{label}{random.randrange(4)}"
        return " ".join([topic, *(f"{topic}filler{random.randrange(50)}" for _ in range(3)), word]) + "."

    return {"text": [" ".join(sentence(label) for _ in range(3)) for label in labels], topic: labels}


def accuracies(system, seeds):
    """In percent, on target texts that are half good."""
    test, scores = reviews(500, "food", 0.5, seed=999), []
    for seed in range(seeds):
        labelled, unlabeled = reviews(1600, "room", 0.5, 2 * seed), reviews(1600, "food", 0.8, 2 * seed + 1)
        model = pyaan.train(
            labelled, unlabeled=unlabeled["text"], seed=seed, **TASK | SMALL | SYSTEMS[system]
        )
        scores.append(100 * model.evaluate(test, progress=False).accuracy)
    return np.array(scores)


def main():
    args = harness.parser(__doc__, data=None, threads=None, seeds=6).parse_args()
    warnings.simplefilter("ignore", pyaan.PyaanWarning)
    harness.print_head("accuracy on the target", "mean", "by seed")
    for system in SYSTEMS:
        scores = accuracies(system, args.seeds)
        harness.print_row(system, scores.mean(), ", ".join(f"{score:.0f}" for score in scores))


if __name__ == "__main__":
    main()
