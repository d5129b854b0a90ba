"""Makes sure that the tests run the code of this checkout, and that Ctrl-C reaches them."""

import signal
from pathlib import Path

import pytest

import pyaan
from pyaan.scbow import backends

ROOT = Path(__file__).parent.parent


def files_newer_than_the_build():
    package, built = Path(pyaan.__path__[0]), Path(pyaan._core.__file__).stat().st_mtime
    for source in (ROOT / "pyaan").rglob("*.py"):
        copy = package / source.relative_to(ROOT / "pyaan")
        if not copy.is_file() or copy.read_bytes() != source.read_bytes():
            yield source
    yield from (source for source in (ROOT / "csrc").rglob("*.*") if source.stat().st_mtime > built)


def pytest_sessionstart():
    if changed := next(files_newer_than_the_build(), None):
        raise pytest.UsageError(
            f"{changed.relative_to(ROOT)} has changed since {pyaan.__path__[0]} was built, so the tests would "
            "not see it: run `pip install .` or `python setup.py build_ext --inplace`"
        )
    # A background job starts with SIGINT ignored, and Python then installs no handler.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def in_torch(monkeypatch):
    """`pyaan.train`, with the poster's SCBow in torch whatever the device."""

    def train(*data, **options):
        with monkeypatch.context() as patch:
            patch.setattr(backends, "needs_torch", lambda settings: settings.preset == "paper")
            return pyaan.train(*data, threads=1, **options)

    return train
