"""One label's probability, in a form that still ranks the texts of which a model is surest."""

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model import Model
from pyaan.fasttext.importing import ImportedModel
from pyaan.scbow.model import SCBow

# In log-odds. Even a float64 rounds to 1 from 37 on, so what lies beyond this is drawn together. That moves
# no probability by more than 2e-8.
_SURE = 18.0


def label_scores(model: Model, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float64]:
    parts = model._parts(texts, len(model.classes_))
    odds = np.concatenate([_log_odds(model, part, code, aspect) for _, part in parts])
    odds = np.minimum(odds, _SURE) + np.log1p(np.maximum(odds - _SURE, 0))
    scores: NDArray[np.float64] = np.exp(-np.logaddexp(0, -odds))
    return scores


def _log_odds(model: Model, texts: _core.Texts, code: int, aspect: str | None) -> NDArray[np.float64]:
    if isinstance(model, ImportedModel) and model.settings["loss"] == "hs":
        turns = np.array(model._tree.turns(code), np.float64)
        forks = np.flatnonzero(turns)
        log_share = -np.logaddexp(0, -model._logits(texts)[:, forks] * turns[forks]).sum(1)
        return np.asarray(log_share - np.log(np.maximum(-np.expm1(log_share), 1e-300)))
    scores = model._scores(texts, aspect)
    own = scores[:, code].astype(np.float64)
    if isinstance(model, SCBow) and not model._calibration.softmax:
        return own
    scores[:, code] = -1e30
    top = scores.max(1, keepdims=True)
    return np.asarray(own - top[:, 0] - np.log(np.exp(scores - top).sum(1)))
