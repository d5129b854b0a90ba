"""fastText's training on SCBow's engine, always in this process alone."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.settings import whole_number
from pyaan.base.vectors.vec_file import read_all_vectors
from pyaan.data import Labels
from pyaan.data.columns import offsets_of
from pyaan.errors import DataError, SettingsError
from pyaan.fasttext.arguments import Args
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.file_format import take_rows
from pyaan.fasttext.importing import ImportedModel
from pyaan.fasttext.lines import CannotOpenError, read_labelled
from pyaan.runtime.machine import spill, thread_count
from pyaan.runtime.messages import counted, warn
from pyaan.scbow.backends.native import native_backend
from pyaan.scbow.calibration import Calibration
from pyaan.scbow.corpus import LabelledCorpus
from pyaan.scbow.fit import Backend, DivergedError, Epoch, Measures, Report, fit
from pyaan.scbow.model import SCBow
from pyaan.scbow.monitor import Monitor
from pyaan.scbow.problem import Problem, build_problem
from pyaan.scbow.recipe import starting_recipe
from pyaan.scbow.settings import SCBowSettings
from pyaan.scbow.weights import NO_ROW, Weights, packed

_SPARSE_LOSSES = ("hs", "ns")  # Each touches only a few rows of the output matrix for a text.
_TOKENS_TO_SHARE = 60  # in a text: with fewer, their trainer's one thread at the output has most of the work
_NO_NEW_ROWS = 2**31 - 1  # as a min_count
_MOST_IMBALANCE = 25  # of the two matrices' norms. After SGD it is about 1 to 10.


class NaNError(DivergedError, RuntimeError):
    """Scripts written for fastText catch a RuntimeError, and some look for its words."""


def train(args: Args, monitor: Monitor | None = None, *, by_rarity: bool = False) -> Classifier:
    """Words and labels come out in fastText's order, from the most frequent down."""
    settings = _settings(args)
    start = _pretrained(args, settings) if args.pretrainedVectors else None
    texts, lengths, codes, labels = _read(args, settings, start)
    label_counts = np.bincount(codes, minlength=len(labels))
    kept = np.argsort(-label_counts, kind="stable")[: np.count_nonzero(label_counts >= args.minCountLabel)]
    if not len(kept):
        raise DataError(f"no label of {args.input} occurs {args.minCountLabel} times: lower minCountLabel")
    corpus = _labelled(args, texts, lengths, codes, labels, kept)

    word_counts = _core.word_counts(texts, thread_count(settings.threads))
    word_counts[: len(start.row_of_word) if start else 0] += 1
    if start:
        start = replace(start, output=np.zeros((len(kept), args.dim), np.float32))
    model = (
        _fit_by_rarity(corpus, settings, monitor)
        if by_rarity
        else _fit(args, corpus, settings, start, monitor)
    )
    word_counts = word_counts[texts.add_words(model._weights.word_bytes, model._weights.word_offsets)]
    order = np.argsort(-word_counts, kind="stable")
    model = model._with(with_words(model._weights, order))

    features = model._weights.features
    args = replace(args, dim=model._weights.width, bucket=features.buckets, thread=model.settings["threads"])
    counts = np.concatenate([word_counts[order], label_counts[kept]])
    return Classifier(model, args, [labels[code] for code in kept], counts)


def retrain(classifier: Classifier, start: Weights, args: Args) -> Weights:
    """Trains the rows that `start` has, for the classifier's labels, and adds none."""
    start, args = _balanced(start, args)
    settings = replace(_settings(args), min_count=_NO_NEW_ROWS)
    texts, lengths, codes, labels = _read(args, settings, start, classifier.labels)
    corpus = _labelled(args, texts, lengths, codes, labels, np.arange(len(classifier.labels)))
    counts = classifier.stored_counts()[-len(classifier.labels) :]  # A tree must keep its shape.
    return _fit(
        args, replace(corpus, labels=replace(corpus.labels, counts=counts)), settings, start, None
    )._weights


def with_words(weights: Weights, ids: NDArray[np.intp]) -> Weights:
    """With only these words, in this order."""
    words, buckets = weights.words(), weights.features.buckets
    word_bytes, word_offsets = packed([words[index] for index in ids.tolist()])
    row_of_key = np.concatenate([weights.row_of_key[:buckets], weights.row_of_word[ids]])
    return replace(weights, word_bytes=word_bytes, word_offsets=word_offsets, row_of_key=row_of_key)


