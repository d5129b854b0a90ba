"""Every choice of a training run: the presets, a user's settings over them, and the rules for the rest.

docs/method-scbow.md gives the reason for each rule, and what it is worth.
"""

import logging
import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from pyaan.scbow.census import Shape
from pyaan.scbow.held_out import FEWEST_TEXTS
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import Features, Weights

logger = logging.getLogger(__name__)

NO_CHARS = (0, 0)
SHORT_TEXT, LONG_TEXT = 10, 32  # tokens
SOME_NEW_WORDS, MANY_NEW_WORDS = 0.04, 0.1
FEW_TOKENS, FEW_GRADED_TOKENS, FEW_TEXTS_A_LABEL = 100_000, 1_000_000, 4
FEWEST_BUCKETS, MOST_BUCKETS = 1 << 18, 1 << 21
MANY_LABELS, LARGEST_DENSE_TABLE = 128, 8 << 20  # floats
MOST_EPOCHS = 25


@dataclass(frozen=True)
class Recipe:
    #: The fields that the user and the preset left to the data.
    open: frozenset[str]
    #: Dual coordinate descent has a weight for each label, and the others an output matrix of width `dim`.
    optimizer: Literal["dual", "sgd", "adam"]
    lr: float  # for "dual", the weight of the loss: an SVM's C
    epochs: int  # the most, if that is open
    dim: int | None = None
    loss: str = "softmax"
    seed: int = 0
    adversary: float | None = None  # its strength; None for a run that has no sources to look at
    sparse: bool = False  # A row has weights only for the labels that its feature occurs with.

    tokenizer: str = "unicode"
    word_ngrams: int = 2
    char_ngrams: tuple[int, int] = NO_CHARS
    buckets: int = 2_000_000
    min_count: int = 1
    pooling: Literal["idf", "mean"] = "mean"
    idf_power: float = 0.0
    char_weight: float = 0.7
    counts_repeats: bool = False
    folded: bool = False
    has_prior: bool = False  # The labels' shares are a fixed bias, and class weights shift it after training.

    @property
    def features(self) -> Features:
        hashes = self.word_ngrams > 1 or self.char_ngrams != NO_CHARS or self.folded
        sizes = self.word_ngrams, self.char_ngrams, self.buckets * hashes
        return Features(
            self.tokenizer,
            *sizes,
            self.pooling,
            self.counts_repeats,
            self.folded,
            self.idf_power,
            self.char_weight,
        )

    def choosing(self, why: str = "", **choices: Any) -> "Recipe":
        """With those of the choices that are open."""
        choices = {name: value for name, value in choices.items() if name in self.open}
        if choices and why:
            logger.info("%s: %s", ", ".join(f"{name}={value}" for name, value in choices.items()), why)
        return replace(self, **choices)

    def fixing(self, **choices: Any) -> "Recipe":
        """With nothing more to choose."""
        return replace(self, open=frozenset(), **choices)

    def as_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS} | {"buckets": self.features.buckets or None}


# A setting of the same name overrides each of these.
_SETTINGS = (
    *("tokenizer", "word_ngrams", "char_ngrams", "buckets", "min_count"),
    *("dim", "loss", "lr", "epochs", "adversary", "seed"),
)

PRESETS = {
    None: Recipe(
        frozenset(
            {
                "idf_power",
                "char_ngrams",
                "buckets",
                "min_count",
                "sparse",
                "loss",
                "lr",
                "epochs",
                "adversary",
            }
        ),
        "dual",
        lr=1.0,
        epochs=MOST_EPOCHS,
        pooling="idf",
        idf_power=1.0,
        counts_repeats=True,
        folded=True,
        has_prior=True,
    ),
    "fasttext": Recipe(
        frozenset({"adversary"}), "sgd", lr=0.1, epochs=5, dim=100, tokenizer="whitespace", word_ngrams=1
    ),
    "paper": Recipe(frozenset({"buckets", "min_count"}), "adam", lr=0.001, epochs=20, dim=16, adversary=1.0),
}


