from collections.abc import Callable, Iterable
from typing import Any, overload, type_check_only

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Floats = NDArray[np.float32]
_Int32s = NDArray[np.int32]
_Int64s = NDArray[np.int64]

@type_check_only
class _Pybind11Type(type): ...

@type_check_only
class _Bound(metaclass=_Pybind11Type):
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...

# Instruction sets

def seconds_in_teams() -> float: ...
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
CANDIDATES: int

class Adversary(Penalty):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        weights: Any,
        groups: Any,
        penalty_weight: _Floats,
        strength: float,
        gate_start: float,
        gate_rate: float,
        discriminator_start: float,
        discriminator_rate: float,
        seed: int,
    ) -> None: ...
    @property
    def loss(self) -> float: ...

class PosterTrainer(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        weights: Any,
        groups: Any,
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

def source_clustering(examples: Examples, groups: Any, classes: int, /) -> _Floats: ...

# Word vectors

class SparseMatrix(_Bound):
    def transposed(self) -> SparseMatrix: ...
    def multiply(self, dense: _Floats, threads: int, /) -> _Floats: ...

def positive_pmi(
    tokens: _Int32s,
    offsets: _Int64s,
    vocabulary_size: int,
    window: int,
    context_exponent: float,
    max_occurrences: int,
    threads: int,
    /,
) -> SparseMatrix: ...

# fastText's files and its own output layers

def map_file(descriptor: int, name: bytes, /) -> NDArray[np.uint8]: ...
def is_mapped(array: NDArray[Any], /) -> bool: ...
def require_unchanged(array: NDArray[Any], /) -> None: ...
def read_dictionary(
    data: NDArray[np.uint8], words: int, labels: int, /
) -> tuple[NDArray[np.uint8], _Int64s, _Int64s]: ...
def row_magnitudes(matrix: _Floats, threads: int, /) -> _Floats: ...
def stepped_sigmoid(logits: _Floats, /) -> _Floats: ...

class LabelTree(_Bound):
    def __init__(self, label_counts: list[int], /) -> None: ...
    def turns(self, label: int, /) -> list[int]: ...
    def probabilities(self, logits: _Floats, threads: int, /) -> _Floats: ...

class Answerer(_Bound):
    def __init__(
        self,
        predictor: Predictor,
        calibration: _Calibration | None,
        imported: bool,
        tree: LabelTree | None,
        forks: _Floats | None,
        /,
    ) -> None: ...
    def answer(
        self, text: str | bytes, k: int, threshold: float, ended: bool, names: tuple[str, ...], /
    ) -> tuple[tuple[str, ...], NDArray[np.float64]]: ...
    def top(self, texts: Texts, k: int, threshold: float, threads: int, /) -> tuple[_Int32s, _Floats]: ...

def word_counts(corpus: Corpus, threads: int, /) -> _Int32s: ...

class FastTextTrainer(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        weights: Any,
        label_counts: list[int],
        negatives: int | None,
        seed: int,
    ) -> None: ...
    def run_epoch(self, first_rate: float, last_rate: float, report: Callable[[int], None], /) -> float: ...

# Reading files

def uninitialised_bytearray(size: int, /) -> bytearray: ...
def scan_lines(
    data: bytearray, label_prefix: str, line_end: bytes, /
) -> tuple[_Int64s, _Int64s, _Int64s, _Int32s, list[str]]: ...
def split_lines(data: bytearray, line_end: bytes, /) -> _Int64s:
    """Where each line starts and the last one ends."""

def valid_utf8_bytes(data: bytearray, /) -> int:
    """How many stand before the first bad one."""

def undecodable(texts: Texts, /) -> list[int]:
    """Which are not UTF-8."""

def distinct(texts: Texts, /) -> tuple[_Int32s, list[str]]:
    """Each text's code, and the texts by code."""

class Dialect(_Bound):
    def __init__(
        self,
        delimiter: str,
        line_end: bytes,
        width: int = 0,
        header: list[str] = [],
        padded: bool = True,
        quotes_strings: bool = False,
        free_column: int = -1,
    ) -> None: ...

def scan_rows(data: bytearray, dialect: Dialect, patience: int, /) -> tuple[_Int64s, Texts, int, int]:
    """The members of Rows in csrc/text/delimited.h. The cells end in a spare, empty one."""

class JsonLines(_Bound):
    def __init__(
        self, data: bytearray, line_end: bytes, paths: list[str], bare_key: str | None, /
    ) -> None: ...
    def records(self) -> _Int64s: ...
    def bad_lines(self) -> _Int64s: ...
    def keys(self) -> list[str]: ...
    def values(self, key: int, /) -> Texts:
        """Each record's, as it is written. It is empty where the record has none."""

    def places(self, key: int, /) -> _Int64s:
        """[records, 2]: where those start and end in the data."""

    def strings(self, key: int, /) -> Texts | None:
        """Those spelt out, if each is a string or null."""

# SCBow

class Corpus(_Bound):
    def __init__(self, whitespace: bool, memory: int, folder: str, /) -> None: ...
    def __len__(self) -> int: ...
    def add(self, texts: Texts, threads: int, /) -> None: ...
    def add_words(self, word_bytes: NDArray[np.uint8], offsets: _Int64s, /) -> _Int32s: ...
    def words(self, ids: ArrayLike, /) -> tuple[NDArray[np.uint8], _Int64s]: ...
    def word_ids(self) -> tuple[_Int32s, _Int64s, _Int32s]: ...
    def discard_ids(self) -> None: ...
    def fingerprints(self, threads: int, /) -> NDArray[np.uint64]: ...
    def shares_of_words(self, marks: NDArray[np.bool_], threads: int, /) -> _Floats: ...
    def texts_of_words(self, among: NDArray[np.bool_], threads: int, /) -> _Int32s: ...
    @property
    def tokens(self) -> int: ...

LISTED_ANYWAY: int

class Examples(_Bound):
    @property
    def shards(self) -> int: ...
    @property
    def first_merged_row(self) -> int: ...
    @property
    def rows(self) -> _Int32s: ...
    @property
    def offsets(self) -> _Int64s: ...
    @property
    def idf_squared(self) -> _Floats: ...
    def __init__(
        self,
        corpus: Corpus,
        features: Any,
        min_count: int,
        listed: NDArray[np.uint8],
        texts_of_word: _Int32s,
        times: ArrayLike,
        shards: int,
        merge_singles: bool,
        known_idf_squared: _Floats,
        earlier_texts: int,
        threads: int,
    ) -> None: ...
    def __len__(self) -> int: ...
    def take_row_of_key(self) -> _Int32s: ...

class Targets(_Bound):
    def __init__(
        self, offsets: _Int64s, labels: _Int32s, weights: _Floats | None, classes: int, /
    ) -> None: ...

class Penalty(_Bound): ...

class Trainer(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        weights: Any,
        loss: str,
        margin: float,
        skip_below: float,
        output_rate: float,
        highest_rate: float,
        longest_output: float,
        draws_one_label: bool,
        seed: int,
    ) -> None: ...
    def run_epoch(
        self, first_rate: float, last_rate: float, report: Callable[[int], None], penalty: Penalty | None, /
    ) -> float: ...

class Solver(_Bound):
    def __init__(
        self,
        examples: Examples,
        targets: Targets,
        weights: Any,
        variances: _Floats,
        competing: bool,
        margin: float,
        seed: int,
    ) -> None: ...
    def relearn_variances(self) -> None: ...
    def run_epoch(
        self,
        cost: float,
        among: _Floats | None,
        first_rate: float,
        last_rate: float,
        report: Callable[[int], None],
        penalty: Penalty | None,
        /,
    ) -> tuple[float, float, float, float]:
        """The members of PassTotals in csrc/scbow/hinge.h."""

def find_csr_index(
    examples: Examples, targets: Targets, labels_per_feature: int, full_from: int, most_full: int, /
) -> tuple[NDArray[np.uint32], _Int32s]: ...
def shortlists(
    examples: Examples, weights: Any, classes: int, texts: _Int64s, best: int, sampled: int, /
) -> tuple[_Int32s, _Floats, _Floats, _Floats]: ...

_Calibration = tuple[bool, float, float, float, float]  # pyaan.scbow.calibration.Calibration

class Ranker(_Bound):
    def __init__(self, probabilities: _Floats) -> None: ...
    def top(self, k: int, /) -> tuple[_Int32s, _Floats]: ...
    def top_k_above(self, least: int, most: int, threshold: float, /) -> tuple[_Int64s, _Int32s, _Floats]: ...
    def ranks(self, targets: Targets, threshold: float, /) -> tuple[_Int32s, _Floats, _Int32s]: ...

class Predictor(_Bound):
    @property
    def classes(self) -> int: ...
    def __init__(
        self,
        features: Any,
        word_bytes: NDArray[np.uint8],
        word_offsets: _Int64s,
        row_of_key: _Int32s,
        idf_squared: _Floats,
        table: _Floats,
        width: int,
        output: _Floats | None,
        csr_index: Any,
        prior: Any,
        threads: int,
        /,
    ) -> None: ...
    def scores(self, texts: Texts, calibration: _Calibration | None, threads: int, /) -> _Floats: ...
    def ranker(self, texts: Texts, calibration: _Calibration | None, threads: int, /) -> Ranker: ...
    def known_shares(self, texts: Texts, threads: int, /) -> _Floats: ...
    def best(self, text: str, /) -> int: ...
    def features(self, text: str, /) -> tuple[list[tuple[int, int, str, int]], _Int32s, float]: ...

def multiply(left: _Floats, right: _Floats, out: _Floats) -> None: ...
def new_table(rows: int, width: int, /) -> _Floats: ...
def randomize_rows(
    table: _Floats, width: int, rows: ArrayLike, bound: float, seed: int, threads: int, /
) -> None: ...

# The AAN. Aspects go by number, and -1 is the text as a whole.

FOLDED_WIDTH_STEP: int

def keyword_words(keyword: str, wildcards: bool, /) -> list[str]: ...

class AanLexicon(_Bound):
    def __init__(self, words: Texts, keywords: list[list[str]], rules: Any, /) -> None: ...
    def keyword_words(self) -> _Int32s: ...

class DocumentCorpus(_Bound):
    def __init__(self, rules: Any, memory_bytes: int, folder: str, /) -> None: ...
    def __len__(self) -> int: ...
    def add(self, texts: Texts, threads: int, /) -> None: ...
    def fingerprints(self, threads: int, /) -> NDArray[np.uint64]: ...
    def frequent_words(self, min_count: int, least_documents: int, threads: int, /) -> dict[str, int]: ...
    def finish(self, lexicon: AanLexicon, /) -> None: ...
    def words(self) -> _Int32s: ...
    def word_offsets(self) -> _Int64s: ...
    def sentence_offsets(self) -> _Int64s: ...
    def match_keywords(self, threads: int, /) -> tuple[NDArray[np.bool_], list[int]]: ...
    def assertion_statuses(
        self, documents: _Int64s, aspects: _Int32s, threads: int, /
    ) -> NDArray[np.uint8]: ...
    def count_ngrams(self, documents: _Int64s, aspects: _Int32s, mark: bool, /) -> _Int32s: ...
    def batch(
        self, documents: _Int64s, aspects: _Int32s, mark: bool, word_dropout: _Floats, seed: int, /
    ) -> tuple[NDArray[Any], ...]: ...

class Ngrams(_Bound):
    def __init__(self, lexicon: AanLexicon, features: _Int32s, idf: _Floats, pooling: Any, /) -> None: ...
    def matrix(
        self, corpus: DocumentCorpus, documents: _Int64s, aspects: _Int32s, threads: int, /
    ) -> tuple[_Floats, _Int32s, _Int64s]: ...

_Encoded = tuple[_Floats, _Floats, _Floats, NDArray[np.uint8]]  # see pyaan.aan.folded.Encoded

class AanEncoder(_Bound):
    def __init__(
        self, lexicon: AanLexicon, ngrams: Ngrams | None, pooling: Any, arrays: dict[str, _Floats], /
    ) -> None: ...
    def encode_texts(self, texts: Texts, aspect: int, threads: int, /) -> _Encoded: ...
    def encode_corpus(
        self, corpus: DocumentCorpus, documents: _Int64s, aspects: _Int32s, threads: int, /
    ) -> _Encoded: ...
    def sentences(self, text: str, aspect: int, /) -> list[tuple[int, int, float, float]]: ...
