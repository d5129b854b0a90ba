"""The CPUs, memory and disk that this process may really use, containers included."""

import functools
import math
import os
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

from pyaan.errors import SettingsError
from pyaan.runtime.messages import warn

CGROUPS, PROCESS = Path("/sys/fs/cgroup"), Path("/proc/self")
_FORKED_WITHOUT_EXEC = 0x40  # among Linux's flags of a process


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _own_cgroups(controller: str) -> Iterator[Path]:
    """This process's control groups, of both versions, and their ancestors: a limit on any applies."""
    for line in _read(PROCESS / "cgroup"):
        _, controllers, own = (*line.split(":", 2), "", "")[:3]
        if own.startswith("/") and (not controllers or controller in controllers.split(",")):
            root = CGROUPS / controller if controllers else CGROUPS
            yield from (root / folder for folder in (Path(own[1:]), *Path(own[1:]).parents))


@functools.cache
def _cpu_quota() -> float:
    names = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
    limits = ([word for name in names for word in _read(group / name)] for group in _own_cgroups("cpu"))
    quotas = (int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdigit())
    return min(quotas, default=math.inf)


def usable_cpus() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(allowed, _cpu_quota())))


def thread_count(requested: int | None) -> int:
    """All usable CPUs for None or 0, and never more: further threads would only wait for each other."""
    return min(requested or usable_cpus(), usable_cpus())


def _note_fork() -> None:
    global _inherits_torch
    _inherits_torch = "torch" in sys.modules


def _is_forked() -> bool:
    fields = " ".join(_read(PROCESS / "stat")).rpartition(")")[2].split()
    return bool(fields and int(fields[6]) & _FORKED_WITHOUT_EXEC)


# A fork may have come before this import.
_inherits_torch = "torch" in sys.modules and _is_forked()
os.register_at_fork(after_in_child=_note_fork)


def torch_thread_count(wanted: int) -> int:
    """A forked child would wait for ever for the OpenMP threads that torch started in its parent."""
    if wanted > 1 and _inherits_torch:
        warn(
            "this process was forked from one that had loaded torch, so torch gets one thread. For more, use "
            "multiprocessing's 'spawn'; threads=1 silences this"
        )
        return 1
    return wanted


@functools.cache
def _memory_quota() -> int:
    # Above memory.high a process is not killed, but it is slowed to a crawl.
    names = ("memory.max", "memory.high", "memory.limit_in_bytes")
    limits = (word for group in _own_cgroups("memory") for name in names for word in _read(group / name))
    return min(
        [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), *map(int, filter(str.isdigit, limits))]
    )


def usable_memory() -> int:
    limits = [resource.getrlimit(resource.RLIMIT_DATA)[0], resource.getrlimit(resource.RLIMIT_AS)[0]]
    if (
        limits[1] != resource.RLIM_INFINITY
    ):  # `ulimit -v` also counts libraries, of which torch maps gigabytes.
        mapped = sum(map(int, _read(PROCESS / "statm")[:1])) * os.sysconf("SC_PAGE_SIZE")
        limits[1] = max(limits[1] - mapped, 0)
    return min([_memory_quota(), *(limit for limit in limits if limit != resource.RLIM_INFINITY)])


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuses up front what would otherwise get the process killed."""
    if size > 0.8 * usable_memory():
        raise SettingsError(
            f"{what} needs {size / 1e9:,.2f} GB, and this process may use {usable_memory() / 1e9:,.2f} GB: {remedy}"
        )


def spill() -> tuple[int, str]:
    """How many bytes of an encoded corpus stay in memory, and the folder that caches larger ones."""
    # /tmp is often held in memory, which would defeat the purpose.
    size = min(usable_memory() // 16, 512 << 20)
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return size, "/var/tmp"
    import tempfile  # which takes as long as reading a small file

    return size, tempfile.gettempdir()
