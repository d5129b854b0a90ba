"""An adversary is as content with the target's classes swapped. This notices it, and needs no target labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyaan.aan.corpus import TrainingData
from pyaan.aan.ngrams import NgramTerm
from pyaan.aan.recipe import AANRecipe
from pyaan.aan.sampling import Group, Scorer, gather


def ngram_agreement(
    data: TrainingData,
    recipe: AANRecipe,
    labelled: Sequence[Group],
    targets: Sequence[Group],
    logits_of: Scorer,
    threads: int,
) -> float:
    """The least correlation, over the targets, of the model's answers with a linear fit to the keyword sentences.

    That fit knows only the words that the sides share, so it is weak, but no adversary has turned it round.
    """
    keywords_only = replace(recipe.pooling, base=(1, 0, 0, 0), gain=(0, 0, 0, 0))
    term = NgramTerm(data, replace(recipe, pooling=keywords_only, ngrams=1.0), labelled, threads)
    arrays, correlations = term.fit(labelled), []
    for texts in (gather([group]) for group in targets):
        answers, scores = np.eye(len(data.classes))[logits_of(texts).argmax(1)], term.scores(arrays, texts)
        answers, scores = answers - answers.mean(0), scores - scores.mean(0)
        correlations.append(
            np.vdot(answers, scores) / (np.linalg.norm(answers) * np.linalg.norm(scores) + 1e-9)
        )
    return float(min(correlations))
