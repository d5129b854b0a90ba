"""How much a text is like those that a model was trained on.

A probability cannot say: it shares 1 among the labels even where none fits. The evidence here is the best label's
raw score, its lead, and the share of the words that the model knows. It is ranked among that of held-out texts.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FEWEST_HELD_OUT = 20  # to place the lowest twentieth
_RIVAL = 0.5  # how much the second-best logit counts against the best
_KNOWN = 8.0  # the weight of the known share's logarithm, in standard deviations of the logits' part
_LEVELS = 100


class Familiarity(NamedTuple):
    rival: float
    usual: float  # the mean lead of held-out texts
    spread: float
    quantiles: list[float]  # of the evidence for those, at evenly spaced ranks

    @staticmethod
    def of(logits: NDArray[Any], known_shares: NDArray[np.float32], multilabel: bool) -> "Familiarity | None":
        """`logits` is [texts, k], with the two best labels among the k."""
        if len(logits) < FEWEST_HELD_OUT:
            return None
        best, rival = -np.sort(-logits, 1)[:, :2], 0.0 if multilabel else _RIVAL
        leads = best[:, 0] - rival * best[:, -1]
        unranked = Familiarity(rival, float(leads.mean()), float(leads.std()) + 1e-3, [])
        evidence = np.sort(unranked._evidence(best, known_shares))
        places = _ranks(min(len(evidence), _LEVELS)) * (len(evidence) + 1) - 1
        return unranked._replace(
            quantiles=np.interp(places, np.arange(len(evidence)), evidence).round(4).tolist()
        )

    def rank(self, best: NDArray[np.float32], known_shares: NDArray[np.float32]) -> NDArray[np.float32]:
        """`best` has each text's two highest logits, in order."""
        evidence, ranks = self._evidence(best, known_shares), _ranks(len(self.quantiles))
        # Beyond the held-out texts, tails that near 0 and 1 keep the order.
        below = ranks[0] * np.expm1(np.minimum(evidence - self.quantiles[0], 0))
        above = -ranks[0] * np.expm1(np.minimum(self.quantiles[-1] - evidence, 0))
        familiarity: NDArray[Any] = np.interp(evidence, self.quantiles, ranks) + below + above
        return familiarity.astype(np.float32)

    @np.errstate(divide="ignore")
    def _evidence(self, best: NDArray[Any], known_shares: NDArray[np.float32]) -> NDArray[np.float64]:
        leads = (best[:, 0].astype(np.float64) - self.rival * best[:, -1] - self.usual) / self.spread
        # One telling word among unknown ones has the whole text's weight, so a high lead counts only so far.
        evidence: NDArray[np.float64] = np.where(leads < 0, leads, np.tanh(leads)) + _KNOWN * np.log(
            known_shares
        )
        return evidence


def _ranks(count: int) -> NDArray[np.float64]:
    return np.arange(1, count + 1) / (count + 1)
