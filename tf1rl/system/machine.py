"""The machine's cores and memory. What cannot fit is refused at the start, rather than killed hours later."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil

from tf1rl.errors import Error

_CONTROL_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")

_share_of_cores: int | None = None


def usable_cores() -> int:
    """All cores, or the share that a container, a cluster job or a run in a sweep has been given."""
    import joblib  # only now, as it takes a tenth of a second

    return min(joblib.cpu_count(), _share_of_cores or sys.maxsize)


def limit_cores(count: int) -> None:
    global _share_of_cores
    _share_of_cores = count


def require_memory(size: int, what: str, remedy: str) -> None:
    if size > (limit := memory_limit()):
        raise Error(f"{what} needs {in_units(size)}, but there is only {in_units(limit)} of memory. {remedy}")
    for flag, room in _room_under_ulimits():
        if size > room:
            raise Error(f"{what} needs {in_units(size)}, but `ulimit {flag}` leaves only {in_units(room)}. {remedy}")


def memory_limit() -> int:
    """The machine's memory, or the smaller share that a container or a cluster job has been given."""
    limits = [psutil.virtual_memory().total]
    with contextlib.suppress(OSError):  # only Linux has control groups
        for line in _OWN_GROUPS.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"  # version 1 names controllers, and 2 none
            for folder in (own := Path(group.lstrip("/")), *own.parents):  # a container sees its own as the root
                with contextlib.suppress(OSError, ValueError):
                    limits.append(int((_CONTROL_GROUPS / controllers / folder / name).read_text()))
    return int(min(limits))


def _room_under_ulimits() -> Iterator[tuple[str, int]]:
    """They count what this process has reserved already, which with TensorFlow is gigabytes."""
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for flag, kind, taken in (("-v", psutil.RLIMIT_AS, used.vms), ("-d", psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield flag, max(limit - taken, 0)


def in_units(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
