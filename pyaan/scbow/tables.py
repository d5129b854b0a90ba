"""The table that training starts from: dense, sparse, or narrow under an output matrix."""

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data import Labels
from pyaan.runtime.machine import require_memory
from pyaan.scbow.csr_index import CsrIndex
from pyaan.scbow.recipe import Recipe
from pyaan.scbow.weights import NO_ROW

# A sparse row has room for more labels where a text has few rows: its cost is their product.
_ENTRIES_PER_TEXT, _LEAST_ROOM, MOST_ROOM = 2000, 8, 32
_FULL_ENTRIES = 1 << 18  # which stay in the cache
WIDE_OUTPUT = 64  # labels, beyond which an output matrix under the hinge has a bias and learns faster


def dense_table(
    recipe: Recipe, row_of_key: NDArray[np.int32], rows: int, classes: int, threads: int
) -> tuple[NDArray[np.float32], NDArray[np.float32] | None]:
    """With its output matrix, if it has one."""
    width = recipe.dim or classes
    require_memory(
        4 * (rows + classes) * width,
        f"a table of {rows:,} features by {width:,} columns",
        "lower dim or buckets, or raise min_count",
    )
    table = _core.new_table(rows, width)
    if recipe.dim is None:
        return table, None
    output = np.zeros((classes, width), np.float32)
    if recipe.pooling == "idf":  # A product learns only if one factor starts away from zero.
        _core.randomize_rows(output, width, np.arange(classes), (3 / width) ** 0.5, recipe.seed, threads)
    else:
        row_of_word = row_of_key[recipe.features.buckets :]
        _core.randomize_rows(
            table, width, row_of_word[row_of_word != NO_ROW], 1 / width, recipe.seed, threads
        )
    return table, output


def sparse_index(
    examples: _core.Examples, labels: Labels, text_weights: NDArray[np.float32] | None
) -> CsrIndex:
    rows, classes, labels_per_text = (
        len(examples.idf_squared),
        len(labels.classes),
        len(labels.codes) / len(examples),
    )
    room = min(max(round(_ENTRIES_PER_TEXT * len(examples) / len(examples.rows)), _LEAST_ROOM), MOST_ROOM)
    # Most features are rare, and fill only a few of their places.
    entries = min(rows * room // 4, int(len(examples.rows) * labels_per_text))
    require_memory(
        16 * entries + 36 * rows, f"a table of {rows:,} features", "lower buckets or raise min_count"
    )
    # A full row is summed with vector instructions, so it costs no more than an eighth as many scattered weights.
    # Up to 256 labels that is little, so any row that has run out of room may be full.
    fullness = (room if classes <= 256 else -(-classes // 8)), _FULL_ENTRIES // classes
    targets = _core.Targets(labels.offsets, labels.codes, text_weights, classes)
    return CsrIndex(*_core.find_csr_index(examples, targets, room, *fullness))
