"""One label's probability, in a form that still ranks the texts of which a model is surest."""

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.evaluation import MAX_DETAILED_LABELS
from pyaan.base.model import Model
from pyaan.fasttext.importing import ImportedModel
from pyaan.scbow.model import SCBow

# In log-odds. Even a float64 rounds to 1 from 37 on, so what lies beyond this is drawn together. That moves
# no probability by more than 2e-8.
_SURE = 18.0
_NEARLY_ONE, _RIVALS, _TINY = 1 - 1e-5, 16, 1e-300


def label_scores(model: Model, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float64]:
    odds = _log_odds(model, texts, code, aspect)
    odds = np.minimum(odds, _SURE) + np.log1p(np.maximum(odds - _SURE, 0))
    scores: NDArray[np.float64] = np.exp(-np.logaddexp(0, -odds))
    return scores


def _log_odds(model: Model, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float64]:
    parts = (part for _, part in model._parts(texts, len(model.classes_)))
    if isinstance(model, ImportedModel) and model.settings["loss"] == "hs":
        return np.concatenate([_in_tree(model, part, code) for part in parts])
    if isinstance(model, SCBow) and not model._calibration.softmax:
        return _of_sigmoid(model, texts, code)
    if len(model.classes_) > MAX_DETAILED_LABELS:
        return _among_many(model, texts, code, aspect)
    return np.concatenate([_of_softmax(model._scores(part, aspect), code) for part in parts])


def _in_tree(model: ImportedModel, texts: _core.Texts, code: int) -> NDArray[np.float64]:
    turns = np.array(model._tree.turns(code), np.float64)
    forks = np.flatnonzero(turns)
    log_share = -np.logaddexp(0, -model._logits(texts)[:, forks] * turns[forks]).sum(1)
    return np.asarray(log_share - np.log(np.maximum(-np.expm1(log_share), _TINY)))


def _of_sigmoid(model: SCBow, texts: _core.Texts, code: int) -> NDArray[np.float64]:
    """It needs no other label's logit, of which there may be very many."""
    codes = np.full(len(texts), code, np.int32)
    asked = _core.Targets(np.arange(len(texts) + 1), codes, None, len(model.classes_))
    logits = model._predictor.ranker(texts, None, model._threads_for(texts)).ranks(asked, np.inf)[1]
    return np.asarray(model._calibration.rise(logits.astype(np.float64)) + model._calibration.shift)


def _among_many(model: Model, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float64]:
    """Without a row of all labels. Where float32 has lost the others' share, the nearest rivals give it."""
    own = model._probability_of(texts, code, aspect).astype(np.float64)
    others, sure = 1 - own, np.flatnonzero(own > _NEARLY_ONE)
    if len(sure):
        others[sure] = model._top(texts.take(sure), 1 + _RIVALS, aspect)[1][:, 1:].sum(1)
    return np.asarray(np.log(np.maximum(own, _TINY) / np.maximum(others, _TINY)))


def _of_softmax(scores: NDArray[np.float32], code: int) -> NDArray[np.float64]:
    own = scores[:, code].astype(np.float64)
    scores[:, code] = -1e30
    top = scores.max(1, keepdims=True)
    return np.asarray(own - top[:, 0] - np.log(np.exp(scores - top).sum(1)))
