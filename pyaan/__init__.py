"""Fast text classifiers that keep working where the labels or the sources change."""

import importlib.util
import logging

if importlib.util.find_spec("pyaan._core") is None:
    from pyaan._checkout import use_installed_build

    use_installed_build(__path__)

from pyaan.auditing import audit
from pyaan.data import Files
from pyaan.data.splits import split
from pyaan.errors import DataError, FileError, ModelFileError, PyaanError, PyaanWarning, SettingsError
from pyaan.loading import load
from pyaan.metrics import Evaluation
from pyaan.model import Model
from pyaan.training import train

__version__ = "0.1.0"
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
    "load",
    "split",
    "train",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
