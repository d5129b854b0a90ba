"""A training script for the tests to start on each rank: `train_on_ranks.py FOLDER [faulty]`."""

import os
import signal
import sys
from pathlib import Path

import numpy as np

import pyaan
from pyaan.data import synthetic

REVIEWS, REPORTS = synthetic.reviews(1537, products=20), synthetic.reports(600)
# Name: training data, test data and options. A size of 32 n + 1 leaves one rank's share of a batch empty.
RUNS = {
    "scbow": (REVIEWS.train, REVIEWS.seen, {"epochs": 4}),
    "scbow-adversary": (REVIEWS.train, REVIEWS.unseen, {"source": "product", "adversary": 1, "epochs": 4}),
    "scbow-paper": (
        REVIEWS.train,
        REVIEWS.seen,
        {"source": "product", "preset": "paper", "epochs": 4, "lr": 0.01},
    ),
    "aan": (
        REPORTS.train,
        REPORTS.test,
        {"label": "carcinoma", "target": "necrosis", "keywords": REPORTS.keywords, "epochs": 8},
    ),
}


def train_all(folder, rank):
    for name, (data, test, options) in RUNS.items():
        model = pyaan.train(data, threads=1, **options)
        model.save(folder / f"{name}-{rank}.pyaan")
        np.save(folder / f"{name}-{rank}.npy", model.predict_proba(test["text"]))


def disagree_then_die(folder, rank):
    try:
        pyaan.train({name: column[rank::2] for name, column in REVIEWS.train.items()})
    except pyaan.DataError as error:
        print(error, flush=True)
    if rank == 1:
        from pyaan.scbow.monitor import Monitor

        Monitor.end_epoch = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
    pyaan.train(REVIEWS.train, epochs=3).save(folder / "model.pyaan")


if __name__ == "__main__":
    (disagree_then_die if sys.argv[2:] else train_all)(Path(sys.argv[1]), int(os.environ["RANK"]))
