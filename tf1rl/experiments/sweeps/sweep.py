"""Bringing every member of a sweep to its end."""

import contextlib
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.errors import Error, FolderInUse, notify
from tf1rl.experiments.sweeps.events import Ended, Event, Printed, Stepped
from tf1rl.experiments.sweeps.launcher import Relay
from tf1rl.experiments.sweeps.pools import LocalPool, Pool
from tf1rl.experiments.sweeps.ray_pool import RayPool
from tf1rl.experiments.sweeps.run_progress import Standing, checked_settings
from tf1rl.experiments.sweeps.sweep_run import Member, Outcome
from tf1rl.run_folder.folder import RunFolder, is_in_use
from tf1rl.system.files import absolute, shown
from tf1rl.system.settings import read_count
from tf1rl.training.interrupts import HeldSignals
from tf1rl.training.progress import ProgressDisplay

MOST_JOBS = 1024
_MOST_KILLS_IN_A_ROW = 3
_SECONDS_BETWEEN_KNOCKS = 1.0


def run_members(
    members: Sequence[Member],
    *,
    jobs: int | str | None = None,
    ray: str | None = None,
    index: int | str | None = None,
    quiet: bool = False,
    fresh: bool = False,
    relay: Relay | None = None,
) -> list[Outcome]:
    """Train the members that are not finished, and return an outcome for each, or only for the one at ``index``.

    A mistake is raised before anything starts, and a run that fails has an outcome with an ``error``. Ctrl-C and
    SIGTERM let every run save, and then take effect. ``relay`` may be one that is already loading.
    """
    jobs = None if jobs is None else read_count("jobs", jobs, 1, MOST_JOBS)
    if index is not None:
        if (index := read_count("index", index, 0)) >= len(members):
            raise Error(
                f"There is no run {index:,}: this sweep has {len(members):,}, so index 0 to {len(members) - 1}."
            )
        members = [members[index]]
    entries = [_Entry(*pair) for pair in zip(members, checked_settings(members, fresh), strict=True)]
    with contextlib.closing(_pool(entries, jobs, ray, fresh, relay)) as pool:
        for entry in entries if fresh else ():
            (folder := RunFolder(entry.folder, fresh=True)).claim(lambda: None)
            folder.release()
            entry.look()
        _Sweep(entries, pool, quiet).run()
    return [Outcome(entry.member, entry.standing.steps, entry.standing.recent_return, entry.error) for entry in entries]


def _pool(entries: Sequence["_Entry"], jobs: int | None, ray: str | None, fresh: bool, relay: Relay | None) -> Pool:
    unfinished = [entry for entry in entries if fresh or not entry.look().is_finished]
    if ray is None or not unfinished:
        return LocalPool(jobs, len(unfinished), relay)
    # As given, not as a resumed run has recorded them, or a cluster that began a sweep might not fit its rest.
    given = [entry.member.settings.get(name) for entry in unfinished for name in ("threads", "env_workers")]
    cpus = max(int(count or 1) for count in given)
    return RayPool(ray, [entry.member for entry in unfinished], jobs, cpus)


@dataclass
class _Entry:
    member: Member
    settings: Any
    standing: Standing = Standing()
    error: str | None = None
    kills: int = 0
    not_before: float = 0.0
    is_awaited: bool = False

    @property
    def folder(self) -> Path:
        return absolute(self.member.folder)

    def look(self) -> Standing:
        self.standing = Standing.of(self.folder, self.settings)
        return self.standing


