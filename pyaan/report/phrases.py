"""What speaks most for each label, gathered from explanations: hashed n-grams have no other name."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

from pyaan import _core
from pyaan.base.explanation import Explanation

Ranking = list[tuple[str, float]]


def strongest_features(explained: Mapping[Any, Sequence[Explanation]], count: int) -> dict[Any, Ranking]:
    """Each feature's mean contribution to a label, over the texts that have it and got that label."""
    rankings = {}
    for label, explanations in explained.items():
        weights: defaultdict[str, list[float]] = defaultdict(list)
        for explanation in explanations:
            placed = {span.feature for span in explanation.spans if span.end > span.start}
            for feature, weight in explanation.top(len(explanation.spans)):
                if feature in placed:
                    weights[feature].append(weight)
        # A feature that turns up in a text or two says little about the model.
        enough = 1 if len(explanations) < 10 else max(2, min(len(explanations) // 40, 7))
        means = {name: sum(found) / len(found) for name, found in weights.items() if len(found) >= enough}
        rankings[label] = _best(means, count)
    return rankings


def typical_wording(explained: Mapping[Any, Sequence[Explanation]], count: int) -> dict[Any, Ranking]:
    """How much more often a phrase is in the most relevant sentence under one label than under the rest."""
    counts = {
        label: Counter(phrase for explanation in explanations for phrase in _phrases(explanation))
        for label, explanations in explained.items()
    }
    everywhere = sum(counts.values(), Counter())
    total = sum(map(len, explained.values()))
    rankings = {}
    for label, own in counts.items():
        texts, others = len(explained[label]), max(1, total - len(explained[label]))
        excess = {name: found / texts - (everywhere[name] - found) / others for name, found in own.items()}
        rankings[label] = _best(excess, count)
    return rankings


def _phrases(explanation: Explanation) -> set[str]:
    sentence = "".join(sentence for sentence, _ in explanation.top(1))
    words = [word for word, _, _ in _core.tokenize(sentence) if any(map(str.isalnum, word))]
    return {*words, *map(" ".join, pairwise(words))}


def _best(scores: Mapping[str, float], count: int) -> Ranking:
    ranked = sorted(scores.items(), key=lambda item: (-item[1], item[0]))
    return [(name, score) for name, score in ranked[:count] if score > 0]