def starting_recipe(settings: SCBowSettings, earlier: Weights | None = None) -> Recipe:
    """The preset under the user's settings. An `earlier` model keeps its table, and its format's rules."""
    preset = PRESETS[settings.preset]
    if earlier:
        rules = "idf_power", "counts_repeats", "folded", "char_weight"
        kept = {name: getattr(earlier.features, name) for name in rules}
        kept |= {"sparse": earlier.csr_index is not None, "has_prior": earlier.prior is not None}
        preset = replace(preset, open=preset.open - set(kept), **kept)
    elif settings.dim or settings.vectors:
        preset = replace(preset, open=preset.open - {"sparse"})
    given = {name: value for name in _SETTINGS if (value := getattr(settings, name)) is not None}
    return replace(preset, open=preset.open - set(given), **given)


def fit_to_corpus(recipe: Recipe, shape: Shape, *, graded: bool) -> Recipe:
    """Chooses the features and the loss."""
    # Parts of words cost several times the work. They pay where a text has few known words to go on.
    shortest = 2 if shape.usual_length < SHORT_TEXT else 3 if shape.new_share >= MANY_NEW_WORDS else 4
    settled = shape.usual_length >= LONG_TEXT and shape.new_share < SOME_NEW_WORDS
    recipe = recipe.choosing(
        f"a text has about {shape.usual_length} tokens, and {shape.new_share:.1%} of its words are new",
        char_ngrams=NO_CHARS if settled else (shortest, 4),
    )
    # The features of a single text are most of the table, and add nothing unless there is little else.
    few_tokens = FEW_GRADED_TOKENS if graded else FEW_TOKENS
    scarce = shape.usual_length * shape.texts < few_tokens or shape.texts_a_label < FEW_TEXTS_A_LABEL
    recipe = recipe.choosing(
        f"{shape.texts:,} distinct texts, {shape.texts_a_label:,.1f} a label",
        min_count=1 if scarce else 3 if shape.classes > MANY_LABELS else 2,
    )
    ngrams = shape.tokens * (recipe.word_ngrams - 1 + 2 * (recipe.char_ngrams != NO_CHARS))
    recipe = recipe.choosing(
        f"about {ngrams:,} n-grams", buckets=min(max(1 << ngrams.bit_length(), FEWEST_BUCKETS), MOST_BUCKETS)
    )
    if shape.usual_length >= LONG_TEXT:
        recipe = recipe.choosing("in long texts common words would drown the rest", idf_power=1.25)
    if 1 < shape.texts < FEWEST_TEXTS and recipe.pooling == "idf" and not recipe.dim:
        recipe = recipe.choosing("too few texts to tell noise from a rule", lr=10.0, epochs=10)
        recipe = replace(recipe, open=recipe.open - {"lr", "epochs"})
    if graded:
        recipe = recipe.choosing("neighbouring grades should not compete", loss="ova")
    if shape.multilabel:
        recipe = recipe.choosing("a text has several labels", loss="ova")
    return recipe


def fit_to_table(recipe: Recipe, classes: int, rows: int, entries: int) -> Recipe:
    """`entries` is how many of the table's rows an epoch visits."""
    if classes > MANY_LABELS or (classes > 32 and rows * classes > LARGEST_DENSE_TABLE):
        recipe = recipe.choosing(f"{classes:,} labels and {rows:,} features", sparse=True)
    if recipe.optimizer != "dual" or not recipe.dim:
        return recipe
    if recipe.dim >= classes:  # The model is linear, so more columns than labels add nothing.
        return replace(recipe, dim=None)
    return replace(recipe, optimizer="sgd").choosing(
        "an output matrix is learned by SGD",
        lr=2.0 if recipe.loss == "softmax" else 0.5,
        epochs=affordable_epochs(entries),
    )


def fit_to_scores(recipe: Recipe, best_scale: float) -> Recipe:
    """In the first epoch each text is scored before it is learned. If those scores would have done better at a
    smaller scale, the model is learning noise; if at a larger one, it is too cautious."""
    cost = recipe.lr * min(max(best_scale, 0.25), 2.0) ** 1.5
    why = f"the first epoch's scores for unseen texts were best at {best_scale:.2f} times their size"
    return recipe.choosing(why, lr=float(f"{cost:.2g}"))


def affordable_epochs(entries: int) -> int:
    """For SGD, which has no measure of its own to stop by."""
    return min(max(math.ceil(4_000_000 / entries), 3), MOST_EPOCHS)
