"""What an audit found, for programs and for people."""

import dataclasses
import textwrap
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pyaan.runtime.messages import table
from pyaan.scbow.adversary.estimates import Estimate
from pyaan.scbow.model import SCBow
from pyaan.sources.specific_features import FeatureStudy, SourceFeature

_SMALL_GAP = 0.005


@dataclass(frozen=True)
class Accuracies:
    """On the same texts, none of which the scoring model was trained on."""

    seen: Estimate  # by models that trained on other texts of the source
    held_out: Estimate  # by models that never saw the source
    gap: Estimate


class Neighbours(NamedTuple):
    """Words and their similarity, from -1 to 1, without and with the adversary."""

    plain: list[tuple[str, float]]
    robust: list[tuple[str, float]]

    def __str__(self) -> str:
        rows = [
            [word, f"{near:.3f}", other, f"{close:.3f}"]
            for (word, near), (other, close) in zip(*self, strict=True)
        ]
        return _table([["plain", "", "with the adversary", ""], *rows], "<><>")


@dataclass(frozen=True, repr=False)
class Audit:
    texts: int
    sources: int
    baseline: float  # the accuracy of always naming the commonest label
    source_alone: Estimate  # the accuracy of naming the commonest label among a source's other texts
    plain: Accuracies
    robust: Accuracies  # with the adversary
    held_out_gain: Estimate  # robust less plain
    features: list[SourceFeature]  # the most influential first
    plain_model: SCBow = field(compare=False)  # both trained on all the texts
    robust_model: SCBow = field(compare=False)
    _study: FeatureStudy = field(compare=False)

    @property
    def leaks(self) -> bool:
        """Whether the plain model surely does better on sources that it has seen."""
        return self.plain.gap.low > 0 and self.plain.gap.value >= _SMALL_GAP

    @property
    def verdict(self) -> str:
        gap, after = (100 * scores.gap.value for scores in (self.plain, self.robust))
        if self.leaks:
            finding = f"The classifier learns the source: it scores {gap:.1f} points more on sources that it has seen."
            if self.plain.gap.low < _SMALL_GAP:
                finding = f"Only a weak sign of a leak: seen sources score {gap:.1f} points more."
            if self.robust_model.settings["adversary"]:
                finding += f" With the adversary that gap is {after:.1f}."
        else:
            finding = (
                "No sign that the classifier learns the source: seeing one is worth at most "
                f"{100 * max(self.plain.gap.high, 0):.1f} points."
            )
        return f"{finding} {self.robust_model.source_verdict_ or ''}".strip()

    def neighbours(self, word: str, count: int = 6) -> Neighbours:
        """The words that each model treats most like `word`."""
        models = self.plain_model, self.robust_model
        return Neighbours(*(self._study.neighbours(model, word, count) for model in models))

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        parts = ("source_alone", "plain", "robust", "held_out_gain")
        return {
            **{name: getattr(self, name) for name in ("verdict", "leaks", "texts", "sources", "baseline")},
            **{name: dataclasses.asdict(getattr(self, name)) for name in parts},
            "adversary": {name: self.robust_model.settings[name] for name in ("adversary", "epochs")},
            "features": [dataclasses.asdict(feature) for feature in self.features],
        }

    def __repr__(self) -> str:
        accuracies: list[list[Any]] = [
            ["accuracy, % (95% interval)", "plain", "with the adversary"],
            ["seen sources", self.plain.seen, self.robust.seen],
            ["held-out sources", self.plain.held_out, self.robust.held_out],
            ["gap", self.plain.gap, self.robust.gap],
            ["gain on held-out sources", "", self.held_out_gain],
        ]
        parts = [
            f"{self.texts:,} texts from {self.sources:,} sources. The source alone predicts "
            f"{self.source_alone}% of the labels,\nand the commonest label {100 * self.baseline:.1f}%.",
            _table(accuracies, "<>>"),
        ]
        if self.features and self.leaks:  # Among thousands, some always cluster by chance.
            head = ["source-specific feature", "speaks for", "texts", "sources", "main source", "weight"]
            rows = [
                [
                    f.feature,
                    f.label,
                    f.texts,
                    f.sources,
                    f.main_source,
                    f"{f.plain_weight:.3f}",
                    f"{f.robust_weight:.3f}",
                ]
                for f in self.features
            ]
            parts.append(_table([[*head, "with the adversary"], *rows], "<<>><>>"))
        return "\n\n".join([*parts, textwrap.fill(self.verdict, 100)])


def _table(rows: list[list[Any]], alignment: str) -> str:
    """Cells hold users' words, which may be long."""
    return table([[str(cell)[:32] for cell in row] for row in rows], alignment)
