"""The CPUs, memory and disk that this process may really use, containers included."""

import functools
import math
import os
import resource
import tempfile
from collections.abc import Iterator
from pathlib import Path

from pyaan.errors import SettingsError

CGROUPS = Path("/sys/fs/cgroup")


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _own_cgroups() -> Iterator[Path]:
    """This process's control group and its ancestors: a limit on any of them applies."""
    own = next((line[4:] for line in _read(Path("/proc/self/cgroup")) if line.startswith("0::/")), "")
    return (CGROUPS / folder for folder in (Path(own), *Path(own).parents))


@functools.cache
def _cpu_quota() -> float:
    limits = [_read(group / "cpu.max") for group in _own_cgroups()]
    limits.append(_read(CGROUPS / "cpu/cpu.cfs_quota_us") + _read(CGROUPS / "cpu/cpu.cfs_period_us"))
    quotas = (int(limit[0]) / int(limit[1]) for limit in limits if len(limit) == 2 and limit[0].isdigit())
    return min(quotas, default=math.inf)


def usable_cpus() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, math.ceil(min(allowed, _cpu_quota())))


def thread_count(requested: int | None) -> int:
    """All usable CPUs for None or 0, and never more: further threads would only wait for each other."""
    return min(requested or usable_cpus(), usable_cpus())


@functools.cache
def usable_memory() -> int:
    limits = [_read(group / "memory.max") for group in _own_cgroups()]
    limits.append(_read(CGROUPS / "memory/memory.limit_in_bytes"))
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    rlimit = resource.getrlimit(resource.RLIMIT_DATA)[0]
    return min(
        [
            physical,
            physical if rlimit == resource.RLIM_INFINITY else rlimit,
            *(int(limit[0]) for limit in limits if limit and limit[0].isdigit()),
        ]
    )


def require_memory(size: float, what: str, remedy: str) -> None:
    """Refuses up front what would otherwise get the process killed."""
    if size > 0.8 * usable_memory():
        raise SettingsError(
            f"{what} needs {size / 1e9:,.1f} GB, and this process may use {usable_memory() / 1e9:,.1f} GB: {remedy}"
        )


def spill() -> tuple[int, str]:
    """How many bytes of an encoded corpus stay in memory, and the folder that caches larger ones."""
    # /tmp is often held in memory, which would defeat the purpose.
    on_disk = "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK)
    return min(usable_memory() // 16, 512 << 20), "/var/tmp" if on_disk else tempfile.gettempdir()
