"""All the shards of a corpus: which are still to do, and the threads that do them."""

import logging
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty, SimpleQueue

from pyaan.data.request import Request
from pyaan.errors import FileError, PyaanError
from pyaan.filtering.inputs import InputFile
from pyaan.filtering.manifest import Entry, Manifest, fingerprint, noted_outputs
from pyaan.filtering.score_filter import Rule, ScoreFilter
from pyaan.filtering.shard import filter_shard
from pyaan.runtime.atomic import InputFiles, atomic_write, remove_leftovers
from pyaan.runtime.machine import thread_count
from pyaan.runtime.messages import counted, warn
from pyaan.runtime.progress import Progress

logger = logging.getLogger(__name__)


@dataclass
class Outcome:
    earlier: list[Entry] = field(default_factory=list)
    written: list[Entry] = field(default_factory=list)
    failed: int = 0


def without_own_outputs(files: list[InputFile], folder: Path) -> list[InputFile]:
    """A folder or pattern that takes in the output folder finds them on a second run."""
    outputs = {os.path.realpath(folder / relative) for relative in noted_outputs(folder)}
    others = [file for file in files if os.path.realpath(file.path) not in outputs]
    return others or files


def check_paths(files: list[InputFile], folder: Path, inputs: InputFiles) -> None:
    """Before anything is made."""
    for file in files:
        if not os.path.isfile(file.path) or file.path == "-":
            raise FileError(
                f"cannot filter {file.path}: each input must be a file, whose name its output takes"
            )
        if os.pardir in Path(file.relative).parts:
            raise FileError(f"the output of {file.path} would lie outside {folder}: use no '..' after a '*'")
        inputs.refuse(folder / file.relative)


def filter_corpus(
    files: list[InputFile], folder: Path, manifest: Manifest, request: Request, rule: Rule, inputs: InputFiles
) -> Outcome:
    """A shard that fails is logged as an error, and the others go on."""
    outcome, waiting = Outcome(), []
    for file in files:
        if entry := _finished(file, folder, manifest, request.encoding):
            outcome.earlier.append(entry)
        else:
            waiting.append(file)
    remove_leftovers(folder / file.relative for file in waiting)
    sizes = {file: os.path.getsize(file.path) for file in waiting}
    threads, stop = thread_count(rule.model.threads), threading.Event()
    rule.model.threads = max(threads // max(len(waiting), 1), 1)
    running: dict[InputFile, ScoreFilter] = {}

    def run(file: InputFile) -> Entry:
        score_filter = running[file] = ScoreFilter(rule, stop)
        target, stamp = folder / file.relative, fingerprint(file.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target, inputs) as output:
            filter_shard(file.path, output, request, score_filter)
            source = os.path.abspath(file.path)
            entry = Entry(
                file.relative,
                source,
                stamp,
                request.encoding,
                score_filter.read,
                score_filter.kept,
                score_filter.bad,
            )
            # The entry must not vouch for an output of the input's old content.
            target.unlink(missing_ok=True)
            manifest.note(entry)
        if score_filter.bad:
            warn(
                f"skipped {counted(score_filter.bad, 'bad line')} of {file.path}. The first: {score_filter.first_bad}"
            )
        return entry

    ended: SimpleQueue[Future[Entry]] = SimpleQueue()
    pool, done_bytes = ThreadPoolExecutor(threads), 0
    try:
        with Progress("filtering", sum(sizes.values()), None, "B") as bar:
            # The largest first, so that no thread is left with one at the end.
            jobs = {pool.submit(run, file): file for file in sorted(waiting, key=lambda file: -sizes[file])}
            for job in jobs:
                job.add_done_callback(ended.put)
            while jobs:
                bar.update(
                    done_bytes + sum(score_filter.bytes_read for score_filter in list(running.values()))
                )
                try:
                    file = jobs.pop(job := ended.get(timeout=0.2))
                except Empty:
                    continue
                done_bytes += sizes[file]
                del running[file]
                try:
                    outcome.written.append(job.result())
                except (PyaanError, OSError) as error:
                    outcome.failed += 1
                    bar.clear()
                    logger.error("error: %s", error)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return outcome


def _finished(file: InputFile, folder: Path, manifest: Manifest, encoding: str | None) -> Entry | None:
    """Raises rather than replace a file that is not this input's own earlier output."""
    entry, target = manifest.done.get(file.relative), folder / file.relative
    if entry and entry.fingerprint == fingerprint(file.path):
        # One that needed no encoding stays when another shard is retried with one.
        return entry if entry.encoding == encoding or not (entry.encoding or entry.bad) else None
    if entry and entry.source != os.path.abspath(file.path):
        raise FileError(f"{target} was made from {entry.source}, not from {file.path}: give another folder")
    if not entry and target.exists():
        raise FileError(
            f"{target} is already there, and not from 'pyaan filter': remove it, or give another folder"
        )
    return None
