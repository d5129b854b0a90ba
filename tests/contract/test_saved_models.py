"""Files that earlier releases saved keep their predictions. saved_models/make.py made them."""

import json
from pathlib import Path

import numpy as np
import pytest

import pyaan
from pyaan.api import _KINDS
from pyaan.base.model_file import FORMAT_VERSION, read_model_file, write_model_file

FOLDER = Path(__file__).parents[1] / "saved_models"
CURRENT = sorted(FOLDER.glob(f"v{FORMAT_VERSION}/*.pyaan"))


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("v*/*.pyaan")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_a_saved_model_predicts_as_it_did(path):
    expected = json.loads(path.with_name("expected.json").read_text())
    model, texts = pyaan.load(path), expected["texts"]
    labels = expected[path.stem]["labels"]
    assert list(model.predict(texts)) == (pytest.approx(labels, abs=1e-3) if model._graded else labels)
    if familiarity := expected[path.stem].get("familiarity"):
        np.testing.assert_allclose(model.familiarity(texts), familiarity, atol=1e-3)
    # Instruction sets sum in different orders.
    np.testing.assert_allclose(model.predict_proba(texts), expected[path.stem]["probabilities"], atol=1e-4)


def test_every_kind_has_a_saved_model_in_the_current_version():
    assert {pyaan.load(path).kind for path in CURRENT} == set(_KINDS)


def inconsistent(metadata, tensors):
    for key in metadata:
        for value in (None, -1, "x", [], 2**40):
            yield metadata | {key: value}, tensors
    for name, tensor in tensors.items():
        yield metadata, {other: tensors[other] for other in tensors if other != name}
        extreme = np.iinfo(tensor.dtype).max if tensor.dtype.kind in "iu" else 0
        for wrong in (tensor[:-1], tensor[:0], tensor[..., :-1], tensor[None], np.full_like(tensor, extreme)):
            yield metadata, tensors | {name: wrong}


@pytest.mark.parametrize("path", CURRENT, ids=lambda path: path.stem)
def test_a_file_whose_checksum_holds_but_whose_parts_do_not_fit_is_refused_or_works(
    path, tmp_path, monkeypatch
):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    refused = 0
    for metadata, tensors in inconsistent(*read_model_file(path)):
        write_model_file(tmp_path / "model", metadata, tensors)
        try:
            model = pyaan.load(tmp_path / "model")
        except pyaan.ModelFileError:
            refused += 1
        else:
            assert model.predict_proba(["no necrosis, great sound", ""]).shape == (2, len(model.classes_))
    assert refused > 20
