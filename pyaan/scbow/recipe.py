"""Every choice of a training run: the presets, a user's settings over them, and the rules for the rest.

docs/method-scbow.md and docs/method-adversary.md give the evidence for each value.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import Features, Weights

NO_CHARS = (0, 0)
MANY_LABELS = 16
TINY_TEXT, SHORT_TEXT, LONG_TEXT = 4, 64, 128  # tokens, with the one that ends each text
SOME_NEW_WORDS, MOSTLY_NEW_WORDS = 0.05, 0.5  # by bytes
FEW_TOKENS = 100_000
WIDE_ROW = 256
FEWEST_BUCKETS, MOST_BUCKETS = 1 << 18, 1 << 21
LARGEST_FULL_TABLE = 32 << 20  # floats
EMBEDDED_WIDTH = 64
MOST_DENSE_LABELS = 128
MOST_DENSE_WORK = 16_000_000  # tokens times labels, from 65 labels on
BRIEF_TEXT, AMPLE_TEXT = 10, 20  # tokens
LABELS_PER_FEATURE = 32
MOST_FULL_ENTRIES = 16 << 20
FEATURE_VISITS = 4_000_000
USUAL_EPOCHS, MOST_EPOCHS = 3, 25
# A training thread needs about this many floats of table per text to earn the cost of the barriers.
FLOATS_PER_SHARD = 100
MOST_SHARDS = 16
# From here on threads synchronise seldom, and more of them pay (csrc/scbow/trainer.cpp).
TEXTS_FOR_LARGE_BATCHES = 16_000
ADVERSARIAL_EPOCHS = 3  # the number of adversarial epochs that the adversary's rates are meant for


@dataclass(frozen=True)
class Shape:
    """What the rules may know of the data."""

    texts: int
    tokens: int
    classes: int
    labels_given: int  # over all texts
    multilabel: bool
    mean_neg_log_prior: float  # the mean over the labels of -log(share)
    # csrc/scbow/profile.h defines these.
    usual_length: int
    distinct_share: float
    new_share: float

    @property
    def usual_tokens(self) -> float:
        """The tokens, but for those that a few huge texts add."""
        return min(self.tokens, 1.5 * self.usual_length * self.texts)

    @property
    def is_wide(self) -> bool:
        """Whether a column for each label would cost more than it gives."""
        return self.classes > (
            EMBEDDED_WIDTH if self.usual_tokens * self.classes > MOST_DENSE_WORK else MOST_DENSE_LABELS
        )


@dataclass(frozen=True)
class Recipe:
    #: The fields that the user and the preset left to the data.
    open: frozenset[str]

    tokenizer: str
    word_ngrams: int
    pooling: Literal["idf", "mean"]
    dim: int | None  # None: one column per class, and no output matrix
    random_start: Literal["table", "output"]  # A product learns only if one factor starts away from zero.
    loss: Literal["softmax", "logistic", "squared_hinge"]
    lr: float
    epochs: int
    optimizer: Literal["sgd", "adam"] = "sgd"  # SGD's rate falls in a line to 0, and Adam's stays.
    stops_early: bool = True  # when validation no longer improves
    first_to_keep: int = 0  # the first epoch, from 0, that validation may choose
    seed: int = 0
    sparse: bool = False  # A row has weights only for the labels that its feature occurs with most.
    labels_per_feature: int = LABELS_PER_FEATURE  # how many those are, unless the row is full

    char_ngrams: tuple[int, int] = NO_CHARS
    buckets: int = 2_000_000
    min_count: int = 1
    idf_power: float = 1.5
    counts_repeats: bool = False  # under idf pooling
    has_prior: bool = False  # The labels' shares are a fixed bias, and class weights shift it after training.

    hinge_bias: float = 0.0  # the same for every label
    margin: float = 0.0  # taken off the true labels' logits
    skip_below: float = 0.0  # errors too small to be worth an update
    output_rate: float = 1.0  # the output matrix's learning rate, as a share of lr
    highest_rate: float = math.inf  # for one text, with its weight
    longest_output: float = math.inf  # the length to which the output matrix's rows are cut back
    draws_one_label: bool = False  # of a text's several, at each visit
    calibration_texts: int = 0  # With none, the probabilities are the loss's own.
    has_holdout_twin: bool = (
        False  # A sparse table is trained twice, so that it need not do without those texts.
    )

    adversary: float | None = None  # its strength; None for a run that has no sources to look at
    pretraining: int = 0  # epochs before it joins
    penalty: float = 4.5  # at strength 1
    gate_start: float = -4.5  # Nearly closed, so that the adversary opens only the gates that pay.
    gate_rate: float = 0.4
    discriminator_start: float = 0.35
    discriminator_rate: float = 0.05
    clustering_weight: float = 2.0  # how much harder it pushes a feature that keeps to a few sources

    # Only the poster's trainer reads these.
    adam_batch: int = 64
    view_scale: float = 10.0  # A mean of many small vectors is tiny, and would take long to see.

    @property
    def features(self) -> Features:
        has_ngrams = self.word_ngrams > 1 or self.char_ngrams != NO_CHARS
        sizes = self.word_ngrams, self.char_ngrams, self.buckets * has_ngrams
        return Features(self.tokenizer, *sizes, self.pooling, self.counts_repeats)

    def choosing(self, **choices: Any) -> "Recipe":
        """With those of the choices that are open."""
        return replace(self, **{name: value for name, value in choices.items() if name in self.open})

    def as_settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS} | {
            "buckets": self.features.buckets or None,
            "loss": "softmax" if self.loss == "softmax" else "ova",
        }


# A setting of the same name overrides each of these.
_SETTINGS = (
    *("tokenizer", "word_ngrams", "char_ngrams", "buckets", "min_count"),
    *("dim", "lr", "epochs", "adversary", "seed"),
)

PRESETS = {
    None: Recipe(
        open=frozenset({"char_ngrams", "buckets", "min_count", "counts_repeats", "dim", "sparse"})
        | {"loss", "lr", "epochs", "adversary"},
        tokenizer="unicode",
        word_ngrams=2,
        pooling="idf",
        dim=None,
        random_start="output",
        loss="softmax",
        lr=2.0,
        epochs=2,
        counts_repeats=True,
        has_prior=True,
        margin=4.0,
        skip_below=0.01,
        output_rate=0.005,
        # At the high rates that idf weights allow, a run of like texts could make the table and the output
        # matrix feed each other's growth. Ordinary training stays well inside this.
        longest_output=3.0,
    ),
    "fasttext": Recipe(
        open=frozenset({"adversary"}),
        tokenizer="whitespace",
        word_ngrams=1,
        pooling="mean",
        dim=100,
        random_start="table",
        loss="softmax",
        lr=0.1,
        epochs=5,
    ),
    "paper": Recipe(
        open=frozenset({"buckets", "min_count"}),
        tokenizer="unicode",
        word_ngrams=2,
        pooling="mean",
        dim=16,
        random_start="table",
        loss="softmax",
        lr=0.001,
        epochs=20,
        optimizer="adam",
        stops_early=False,
        adversary=1.0,
        penalty=1.0,
        gate_start=0.0,
        gate_rate=0.05,
    ),
}


def starting_recipe(settings: SCBowSettings, earlier: Weights | None = None) -> Recipe:
    """The preset under the user's settings. An `earlier` model keeps its width, and its format's rules."""
    preset = PRESETS[settings.preset]
    if earlier or settings.dim or settings.vectors:
        preset = replace(preset, open=preset.open - {"sparse"}, sparse=bool(earlier and earlier.csr_index))
    if earlier:
        counts_repeats, has_prior = earlier.features.counts_repeats, earlier.prior is not None
        preset = replace(
            preset,
            open=preset.open - {"dim", "counts_repeats"},
            counts_repeats=counts_repeats,
            has_prior=has_prior,
        )
    given = {name: value for name in _SETTINGS if (value := getattr(settings, name)) is not None}
    if settings.loss:
        given["loss"] = "softmax" if settings.loss == "softmax" else "logistic"
    return replace(preset, open=preset.open - set(given), **given)


def fit_to_corpus(recipe: Recipe, shape: Shape, *, sources_leak: bool) -> Recipe:
    """Chooses the features and the loss."""
    recipe = recipe.choosing(char_ngrams=_char_ngrams(shape))
    has_chars = recipe.char_ngrams != NO_CHARS
    ngrams = shape.tokens * (recipe.word_ngrams - 1 + 2 * has_chars)
    recipe = recipe.choosing(
        buckets=min(max(1 << ngrams.bit_length(), FEWEST_BUCKETS), MOST_BUCKETS),
        min_count=_min_count(shape),
        loss="logistic" if shape.multilabel else "softmax",
        dim=_dim(shape, has_chars, rows=0),
        sparse=shape.is_wide,
    )
    if recipe.pooling != "idf":
        # This binds only weighted texts, of which a single heavy one could make the run diverge.
        recipe = replace(recipe, highest_rate=max(recipe.lr, 2.0))
        if recipe.optimizer == "adam":
            return recipe
        # At a high rate, the table and the output matrix would feed each other's growth. Beyond the rates
        # that fastText's autotuning tries, a limit would only hide a run that learns nothing.
        is_softmax = recipe.loss == "softmax"
        longest = math.inf if recipe.lr > 5 else 16.0 if is_softmax else 8.0
        return replace(recipe, longest_output=longest, draws_one_label=is_softmax)
    if recipe.loss != "softmax":
        # Beyond a rate of 1, a step of the squared hinge overshoots its own text's margin.
        recipe = replace(recipe, loss="squared_hinge", margin=0.0, skip_below=0.0, highest_rate=1.0)
        recipe = recipe.choosing(lr=0.5)
    return replace(
        recipe,
        dim=recipe.dim if recipe.dim and recipe.dim < shape.classes else None,
        # The adversary does better with more weight on rare features. With many labels, the parts that rare
        # words share with common ones matter more.
        idf_power=2.0
        if sources_leak
        else 1.0
        if has_chars
        and shape.classes > MANY_LABELS
        and (shape.usual_tokens < FEW_TOKENS or not recipe.sparse)
        else recipe.idf_power,
        calibration_texts=sample_size(shape.classes),
    ).choosing(counts_repeats=not sources_leak)  # A source's own words are the ones that it repeats.


def fit_to_table(recipe: Recipe, shape: Shape, rows: int, entries: int) -> Recipe:
    """Chooses the width and the length, given the table's rows and how many of them an epoch visits."""
    if recipe.sparse:
        return _for_sparse_table(recipe, shape, entries)
    recipe = recipe.choosing(dim=_dim(shape, recipe.char_ngrams != NO_CHARS, rows))
    recipe = recipe.choosing(epochs=_epochs(recipe, shape, entries))
    if recipe.dim and recipe.margin:
        # Beyond this, one heavily weighted text can throw an output matrix off for all the others.
        recipe = replace(recipe, highest_rate=16.0)
    if recipe.dim and recipe.loss == "squared_hinge" and shape.classes > EMBEDDED_WIDTH:
        # The output matrix starts at random, which without a bias would put half of all labels above 0.
        recipe = replace(recipe, hinge_bias=-1.0, output_rate=0.05)
    return recipe


