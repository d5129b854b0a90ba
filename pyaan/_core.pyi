from collections.abc import Callable, Iterable
from typing import Any, overload, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

@type_check_only
class _Pybind11Type(type): ...

@type_check_only
class _Bound(metaclass=_Pybind11Type):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

# Instruction sets

def active_isa() -> str: ...
def available_isas() -> list[str]: ...
def use_isa(name: str, /) -> None: ...

# Texts

class Texts(_Bound):
    @overload
    def __init__(self, strings: Iterable[str], /) -> None: ...
    @overload
    def __init__(self, utf8: Any, starts: ArrayLike, ends: ArrayLike, /) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> str: ...
    def tolist(self) -> list[str]: ...
    def take(self, indices: NDArray[np.integer[Any]] | list[int], /) -> Texts: ...

def tokenize(text: str, whitespace: bool = False) -> list[tuple[str, int, int]]: ...
def hash_word(word: str | bytes, /) -> int: ...

# The source adversary

GATES: int
LINEUP: int

class Adversary(Penalty):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        table: NDArray[np.float32],
        width: int,
        cells: Any,
        pressure: NDArray[np.float32],
        strength: float,
        gate_start: float,
        gate_rate: float,
        guess_start: float,
        guess_rate: float,
        seed: int,
    ) -> None: ...
    @property
    def loss(self) -> float: ...

class PosterTrainer(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        table: NDArray[np.float32],
        output: NDArray[np.float32],
        width: int,
        cells: Any,
        softmax: bool,
        alpha: float,
        beta: float,
        gate_start: float,
        view_scale: float,
        batch: int,
        seed: int,
    ) -> None: ...
    def run_epoch(
        self, adversarial: bool, strength: float, report: Callable[[int], None], /
    ) -> tuple[float, float]: ...

def source_clustering(examples: Examples, cells: Any, classes: int, /) -> NDArray[np.float32]: ...
def hidden_vectors(
    examples: Examples, table: NDArray[np.float32], texts: NDArray[np.integer[Any]], threads: int, /
) -> NDArray[np.float32]: ...

# Word vectors

class SparseMatrix(_Bound):
    def transposed(self) -> SparseMatrix: ...
    def multiply(self, dense: NDArray[np.float32], threads: int, /) -> NDArray[np.float32]: ...

def positive_pmi(
    tokens: NDArray[np.int32],
    offsets: NDArray[np.int64],
    vocabulary_size: int,
    window: int,
    context_exponent: float,
    max_occurrences: int,
    threads: int,
    /,
) -> SparseMatrix: ...

# fastText's own output layers

def stepped_sigmoid(logits: NDArray[np.float32], /) -> NDArray[np.float32]: ...
def stepped_sigmoid_top(
    logits: NDArray[np.float32], k: int, threads: int, /
) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...

class LabelTree(_Bound):
    def __init__(self, label_counts: list[int], /) -> None: ...
    def turns(self, label: int, /) -> list[int]: ...
    def probabilities(self, logits: NDArray[np.float32], threads: int, /) -> NDArray[np.float32]: ...
    def top(
        self, scores: NDArray[np.float32], output: NDArray[np.float32] | None, k: int, threads: int, /
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...

# Reading files

def uninitialised_bytearray(size: int, /) -> bytearray: ...
def scan_lines(
    data: bytearray, label_prefix: str, /
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64], NDArray[np.int32], list[str]]: ...

# SCBow

STABLE_STEP: float

class Corpus(_Bound):
    def __init__(self, whitespace: bool, memory: int, folder: str, /) -> None: ...
    def __len__(self) -> int: ...
    def add(self, texts: Texts, threads: int, /) -> None: ...
    def add_words(self, word_bytes: NDArray[np.uint8], offsets: NDArray[np.int64], /) -> None: ...
    def words(self, ids: ArrayLike, /) -> tuple[NDArray[np.uint8], NDArray[np.int64]]: ...
    def discard_ids(self) -> None: ...
    @property
    def tokens(self) -> int: ...

class Examples(_Bound):
    @property
    def shards(self) -> int: ...
    @property
    def first_merged_row(self) -> int: ...
    @property
    def rows(self) -> NDArray[np.int32]: ...
    @property
    def offsets(self) -> NDArray[np.int64]: ...
    @property
    def scale(self) -> NDArray[np.float32]: ...
    @property
    def gain(self) -> NDArray[np.float32]: ...
    def __init__(
        self,
        corpus: Corpus,
        features: Any,
        min_count: int,
        idf_power: float,
        shards: int,
        merge_singles: bool,
        known_gain: NDArray[np.float32],
        earlier_texts: int,
        threads: int,
    ) -> None: ...
    def __len__(self) -> int: ...
    def likeness(self) -> float: ...
    def take_row_of_key(self) -> NDArray[np.int32]: ...

