"""Environments that step in other processes, for simulators that take longer than a message does."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from tf1rl.envs.making import Env
from tf1rl.errors import Error

Request = tuple[int, str, Any]
"""An environment's index within its worker, ``step`` or ``reset``, and the action or the seed."""

_SECONDS_TO_CLOSE = 5


class WorkerFailure(Exception):
    """What went wrong in a worker. An exception itself may not be picklable, so its text is sent."""

    @classmethod
    def of(cls, error: BaseException) -> "WorkerFailure":
        failure = cls(f"{type(error).__name__}: {error}")
        vars(failure)["__notes__"] = [traceback.format_exc()]
        return failure


class Channel(Protocol):
    """The link to one worker. Each ``send`` is answered by one ``receive``."""

    def send(self, requests: list[Request]) -> None: ...

    def receive(self) -> list[Any]: ...

    def close(self) -> None: ...


class EnvServer:
    """The worker's side: it owns some environments, and answers requests."""

    def __init__(self, make: Callable[[], Env], count: int) -> None:
        self._make, self._count = make, count
        self._envs: list[Env] = []

    def answer(self, requests: list[Request]) -> list[Any]:
        try:
            while len(self._envs) < self._count:
                self._envs.append(self._make())
            return [self._answer(*request) for request in requests]
        except (Exception, SystemExit) as error:
            return [WorkerFailure.of(error)] * len(requests)

    def close(self) -> None:
        while self._envs:
            self._envs.pop().close()

    def _answer(self, index: int, method: str, argument: Any) -> Any:
        if method == "reset":
            return self._envs[index].reset(seed=argument)[0], {}
        *results, info = self._envs[index].step(argument)
        return *results, {key: value for key, value in (info or {}).items() if str(key).startswith("tf1rl.")}


class RemoteEnv:
    """Stands in for one of a worker's environments."""

    def __init__(self, channel: Channel, answers: deque[Any], index: int) -> None:
        self._channel, self._answers, self._index = channel, answers, index

    def step(self, action: Any) -> Any:
        return self._ask("step", action)

    def reset(self, *, seed: int) -> Any:
        return self._ask("reset", seed)

    def _ask(self, method: str, argument: Any) -> Any:
        if not self._answers:  # step_ahead has not fetched it
            self._channel.send([(self._index, method, argument)])
            self._answers.extend(self._channel.receive())
        if isinstance(answer := self._answers.popleft(), WorkerFailure):
            raise answer
        return answer


class Workers:
    """Shares ``n_envs`` environments out among ``count`` workers. ``connect`` starts one, given its ``EnvServer``."""

    def __init__(
        self, make: Callable[[], Env], n_envs: int, count: int, connect: Callable[[EnvServer], Channel]
    ) -> None:
        self.envs: list[RemoteEnv] = []
        self._shares: list[tuple[Channel, deque[Any], slice]] = []
        try:
            for worker in range(count):
                first, end = n_envs * worker // count, n_envs * (worker + 1) // count
                channel, answers = connect(EnvServer(make, end - first)), deque[Any]()
                self._shares.append((channel, answers, slice(first, end)))
                self.envs += [RemoteEnv(channel, answers, index) for index in range(end - first)]
        except BaseException:
            self.close()
            raise

    @property
    def local_count(self) -> int:
        return sum(isinstance(channel, Process) for channel, _, _ in self._shares)

    def step_ahead(self, actions: Sequence[Any]) -> None:
        """Let all workers step at once. Each environment's ``step`` then returns its result."""
        for channel, _, share in self._shares:
            channel.send([(index, "step", action) for index, action in enumerate(actions[share])])
        for channel, answers, _ in self._shares:
            answers.clear()
            answers.extend(channel.receive())

    def close(self) -> None:
        while self._shares:
            self._shares.pop()[0].close()


class Process:
    """A worker on this machine. Unlike ``multiprocessing``, it does not import the user's main script again.

    ``server`` is an ``EnvServer``, or anything else with its ``answer`` and ``close``.
    """

    def __init__(self, server: object) -> None:
        message = serialized(server)
        program = f"import sys; sys.path[:] = {[*map(str, sys.path)]!r}; import {__name__} as workers; workers.serve()"
        # In a session of its own, Ctrl-C does not reach it, and so the current step can be finished and saved.
        self._process = subprocess.Popen(
            [sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
        )
        assert self._process.stdin is not None and self._process.stdout is not None
        self._requests, self._answers = self._process.stdin, self._process.stdout
        self._write(message)

    def send(self, requests: list[Any]) -> None:
        self._write(pickle.dumps(requests))

    def receive(self) -> list[Any]:
        try:
            return list(pickle.load(self._answers))
        except (EOFError, pickle.UnpicklingError):
            raise WorkerFailure(f"its process ended with status {self._process.wait()}") from None

    def close(self, wait: bool = True) -> None:
        for pipe in (self._requests, self._answers):
            with contextlib.suppress(OSError):
                pipe.close()
        try:
            self._process.wait(_SECONDS_TO_CLOSE if wait else 0)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _write(self, message: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):  # receive says why
            self._requests.write(message)
            self._requests.flush()


def serialized(server: object) -> bytes:
    import cloudpickle  # which comes with Gymnasium

    try:
        return bytes(cloudpickle.dumps(server))
    except Exception as error:
        raise Error(f"This environment cannot be sent to a worker ({error}). Set env_workers=0.") from None


def serve() -> None:
    """A worker process's main loop, which ends with its parent's pipe."""
    for number in (signal.SIGINT, signal.SIGTERM):  # a cluster sends these to every process of a job
        signal.signal(number, signal.SIG_IGN)
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an environment prints must stay out of the answers
    with contextlib.suppress(EOFError, BrokenPipeError), contextlib.closing(pickle.load(requests)) as server:
        while True:
            pickle.dump(server.answer(pickle.load(requests)), answers)
            answers.flush()