def with_adversary(recipe: Recipe, strength: float, epochs: int) -> Recipe:
    """At strength 0 the run is plain training, on the features that the recipe has."""
    if recipe.sparse and recipe.margin:
        recipe = recipe.choosing(lr=recipe.lr * (recipe.epochs / epochs))
    recipe = replace(recipe, adversary=strength, epochs=epochs)
    if recipe.optimizer == "adam":
        return replace(recipe, pretraining=epochs // 2, first_to_keep=epochs // 2)
    if strength and recipe.margin and not recipe.sparse:
        # Smaller steps towards a wider margin keep the label's gradient alive, so that it moves the weight
        # that the adversary takes away onto other features.
        recipe = replace(recipe, margin=6.0).choosing(lr=1.25)
    pretraining = (epochs + 2) // 4
    # In a longer run the adversary learns more slowly, or it would end by knowing the texts by heart.
    pace = ADVERSARIAL_EPOCHS / (epochs - pretraining)
    return replace(
        recipe,
        pretraining=pretraining,
        # Validation data from the training sources would pick the epoch that leaks most.
        first_to_keep=epochs - 1,
        gate_rate=recipe.gate_rate * pace,
        discriminator_rate=recipe.discriminator_rate * math.sqrt(pace),
    )


def affordable_epochs(entries: int) -> int:
    """`entries` is how many rows of the table an epoch visits."""
    return min(max(math.ceil(FEATURE_VISITS / entries), 2), MOST_EPOCHS)


def sample_size(classes: int) -> int:
    """Texts enough to know the accuracy within a point, at a cost that stays small beside training."""
    return min(max(400_000 // classes, 2048), 4096, max(20_000_000 // classes, 1))


def full_rows(classes: int) -> tuple[int, int]:
    """The number of labels from which a sparse row gets all labels, and the most rows that may. A full row is
    summed with vector instructions, so it costs no more than an eighth as many scattered weights."""
    return math.ceil(classes / 8), MOST_FULL_ENTRIES // classes


def shard_count(recipe: Recipe, shape: Shape, threads: int) -> int:
    """The number of training threads: as many as have enough to do between two barriers."""
    shortest, longest = recipe.char_ngrams
    features = shape.tokens * (recipe.word_ngrams + (4 * (longest - shortest + 1) if longest else 0))
    floats_per_text = (
        features / shape.texts * max(LABELS_PER_FEATURE if recipe.sparse else recipe.dim or shape.classes, 4)
    )
    is_plain_table = recipe.pooling == "idf" and not recipe.dim and not recipe.sparse
    factor = 4 if is_plain_table and shape.texts >= TEXTS_FOR_LARGE_BATCHES else 1
    worthwhile = factor * min(MOST_SHARDS, floats_per_text / FLOATS_PER_SHARD)
    return max(1, min(threads, int(worthwhile), features // 20_000))


def _char_ngrams(shape: Shape) -> tuple[int, int]:
    """Parts of words help where a text has few words to go on: it is short, or they are new."""
    if shape.is_wide and shape.usual_length < BRIEF_TEXT:
        return (2, 4)
    if shape.classes > MANY_LABELS:
        return (3, 4) if shape.usual_length < SHORT_TEXT or shape.new_share > MOSTLY_NEW_WORDS else NO_CHARS
    bearable = SOME_NEW_WORDS if shape.usual_length < LONG_TEXT else MOSTLY_NEW_WORDS
    return (3, 5) if shape.usual_length < TINY_TEXT or shape.new_share > bearable else NO_CHARS


def _epochs(recipe: Recipe, shape: Shape, entries: int) -> int:
    """The length bounds what one text can add to the model, as an SVM's C does. Beyond what it takes a text to
    overcome its label's prior, more epochs only learn the wrong labels by heart."""
    if recipe.loss != "softmax":
        return affordable_epochs(2 * entries)
    needed = MOST_EPOCHS if recipe.dim else max(round(2 * shape.mean_neg_log_prior), USUAL_EPOCHS)
    least = USUAL_EPOCHS if entries < FEATURE_VISITS else 2
    return min(max(affordable_epochs(entries), least), needed)


def _min_count(shape: Shape) -> int:
    """Features of a single text are most of the table and add nothing, unless there is little else."""
    if (
        shape.usual_length * shape.texts * shape.distinct_share < FEW_TOKENS
        or shape.labels_given < 4 * shape.classes
    ):
        return 1
    # Wide rows are dear enough to ask for one more text.
    return 3 if MOST_DENSE_LABELS < shape.classes < shape.texts / 10 else 2


def _for_sparse_table(recipe: Recipe, shape: Shape, entries: int) -> Recipe:
    """Its epochs are dear, so it makes up for fewer of them with a higher rate."""
    recipe = replace(
        recipe,
        dim=None,
        labels_per_feature=LABELS_PER_FEATURE if shape.usual_length < AMPLE_TEXT else LABELS_PER_FEATURE // 2,
        calibration_texts=min(max(shape.texts // 25, 1024), 4096),
        has_holdout_twin=shape.texts < min(100 * shape.classes, 25_000),
    )
    if recipe.loss != "softmax":
        return replace(recipe, skip_below=0.1).choosing(epochs=_epochs(recipe, shape, entries))
    least = USUAL_EPOCHS if shape.usual_length < BRIEF_TEXT else 2
    affordable = affordable_epochs(entries // 2 + 1 if shape.usual_tokens < FEW_TOKENS else entries)
    recipe = replace(recipe, margin=6.0).choosing(epochs=min(max(affordable, least), 8))
    return recipe.choosing(lr=max(2.5 * shape.mean_neg_log_prior, 20.0) / recipe.epochs)


def _dim(shape: Shape, has_chars: bool, rows: int) -> int | None:
    """A table comes here large only where it cannot be sparse: with pretrained vectors."""
    fits = rows * shape.classes <= LARGEST_FULL_TABLE
    if shape.classes > WIDE_ROW:
        return None if fits else 2 * EMBEDDED_WIDTH
    # Short texts say little about each label, and an output matrix lets like labels share what they learn.
    shares = has_chars and not shape.multilabel
    return EMBEDDED_WIDTH if shape.classes > EMBEDDED_WIDTH and (shares or not fits) else None
