"""One reading of many shards, on threads. A shard that fails is logged as an error, and the others go on."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from queue import Empty, SimpleQueue
from typing import TypeVar

from pyaan.errors import DataError
from pyaan.filtering.chain import Chain
from pyaan.filtering.inputs import InputFile
from pyaan.runtime.progress import Progress

Result = TypeVar("Result")

logger = logging.getLogger(__name__)


def read_shards(
    title: str,
    files: list[InputFile],
    threads: int,
    new_chain: Callable[[InputFile, threading.Event], Chain],
    work: Callable[[InputFile, Chain], Result],
) -> dict[InputFile, Result]:
    """The results of those that did not fail."""
    sizes, stop = {file: os.path.getsize(file.path) for file in files}, threading.Event()
    running: dict[InputFile, Chain] = {}

    def run(file: InputFile) -> Result:
        running[file] = new_chain(file, stop)
        return work(file, running[file])

    ended: SimpleQueue[Future[Result]] = SimpleQueue()
    pool, results, done_bytes = ThreadPoolExecutor(threads), {}, 0
    try:
        with Progress(title, sum(sizes.values()), None, "B") as bar:
            # The largest first, so that no thread is left with one at the end.
            jobs = {pool.submit(run, file): file for file in sorted(files, key=lambda file: -sizes[file])}
            for job in jobs:
                job.add_done_callback(ended.put)
            while jobs:
                bar.update(done_bytes + sum(chain.bytes_read for chain in list(running.values())))
                try:
                    file = jobs.pop(job := ended.get(timeout=0.2))
                except Empty:
                    continue
                done_bytes += sizes[file]
                running.pop(file, None)
                try:
                    results[file] = job.result()
                except (DataError, OSError) as error:
                    bar.clear()
                    logger.error("error: %s", error)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    return results
