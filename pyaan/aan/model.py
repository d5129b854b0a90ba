"""The trained AAN. Nothing here imports torch."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.aan.folded import Encoded, Floats, FoldedNetwork
from pyaan.aan.keywords import words_of
from pyaan.aan.reading import ReadingRules
from pyaan.aan.recipe import SentencePooling
from pyaan.aan.task import WHOLE_TEXT, Task
from pyaan.base.explanation import Explanation, Span
from pyaan.base.model import Model
from pyaan.base.model_file import Tensors
from pyaan.base.settings import whole_number
from pyaan.errors import DataError, SettingsError
from pyaan.runtime.machine import thread_count

_MOST_WORDS_SCORED = 20_000


class AAN(Model):
    """Classifies a text as seen from one aspect. `aspect=` defaults to the only target."""

    kind: ClassVar[str] = "aan"
    takes_aspect: ClassVar[bool] = True

    def __init__(
        self,
        classes: Iterable[Any],
        settings: Mapping[str, Any],
        history: Iterable[Mapping[str, Any]],
        task: Task,
        rules: ReadingRules,
        pooling: SentencePooling,
        keyword_matches: dict[str, dict[str, int]],
        unmentioned: int | None,
        tensors: Tensors,
    ) -> None:
        super().__init__(classes, settings, history=history)
        #: Every aspect that has keywords, and those that the model was trained to predict.
        self.aspects_, self.targets_ = list(task.keywords), list(task.targets)
        #: For each aspect, how often each keyword occurs in the training texts.
        self.keyword_matches_ = keyword_matches
        self._task, self._pooling, self._unmentioned, self._tensors = task, pooling, unmentioned, tensors
        self._rules = rules

        offsets = tensors["word_offsets"]
        self._words = _core.Texts(tensors["words"], offsets[:-1], offsets[1:])
        self._lexicon = _core.AanLexicon(self._words, list(task.keywords.values()), rules)
        self._folded = FoldedNetwork(self._lexicon, pooling, tensors)
        # The label for unmentioned aspects may be one more than the network's.
        added = unmentioned == self._folded.classes
        if len(self.classes_) != self._folded.classes + added or len(tensors["word_counts"]) != len(
            self._words
        ):
            raise ValueError("the labels or the words do not fit the network")
        if unmentioned is not None and not 0 <= unmentioned < len(self.classes_):
            raise ValueError("the label for unmentioned aspects is not among the labels")

    def relevance(self, texts: Any, *, aspect: str | None = None) -> Any:
        """How surely each text mentions the aspect, from 0 to 1."""
        found = np.concatenate([part.mention for part in self._encode_all(texts, aspect)])
        return found.item() if isinstance(texts, str) else found

    def _doubts(self, texts: _core.Texts, aspect: str | None) -> Floats:
        """A text that says nothing of the aspect is doubtful, but nobody could label it."""
        doubts: Floats = super()._doubts(texts, aspect) * self.relevance(texts, aspect=aspect)
        return doubts

    def encode(self, texts: Any, *, aspect: str | None = None) -> Floats:
        """The document vectors that the classifier and the adversary see, [texts, hidden]."""
        parts = [self._folded.transform(part.pooled) for part in self._encode_all(texts, aspect)]
        return parts[0].reshape(-1) if isinstance(texts, str) else np.concatenate(parts)

    def explain(self, text: str, *, aspect: str | None = None) -> Explanation:
        """The label, and how much each sentence or clause weighs in it."""
        if not isinstance(text, str):
            raise DataError(f"explain takes one text, a str, not {type(text).__name__}")
        sentences = self._folded.encoder.sentences(text, self._task.number(aspect))
        spans = [Span(start, end, text[start:end], weight) for start, end, weight, _ in sentences]
        probabilities = self.predict_proba(text, aspect=aspect)
        best = int(probabilities.argmax())
        return Explanation(text, self.classes_.tolist()[best], float(probabilities[best]), "relevance", spans)

    def suggest_keywords(self, aspect: str | None = None, count: int = 10) -> list[str]:
        """Words of the training texts that the relevance scorer ties to the aspect, best first."""
        number = self._task.number(aspect)
        if number == WHOLE_TEXT:
            raise SettingsError("suggest_keywords needs an aspect with keywords, and the target has none")
        count = whole_number("count", count, 1)
        taken = {keyword.lower() for keywords in self._task.keywords.values() for keyword in keywords}
        own_words = set(words_of(self._task.keywords[self.aspects_[number]]))
        counts = self._tensors["word_counts"][:_MOST_WORDS_SCORED]
        used = np.flatnonzero(counts).tolist()
        rows = [i for i in used if self._words[i].isalpha() and self._words[i] not in taken]
        words = [self._words[row] for row in rows]
        if not words:
            return []
        sentences = self._folded.encoder.sentences("\n\n".join(words), number)
        scores = np.array([score for *_, score in sentences])
        # The scorer also likes a keyword's usual neighbours, such as "at"; a synonym has a vector like its own.
        vectors = self._tensors["vectors"][1:]
        own = [row for row in self._lexicon.keyword_words() if self._words[row] in own_words]
        likeness = (vectors[rows] @ vectors[own].T).max(1, initial=0)
        worth = (
            np.maximum(scores - np.median(scores), 0) * likeness**2 * np.log1p(np.minimum(counts[rows], 50))
        )
        return [words[i] for i in np.argsort(-worth, kind="stable")[:count]]

    def __repr__(self) -> str:
        target = ", ".join(self.targets_) or "a new domain"
        return f"{super().__repr__()[:-1]}, from {', '.join(self._task.labelled)} to {target}>"

    def _encode_all(self, texts: Any, aspect: str | None) -> Iterator[Encoded]:
        for batch in self._batches(texts, aspect):
            yield from self._encode(batch, aspect)

    def _encode(self, texts: _core.Texts, aspect: str | None) -> Iterator[Encoded]:
        number, threads = self._task.number(aspect), thread_count(self.threads)
        for _, part in self._parts(texts, self.settings["hidden"]):
            yield Encoded(*self._folded.encoder.encode_texts(part, number, threads))

    def _probabilities(self, texts: _core.Texts, aspect: str | None) -> NDArray[np.float32]:
        parts = []
        for part in self._encode(texts, aspect):
            logits, mention = self._folded.logits(part), part.mention
            if "calibration" in self._tensors:
                slope, *shifts = self._tensors["calibration"][self._task.number(aspect)]
                logits = slope * logits + np.array(shifts)
            odds = np.exp(logits - logits.max(1, keepdims=True))
            probabilities = odds / odds.sum(1, keepdims=True)
            if self._unmentioned is not None:
                added = len(self.classes_) - self._folded.classes
                probabilities = np.pad(probabilities * mention[:, None], [(0, 0), (0, added)])
                probabilities[:, self._unmentioned] += 1 - mention
            parts.append(probabilities)
        return np.concatenate(parts)

    def _deciding_words(self, text: str, aspect: str | None) -> str:
        sentences = self._folded.encoder.sentences(text, self._task.number(aspect))
        most = max((weight for _, _, weight, _ in sentences), default=0)
        return " ".join(text[start:end] for start, end, weight, _ in sentences if weight >= most / 2)

    def _check_aspect(self, aspect: str | None) -> None:
        self._task.number(aspect)

    def _label_column(self, aspect: str | None) -> str:
        return aspect or (self._task.targets or self._task.labelled)[0]

    def _state(self) -> tuple[dict[str, Any], Tensors]:
        metadata = {
            # Pairs, since aspects are numbered by their order and JSON objects need not keep one.
            "keywords": [[name, list(found.items())] for name, found in self.keyword_matches_.items()],
            "labelled": self._task.labelled,
            "targets": self._task.targets,
            "reading": dataclasses.asdict(self._rules),
            "pooling": dataclasses.asdict(self._pooling),
            "unmentioned": self._unmentioned,
        }
        return metadata, self._tensors

    @classmethod
    def _from_state(cls, metadata: dict[str, Any], tensors: Tensors) -> AAN:
        matches = {name: dict(found) for name, found in metadata["keywords"]}
        keywords = {name: list(found) for name, found in matches.items()}
        format_1 = {"format": 1, "clauses": metadata["settings"]["clauses"], "negations": {}}
        # Before format 3 no clause was cut, so the weights of its parts are missing, and never used.
        pooling = metadata["pooling"] | {key: (*metadata["pooling"][key], 0)[:4] for key in ("base", "gain")}
        try:
            model = cls(
                metadata["classes"],
                metadata["settings"],
                metadata["history"],
                Task(keywords, metadata["labelled"], metadata["targets"]),
                ReadingRules(**metadata.get("reading", format_1)),
                SentencePooling(**pooling),
                matches,
                metadata["unmentioned"],
                tensors,
            )
            # Shapes that do not fit should fail now, not in use.
            for aspect in [*model.targets_, model._task.labelled[0]]:
                model.predict_proba("", aspect=aspect)
        except (IndexError, TypeError) as error:
            raise ValueError(f"the network's parts do not fit each other: {error}") from error
        return model
