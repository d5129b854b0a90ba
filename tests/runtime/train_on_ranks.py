"""A training script for the tests to start on each rank: `train_on_ranks.py FOLDER [faulty]`."""

import os
import signal
import sys
from pathlib import Path

import numpy as np

import pyaan
from pyaan.data import synthetic
from pyaan.scbow import run as scbow_training


def first(count, table):
    return {name: column[:count] for name, column in table.items()}


# Test sets large enough to show a point, and small training sets. A size of 64 n + 1 leaves one rank's
# share of the last batch empty.
REVIEWS, REPORTS = synthetic.reviews(16_000, products=20), synthetic.reports(4000)
FEW_REVIEWS, FEW_REPORTS = first(1537, REVIEWS.train), first(600, REPORTS.train)
TRANSFER = {"label": "carcinoma", "target": "necrosis", "keywords": REPORTS.keywords}
# Name: training data, test data and options.
RUNS = {
    "scbow": (FEW_REVIEWS, REVIEWS.seen, {"epochs": 4}),
    "scbow-adversary": (FEW_REVIEWS, REVIEWS.unseen, {"source": "product", "adversary": 1, "epochs": 4}),
    "scbow-paper": (
        FEW_REVIEWS,
        REVIEWS.seen,
        {"source": "product", "preset": "paper", "epochs": 4, "lr": 0.01},
    ),
    "aan": (FEW_REPORTS, REPORTS.test, TRANSFER | {"epochs": 8}),
}


def train_all(folder, rank):
    fit = scbow_training.fit

    def watched_fit(problem, *arguments):
        (folder / f"{problem.recipe.optimizer}-{rank}.trained").touch()
        return fit(problem, *arguments)

    scbow_training.fit = watched_fit
    try:
        pyaan.train(FEW_REVIEWS, preset="fasttext", lr=1e4)
    except pyaan.SettingsError as error:
        (folder / f"error-{rank}").write_text(str(error))
    for name, (data, test, options) in RUNS.items():
        model = pyaan.train(data, threads=1, **options)
        model.save(folder / f"{name}-{rank}.pyaan")
        np.save(folder / f"{name}-{rank}.npy", model.predict_proba(test["text"]))


def disagree_then_die(folder, rank):
    try:
        pyaan.train({name: column[rank::2] for name, column in FEW_REVIEWS.items()})
    except pyaan.DataError as error:
        print(error, flush=True)
    if rank == 1:
        from pyaan.scbow.monitor import Monitor

        Monitor.end_epoch = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
    pyaan.train(FEW_REVIEWS, preset="paper", epochs=3).save(folder / "model.pyaan")


if __name__ == "__main__":
    (disagree_then_die if sys.argv[2:] else train_all)(Path(sys.argv[1]), int(os.environ["RANK"]))
