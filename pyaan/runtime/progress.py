"""A progress bar that costs nothing unless the work turns out to be slow."""

import sys
import time
from importlib.util import find_spec
from typing import Any

from pyaan.runtime import distributed

_DELAY_SECONDS = 0.5


def _shown(enabled: bool | None) -> bool:
    if enabled is None:
        enabled = sys.stderr is not None and sys.stderr.isatty()
    return enabled and distributed.is_main()


def announce(outcome: str, enabled: bool | None) -> None:
    """Tells whoever watches the bars how the work ended."""
    if _shown(enabled):
        print(outcome, file=sys.stderr)


class Progress:
    """Shows rate and time left on stderr. `enabled=None` means only on a terminal."""

    def __init__(self, description: str, total: float | None, enabled: bool | None, unit: str = "it") -> None:
        self._enabled = _shown(enabled)
        self._options = {"desc": description, "total": total, "unit": unit}
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def clear(self) -> None:
        """Makes room for a message, until the next update."""
        if self._bar is not None:
            self._bar.clear()

    def update(self, done: float, **figures: float) -> None:
        """Reports how much is done in all, with figures such as `loss=` to show beside the bar."""
        if self._bar is None:
            if not self._enabled or time.monotonic() - self._started < _DELAY_SECONDS:
                return
            if not find_spec("tqdm"):  # The small install lacks it.
                self._enabled = False
                return
            from tqdm import tqdm

            self._bar = tqdm(initial=done, unit_scale=True, leave=False, dynamic_ncols=True, **self._options)
        if figures:
            self._bar.set_postfix(figures, refresh=False)
        self._bar.update(done - self._bar.n)
