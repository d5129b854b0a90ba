"""Takes the records of one shard through the steps, and keeps the count."""

import threading
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyaan import _core
from pyaan.data.columns import Cells, as_column, plain, spelling
from pyaan.data.names import Name
from pyaan.data.request import Request
from pyaan.errors import DataError
from pyaan.filtering.steps import Job
from pyaan.filtering.tally import MARKS, Tally, marks_of
from pyaan.filtering.top import Cuts, Ranked, draw_lots, within_top


class Kept(NamedTuple):
    rows: NDArray[np.intp]
    added: dict[str, NDArray[Any]]  # may lack fields if there are no rows


class Stopped(Exception):
    pass


class Chain:
    """`cuts` go by the steps' numbers. At a --top step that has none yet, records go to `survey` and no further."""

    def __init__(
        self,
        job: Job,
        name: str,
        stop: threading.Event,
        cuts: Mapping[int, Cuts],
        survey: Callable[[Ranked], None] | None = None,
    ) -> None:
        self.job, self._stop, self._cuts, self._survey = job, stop, cuts, survey
        self._seed = zlib.crc32(name.encode(errors="surrogateescape"))
        self._counts, self._kept = np.zeros((len(job.steps), MARKS), np.int64), [0] * len(job.steps)
        self.bad, self.first_bad = 0, ""
        self.bytes_read = 0  # as stored
        self.line = 0  # the first of those that it is at, in a text file

    def tallies(self) -> list[Tally]:
        return list(map(Tally.of, self._counts, self._kept))

    def keep(self, texts: _core.Texts, fields: Mapping[Name, Cells], rows: NDArray[np.intp]) -> Kept:
        """Those of `rows` that pass every step."""
        added: dict[str, NDArray[Any]] = {}
        for number, step in enumerate(self.job.steps):
            if self._stop.is_set():
                raise Stopped
            if not len(rows):
                break
            scores, new = step.judge(texts if len(rows) == len(texts) else texts.take(rows))
            added |= new
            passes = step.within_bounds(scores)
            if step.top:
                lots = draw_lots(self._seed, int(self._counts[number].sum()), len(rows))
                ranked = Ranked(scores, lots, *_groups(step.per, added, fields, rows))
                if self._survey and number not in self._cuts:
                    self._survey(ranked)
                passes = within_top(ranked, self._cuts.get(number, {}))
            rows, added = rows[passes], {name: cells[passes] for name, cells in added.items()}
            self._counts[number] += np.bincount(marks_of(scores, step.scale), minlength=MARKS)
            self._kept[number] += len(rows)
        return Kept(rows, added)

    def reject(self, error: DataError) -> None:
        """For a bad line."""
        if not self.job.skips_bad:
            raise DataError(f"{error}. --skip-bad goes on past such lines")
        self.bad, self.first_bad = self.bad + 1, self.first_bad or str(error)

    def without(self, faults: dict[int, DataError], count: int) -> NDArray[np.intp]:
        """Rejects those of `count` records, and returns the positions of the others."""
        for at in sorted(faults):
            self.reject(faults[at])
        return np.delete(np.arange(count), list(faults))

    def places(self, header: list[Any], request: Request) -> dict[str, int]:
        """Each added field's column in a table: the one of that name, or else a new one."""
        names = header + [name for name in self.job.added if name not in header]
        places = {name: names.index(name) for name in self.job.added}
        for name, place in places.items():
            if place in replace(request, others=()).wanted(header):
                raise DataError(f"the added field {name!r} would replace the texts of {request.where}")
        return places


def _groups(
    per: Name | None, added: Mapping[str, NDArray[Any]], fields: Mapping[Name, Cells], rows: NDArray[np.intp]
) -> tuple[NDArray[np.intp], list[str]]:
    """Values are told apart as labels are, so that 1 in one shard and "1" in another are one group."""
    if per is None:
        return np.zeros(len(rows), np.intp), [""]
    column = as_column(added[str(per)].tolist() if str(per) in added else fields[per])
    codes, groups = np.unique(column.codes if str(per) in added else column.codes[rows], return_inverse=True)
    values = (plain(column.values[code]) for code in codes.tolist())
    return groups, ["" if value is None else spelling(value) for value in values]
