"""The Python half of tools/release-check: run by each environment that pyaan was installed into.

check_install.py requirements     print what pyaan needs besides torch
check_install.py train FOLDER     save both models and their predictions
check_install.py score FOLDER     without torch: reproduce those predictions, and train SCBow
"""

import importlib.metadata
import importlib.util
import re
import sys
from pathlib import Path

import numpy as np

import pyaan
from pyaan.data import synthetic
from pyaan.report import write_report

REVIEWS = synthetic.reviews()
REPORTS = synthetic.reports()
TEXTS = {"scbow": REVIEWS.unseen["text"], "aan": REPORTS.test["text"]}


def requirements():
    for requirement in importlib.metadata.requires("pyaan"):
        if "extra ==" not in requirement and not re.match(r"torch\b", requirement):
            print(requirement)


def train(folder):
    shipped = {file.name for file in importlib.metadata.files("pyaan")}
    missing = {"py.typed", "_core.pyi", "LICENSE"} - shipped
    assert not missing, f"the wheel lacks {missing}"
    Path(folder).mkdir()
    models = {
        "scbow": pyaan.train(REVIEWS.train, source="product"),
        "aan": pyaan.train(REPORTS.train, label="carcinoma", target="necrosis", keywords=REPORTS.keywords),
    }
    for name, model in models.items():
        model.save(Path(folder, f"{name}.pyaan"))
        np.save(Path(folder, f"{name}.npy"), model.predict_proba(TEXTS[name]))
    write_report(models["scbow"], REVIEWS.unseen, Path(folder, "report.html"))


def score(folder):
    assert importlib.util.find_spec("torch") is None, "this environment was meant to have no torch"
    for name, texts in TEXTS.items():
        probabilities = pyaan.load(Path(folder, f"{name}.pyaan")).predict_proba(texts)
        np.testing.assert_allclose(probabilities, np.load(Path(folder, f"{name}.npy")), atol=1e-6)
    accuracy = pyaan.train(REVIEWS.train, source="product").evaluate(REVIEWS.seen).accuracy
    assert accuracy > 0.85, f"SCBow scored only {accuracy}"
    print("both models predict as they did beside torch, and SCBow trains")


if __name__ == "__main__":
    {"requirements": requirements, "train": train, "score": score}[sys.argv[1]](*sys.argv[2:])
