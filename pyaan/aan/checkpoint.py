"""A run's progress on disk, from which it resumes to the model that it would have reached anyway."""

from __future__ import annotations

import hashlib
import io
import json
import os
import zipfile
from typing import Any

import torch
from numpy.typing import NDArray

from pyaan.aan.corpus import TrainingData
from pyaan.errors import FileError, ModelFileError, SettingsError
from pyaan.runtime import distributed
from pyaan.runtime.atomic import atomic_write

_FORMAT = "pyaan AAN checkpoint 3"
_VECTORS_COMPARED = 64
_FREE_TO_CHANGE = ("checkpoint", "progress", "threads", "device")


class Checkpoint:
    def __init__(self, path: str, data: TrainingData, settings: dict[str, Any]) -> None:
        self._path = os.path.expanduser(path)
        self._settings = {name: value for name, value in settings.items() if name not in _FREE_TO_CHANGE}
        task = data.task
        described = [task.keywords, task.labelled, task.targets, data.words, data.classes, data.own_texts]
        digest = hashlib.sha256(json.dumps(described).encode())
        arrays: list[NDArray[Any]] = [
            data.corpus.words(),
            data.corpus.word_offsets(),
            data.corpus.sentence_offsets(),
            data.labels,
            data.held_out,
        ]
        for array in (*arrays, *data.held_out_labels.values()):
            digest.update(array.reshape(-1).data)
        self._digest = digest.hexdigest()
        # Frozen vectors are made anew, perhaps with other rounding, so some are compared instead.
        self._vectors = torch.tensor(data.vectors[:_VECTORS_COMPARED])

    def load(self) -> dict[str, Any] | None:
        """The saved state, or None if there is no file yet. Any other file is refused and left alone."""
        if not os.path.exists(self._path):
            return None
        saved = self._read()
        changed = [name for name, value in self._settings.items() if saved["settings"].get(name) != value]
        same_data = saved["data"] == self._digest
        if not changed and same_data and not torch.allclose(saved["vectors"], self._vectors, atol=0.01):
            changed = ["word vectors"]
        if changed or not same_data:
            raise SettingsError(
                f"{self._path} is the checkpoint of a run with other {', '.join(changed) or 'data'}: "
                "delete it or name another file"
            )
        state: dict[str, Any] = saved["state"]
        return state

    def save(self, state: dict[str, Any]) -> None:
        if distributed.is_main():
            # Through memory, because torch would report a full disk as an error of its own.
            content = io.BytesIO()
            run = {
                "format": _FORMAT,
                "settings": self._settings,
                "data": self._digest,
                "vectors": self._vectors,
            }
            torch.save(run | {"state": state}, content)
            with atomic_write(self._path) as file:
                file.write(content.getbuffer())

    def _read(self) -> dict[str, Any]:
        refusal = (
            f"{self._path} is no checkpoint of this release, or is damaged: delete it or name another file"
        )
        try:
            with zipfile.ZipFile(self._path) as archive:
                intact = archive.testzip() is None
            saved = torch.load(self._path, map_location="cpu", weights_only=True) if intact else None
        except PermissionError as error:
            raise FileError(f"cannot read {self._path}: {error.strerror}") from error
        except Exception as error:  # the zip reader and the unpickler share no error type
            raise ModelFileError(refusal) from error
        if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
            raise ModelFileError(refusal)
        return saved
