"""A sweep's members on a Ray cluster. Each trains in a copy of its folder, and sends every checkpoint home."""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tf1rl.agents.registry import find_algorithm
from tf1rl.checkpoints.saving import writing_in
from tf1rl.errors import RunFailed
from tf1rl.experiments.sweeps.events import Ended, Event
from tf1rl.experiments.sweeps.folder_copies import Parcel, Receiver, Sender
from tf1rl.experiments.sweeps.launcher import SECONDS_BETWEEN_POLLS, Relay
from tf1rl.experiments.sweeps.sweep_run import Member
from tf1rl.run_folder.folder import RunFolder
from tf1rl.system.files import absolute, shown
from tf1rl.workers.actors import SECONDS_BEFORE_WONDERING, Actor, Cluster
from tf1rl.workers.env_workers import WorkerFailure
from tf1rl.workers.own_code import relative_reference

_MOST_UNPLACED = 64  # workers that wait for CPUs, which is what makes an autoscaling cluster grow


class RayPool:
    """Ray places the workers. Each then takes one member after another, as it has TensorFlow loaded."""

    def __init__(self, address: str, members: Sequence[Member], jobs: int | None, cpus: int) -> None:
        presets = {find_algorithm(name).presets for name in {member.algorithm for member in members}}
        self._cluster = Cluster(address, [Path(path) for path in presets if path])
        self._jobs, self._cpus = jobs or len(members), cpus
        self._workers: list[Actor] = []
        self._visits: dict[Actor, _Visit] = {}
        self._false_starts = 0
        self._wonder_at: float | None = time.monotonic() + SECONDS_BEFORE_WONDERING

    def has_room(self) -> bool:
        return bool(self._idle())

    def start(self, number: int, member: Member) -> None:
        worker, visit = self._idle()[0], _Visit(number, member, self._cpus)
        self._visits[worker] = visit
        worker.send([])

    def news(self, waiting: int) -> list[tuple[int, Event]]:
        self._keep_workers(min(self._jobs, len(self._visits) + waiting))
        events: list[tuple[int, Event]] = []
        for worker in self._cluster.answered(self._workers, SECONDS_BETWEEN_POLLS):
            if worker.is_closing:
                self._drop(worker)
            else:
                events += self._hear(worker)
        if self._wonder_at is not None and time.monotonic() > self._wonder_at:
            self._wonder_at = None
            if waiting and not any(worker.is_open for worker in self._workers):
                self._cluster.explain_wait(self._cpus)
        return events

    def stop(self) -> None:
        for visit in self._visits.values():
            visit.is_stopped = True

    def close(self) -> None:
        for worker in list(self._visits):
            self._visits.pop(worker).leave()
        for worker in self._workers:
            worker.begin_closing()
        while self._workers:
            self._workers.pop().close()

    def _idle(self) -> list[Actor]:
        return [worker for worker in self._workers if worker.awaited is None]

    def _keep_workers(self, wanted: int) -> None:
        count = sum(not worker.is_closing for worker in self._workers)
        unplaced = [worker for worker in self._workers if not worker.is_open]
        for _ in range(min(wanted - count, _MOST_UNPLACED - len(unplaced))):
            self._workers.append(self._cluster.start(Relay(), self._cpus))
        for worker in [*unplaced[::-1], *self._idle()][: max(count - wanted, 0)]:
            if worker.is_open:
                worker.begin_closing()
            else:
                self._drop(worker)

    def _drop(self, worker: Actor) -> None:
        self._workers.remove(worker)
        worker.close()

    def _hear(self, worker: Actor) -> list[tuple[int, Event]]:
        visit = self._visits.get(worker)
        try:
            answer = worker.receive()
            if visit is None:
                return []
            events = visit.hear([event for _, event in answer])
            if not (events and isinstance(events[-1], Ended)):
                if (requests := visit.next_requests()) is None:
                    events.append(Ended("It was stopped before it began.", was_killed=True))
                else:
                    worker.send(requests)
        except WorkerFailure as failure:
            self._drop(worker)
            self._false_starts = 0 if worker.is_open else self._false_starts + 1
            if self._false_starts > _MOST_UNPLACED and not self._visits:
                raise RunFailed(f"Ray's workers keep dying as they start: {failure}. See Ray's logs.") from None
            events = [Ended(f"Its worker was lost: {failure}.", was_killed=True)]
        except RunFailed as error:  # the disk at home
            worker.begin_closing()
            events = [Ended(str(error))]
        if visit is not None and events and isinstance(events[-1], Ended):
            self._visits.pop(worker).leave()
        return [] if visit is None else [(visit.number, event) for event in events]


class _Visit:
    """One member's stay on one worker. Its folder at home is locked meanwhile."""

    def __init__(self, number: int, member: Member, cores: int) -> None:
        self.number, self.is_stopped = number, False
        self._folder = RunFolder(absolute(member.folder), fresh=False)
        self._folder.claim(lambda: None)
        self._receiver = Receiver(self._folder.path)
        self._luggage: Iterator[Parcel] = Sender(self._folder.path, is_there_already=False).delivery()
        self._start: list[tuple[Any, ...]] = [("start_copy", number, _portable(member), cores)]

    def next_requests(self) -> list[tuple[Any, ...]] | None:
        """None if the run need not begin after all."""
        if self.is_stopped:
            return None if self._start else [("stop",)]
        try:
            if (parcel := next(self._luggage, None)) is not None:
                return [("take", self.number, parcel)]
        except OSError as error:
            raise RunFailed(f"Cannot read {error.filename}: {error.strerror}.") from None
        requests, self._start = self._start, []
        return requests

    def hear(self, events: Sequence[Event]) -> list[Event]:
        with writing_in(self._folder.path):
            for parcel in (event for event in events if isinstance(event, Parcel)):
                self._receiver.take(parcel)
        return [event for event in events if not isinstance(event, Parcel)]

    def leave(self) -> None:
        self._receiver.discard()
        self._folder.release()


def _portable(member: Member) -> Member:
    settings = {
        name: relative_reference(value) if name == "network" and isinstance(value, str) else value
        for name, value in member.settings.items()
    }
    return dataclasses.replace(
        member,
        algorithm=relative_reference(member.algorithm),
        env=member.env and relative_reference(member.env),
        settings=settings,
        folder=Path(shown(absolute(member.folder))),
    )
