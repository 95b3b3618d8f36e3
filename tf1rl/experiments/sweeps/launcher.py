"""A process that loads TensorFlow once, and starts a new process for each member.

It never opens a session and never runs a user's code. So it is safe to fork, and no run can affect the next.
"""

import contextlib
import dataclasses
import importlib
import multiprocessing
import multiprocessing.connection
import shutil
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from tf1rl.experiments.sweeps.events import Ended, Event, Printed
from tf1rl.experiments.sweeps.folder_copies import Parcel, Receiver
from tf1rl.experiments.sweeps.run_process import OUTPUT_FILE, SECONDS_TO_SAVE, kill_with_leftovers, train_member
from tf1rl.experiments.sweeps.sweep_run import Member
from tf1rl.system.files import absolute, shown
from tf1rl.system.startup import import_tensorflow
from tf1rl.workers.env_workers import Process

SECONDS_BETWEEN_POLLS = 0.2
_COPY = "run"
_SECONDS_TO_EXIT = 5
_MOST_OUTPUT_AT_ONCE = 1 << 20
_FROM_OUTSIDE = ("SIGKILL", "SIGTERM", "SIGINT", "SIGHUP")


class Launcher:
    """A host for ``envs.workers.Process``. Each request is a method's name and its arguments."""

    def __init__(self) -> None:
        self._children: dict[int, _Child] = {}
        self._scratch: dict[int, Path] = {}  # of members that have yet to start

    def answer(self, requests: list[tuple[Any, ...]]) -> list[tuple[int, Event]]:
        """Do what is asked, wait a moment for news, and return it with the number of the member that it is about."""
        for method, *arguments in requests:
            getattr(self, method)(*arguments)
        sources = [source for child in self._children.values() for source in child.sources]
        multiprocessing.connection.wait(sources, SECONDS_BETWEEN_POLLS)
        events = [(number, event) for number, child in self._children.items() for event in child.news()]
        self._children = {number: child for number, child in self._children.items() if not child.is_gone}
        return events

    def load(self) -> None:
        import_tensorflow()
        for module in ("algos", "matplotlib.figure", "matplotlib.backends.backend_agg"):
            importlib.import_module(module)

    def start(self, number: int, member: Member, cores: int, copy: Path | None = None) -> None:
        self.load()
        self._children[number] = _Child(member, cores, copy, self._scratch.pop(number) if copy else _new_scratch())

    def take(self, number: int, parcel: Parcel) -> None:
        """Receive a part of a member's folder, for ``start_copy``."""
        if number not in self._scratch:
            self._scratch[number] = _new_scratch()
            self._receiver = Receiver(self._scratch[number] / _COPY)
        self._receiver.take(parcel)

    def start_copy(self, number: int, member: Member, cores: int) -> None:
        self.start(number, member, cores, self._scratch[number] / _COPY)

    def stop(self) -> None:
        for child in self._children.values():
            child.stop()

    def kill(self) -> None:
        for child in self._children.values():
            child.kill()

    def close(self) -> None:
        self.stop()
        deadline = time.monotonic() + SECONDS_TO_SAVE
        while self._children:
            self.answer([("kill",)] if time.monotonic() > deadline else [])
        for scratch in self._scratch.values():
            shutil.rmtree(scratch, ignore_errors=True)


class Relay:
    """The way to a launcher, which it starts on first use. It is also a host, since Ray's own workers cannot fork."""

    def __init__(self) -> None:
        self._launcher: Process | None = None
        self._is_loading = False

    def load_ahead(self) -> None:
        """Let the launcher load TensorFlow while this process does."""
        self._launcher, self._is_loading = Process(Launcher()), True
        self._launcher.send([("load",)])

    def answer(self, requests: list[tuple[Any, ...]]) -> list[tuple[int, Event]]:
        self._launcher = self._launcher or Process(Launcher())
        if self._is_loading:
            self._launcher.receive()
            self._is_loading = False
        self._launcher.send(requests)
        return self._launcher.receive()

    def close(self) -> None:
        if self._launcher is not None:
            self._launcher.send([("kill",)])
            self._launcher.close(patiently=not self._is_loading)
            self._launcher, self._is_loading = None, False


class _Child:
    def __init__(self, member: Member, cores: int, copy: Path | None, scratch: Path) -> None:
        self._home, self._copy, self._scratch = member.folder, copy, scratch
        member = dataclasses.replace(member, folder=copy or member.folder)
        # On macOS the system's own libraries do not survive a fork, and Windows has none.
        context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        self._output = (scratch / OUTPUT_FILE).open("w+b", buffering=0)
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=train_member, args=(member, cores, copy is not None, theirs, scratch))
        self._process.start()
        theirs.close()
        self._unfinished_line = b""
        self._ending: Ended | None = None
        self._exit_by = float("inf")
        self.sources = [self._connection]
        self.is_gone = False

    def news(self) -> list[Event]:
        if time.monotonic() > self._exit_by:  # a thread that an environment left behind keeps it alive
            self.kill()
        status = self._process.exitcode  # first, so that nothing that it said before its end is missed
        events = self._messages(to_the_end=status is not None) + self._printed(to_the_end=status is not None)
        if status is None:
            return events
        kill_with_leftovers(self._process.pid)
        for resource in (self._process, self._connection, self._output):
            resource.close()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.is_gone = True
        return [*events, self._ending or _ending_of(status)]

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.send("stop")

    def kill(self) -> None:
        self._process.kill()

    def _messages(self, to_the_end: bool) -> list[Event]:
        events: list[Event] = []
        try:
            while self._connection.poll() and (to_the_end or not (events and isinstance(events[-1], Parcel))):
                if isinstance(event := self._connection.recv(), Ended):
                    self._ending = dataclasses.replace(event, error=event.error and self._as_at_home(event.error))
                    self._exit_by = time.monotonic() + _SECONDS_TO_EXIT
                else:
                    events.append(event)
        except (EOFError, OSError):
            self.sources = [self._process.sentinel]
        return events

    def _printed(self, to_the_end: bool) -> list[Event]:
        text = self._unfinished_line + self._output.read(-1 if to_the_end else _MOST_OUTPUT_AT_ONCE)
        end = len(text) if to_the_end or len(text) > _MOST_OUTPUT_AT_ONCE else text.rfind(b"\n") + 1
        self._unfinished_line = text[end:]
        return [Printed(self._as_at_home(text[:end].decode(errors="replace")))] if end else []

    def _as_at_home(self, text: str) -> str:
        return text if self._copy is None else text.replace(shown(self._copy), str(self._home))


def _new_scratch() -> Path:
    return absolute(tempfile.mkdtemp(prefix="tf1rl-"))


def _ending_of(status: int) -> Ended:
    """For a process that gave no word. A run that has saved on a signal exits with 128 and its number."""
    names = {number.value: number.name for number in signal.Signals}
    if name := names.get(-status) or names.get(status - 128):
        return Ended(f"Its process was ended by {name}.", was_killed=name in _FROM_OUTSIDE)
    return Ended(f"Its process exited early, with status {status}.")
