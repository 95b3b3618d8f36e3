"""Scheduling a sweep's runs until each has finished or failed."""

import contextlib
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tf1rl.errors import Error, FolderInUse, notify
from tf1rl.experiments.sweeps.events import Ended, Event, Printed, Stepped
from tf1rl.experiments.sweeps.launcher import LauncherClient
from tf1rl.experiments.sweeps.pools import LocalPool, Pool
from tf1rl.experiments.sweeps.ray_pool import RayPool
from tf1rl.experiments.sweeps.run_progress import RunProgress
from tf1rl.experiments.sweeps.sweep_run import Outcome, SweepRun
from tf1rl.experiments.sweeps.validation import checked_settings
from tf1rl.run_folder.folder import RunFolder
from tf1rl.run_folder.lock import is_in_use
from tf1rl.system.files import absolute, shown
from tf1rl.system.settings import Rules, Setting, read_count
from tf1rl.training.interrupts import HeldSignals
from tf1rl.training.progress import ProgressDisplay

MOST_JOBS = 1024
_GPUS = Setting("gpus", float, False, Rules(least=0, most=1))
_MOST_KILLS_IN_A_ROW = 3
_SECONDS_BETWEEN_LOCK_CHECKS = 1.0


def run_sweep(
    runs: Sequence[SweepRun],
    *,
    jobs: int | str | None = None,
    ray: str | None = None,
    gpus: float | str | None = None,
    index: int | str | None = None,
    quiet: bool = False,
    fresh: bool = False,
    launcher: LauncherClient | None = None,
) -> list[Outcome]:
    """Train the runs that are not finished, and return an outcome for each, or only for the one at ``index``.

    A mistake is raised before anything starts, and a run that fails has an outcome with an ``error``. Ctrl-C and
    SIGTERM let every run save, and then take effect. ``launcher`` may be one that is already loading.
    """
    jobs = None if jobs is None else read_count("jobs", jobs, 1, MOST_JOBS)
    if gpus is not None and ray is None:
        raise Error("gpus is what each run reserves on a Ray cluster. Here, CUDA_VISIBLE_DEVICES chooses the GPU.")
    gpus = float(_GPUS.read(gpus or 0))
    if index is not None:
        if (index := read_count("index", index, 0)) >= len(runs):
            raise Error(f"There is no run {index:,}: this sweep has {len(runs):,}, so index 0 to {len(runs) - 1}.")
        runs = [runs[index]]
    entries = [_Entry(*pair) for pair in zip(runs, checked_settings(runs, fresh), strict=True)]
    with contextlib.closing(_pool(entries, jobs, ray, gpus, fresh, launcher)) as pool:
        for entry in entries if fresh else ():
            (folder := RunFolder(entry.folder, fresh=True)).claim(lambda: None)
            folder.release()
            entry.read_progress()
        _Sweep(entries, pool, quiet).train()
    return [Outcome(entry.run, entry.progress.steps, entry.progress.recent_return, entry.error) for entry in entries]


def _pool(
    entries: Sequence["_Entry"],
    jobs: int | None,
    ray: str | None,
    gpus: float,
    fresh: bool,
    launcher: LauncherClient | None,
) -> Pool:
    unfinished = [entry for entry in entries if fresh or not entry.read_progress().is_finished]
    if ray is None or not unfinished:
        return LocalPool(jobs, len(unfinished), launcher)
    # As given, not as a resumed run has recorded them, or a cluster that began a sweep might not fit its rest.
    given = [entry.run.settings.get(name) for entry in unfinished for name in ("threads", "env_workers")]
    cpus = max(int(count or 1) for count in given)
    return RayPool(ray, [entry.run for entry in unfinished], jobs, cpus, gpus)


@dataclass
class _Entry:
    run: SweepRun
    settings: Any
    progress: RunProgress = RunProgress()
    error: str | None = None
    kills: int = 0
    not_before: float = 0.0
    is_deferred: bool = False

    @property
    def folder(self) -> Path:
        return absolute(self.run.folder)

    def read_progress(self) -> RunProgress:
        self.progress = RunProgress.of(self.folder, self.settings)
        return self.progress


