"""The machine's cores and memory. What cannot fit is refused at the start, rather than killed hours later."""

import contextlib
import os
from pathlib import Path

import psutil

from tf1rl.errors import Error

_share_of_cores: int | None = None


def usable_cores() -> int:
    """All cores, or the share that a cluster job or a run in a sweep has been given."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, _share_of_cores or cores)


def limit_cores(count: int) -> None:
    global _share_of_cores
    _share_of_cores = count


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > (limit := memory_limit()):
        raise Error(f"{what} needs {in_units(size)}, but there is only {in_units(limit)} of memory. {remedy}")


def memory_limit() -> int:
    """The machine's memory, or the smaller share that a container or a cluster job has been given."""
    limits = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError):  # only Linux has control groups
        group = Path(Path("/proc/self/cgroup").read_text().strip().rpartition(":/")[2])
        for folder in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                limits.append(int(Path("/sys/fs/cgroup", folder, "memory.max").read_text()))
    return int(min(limits))


def in_units(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
