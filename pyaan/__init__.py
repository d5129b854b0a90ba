"""Fast text classifiers that keep working where the labels or the sources change."""

import importlib.util
import logging

if importlib.util.find_spec("pyaan._core") is None:
    from pyaan._checkout import use_installed_build

    use_installed_build(__path__)

from pyaan.errors import DataError, FileError, ModelFileError, PyaanError, PyaanWarning, SettingsError

__version__ = "0.1.0"
__all__ = [
    "DataError",
    "FileError",
    "ModelFileError",
    "PyaanError",
    "PyaanWarning",
    "SettingsError",
]

logging.getLogger(__name__).addHandler(logging.NullHandler())
