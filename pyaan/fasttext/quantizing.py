"""fastText's `.ftz`: the strongest rows, each cut into pieces that are stored as one byte."""

import io
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyaan.base.model_file import unchanged
from pyaan.base.settings import whole_number
from pyaan.errors import SettingsError
from pyaan.fasttext import training
from pyaan.fasttext.arguments import Args, to_header
from pyaan.fasttext.classifier import Classifier
from pyaan.fasttext.exporting import matrices
from pyaan.fasttext.file_format import (
    CENTROIDS,
    Codes,
    parse,
    take_rows,
    write_dictionary,
    write_matrix,
    write_quantized,
)
from pyaan.scbow.weights import NO_ROW

_SAMPLE, _ROUNDS = 32 * CENTROIDS, 8  # of k-means
_ROWS_AT_ONCE = 1024


def quantize(classifier: Classifier, args: Args) -> Classifier:
    if classifier.quantized_file is not None:
        raise SettingsError("the model is already quantized")
    whole_number("dsub", args.dsub, 1)
    table, rows, output = matrices(classifier)
    words, counts, buckets = classifier.words, classifier.stored_counts(), None
    if 0 < whole_number("cutoff", args.cutoff, 0) < len(rows):
        kept = _strongest(table, rows, args.cutoff, classifier.word_ids.get(b"</s>"))
        word_ids, buckets = kept[kept < len(words)], kept[kept >= len(words)] - len(words)
        counts = np.concatenate([counts[word_ids], counts[len(words) :]])
        words, rows = [words[index] for index in word_ids.tolist()], rows[kept]
        if args.retrain:
            start = training.with_words(replace(classifier.bag._weights, output=output), word_ids)
            dropped = np.ones(start.features.buckets, bool)
            dropped[buckets] = False
            start.row_of_key[: len(dropped)][dropped] = NO_ROW
            with unchanged(table):
                weights = training.retrain(classifier, start, args)
            assert weights.output is not None
            table, output = weights.vectors, weights.output
            rows = np.concatenate([weights.row_of_word, weights.row_of_key[buckets]])
    if len(rows) * -(-args.dim // args.dsub) >= 2**31:
        raise SettingsError("the model has too many rows for an .ftz file: give a cutoff, or raise dsub")

    file = io.BytesIO()
    write_dictionary(file, to_header(args), words, classifier.labels, counts.tolist(), buckets)
    write_quantized(file, *_encode(table, rows, args.dsub, args.qnorm))
    every_label = np.arange(len(output), dtype=np.int32)
    if args.qout:
        write_quantized(file, *_encode(output, every_label, 2, args.qnorm))
    else:
        write_matrix(file, output, every_label)
    content, name = file.getvalue(), "the quantized model"
    result = Classifier.from_file(parse(np.frombuffer(content, np.uint8), name), name, content)
    result.model.threads = classifier.model.threads
    return replace(result, args=args)


def _strongest(
    table: NDArray[np.float32], rows: NDArray[np.int32], count: int, end_of_text: int | None
) -> NDArray[np.intp]:
    """Up to `count` places in `rows`, rising: the longest vectors, and the one that acts as the bias."""
    used = np.flatnonzero(rows != NO_ROW)
    with unchanged(table):
        lengths = np.where(used == end_of_text, np.inf, _lengths(table)[rows[used]])
    return np.sort(used[np.argsort(-lengths, kind="stable")[:count]])


def _lengths(table: NDArray[np.float32]) -> NDArray[np.float32]:
    lengths: NDArray[np.float32] = np.sqrt(np.einsum("ij,ij->i", table, table))
    return lengths


def _encode(
    table: NDArray[np.float32], rows: NDArray[np.int32], width: int, norms_apart: bool
) -> tuple[Codes, Codes | None]:
    """Codes for `table[rows]`, and with `norms_apart` for the rows' directions and their lengths."""
    used, places = np.unique(rows, return_inverse=True)
    vectors = take_rows(table, used)
    lengths = _lengths(vectors)
    # Long vectors decide the answers, so they are the likelier to shape the centroids.
    draws = np.random.default_rng(0).exponential(size=len(used))
    sample = np.argsort(-lengths / draws)[:_SAMPLE]

    def codes_of(pieces: list[NDArray[np.float32]]) -> Codes:
        centroids = [_centroids(piece[sample]) for piece in pieces]
        return Codes(np.column_stack(list(map(_nearest, pieces, centroids)))[places], centroids)

    if norms_apart:
        vectors /= np.where(lengths > 0, lengths, 1)[:, None]
    pieces = [vectors[:, start : start + width] for start in range(0, table.shape[1], width)]
    return codes_of(pieces), codes_of([lengths[:, None]]) if norms_apart else None


def _centroids(points: NDArray[np.float32]) -> NDArray[np.float32]:
    """By k-means. The first stays at zero, so that buckets which training never saw stay empty."""
    centroids = np.zeros((CENTROIDS, points.shape[1]), np.float32)
    centroids[1:] = points[np.linspace(0, len(points) - 1, CENTROIDS - 1).round().astype(int)]
    for _ in range(_ROUNDS):
        codes = _nearest(points, centroids)
        sizes = np.bincount(codes, minlength=CENTROIDS)
        sums = np.column_stack([np.bincount(codes, column, CENTROIDS) for column in points.T])
        moved = np.flatnonzero(sizes[1:]) + 1
        centroids[moved] = sums[moved] / sizes[moved, None]
    return centroids


def _nearest(points: NDArray[np.float32], centroids: NDArray[np.float32]) -> NDArray[np.uint8]:
    # The nearest c has the largest x.c - c.c / 2, which a column of ones makes a single product.
    extended = np.column_stack([points, np.ones(len(points), np.float32)])
    columns = np.vstack([centroids.T, -0.5 * _lengths(centroids) ** 2])
    codes = np.empty(len(points), np.uint8)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        codes[start : start + _ROWS_AT_ONCE] = (extended[start : start + _ROWS_AT_ONCE] @ columns).argmax(1)
    return codes
