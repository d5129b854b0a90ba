import pytest

import pyaan
from pyaan.data import synthetic


@pytest.fixture(scope="session")
def reports():
    return synthetic.reports(1200)


@pytest.fixture(scope="session")
def train(reports):
    """Trains from carcinoma to necrosis, briefly unless `epochs` says otherwise."""

    def run(data=None, labels=None, **options):
        usual = {"label": "carcinoma", "target": "necrosis", "keywords": reports.keywords}
        quick = {"epochs": 1, "dim": 32, "hidden": 24, "threads": 1}
        return pyaan.train(reports.train if data is None else data, labels, **(usual | quick | options))

    return run


@pytest.fixture(scope="session")
def model(train):
    """With every setting at its default."""
    return train(epochs=None, dim=None, hidden=None)
