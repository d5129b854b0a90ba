"""The thresholds that keep exactly the top share of each group. The scores wait on disk until all are known."""

import threading
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan.errors import SettingsError
from pyaan.filtering.steps import Step
from pyaan.filtering.tally import MARKS, Tally, marks_of

MOST_GROUPS = 10_000
_ROW = np.dtype([("score", "f8"), ("lot", "u8"), ("group", "u4"), ("shard", "u4")])
_ROWS_AT_ONCE = 1 << 18
_SIGN, _GOLDEN = np.uint64(1 << 63), np.uint64(0x9E3779B97F4A7C15)


class Ranked(NamedTuple):
    """Some records of one shard."""

    scores: NDArray[np.float64]
    lots: NDArray[np.uint64]  # Between equal scores, the higher lot wins.
    groups: NDArray[np.intp]  # as places in `names`
    names: list[str]


class Cut(NamedTuple):
    """The score and the lot of a group's last kept record."""

    score: float | None  # None if it keeps none
    lot: int
    tally: Tally


Cuts = dict[str, Cut]  # by group; "" is that of records without a value, or of all


def draw_lots(seed: int, first: int, count: int) -> NDArray[np.uint64]:
    """By their numbers in the shard. Multiples of the golden ratio spread the winners evenly over it."""
    return (np.arange(first, first + count, dtype=np.uint64) + np.uint64(seed << 32)) * _GOLDEN


def within_top(records: Ranked, cuts: Cuts) -> NDArray[np.bool_]:
    own = [cuts.get(name) for name in records.names]
    scores = np.array([np.inf if not cut or cut.score is None else cut.score for cut in own])[records.groups]
    lots = np.array([cut.lot if cut else 0 for cut in own], np.uint64)[records.groups]
    kept: NDArray[np.bool_] = (records.scores > scores) | (
        (records.scores == scores) & (records.lots >= lots)
    )
    return kept


class Survey:
    """Of the records that reach one step. Threads may add to it."""

    def __init__(self, step: Step, file: IO[bytes]) -> None:
        self._step, self._file, self._lock = step, file, threading.Lock()
        self._groups: dict[str, int] = {}

    def add(self, shard: int, records: Ranked) -> None:
        rows = np.empty(len(records.scores), _ROW)
        rows["score"], rows["lot"], rows["shard"] = records.scores + 0.0, records.lots, shard  # with no -0.0
        with self._lock:
            codes = [self._groups.setdefault(name, len(self._groups)) for name in records.names]
            if len(self._groups) > MOST_GROUPS:
                raise SettingsError(f"--per {self._step.per} makes more than {MOST_GROUPS:,} groups")
            rows["group"] = np.array(codes)[records.groups]
            self._file.write(rows.tobytes())

    def cuts(self, shards: list[int]) -> Cuts:
        """Of these shards alone, since others may have failed halfway."""
        counts = np.zeros((len(self._groups), MARKS), np.int64)
        for rows in self._rows(shards):
            np.add.at(counts, (rows["group"], marks_of(rows["score"], self._step.scale)), 1)
        kept = np.rint(counts.sum(1) * (self._step.top or 0)).astype(np.int64)
        keys, lots = self._select(shards, kept)
        scores = np.where(keys & _SIGN, keys ^ _SIGN, ~keys).view(np.float64)
        return {
            name: Cut(float(scores[i]) if kept[i] else None, int(lots[i]), Tally.of(counts[i], int(kept[i])))
            for name, i in sorted(self._groups.items())
            if counts[i].any()
        }

    def _select(self, shards: list[int], places: NDArray[np.int64]) -> NDArray[np.uint64]:
        """The key and the lot of each group's record at that place from the top: a radix selection."""
        found, places = np.zeros((2, len(places)), np.uint64), places.copy()
        for word, shift in ((word, np.uint64(shift)) for word in (0, 1) for shift in range(56, -8, -8)):
            counts = np.zeros((len(places), 256), np.int64)
            for rows in self._rows(shards):
                if word:
                    rows = rows[_keys(rows["score"]) == found[0, rows["group"]]]
                values = rows["lot"] if word else _keys(rows["score"])
                digits = (values ^ found[word, rows["group"]]) >> shift
                agree = digits < 256  # in the higher digits, which are settled
                np.add.at(counts, (rows["group"][agree], digits[agree].astype(np.intp)), 1)
            higher = counts.sum(1, keepdims=True) - counts.cumsum(1)
            digits = (higher < places[:, None]).argmax(1)
            places -= higher[np.arange(len(places)), digits]
            found[word] |= digits.astype(np.uint64) << shift
        return found

    def _rows(self, shards: list[int]) -> Iterator[NDArray[Any]]:
        self._file.seek(0)
        while data := self._file.read(_ROWS_AT_ONCE * _ROW.itemsize):
            rows = np.frombuffer(data, _ROW)
            counts = np.isin(rows["shard"], shards)
            yield rows if counts.all() else rows[counts]


def _keys(scores: NDArray[np.float64]) -> NDArray[np.uint64]:
    """Whole numbers in the same order."""
    bits = scores.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)
