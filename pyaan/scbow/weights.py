"""The arrays that make up an SCBow model, and their form in a model file."""

import dataclasses
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.base.model_file import Tensors, unchanged
from pyaan.data.columns import offsets_of
from pyaan.runtime.machine import require_memory
from pyaan.scbow.csr_index import CsrIndex, as_halves, pack, unpack

NO_ROW = -1


@dataclass(frozen=True)
class Features:
    """How a text becomes rows of the table. csrc/scbow/features.h and scbow/row_map.h define the terms."""

    tokenizer: str
    word_ngrams: int
    char_ngrams: tuple[int, int]
    buckets: int
    pooling: Literal["idf", "mean", "mean_of_known"]
    counts_repeats: bool = False  # Under idf pooling, format 1 counts each feature once.
    folded: bool = False  # from format 3 on
    idf_power: float = 0.0
    char_weight: float = 0.5


class Prior(NamedTuple):
    """What a model knows of the labels before it reads a text. Each part is [classes]."""

    label_counts: NDArray[np.float32]  # in all the texts that it was trained on, by their weights
    bias: NDArray[np.float32]  # added to every text's logits
    blank_logits: NDArray[np.float32]  # of a text with no known feature
    emphasis: NDArray[np.float32] | None = None  # by which class weights have multiplied a sparse table


