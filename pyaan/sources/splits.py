"""Kept, rejected and unseen sets (Bouvier et al.): a test of how much a classifier leans on sources."""

from __future__ import annotations  # Naming np.random here would otherwise import it with pyaan.

import gzip
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyaan.base.holding_out import rank_within
from pyaan.base.settings import whole_number
from pyaan.data.names import Names
from pyaan.errors import DataError, FileError
from pyaan.runtime.atomic import InputFiles, write_together
from pyaan.runtime.messages import counted, quoted, table, warn
from pyaan.sources.texts import SourcedTexts, Table, read_sourced

SET_NAMES = ("k_train", "k_test", "r", "u")
_FEWEST_PER_LABEL = 2  # With one source per label, source and label are the same thing.
_ENOUGH_PER_LABEL = 10
_MOST_KEPT = 0.75  # of all sources, so that some are left for U
_TEST_SHARE = 0.1


@dataclass(frozen=True, repr=False)
class Splits:
    """Four tables with the columns `text`, `label`, `source` and `row` (the place in the input, from 0)."""

    k_train: Table  # each source has texts of one label only
    k_test: Table  # more of the same
    r: Table  # the same sources, with other labels
    u: Table  # other sources
    sources: int  # in the data
    qualified: int  # sources with enough texts for both K and R
    _inputs: InputFiles = field(default_factory=InputFiles, compare=False)

    def __repr__(self) -> str:
        sets = {name: getattr(self, name)["source"] for name in SET_NAMES}
        rows = [(name, f"{len(of):,} texts", f"{len(set(of)):,} sources") for name, of in sets.items()]
        return f"{self.qualified:,} of {counted(self.sources, 'source')} qualified\n{table(rows, '<>>')}"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes k_train, k_test, r and u as .jsonl.gz files in `folder`, which is made if need be.

        If that fails, the sets that were there stay as they were.
        """
        try:
            os.makedirs(os.path.expanduser(folder), exist_ok=True)
        except OSError as error:
            raise FileError(f"cannot make the folder {folder}: {error.strerror}") from error
        contents = {path: _json_lines(getattr(self, name)) for name, path in set_paths(folder).items()}
        write_together(contents, self._inputs)


def _json_lines(columns: Table) -> bytes:
    rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
    return gzip.compress(
        "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode(), 6, mtime=0
    )


def set_paths(folder: str | os.PathLike[str]) -> dict[str, Path]:
    return {name: Path(folder).expanduser() / f"{name}.jsonl.gz" for name in SET_NAMES}


def split(
    data: Any,
    labels: Any = None,
    *,
    source: Any,
    kept: int = 20,
    rejected: int = 5,
    unseen: int = 5,
    seed: int = 0,
    text: Names = "text",
    label: Names = "label",
    encoding: str | None = None,
) -> Splits:
    """Builds sets in which the source gives the label away (K), misleads (R) or is new (U).

    Each kept source gives K `kept` texts of one label, a tenth of them for testing, and gives R
    `rejected` texts of other labels. Every label gets equally many kept sources. Each other source
    gives U at most `unseen` texts of each label, and U is then balanced.
    """
    kept, rejected = whole_number("kept", kept, 3), whole_number("rejected", rejected, 1)
    unseen, seed = whole_number("unseen", unseen, 1), whole_number("seed", seed, 0)
    found = read_sourced(data, labels, source=source, text=text, label=label, encoding=encoding)
    random = np.random.default_rng(seed)
    supply = _Supply(found, random)
    kept_label = supply.assign(kept, rejected)
    _check_enough(supply, kept_label, kept, rejected)

    order = random.permutation(len(found.texts))
    sources, classes = found.sources[order], found.labels[order]
    place = rank_within(sources.astype(np.int64) * len(found.classes) + classes)
    is_kept, is_own = kept_label[sources] >= 0, kept_label[sources] == classes
    tested = max(1, round(kept * _TEST_SHARE))

    # Taking each label's first text before any label's second spreads a source's R texts over labels.
    others = np.flatnonzero(is_kept & ~is_own)
    others = others[np.argsort(place[others], kind="stable")]
    r = np.sort(others[rank_within(sources[others]) < rejected])

    u = np.flatnonzero(~is_kept & (place < unseen))
    counts = np.bincount(classes[u], minlength=len(found.classes))
    if not counts.all():
        raise DataError(
            f"only the kept sources of {found.name} have the label {quoted(found.classes[counts.argmin()])}, "
            "so U would have none of it: raise kept to leave some of them out, or leave out that label"
        )
    u = u[rank_within(classes[u]) < counts.min()]
    return Splits(
        k_train=found.table(order[is_own & (place >= tested) & (place < kept)]),
        k_test=found.table(order[is_own & (place < tested)]),
        r=found.table(order[r]),
        u=found.table(order[u]),
        sources=len(found.source_names),
        qualified=supply.qualified(kept, rejected),
        _inputs=InputFiles(found.paths),
    )


class _Supply:
    """How many texts each source has of each label, for the pairs that occur, in random order."""

    def __init__(self, found: SourcedTexts, random: np.random.Generator) -> None:
        self.found = found
        width = len(found.classes)
        pairs, counts = np.unique(found.sources.astype(np.int64) * width + found.labels, return_counts=True)
        order = random.permutation(len(pairs))
        self.source, self.label = np.divmod(pairs[order], width)
        self.own = counts[order]
        self.other = np.bincount(found.sources)[self.source] - self.own

    def fits(self, kept: int, rejected: int) -> NDArray[np.intp]:
        return np.flatnonzero((self.own >= kept) & (self.other >= rejected))

    def qualified(self, kept: int, rejected: int) -> int:
        return len(np.unique(self.source[self.fits(kept, rejected)]))

    def assign(self, kept: int, rejected: int) -> NDArray[np.intp]:
        """Each source's label in K, or -1. Labels take turns to pick the source that suits fewest others."""
        count, width = len(self.found.source_names), len(self.found.classes)
        fits = self.fits(kept, rejected)
        choices = np.bincount(self.source[fits], minlength=count)
        waiting: list[list[int]] = [[] for _ in range(width)]
        for pair in fits[np.argsort(-choices[self.source[fits]], kind="stable")].tolist():
            waiting[self.label[pair]].append(self.source[pair])
        turns = sorted(range(width), key=lambda label: len(waiting[label]))
        assigned = np.full(count, -1)
        for _ in range(int(count * _MOST_KEPT) // width):
            picked: list[int] = []
            for label in turns:
                queue = waiting[label]
                while queue and assigned[queue[-1]] >= 0:
                    queue.pop()
                if not queue:
                    assigned[picked] = -1
                    return assigned
                picked.append(queue.pop())
                assigned[picked[-1]] = label
        return assigned

    def per_label(self, kept: int, rejected: int) -> int:
        return int(np.count_nonzero(self.assign(kept, rejected) == 0))


def _check_enough(supply: _Supply, kept_label: NDArray[np.intp], kept: int, rejected: int) -> None:
    have = int(np.count_nonzero(kept_label == 0))
    if have >= _ENOUGH_PER_LABEL:
        return
    found = supply.found
    by_label = np.bincount(supply.label[supply.fits(kept, rejected)], minlength=len(found.classes))
    message = (
        f"{supply.qualified(kept, rejected):,} of the {counted(len(found.source_names), 'source')} in "
        f"{found.name} have {kept:,} texts of one label and {rejected:,} of others "
        f"({by_label.min():,} for {quoted(found.classes[by_label.argmin()])}), which leaves K "
        f"{counted(have, 'source')} per label: {_remedy(supply, have, kept, rejected)}"
    )
    if have < _FEWEST_PER_LABEL:
        raise DataError(message)
    warn(message)


def _remedy(supply: _Supply, have: int, kept: int, rejected: int) -> str:
    """The mildest relaxation that gives enough sources, or failing that the most."""
    largest = int(supply.own.max())
    smaller = {max(3, int(min(kept, largest) * 0.75**step)) for step in range(24)} | {3}
    fewer = {rejected, (rejected + 1) // 2, min(rejected, 5), 1}
    options = sorted(((k, r) for k in smaller for r in fewer), reverse=True)
    best = max(options, key=lambda option: min(supply.per_label(*option), _ENOUGH_PER_LABEL))
    if (most := supply.per_label(*best)) > have and most >= _FEWEST_PER_LABEL:
        return f"kept={best[0]} and rejected={best[1]} would give {most:,}"
    if not supply.other.any():
        return "every source has one label only, so nothing is left for R; `audit` works on such data"
    if len(supply.found.source_names) * _MOST_KEPT < _ENOUGH_PER_LABEL * len(supply.found.classes):
        return "there are too few sources, so use a finer source or merge labels"
    return "the sources have too few texts, so use a coarser source or merge rare labels"