class _Sweep:
    def __init__(self, entries: Sequence[_Entry], pool: Pool, quiet: bool) -> None:
        self._entries, self._pool, self._quiet = entries, pool, quiet
        self._waiting = deque(number for number, entry in enumerate(entries) if not entry.progress.is_finished)
        self._running: set[int] = set()
        self._finished, self._failed = len(entries) - len(self._waiting), 0
        self._steps = [min(entry.progress.steps, entry.settings.steps) for entry in entries]
        self._is_stopping = False

    def train(self) -> None:
        total = len(self._entries)
        if not self._waiting:
            self._notify("nothing left to do: every run is finished. Ask for more steps or seeds to extend the sweep.")
            return
        self._notify(f"training {len(self._waiting):,} of {total:,} run{'s' * (total > 1)}.")
        all_steps = sum(entry.settings.steps for entry in self._entries)
        with HeldSignals() as signals, ProgressDisplay(sum(self._steps), all_steps, self._quiet) as display:
            while self._running or (self._waiting and signals.received is None):
                if signals.received is None:
                    self._start_more()
                events = self._pool.poll(0 if self._is_stopping else len(self._waiting))
                if signals.received is not None and not self._is_stopping:
                    self._is_stopping = True
                    self._pool.stop()
                for number, event in events:
                    self._handle_event(number, event)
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
                self._defer(number)
            elif entry.read_progress().is_finished:  # by another sweep
                self._record_outcome(number, None)
            else:
                try:
                    self._pool.start(number, entry.run)
                    self._running.add(number)
                except FolderInUse:
                    self._defer(number)
                except Error as error:
                    self._record_outcome(number, str(error))

    def _defer(self, number: int) -> None:
        """Come back to a run that another process holds, since that process may stop before the run's end."""
        entry = self._entries[number]
        if not entry.is_deferred:
            self._notify(f"{shown(entry.folder)} is in use by another process, so it comes last.")
        entry.is_deferred, entry.not_before = True, time.monotonic() + _SECONDS_BETWEEN_LOCK_CHECKS
        self._waiting.append(number)

    def _handle_event(self, number: int, event: Event) -> None:
        entry = self._entries[number]
        if isinstance(event, Stepped):
            self._steps[number] = min(event.steps, entry.settings.steps)
        elif isinstance(event, Printed):
            lines = (line.removeprefix("tf1rl: ").expandtabs() for line in event.text.splitlines())
            notify(f"{shown(entry.folder)}: " + "\n    ".join(lines))
        elif isinstance(event, Ended):
            self._running.remove(number)
            self._handle_end(number, event)

    def _handle_end(self, number: int, ended: Ended) -> None:
        entry = self._entries[number]
        steps_before, progress = entry.progress.steps, entry.read_progress()
        entry.kills = ended.was_killed + (entry.kills if progress.steps == steps_before else 0)
        if ended.found_folder_in_use:
            self._defer(number)
        elif ended.needs_larger_worker:
            self._waiting.appendleft(number)
        elif not ended.was_killed or progress.is_finished:
            self._record_outcome(number, None if ended.was_killed else ended.error)
        elif self._is_stopping:
            return
        elif entry.kills < _MOST_KILLS_IN_A_ROW:
            notify(f"{shown(entry.folder)}: {ended.error} It goes on from step {progress.steps:,}.")
            self._waiting.appendleft(number)
        else:
            self._record_outcome(
                number, f"{ended.error} It was killed {entry.kills} times, perhaps for lack of memory."
            )

    def _record_outcome(self, number: int, error: str | None) -> None:
        entry = self._entries[number]
        entry.error, self._steps[number] = error, entry.settings.steps
        if error is not None:
            self._failed += 1
            notify(f"{shown(entry.folder)} failed: {error}")
            return
        self._finished += 1
        score = "" if entry.progress.recent_return is None else f", return {entry.progress.recent_return:.1f}"
        self._notify(f"finished {shown(entry.folder)}{score}.")

    def _notify(self, message: str) -> None:
        if not self._quiet:
            notify(message)
