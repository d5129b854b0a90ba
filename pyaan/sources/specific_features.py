"""Which features keep to a few sources and still drive a model, and which words it treats alike."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.settings import whole_number
from pyaan.data.columns import offsets_of
from pyaan.errors import DataError
from pyaan.runtime.messages import quoted
from pyaan.scbow.adversary.source_groups import SourceLabels
from pyaan.scbow.model import SCBow
from pyaan.scbow.problem import Problem
from pyaan.sources.texts import SourcedTexts

_EXPLAINED_TEXTS = 20  # per feature
_COMMON = 20  # Occurrences that make a word worth showing as a neighbour.


@dataclass(frozen=True)
class SourceFeature:
    feature: str
    label: Any  # that it speaks for, without the adversary
    texts: int
    sources: int
    main_source: Any
    plain_weight: float  # its mean contribution to that label's score
    robust_weight: float


class FeatureStudy:
    """For models that were trained on the problem, and so have its rows."""

    def __init__(self, found: SourcedTexts, problem: Problem) -> None:
        self._found, self._examples, self._weights = found, problem.examples, problem.weights
        examples = problem.examples
        owners = np.repeat(np.arange(len(examples)), np.diff(examples.offsets[:: examples.shards]))
        pairs = np.sort(examples.rows.astype(np.int64) << 32 | owners)
        self._pairs = pairs[np.diff(pairs, prepend=-1) > 0]  # each row with each of its texts, once
        self._counts = np.bincount(self._pairs >> 32, minlength=len(examples.idf_squared))

    def source_features(self, plain: SCBow, robust: SCBow, count: int) -> list[SourceFeature]:
        rows = np.flatnonzero(self._source_specific()).astype(np.int32)
        influence = self._counts[rows] * np.concatenate(
            [_centred_logits(plain, part).max(1) for part in _in_parts(plain, rows)]
        )
        # Several rows can be parts of one word, so look at more than are wanted.
        best = np.argsort(-influence, kind="stable")[: 8 * count]
        starts, namer = offsets_of(self._counts), plain._weights.predictor(1, hidden=True)

        features: dict[str, SourceFeature] = {}
        for index in best.tolist():
            if len(features) == count:
                break
            texts = self._pairs[starts[rows[index]] : starts[rows[index] + 1]] & 0xFFFFFFFF
            sample = [self._found.texts[text] for text in texts[:: -(-len(texts) // _EXPLAINED_TEXTS)]]
            # N-grams can share a hash bucket: the commonest one names the row.
            names = [
                name for text in sample for *_, name, row in namer.features(text)[0] if row == rows[index]
            ]
            name = max(names, key=names.count)
            label = plain.classes_.tolist()[_centred_logits(plain, rows[[index]]).argmax()]
            sources, sizes = np.unique(self._found.sources[texts], return_counts=True)
            main_source = self._found.source_names[sources[sizes.argmax()]]
            weights = (_mean_contribution(model, sample, name, label) for model in (plain, robust))
            features.setdefault(
                name, SourceFeature(name, label, len(texts), len(sources), main_source, *weights)
            )
        return list(features.values())

    def _source_specific(self) -> NDArray[np.bool_]:
        """Rows whose texts share a source at least half as often again as chance would have them."""
        found = self._found
        groups = SourceLabels(found.sources, found.labels).groups()
        clustering = _core.source_clustering(self._examples, groups, len(found.classes))
        specific: NDArray[np.bool_] = clustering >= np.maximum(
            1, 0.5 * groups.chance_of_sharing() * self._counts
        )
        return specific

    def neighbours(self, model: SCBow, word: str, count: int) -> list[tuple[str, float]]:
        """Similarity is 2 a.b / (a.a + b.b), the cosine for vectors of one length. With two labels the
        vectors lie along a line, where the cosine alone would call every positive word a twin."""
        whole_number("count", count, 1)
        weights = model._weights
        words = weights.words()
        whitespace = weights.features.tokenizer == "whitespace"
        tokens = _core.tokenize(word, whitespace) if isinstance(word, str) else []
        if len(tokens) != 1 or tokens[0][0].encode() not in words:
            raise DataError(f"{quoted(word)} is not a single word that the model knows")
        own = words.index(tokens[0][0].encode())
        counts = self._counts[self._weights.row_of_word]
        others = np.flatnonzero(counts >= min(_COMMON, np.median(counts) * 4, counts.max()))
        others = others[others != own]

        def vector_of(index: int) -> NDArray[np.float32]:
            """The word's row with those of its character n-grams."""
            spelt = words[index].decode(errors="replace")
            found = [row for _, _, name, row in model._predictor.features(f". {spelt}")[0] if name == spelt]
            rows = np.array(found or [weights.row_of_word[index]], np.int32)
            vector: NDArray[np.float32] = (
                _centred_logits(model, rows) if weights.output is None else weights.vectors[rows]
            ).sum(0)
            return vector

        vector = vector_of(own)
        similarity = np.array(
            [
                2 * (other @ vector) / max(other @ other + vector @ vector, 1e-30)
                for other in map(vector_of, others.tolist())
            ]
        )
        nearest = np.argsort(-similarity, kind="stable")[:count]
        return [(words[others[i]].decode(errors="replace"), float(similarity[i])) for i in nearest.tolist()]


def _centred_logits(model: SCBow, rows: NDArray[np.int32]) -> NDArray[np.float32]:
    logits = model._weights.logits_of(rows)
    centred: NDArray[np.float32] = logits - logits.mean(1, keepdims=True)
    return centred


def _in_parts(model: SCBow, rows: NDArray[np.int32]) -> list[NDArray[np.int32]]:
    """Each small enough to hold its logits."""
    return np.array_split(rows, 1 + (len(rows) * len(model.classes_) >> 22))


def _mean_contribution(model: SCBow, texts: list[str], feature: str, label: Any) -> float:
    found = (
        [span.weight for span in model.explain(text, label).spans if span.feature == feature]
        for text in texts
    )
    return float(np.mean([sum(weights) for weights in found if weights] or 0))
