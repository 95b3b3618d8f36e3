"""The process that trains one run."""

import contextlib
import faulthandler
import multiprocessing
import os
import shutil
import signal
import sys
import threading
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from tf1rl.agents.registry import find_algorithm
from tf1rl.errors import EnvironmentFailed, Error, FolderInUse
from tf1rl.experiments.sweeps.events import Began, Ended, Stepped
from tf1rl.experiments.sweeps.folder_copies import Sender
from tf1rl.experiments.sweeps.sweep_run import SweepRun
from tf1rl.system.machine import limit_cores
from tf1rl.system.processes import kept_from_forks
from tf1rl.system.signals import signal_main_thread

OUTPUT_FILE = "output.txt"
_SECONDS_BETWEEN_REPORTS = 0.25


def train_run(run: SweepRun, cores: int, is_copy: bool, launcher: Connection, scratch: Path) -> None:
    """Train, with all output going to a file in ``scratch``. The changes to a copied folder go to the launcher."""
    _detach_from_launcher(scratch / OUTPUT_FILE)
    limit_cores(cores)
    threading.Thread(target=_stop_on_request, args=[kept_from_forks(launcher)], daemon=True).start()
    reporter = _Reporter(launcher, Sender(run.folder, is_in_sync=True) if is_copy else None)
    try:
        agent_class = find_algorithm(run.algorithm)

        from tf1rl.system.devices import make_gpu_repeatable  # which loads TensorFlow

        make_gpu_repeatable()
        with contextlib.closing(reporter), agent_class(run.env, run.folder, quiet=True, **run.settings) as agent:
            reporter.begin(agent)
            agent.learn(callback=reporter.step)
    except Error as error:
        if isinstance(error, EnvironmentFailed):
            traceback.print_exception(error.__cause__)
        reporter.send(Ended(str(error), found_folder_in_use=isinstance(error, FolderInUse)))
    except Exception as error:
        traceback.print_exc()
        reporter.send(Ended(f"{type(error).__name__}: {error}"))
    except KeyboardInterrupt:
        reporter.send(Ended.with_status(-signal.SIGINT))
    except SystemExit as error:  # It says so, since it may never exit: Python waits for an environment's threads.
        reporter.send(Ended(error.code) if isinstance(error.code, str) else Ended.with_status(error.code or 0))
    else:
        reporter.send(Ended())
    finally:
        if (parent := multiprocessing.parent_process()) and not parent.is_alive():
            shutil.rmtree(scratch, ignore_errors=True)


class _Reporter:
    def __init__(self, launcher: Connection, sender: Sender | None) -> None:
        self._launcher, self._sender = launcher, sender
        self._due = 0.0
        self._delivered: tuple[int, int] | None = None

    def begin(self, agent: Any) -> None:
        from tf1rl.agents.agent import parts_of  # which loads TensorFlow

        parts = parts_of(agent)
        self._run, workers, replay = parts.run, parts.collector.workers, parts.loop.replay
        cores = max(agent.settings.threads, workers.local_count if workers else 0)
        self.send(Began(cores, 0 if replay is None else replay.nbytes))

    def step(self, agent: Any) -> None:
        if (now := time.monotonic()) > self._due:
            self._due = now + _SECONDS_BETWEEN_REPORTS
            self.send(Stepped(agent.steps))
            if self._run.saved_at != self._delivered:
                self._delivered = self._run.saved_at
                self._deliver()
                self._due = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    def close(self) -> None:
        self._deliver()

    def _deliver(self) -> None:
        for chunk in self._sender.changes() if self._sender else ():
            self.send(chunk)

    def send(self, event: object) -> None:
        with contextlib.suppress(OSError):  # without its launcher, the run is about to be stopped
            self._launcher.send(event)


def _detach_from_launcher(output: Path) -> None:
    """Undo what this process inherits from the launcher, so that it is like one that the user started."""
    if hasattr(os, "setpgid"):
        os.setpgid(0, 0)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # which is how it is stopped, even if the command ignores it
    np.random.seed()
    with open(output, "ab") as file, open(os.devnull, "rb") as nothing:
        for source, descriptor in ((nothing, 0), (file, 1), (file, 2)):
            os.dup2(source.fileno(), descriptor)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, "utf-8", "backslashreplace", closefd=False)
    faulthandler.enable()


def _stop_on_request(launcher: Connection) -> None:
    """The launcher's death is such a request too."""
    with contextlib.suppress(OSError):
        launcher.poll(None)
    signal_main_thread(signal.SIGTERM)