def _balanced(start: Weights, args: Args) -> tuple[Weights, Args]:
    """The same model with matrices of like size, and a rate that suits it.

    SGD keeps them alike by itself. Autotuning's solved models have long rows beside a small output matrix, which
    the first steps would wreck. They also have little left to learn, so they soon overfit.
    """
    assert start.output is not None
    has_row = start.row_of_key != NO_ROW
    table = take_rows(start.table, start.row_of_key[has_row])
    size, output_size = np.linalg.norm(table), np.linalg.norm(start.output)
    if not size > _MOST_IMBALANCE * output_size > 0:
        return start, args
    factor, row_of_key = float(np.sqrt(size / output_size)), start.row_of_key.copy()
    row_of_key[has_row] = np.arange(len(table))
    balanced = replace(start, row_of_key=row_of_key, table=table / factor, output=start.output * factor)
    return balanced, replace(args, lr=args.lr / factor)


def _settings(args: Args) -> SCBowSettings:
    for name in ("epoch", "minCount", "minCountLabel", "minn", "maxn", "neg"):
        whole_number(name, getattr(args, name), 0)
    shortest = max(args.minn, 1)
    return SCBowSettings(
        preset="fasttext",
        loss="softmax" if args.loss == "softmax" else "ova",
        lr=None if args.lr == 0 else args.lr,
        dim=args.dim,
        epochs=args.epoch or None,
        min_count=args.minCount or 1,
        word_ngrams=args.wordNgrams or 1,
        char_ngrams=(shortest, args.maxn) if shortest <= args.maxn else None,
        buckets=args.bucket or None,
        threads=args.thread,
        seed=args.seed,
        progress=None if args.verbose > 1 else False,
    )


def _pretrained(args: Args, settings: SCBowSettings) -> Weights:
    if not Path(args.pretrainedVectors).exists():
        raise CannotOpenError(f"cannot read {args.pretrainedVectors}: no such file")
    found = read_all_vectors(Path(args.pretrainedVectors))
    words = [word for word in found if not word.startswith(args.label.encode())]
    if (width := len(next(iter(found.values())))) != args.dim:
        raise SettingsError(f"{args.pretrainedVectors} has vectors of {width} numbers: set dim to {width}")
    features, table = starting_recipe(settings).features, _core.new_table(len(words), width)
    for row, word in zip(table, words, strict=True):
        row[:width] = found.pop(word)
    row_of_key = np.concatenate([np.full(features.buckets, NO_ROW), np.arange(len(words))]).astype(np.int32)
    return Weights(features, *packed(words), row_of_key, table, width, None, np.zeros(0, np.float32))


def _read(
    args: Args, settings: SCBowSettings, start: Weights | None, known_labels: list[bytes] | None = None
) -> tuple[_core.Corpus, NDArray[np.int64], NDArray[np.int32], list[bytes]]:
    """Every line's words, its number of labels, their codes, and the labels by code."""
    texts = _core.Corpus(True, *spill())
    if start:
        texts.add_words(start.word_bytes, start.word_offsets)
    code_of = {label: code for code, label in enumerate(known_labels or [])}
    lengths, codes = [], []
    for lines in read_labelled(args.input, args.label):
        texts.add(lines.texts, thread_count(settings.threads))
        recode = np.array([code_of.setdefault(label, len(code_of)) for label in lines.labels], np.int32)
        lengths.append(np.diff(lines.offsets))
        codes.append(recode[lines.codes])
    if texts.tokens == len(texts):
        raise DataError(f"{args.input} has no words: there is nothing to train on")
    return texts, np.concatenate(lengths), np.concatenate(codes), list(code_of)


