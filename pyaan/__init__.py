"""Fast text classifiers that keep working where the labels or the sources change."""

import importlib.util
import logging
from types import ModuleType

if importlib.util.find_spec("pyaan._core") is None:
    from pyaan._checkout import use_installed_build

    use_installed_build(__path__)

from pyaan.api import find_label_errors, load, train
from pyaan.base.evaluation import Evaluation
from pyaan.base.model import Model
from pyaan.data import Files
from pyaan.errors import DataError, FileError, ModelFileError, PyaanError, PyaanWarning, SettingsError
from pyaan.sources.audit import audit
from pyaan.sources.splits import split

__version__ = "0.3.0"
__all__ = [
    "DataError",
    "Evaluation",
    "FileError",
    "Files",
    "Model",
    "ModelFileError",
    "PyaanError",
    "PyaanWarning",
    "SettingsError",
    "audit",
    "find_label_errors",
    "load",
    "split",
    "train",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())


def __getattr__(name: str) -> ModuleType:
    """`pyaan.ops` and the like work after a bare `import pyaan`, but cost nothing until then."""
    if name in ("fasttext", "ops", "report", "sklearn"):
        return importlib.import_module(f"pyaan.{name}")
    raise AttributeError(f"module 'pyaan' has no attribute {name!r}")
