"""The Python half of tools/release-check: run by each environment that pyaan was installed into.

check_install.py oldest           print the oldest releases that pyaan says it works with, torch aside
check_install.py train FOLDER     save both models and their predictions
check_install.py score FOLDER     with NumPy alone: reproduce those predictions, and train SCBow
"""

import importlib.metadata
import re
import sys
from pathlib import Path

import numpy as np

import pyaan
from pyaan.data import synthetic

REVIEWS = synthetic.reviews()
REPORTS = synthetic.reports()
TEXTS = {"scbow": REVIEWS.unseen["text"], "aan": REPORTS.test["text"]}


def oldest():
    for requirement in importlib.metadata.requires("pyaan"):
        requirement = requirement.removesuffix('; extra == "sklearn"')
        if "extra ==" not in requirement and not re.match(r"torch\b", requirement):
            print(requirement.replace(">=", "=="))


def train(folder):
    from pyaan.report import write_report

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
    installed = {package.name for package in importlib.metadata.distributions()} - {"pip", "setuptools"}
    assert installed == {"numpy", "pyaan"}, f"this environment has {installed}"
    for name, texts in TEXTS.items():
        probabilities = pyaan.load(Path(folder, f"{name}.pyaan")).predict_proba(texts)
        np.testing.assert_allclose(probabilities, np.load(Path(folder, f"{name}.npy")), atol=1e-6)
    accuracy = pyaan.train(REVIEWS.train, source="product").evaluate(REVIEWS.seen).accuracy
    assert accuracy > 0.85, f"SCBow scored only {accuracy}"
    print("both models predict as they did beside torch, and SCBow trains")


if __name__ == "__main__":
    {"oldest": oldest, "train": train, "score": score}[sys.argv[1]](*sys.argv[2:])
