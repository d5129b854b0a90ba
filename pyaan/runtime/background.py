"""Short native calls that run while this thread does something else."""

import threading
from collections.abc import Callable


class Background:
    """One call at a time, in order. Its error is raised by the next `start`, or at the end of the block.

    Ctrl-C waits for the running call. There is no pool, whose import would show in the time of a small training.
    """

    def __init__(self, threads: int) -> None:
        """With only one of `threads`, each call is made at once."""
        self._overlaps = threads > 1
        self._thread: threading.Thread | None = None
        self._errors: list[BaseException] = []

    def __enter__(self) -> "Background":
        return self

    def __exit__(self, *_: object) -> None:
        self._wait()

    def start(self, call: Callable[[], object]) -> None:
        def guarded() -> None:
            try:
                call()
            except BaseException as error:
                self._errors.append(error)

        self._wait()
        if self._overlaps:
            self._thread = threading.Thread(target=guarded)
            self._thread.start()
        else:
            call()

    def _wait(self) -> None:
        if self._thread:
            self._thread.join()
        if self._errors:
            raise self._errors.pop()