class Targets(_Bound):
    def __init__(
        self,
        offsets: NDArray[np.int64],
        labels: NDArray[np.int32],
        weights: NDArray[np.float32] | None,
        classes: int,
        /,
    ) -> None: ...

class Penalty(_Bound): ...

class Trainer(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        table: NDArray[np.float32],
        output: NDArray[np.float32] | None,
        width: int,
        loss: str,
        margin: float,
        skip_below: float,
        output_rate: float,
        highest_rate: float,
        longest_output: float,
        seed: int,
        calibration_count: int,
    ) -> None: ...
    def run_epoch(
        self,
        first_rate: float,
        last_rate: float,
        report: Callable[[int], None],
        penalty: Penalty | None = None,
    ) -> float: ...
    def calibration_texts(self) -> NDArray[np.int64]: ...
    def held_out_logits(self) -> NDArray[np.float32]: ...

class Predictor(_Bound):
    @property
    def classes(self) -> int: ...
    def __init__(
        self,
        features: Any,
        word_bytes: NDArray[np.uint8],
        word_offsets: NDArray[np.int64],
        row_of_key: NDArray[np.int32],
        gain: NDArray[np.float32],
        table: NDArray[np.float32],
        width: int,
        output: NDArray[np.float32] | None,
        threads: int,
        /,
    ) -> None: ...
    def scores(
        self, texts: Texts, calibration: tuple[bool, float, float] | None, threads: int, /
    ) -> NDArray[np.float32]: ...
    def top(
        self, texts: Texts, calibration: tuple[bool, float, float] | None, k: int, threads: int, /
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]: ...
    def best(self, text: str, /) -> int: ...
    def features(self, text: str, /) -> tuple[list[tuple[int, int, str, int]], float]: ...

def held_out_logits(
    examples: Examples,
    table: NDArray[np.float32],
    output: NDArray[np.float32] | None,
    texts: ArrayLike,
    own_updates: NDArray[np.float32],
    /,
) -> NDArray[np.float32]: ...
def new_table(rows: int, width: int, /) -> NDArray[np.float32]: ...
def randomize_rows(
    table: NDArray[np.float32], width: int, rows: ArrayLike, bound: float, seed: int, threads: int, /
) -> None: ...

# The AAN. A document and an aspect (-1: the text as a whole) make a view.

FOLDED_WIDTH_STEP: int
_Floats = NDArray[np.float32]
_Documents = NDArray[np.int64]
_Aspects = NDArray[np.int32]

class AanLexicon(_Bound):
    def __init__(self, words: Texts, keywords: list[list[str]], clauses: bool, /) -> None: ...
    def keyword_words(self) -> NDArray[np.int32]: ...

class DocumentCorpus(_Bound):
    def __init__(self, clauses: bool, memory_bytes: int, folder: str, /) -> None: ...
    def __len__(self) -> int: ...
    def add(self, texts: Texts, threads: int, /) -> None: ...
    def frequent_words(self, min_count: int, /) -> dict[str, int]: ...
    def finish(self, lexicon: AanLexicon, /) -> None: ...
    def words(self) -> NDArray[np.int32]: ...
    def word_offsets(self) -> NDArray[np.int64]: ...
    def match_keywords(self, threads: int, /) -> tuple[NDArray[np.bool_], list[int]]: ...
    def count_ngrams(self, documents: _Documents, aspects: _Aspects, mark: bool, /) -> NDArray[np.int32]: ...
    def batch(
        self, documents: _Documents, aspects: _Aspects, mark: bool, word_dropout: float, seed: int, /
    ) -> tuple[NDArray[Any], ...]: ...

class Ngrams(_Bound):
    def __init__(
        self,
        lexicon: AanLexicon,
        features: NDArray[np.int32],
        idf: _Floats,
        relevance: list[float],
        mark: bool,
        /,
    ) -> None: ...
    def matrix(
        self, corpus: DocumentCorpus, documents: _Documents, aspects: _Aspects, threads: int, /
    ) -> tuple[_Floats, NDArray[np.int32], NDArray[np.int64]]: ...

class AanEncoder(_Bound):
    def __init__(
        self,
        lexicon: AanLexicon,
        ngrams: Ngrams | None,
        arrays: list[_Floats],
        mark: bool,
        base: list[float],
        gain: list[float],
        sigmoid: bool,
        eps: float,
        /,
    ) -> None: ...
    def encode_texts(
        self, texts: Texts, aspect: int, threads: int, /
    ) -> tuple[_Floats, _Floats, _Floats]: ...
    def encode_corpus(
        self, corpus: DocumentCorpus, documents: _Documents, aspects: _Aspects, threads: int, /
    ) -> tuple[_Floats, _Floats, _Floats]: ...
    def sentences(self, utf8: bytes, aspect: int, /) -> list[tuple[int, int, float, float]]: ...