@dataclass(frozen=True, eq=False)
class Weights:
    features: Features
    word_bytes: NDArray[np.uint8]  # the vocabulary, end to end
    word_offsets: NDArray[np.int64]  # [words + 1]
    row_of_key: NDArray[np.int32]  # [buckets + words]; several keys may share a row, or have NO_ROW
    table: NDArray[np.float32]  # [rows, width plus zero padding], as _core.new_table makes it
    width: int
    output: NDArray[np.float32] | None  # [classes, width]; None when the table holds the logits themselves
    idf_squared: NDArray[np.float32]  # [rows]: each row's squared idf weight; only idf pooling reads it
    eight_bit: bool = False  # how the table is saved
    prior: Prior | None = None
    csr_index: CsrIndex | None = None  # With one, the table is sparse: [entries], and `width` is the classes.
    texts_of_word: NDArray[np.uint8] | None = None  # [words], up to 255, under idf pooling

    @property
    def classes(self) -> int:
        return self.width if self.output is None else len(self.output)

    @property
    def rows(self) -> int:
        return len(self.csr_index.starts) - 1 if self.csr_index else len(self.table)

    @property
    def bias(self) -> NDArray[np.float32] | None:
        return self.prior.bias if self.prior else None

    @property
    def vectors(self) -> NDArray[np.float32]:
        return self.table[:, : self.width]

    @property
    def matrices(self) -> list[NDArray[np.float32]]:
        """What training changes."""
        if self.csr_index:
            return [self.table]
        return [self.vectors] if self.output is None else [self.vectors, self.output]

    @property
    def row_of_word(self) -> NDArray[np.int32]:
        return self.row_of_key[self.features.buckets :]

    def words(self) -> list[bytes]:
        with unchanged(self.word_bytes):
            return unpacked(self.word_bytes, self.word_offsets)

    def idf_squared_of_key(self) -> NDArray[np.float32]:
        """0 for a key without a row."""
        idf_squared = self.idf_squared if self.features.pooling == "idf" else np.ones(self.rows, np.float32)
        return np.append(idf_squared, np.float32(0))[self.row_of_key]

    def text_shares(self) -> NDArray[np.float32]:
        """For each row, about the share of the training texts that have it: the inverse of its idf weight."""
        idf_squared, features = self.idf_squared.copy(), self.features
        if features.char_ngrams[1]:
            first = features.buckets // 2 if features.word_ngrams > 1 or features.folded else 0
            rows = self.row_of_key[first : features.buckets]
            idf_squared[rows[rows != NO_ROW]] /= features.char_weight**2
        shares: NDArray[np.float32] = np.exp(1 - idf_squared ** np.float32(0.5 / features.idf_power))
        return shares

    def copy(self) -> "Weights":
        """With its own copy of what training changes."""
        table = np.empty_like(self.table) if self.csr_index else _core.new_table(self.rows, self.width)
        table[:] = self.table
        return dataclasses.replace(
            self, table=table, output=None if self.output is None else self.output.copy()
        )

    def finish(self, first_merged_row: int) -> None:
        """Gives a trained table the form in which it predicts and is saved."""
        if self.csr_index:
            self.table[:] = as_halves(self.table)
        else:  # In training a merged row holds the sum of its features' equal vectors. Now it stands for each.
            self.table[first_merged_row:] /= self.idf_squared[first_merged_row:, None]

    def with_prior(self, prior: Prior) -> "Weights":
        table = self.table
        if self.csr_index and prior.emphasis is not None:
            table = as_halves(table * prior.emphasis[self.csr_index.labels]).astype(np.float32)
        return dataclasses.replace(self, table=table, prior=prior)

    def vectors_of(self, rows: Any) -> NDArray[np.float32]:
        """[rows, width]"""
        if self.csr_index:
            logits, (owners, entries) = (
                np.zeros((len(rows), self.width), np.float32),
                self.csr_index.entries_of(rows),
            )
            logits[owners, self.csr_index.labels[entries]] = self.table[entries]
            return logits
        vectors: NDArray[np.float32] = self.vectors[rows]
        return vectors

    def logits_of(self, rows: Any) -> NDArray[np.float32]:
        """What the chosen rows add to each class's logit, before the text's scale."""
        vectors = self.vectors_of(rows)
        return vectors if self.output is None else vectors @ self.output.T

    def scores_of(self, rows: Any, direction: NDArray[np.float32]) -> NDArray[Any]:
        """`logits_of(rows) @ direction`, without forming the logits."""
        if self.csr_index:
            owners, entries = self.csr_index.entries_of(rows)
            return np.bincount(
                owners, self.table[entries] * direction[self.csr_index.labels[entries]], len(rows)
            )
        scores: NDArray[np.float32] = self.vectors[rows] @ (
            direction if self.output is None else direction @ self.output
        )
        return scores

    def predictor(self, threads: int, *, hidden: bool = False) -> _core.Predictor:
        """With `hidden`, its scores are the texts' vectors instead of their logits."""
        output, prior = (None, None) if hidden else (self.output, self.prior)
        words = self.word_bytes, self.word_offsets
        return _core.Predictor(
            self.features,
            *words,
            self.row_of_key,
            self.idf_squared,
            self.table,
            self.width,
            output,
            self.csr_index,
            prior,
            threads,
        )

    def state(self) -> tuple[dict[str, Any], Tensors]:
        """Only the keys that have a row are listed, in row order unless some share one."""
        keys = np.flatnonzero(self.row_of_key != NO_ROW).astype(np.int32)
        rows = self.row_of_key[keys]
        tensors: dict[str, NDArray[Any]] = {
            "word_bytes": self.word_bytes,
            "word_sizes": np.diff(self.word_offsets).astype(np.uint32),
        }
        if self.csr_index:
            tensors |= pack(self.csr_index, self.table, self.idf_squared, self.eight_bit)
        elif self.eight_bit:
            steps = np.abs(self.vectors).max(1, keepdims=True) / np.float32(127)
            levels = np.rint(self.vectors / np.where(steps > 0, steps, 1))
            tensors["levels"], tensors["steps"] = levels.astype(np.int8), steps
        else:
            tensors["table"] = self.table
        key_of_row = np.full(self.rows, NO_ROW, np.int32)
        key_of_row[rows] = keys
        tensors["key_of_row"] = key_of_row
        if (shared := key_of_row[rows] != keys).any():
            tensors["further_keys"], tensors["further_rows"] = keys[shared], rows[shared]
        if self.output is not None:
            tensors["output"] = self.output
        if self.features.pooling == "idf":
            tensors["gain"] = self.idf_squared
        if self.texts_of_word is not None:
            tensors["texts_of_word"] = self.texts_of_word
        if self.prior:
            tensors |= {name: part for name, part in self.prior._asdict().items() if part is not None}
        return {"features": dataclasses.asdict(self.features), "width": self.width}, tensors

    @staticmethod
    def from_state(metadata: dict[str, Any], tensors: Tensors) -> "Weights":
        """The native predictor checks whatever it indexes with; this checks the rest."""
        features = Features(
            **metadata["features"] | {"char_ngrams": tuple(metadata["features"]["char_ngrams"])}
        )
        if features.pooling not in ("idf", "mean", "mean_of_known") or not 0 <= features.buckets <= 2**30:
            raise ValueError("unknown features")
        csr_index, eight_bit = None, "levels" in tensors or "entry_levels" in tensors
        if "row_sizes" in tensors:
            csr_index, table = unpack(tensors)
        elif eight_bit:
            rows, width = tensors["levels"].shape
            table = _core.new_table(rows, width)
            table[:, :width] = tensors["levels"] * tensors["steps"]
        else:
            table = tensors["table"]
        rows = len(csr_index.starts) - 1 if csr_index else len(table)
        if table.dtype != np.float32 or len(tensors["key_of_row"]) != rows:
            raise ValueError("the table does not fit its keys")
        offsets = np.concatenate([[0], np.cumsum(tensors["word_sizes"], dtype=np.int64)])
        require_memory(4 * features.buckets, "the model's hash buckets", "load it on a larger machine")
        # The spare last entry takes the rows that have no key.
        row_of_key = np.full(features.buckets + len(offsets), NO_ROW, np.int32)
        row_of_key[tensors["key_of_row"]] = np.arange(rows, dtype=np.int32)
        if "further_keys" in tensors:
            row_of_key[tensors["further_keys"]] = tensors["further_rows"]
        idf_squared = tensors["gain"] if features.pooling == "idf" else np.zeros(0, np.float32)
        width, output = metadata["width"], tensors.get("output")
        prior = (
            Prior(**{name: tensors[name] for name in Prior._fields if name in tensors})
            if "bias" in tensors
            else None
        )
        words = tensors["word_bytes"], offsets
        counts = tensors.get("texts_of_word")
        if counts is not None and counts.shape != (len(offsets) - 1,):
            raise ValueError("the words' counts do not fit the vocabulary")
        return Weights(
            features,
            *words,
            row_of_key[:-1],
            table,
            width,
            output,
            idf_squared,
            eight_bit,
            prior,
            csr_index,
            counts,
        )


def packed(words: list[bytes]) -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    return np.frombuffer(b"".join(words), np.uint8), offsets_of(np.fromiter(map(len, words), np.int64))


def unpacked(word_bytes: NDArray[np.uint8], offsets: NDArray[np.int64]) -> list[bytes]:
    joined = word_bytes.tobytes()
    return [joined[start:end] for start, end in pairwise(offsets.tolist())]


def with_inferred_counts(weights: Weights, texts: int, min_count: int) -> Weights:
    """Formats 1 and 2 keep neither the idf's power nor the words' counts, but the idf weights tell both."""
    rarest = np.log((1 + texts) / (1 + min_count)) + 1
    power = min((1.0, 1.5, 2.0), key=lambda p: abs(np.log(weights.idf_squared.max() / rarest ** (2 * p))))
    weights = dataclasses.replace(weights, features=dataclasses.replace(weights.features, idf_power=power))
    counts = np.rint(weights.text_shares()[weights.row_of_word] * (1 + texts) - 1)
    return dataclasses.replace(weights, texts_of_word=counts.clip(0, 255).astype(np.uint8))
