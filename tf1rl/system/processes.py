"""Ending a process with all that it has started, whoever dies first."""

import atexit
import contextlib
import os
import subprocess
import sys
import time
import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import psutil

from tf1rl.system import signals

SECONDS_TO_CLOSE = 5
"""How long an environment, or a program that it has started, may take to end."""
_SECONDS_BETWEEN_CHECKS, _SECONDS_TO_DIE = 0.1, 2
_SHARE_FOR_SCANS = 0.005  # of a core. A scan reads about every process on the machine

Pipe = TypeVar("Pipe")

_kept_from_forks: "weakref.WeakSet[Any]" = weakref.WeakSet()


class ProcessTree:
    """A process and its descendants. An orphan stays a member if an earlier scan has seen it.

    With ``is_leader``, so does any process in the group or the session that ``pid`` has made for itself.
    """

    def __init__(self, pid: int, is_leader: bool, spared: Iterable[psutil.Process] = ()) -> None:
        self._leader = pid if is_leader and sys.platform != "win32" else None
        self._members, self._spared = _found([pid]), set(spared)
        self._made_at = self._next_scan = time.monotonic()

    def scan_if_due(self) -> None:
        if time.monotonic() >= self._next_scan:
            self.scan()

    def scan(self) -> set[psutil.Process]:
        """The members that are alive."""
        began = time.thread_time()
        led = _found(filter(self._is_led, psutil.pids())) if self._leader else set()
        self._members = _with_descendants(self._members | led) - _with_descendants(self._spared)
        now, cheap_pause = time.monotonic(), (time.thread_time() - began) / _SHARE_FOR_SCANS
        # More often at first, which is when most simulators start.
        self._next_scan = now + min(cheap_pause, (now - self._made_at) / 4)
        return self._members

    def end(self, seconds: float) -> None:
        """Return when no member is left. Those that take more than ``seconds`` are killed.

        A member gets SIGTERM only once its parent is gone, so that a run can still save and close its simulators.
        """
        deadline, asked = time.monotonic() + seconds, set[psutil.Process]()
        while (members := self.scan()) and time.monotonic() < deadline + _SECONDS_TO_DIE:
            if time.monotonic() >= deadline:
                _each(psutil.Process.kill, members)
            elif sys.platform != "win32":  # where terminate is another name for kill
                _each(psutil.Process.terminate, (topmost := _topmost(members)) - asked)
                asked |= topmost
            time.sleep(_SECONDS_BETWEEN_CHECKS)

    def _is_led(self, pid: int) -> bool:
        try:
            return self._leader in (os.getpgid(pid), os.getsid(pid))
        except OSError:
            return False


def start_guard(
    pid: int,
    *,
    owner: int | None = None,
    is_leader: bool = False,
    seconds: float = SECONDS_TO_CLOSE,
    only_while: str | None = None,
) -> None:
    """Have the ``ProcessTree`` of ``pid`` ended once that process or its ``owner`` is dead.

    The children that it has by now are spared. All are once the file ``only_while`` has been removed.
    The guard is a process of its own. A thread would die with a ``kill -9``, and never run beside C code that hangs.
    """
    command = python_command(_guard, pid, owner, is_leader, seconds, only_while)
    command.insert(1, "-S")  # twice as quick, and under `tf1rl run` it has no use for the old names
    guard = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, start_new_session=True)
    assert guard.stdout is not None
    with guard.stdout:
        guard.stdout.readline()
    if sys.platform != "win32":
        guard.wait()


def guard_this_process() -> None:
    """Whatever it starts from now on ends with it."""
    import multiprocessing.util  # whose own exit handler waits for ever for a child that was left running

    @atexit.register  # the later one runs first
    def terminate_children() -> None:
        for child in multiprocessing.active_children():
            child.terminate()

    start_guard(os.getpid())


def python_command(function: Callable[..., None], *arguments: str | float | None) -> list[str]:
    """A new Python that calls the function. Unlike ``multiprocessing``, it does not import the main script again."""
    call = f"from {function.__module__} import {function.__name__} as main; main(*{arguments!r})"
    path = [*map(str, sys.path), str(Path(__file__).parents[2])]  # an editable install is not on it
    return [sys.executable, "-c", f"import sys; sys.path[:] = {path!r}; {call}"]


def kept_from_forks(pipe: Pipe) -> Pipe:
    """The other end then sees this process close it or die, although an environment has forked meanwhile."""
    _kept_from_forks.add(pipe)
    return pipe


def _guard(pid: int, owner: int | None, is_leader: bool, seconds: float, only_while: str | None) -> None:
    if sys.platform != "win32" and os.fork():
        os._exit(0)  # An environment may wait for all children of its process, or end them. This is none of them now.
    with signals.left_to_others():
        guarded = _found([pid])
        watched = guarded | _found([owner or pid])
        tree = ProcessTree(pid, is_leader, spared=_with_descendants(guarded) - guarded | {psutil.Process()})
        with contextlib.suppress(OSError):
            os.write(1, b"\n")
        while len(_alive(watched)) == len({pid, owner or pid}):
            tree.scan_if_due()
            time.sleep(_SECONDS_BETWEEN_CHECKS)
        with contextlib.suppress(FileNotFoundError):
            if only_while is not None:
                os.remove(only_while)
            tree.end(seconds)


def _each(function: Callable[[Any], Any], items: Iterable[Any]) -> dict[Any, Any]:
    """The result for each process that has not ended meanwhile, and is not out of this user's reach."""
    results = {}
    for item in items:
        with contextlib.suppress(psutil.Error):
            results[item] = function(item)
    return results


def _found(pids: Iterable[int]) -> set[psutil.Process]:
    return set(_each(psutil.Process, pids).values())


def _alive(processes: Iterable[psutil.Process]) -> set[psutil.Process]:
    states = _each(lambda process: process.is_running() and process.status() != psutil.STATUS_ZOMBIE, processes)
    return {process for process, is_alive in states.items() if is_alive}


def _topmost(processes: set[psutil.Process]) -> set[psutil.Process]:
    pids = {process.pid for process in processes}
    return {process for process, parent in _each(psutil.Process.ppid, processes).items() if parent not in pids}


def _with_descendants(processes: set[psutil.Process]) -> set[psutil.Process]:
    descendants = _each(lambda process: process.children(recursive=True), _topmost(_alive(processes)))
    return _alive(processes.union(*descendants.values()))


def _drop_pipes() -> None:
    with open(os.devnull, "r+b", buffering=0) as nothing:
        for pipe in _kept_from_forks:
            if not pipe.closed:  # Its number stays taken, since the object will close it some day.
                os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_drop_pipes)