def _labelled(
    args: Args,
    texts: _core.Corpus,
    lengths: NDArray[np.int64],
    codes: NDArray[np.int32],
    labels: list[bytes],
    kept: NDArray[np.intp],
) -> LabelledCorpus:
    """With only the `kept` labels, in that order. A line that has none still adds to the dictionary."""
    if not lengths.all():
        lines, first = counted(int(np.sum(lengths == 0)), "line"), lengths.argmin() + 1
        warn(
            f"skipped {lines} of {len(lengths):,} in {args.input} with no label (the first is line {first:,})"
        )
    recode = np.full(len(labels), -1, np.int32)
    recode[kept] = np.arange(len(kept))
    codes = recode[codes]
    lengths = np.diff(offsets_of(codes >= 0)[offsets_of(lengths)])
    if not lengths.any():
        raise DataError(f"{args.input} has none of the model's labels")
    codes = codes[codes >= 0]
    classes = [labels[code].decode(errors="backslashreplace").removeprefix(args.label) for code in kept]
    counts = np.bincount(codes, minlength=len(kept))
    targets = Labels(classes, offsets_of(lengths), codes, counts, bool(lengths.max() > 1))
    weights = None if lengths.all() else (lengths > 0).astype(np.float32)
    return LabelledCorpus(texts, targets, weights, None, None, None)


def _fit(
    args: Args,
    corpus: LabelledCorpus,
    settings: SCBowSettings,
    start: Weights | None,
    monitor: Monitor | None,
) -> SCBow:
    recipe, threads, labels = starting_recipe(settings), thread_count(settings.threads), corpus.labels
    calibration, sparse = Calibration(softmax=args.loss == "softmax"), args.loss in _SPARSE_LOSSES
    earlier = SCBow(start, calibration, labels.classes, {}) if start else None
    features = corpus.texts.tokens * (recipe.word_ngrams + 8 * (args.maxn > 0))
    sharded = not sparse or features > _TOKENS_TO_SHARE * len(corpus.texts)
    problem = build_problem(corpus, recipe, threads, earlier, sharded=sharded, plain_sgd=True)
    monitor = monitor or Monitor("training", settings.progress)
    if args.epoch and args.lr:  # Scripts set either to 0 for a model that has only its dictionary.
        _run(problem, partial(_SparseLossTrainer, args) if sparse else native_backend, monitor)
    multilabel = labels.multilabel and not sparse
    chosen = {"threads": threads, "multilabel": multilabel, "loss": args.loss.name}
    chosen |= {} if args.epoch and args.lr else {"epochs": 0}
    resolved = replace(settings, **problem.recipe.as_settings()).as_dict() | chosen
    kind = ImportedModel if sparse else SCBow
    model = kind(
        problem.weights, calibration, labels.classes, resolved, multilabel, monitor.history, len(corpus.texts)
    )
    if isinstance(model, ImportedModel):
        model._label_prefix, model._label_counts = args.label, labels.counts.tolist()
    model.threads = settings.threads or None
    return model


def _fit_by_rarity(corpus: LabelledCorpus, settings: SCBowSettings, monitor: Monitor | None) -> SCBow:
    """pyaan's default recipe, as a plain mean.

    Its rows already hold their weights for rarity. A mean only scales a text's logits otherwise, which keeps
    their order. The result has no calibration.
    """
    features = starting_recipe(settings).features
    chosen = replace(
        settings,
        preset=None,
        loss=None,
        lr=None,
        epochs=None,
        tokenizer=features.tokenizer,
        char_ngrams=features.char_ngrams,
    )
    recipe = replace(starting_recipe(chosen), has_prior=False, folded=False)
    threads = thread_count(settings.threads)
    problem = build_problem(corpus, recipe, threads)
    _run(problem, native_backend, monitor or Monitor("training", settings.progress))
    weights = replace(
        problem.weights, features=features, idf_squared=np.zeros(0, np.float32), texts_of_word=None
    )
    resolved = replace(settings, dim=weights.width).as_dict() | {"threads": threads, "multilabel": False}
    model = SCBow(weights, Calibration(softmax=True), corpus.labels.classes, resolved)
    model.threads = settings.threads or None
    return model


def _run(problem: Problem, backend: Backend, monitor: Monitor) -> None:
    try:
        fit(problem, backend, monitor)
    except DivergedError as error:
        raise NaNError(f"Encountered NaN. The {error}") from None


class _SparseLossTrainer:
    def __init__(self, args: Args, problem: Problem) -> None:
        self._trainer = _core.FastTextTrainer(
            problem.examples,
            problem.targets(),
            problem.weights,
            label_counts=problem.labels.counts.tolist(),
            negatives=args.neg if args.loss == "ns" else None,
            seed=problem.recipe.seed,
        )

    def run_epoch(self, epoch: Epoch, report: Report, /) -> Measures:
        return Measures(self._trainer.run_epoch(*epoch.rates, report))
