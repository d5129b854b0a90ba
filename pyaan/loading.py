"""`pyaan.load`: a model from its file."""

import importlib
import os

from pyaan.errors import FileError, ModelFileError
from pyaan.model import Model
from pyaan.model_file import read_model_file

_FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
# A file only ever selects from this table, so loading it runs no code of its own.
_KINDS = {
    "scbow": ("pyaan.scbow.model", "SCBow"),
    "aan": ("pyaan.aan.model", "AAN"),
    "fasttext": ("pyaan.scbow.fasttext_format.importing", "ImportedModel"),
}


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model that pyaan saved, or a supervised fastText model (.bin or .ftz)."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise FileError(f"cannot read {path!r:.60}: it is not a path")
    path = os.path.expanduser(path)
    if _is_fasttext(path):
        from pyaan.scbow.fasttext_format.importing import load_fasttext

        return load_fasttext(path)
    metadata, tensors = read_model_file(path)
    kind = metadata.get("kind")
    if not isinstance(kind, str) or kind not in _KINDS:
        raise ModelFileError(f"{path} holds a model of unknown kind {kind!r:.40}; upgrade pyaan")
    module, name = _KINDS[kind]
    restore = getattr(importlib.import_module(module), name)._from_state
    try:
        model: Model = restore(metadata, tensors)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RuntimeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ModelFileError(f"{path} is corrupt: its parts do not fit together ({cause})") from error
    return model


def _is_fasttext(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    with open(path, "rb") as file:
        return file.read(len(_FASTTEXT_MAGIC)) == _FASTTEXT_MAGIC
