"""A whole run: the thresholds of --top, which shards are still to do, and their outputs."""

import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pyaan.filtering.chain import Chain
from pyaan.filtering.inputs import InputFile, checksum
from pyaan.filtering.manifest import Entry, Manifest, Thresholds
from pyaan.filtering.outputs import check_earlier
from pyaan.filtering.pool import Result, read_shards
from pyaan.filtering.shard import filter_shard
from pyaan.filtering.steps import Job
from pyaan.filtering.top import Cuts, Survey
from pyaan.runtime.atomic import InputFiles, atomic_write, remove_leftovers
from pyaan.runtime.messages import counted, warn


class Outcome(NamedTuple):
    earlier: list[Entry]
    written: list[Entry]
    failed: list[str]
    cuts: dict[int, Cuts]


class Run:
    def __init__(self, job: Job, folder: Path, manifest: Manifest, inputs: InputFiles, threads: int) -> None:
        self._job, self._folder, self._manifest = job, folder, manifest
        self._inputs, self._threads = inputs, threads
        self._thresholds = Thresholds("", {})

    def filter(self, files: list[InputFile]) -> Outcome:
        check_earlier(files, self._folder, self._manifest.done, self._threads)
        good = self._settle_thresholds(files) if any(step.top for step in self._job.steps) else files
        earlier = {file: self._manifest.done[file.relative] for file in good if self._is_done(file)}
        waiting = [file for file in good if file not in earlier]
        remove_leftovers(self._folder / file.relative for file in waiting)
        written = self._read("filtering", waiting, self._write)
        failed = [file.path for file in files if file not in earlier and file not in written]
        return Outcome([*earlier.values()], [*written.values()], failed, self._thresholds.cuts)

    def _settle_thresholds(self, files: list[InputFile]) -> list[InputFile]:
        """Returns the files that they hold for. Those of an earlier run serve if the inputs are the same."""
        recorded = self._manifest.thresholds
        if recorded.corpus and recorded.corpus == self._digest(files):
            self._thresholds = recorded
            return files
        files = self._survey(files)
        if files and self._thresholds != recorded:
            if self._manifest.done:
                warn("the inputs have changed, so --top has new thresholds and every output is written again")
            self._manifest.note(self._thresholds)
        return files

    def _survey(self, files: list[InputFile]) -> list[InputFile]:
        """A reading for each --top step, since the thresholds of one decide what reaches the next."""
        cuts: dict[int, Cuts] = {}
        self._thresholds = Thresholds("", cuts)
        for number, step in enumerate(self._job.steps):
            if not step.top:
                continue
            with tempfile.TemporaryFile(dir=self._folder) as scores:
                survey = Survey(step, scores)
                whole = self._read(f"ranking for step {number + 1}", files, self._look, survey)
                shards = [at for at, file in enumerate(files) if file in whole]
                if cuts and len(shards) < len(files):  # The earlier thresholds counted one that has failed.
                    return self._survey([files[at] for at in shards])
                cuts[number], files = survey.cuts(shards), [files[at] for at in shards]
        self._thresholds = Thresholds(self._digest(files), cuts)
        return files

    def _digest(self, files: list[InputFile]) -> str:
        shards = sorted((file.relative, file.fingerprint()) for file in files)
        return hashlib.sha256(json.dumps([shards, self._job.request.encoding]).encode()).hexdigest()[:16]

    def _is_done(self, file: InputFile) -> bool:
        entry = self._manifest.done.get(file.relative)
        if not entry or (entry.fingerprint, entry.corpus) != (file.fingerprint(), self._thresholds.corpus):
            return False
        if entry.encoding != self._job.request.encoding:  # Naming UTF-8 changes only how bad bytes are read.
            return not entry.encoding and not entry.bad
        return self._job.skips_bad or not entry.bad

    def _read(
        self,
        title: str,
        files: list[InputFile],
        work: Callable[[InputFile, Chain], Result],
        survey: Survey | None = None,
    ) -> dict[InputFile, Result]:
        numbers = {file: number for number, file in enumerate(files)}

        def new_chain(file: InputFile, stop: threading.Event) -> Chain:
            note = partial(survey.add, numbers[file]) if survey else None
            return Chain(self._job, file.relative, stop, self._thresholds.cuts, note)

        for step in self._job.steps:
            step.model.threads = max(self._threads // max(len(files), 1), 1)
        return read_shards(title, files, self._threads, new_chain, work)

    def _look(self, file: InputFile, chain: Chain) -> None:
        file.fingerprint()
        with open(os.devnull, "wb") as nowhere:
            filter_shard(file.path, nowhere, chain)

    def _write(self, file: InputFile, chain: Chain) -> Entry:
        file.fingerprint()  # before the reading, so that a change meanwhile shows
        target = self._folder / file.relative
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target, self._inputs) as output:
            filter_shard(file.path, output, chain)
            output.flush()
            entry = Entry(
                file.relative,
                os.path.abspath(file.path),
                file.fingerprint(),
                checksum(output.name),
                self._job.request.encoding,
                self._thresholds.corpus,
                chain.bad,
                chain.tallies(),
            )
            # The entry must not vouch for an output of the input's old content.
            target.unlink(missing_ok=True)
            self._manifest.note(entry)
        if chain.bad:
            warn(f"skipped {counted(chain.bad, 'bad line')} of {file.path}. The first: {chain.first_bad}")
        return entry