class _Sweep:
    def __init__(self, entries: Sequence[_Entry], pool: Pool, quiet: bool) -> None:
        self._entries, self._pool, self._quiet = entries, pool, quiet
        self._waiting = deque(number for number, entry in enumerate(entries) if not entry.standing.is_finished)
        self._running: set[int] = set()
        self._finished, self._failed = len(entries) - len(self._waiting), 0
        self._steps = [min(entry.standing.steps, entry.settings.steps) for entry in entries]
        self._is_stopping = False

    def run(self) -> None:
        total = len(self._entries)
        if not self._waiting:
            self._say("nothing left to do: every run is finished. Ask for more steps or seeds to extend the sweep.")
            return
        self._say(f"training {len(self._waiting):,} of {total:,} run{'s' * (total > 1)}.")
        all_steps = sum(entry.settings.steps for entry in self._entries)
        with HeldSignals() as signals, ProgressDisplay(sum(self._steps), all_steps, self._quiet) as display:
            while self._running or (self._waiting and signals.received is None):
                if signals.received is None:
                    self._start_more()
                news = self._pool.news(0 if self._is_stopping else len(self._waiting))
                if signals.received is not None and not self._is_stopping:
                    self._is_stopping = True
                    self._pool.stop()
                for number, event in news:
                    self._hear(number, event)
                failed = f", {self._failed:,} failed" * bool(self._failed)
                display.show(sum(self._steps), None, f"{self._finished:,}/{total:,} runs{failed}")
            if signals.received is not None:
                notify(f"stopped with {self._finished:,} of {total:,} runs finished. The same command goes on.")

    def _start_more(self) -> None:
        for _ in range(len(self._waiting)):
            if not self._pool.has_room():
                return
            entry = self._entries[number := self._waiting.popleft()]
            if time.monotonic() < entry.not_before:
                self._waiting.append(number)
            elif is_in_use(entry.folder):
                self._await(number)
            elif entry.look().is_finished:  # by another sweep
                self._settle(number, None)
            else:
                try:
                    self._pool.start(number, entry.member)
                    self._running.add(number)
                except FolderInUse:
                    self._await(number)
                except Error as error:
                    self._settle(number, str(error))

    def _await(self, number: int) -> None:
        """Come back to a run that another process holds, since that process may stop before the run's end."""
        entry = self._entries[number]
        if not entry.is_awaited:
            self._say(f"{shown(entry.folder)} is in use by another process, so it comes last.")
        entry.is_awaited, entry.not_before = True, time.monotonic() + _SECONDS_BETWEEN_KNOCKS
        self._waiting.append(number)

    def _hear(self, number: int, event: Event) -> None:
        entry = self._entries[number]
        if isinstance(event, Stepped):
            self._steps[number] = min(event.steps, entry.settings.steps)
        elif isinstance(event, Printed):
            lines = (line.removeprefix("tf1rl: ").expandtabs() for line in event.text.splitlines())
            notify(f"{shown(entry.folder)}: " + "\n    ".join(lines))
        elif isinstance(event, Ended):
            self._running.remove(number)
            self._end(number, event)

    def _end(self, number: int, ending: Ended) -> None:
        entry = self._entries[number]
        steps_before, standing = entry.standing.steps, entry.look()
        entry.kills = ending.was_killed + (entry.kills if standing.steps == steps_before else 0)
        if ending.found_folder_in_use:
            self._await(number)
        elif not ending.was_killed or standing.is_finished:
            self._settle(number, None if ending.was_killed else ending.error)
        elif self._is_stopping:
            return
        elif entry.kills < _MOST_KILLS_IN_A_ROW:
            notify(f"{shown(entry.folder)}: {ending.error} It goes on from step {standing.steps:,}.")
            self._waiting.appendleft(number)
        else:
            self._settle(number, f"{ending.error} It was killed {entry.kills} times, perhaps for lack of memory.")

    def _settle(self, number: int, error: str | None) -> None:
        entry = self._entries[number]
        entry.error, self._steps[number] = error, entry.settings.steps
        if error is not None:
            self._failed += 1
            notify(f"{shown(entry.folder)} failed: {error}")
            return
        self._finished += 1
        score = "" if entry.standing.recent_return is None else f", return {entry.standing.recent_return:.1f}"
        self._say(f"finished {shown(entry.folder)}{score}.")

    def _say(self, message: str) -> None:
        if not self._quiet:
            notify(message)
