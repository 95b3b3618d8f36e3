"""Environments that start processes of their own, and note each in a folder."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import subprocess
import time
from pathlib import Path

import psutil
from toy_envs import Constant

FORK = multiprocessing.get_context("fork") if os.name == "posix" else None


class Simulated(Constant):
    """Starts a process of each kind, which ``close`` ends if it is ``tidy``. ``fault`` happens at the third step."""

    def __init__(self, notes, kinds=("program", "fork"), fault=None, tidy=True):
        super().__init__()
        self.notes, self.kinds, self.fault, self.tidy = Path(notes), kinds, fault, tidy
        self.children, self.total = [], 0

    def reset(self, **keywords):
        if not self.children:
            self.children = [_STARTERS[kind]() for kind in self.kinds]
            for pid in [child.pid for child in self.children]:
                (self.notes / f"{pid}.pid").touch()
        return super().reset(**keywords)

    def step(self, action):
        self.total += 1
        if self.fault and self.total == 3:
            (self.notes / f"{os.getpid()}.pid").touch()
            (self.notes / "fault").touch()
            _FAULTS[self.fault]()
        return super().step(action)

    def close(self):
        for child in self.children if self.tidy else ():
            child.terminate()
            child.wait() if isinstance(child, subprocess.Popen) else child.join()
        if self.children:
            (self.notes / "closed").touch()


class SignalledChildren:
    """A worker's server that answers with the exit statuses of children that it has signalled."""

    def answer(self, requests):
        interrupted, terminated, fork = (_STARTERS[kind]() for kind in ("program", "program", "fork"))
        interrupted.send_signal(signal.SIGINT)
        terminated.terminate()
        fork.terminate()
        time.sleep(1)
        return [interrupted.poll(), terminated.poll(), fork.exitcode]

    def close(self):
        pass


def noted(notes):
    return sorted(int(path.stem) for path in Path(notes).glob("*.pid"))


def left_running(notes, seconds=0):
    """The noted processes that have not ended within that time. They are killed."""
    assert noted(notes)
    deadline = time.monotonic() + seconds
    while (running := [pid for pid in noted(notes) if _runs(pid)]) and time.monotonic() < deadline:
        time.sleep(0.02)
    for pid in running:
        psutil.Process(pid).kill()
    return running


def _runs(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def _forked():
    (child := FORK.Process(target=time.sleep, args=[100])).start()
    return child


_STARTERS = {
    "program": lambda: subprocess.Popen(["sleep", "100"]),
    "fork": _forked,
    "own session": lambda: subprocess.Popen(["sleep", "100"], start_new_session=True),
    "deaf": lambda: subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 100"]),
    "reader": lambda: subprocess.Popen(["cat"]),
}
_FAULTS = {
    "crash": lambda: os._exit(3),
    "late crash": lambda: (time.sleep(2), os._exit(3)),
    "hang": lambda: time.sleep(100),
    "hang in C": lambda: ctypes.PyDLL(None).sleep(100),  # which keeps every other thread of Python from running
}
