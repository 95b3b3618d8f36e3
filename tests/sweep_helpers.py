"""What the tests of sweeps, here and on Ray, share."""

import contextlib
import json
import signal

import psutil
from helpers import SMALL, as_flags, assert_same_run, newest_step, small
from processes import running, wait_until

from tf1rl.agents.registry import find_algorithm


def alone(algorithm, folder, steps, env=None, **settings):
    with small(algorithm, env, folder, **settings) as agent:
        agent.learn(steps)
    return folder


def alive(processes):
    def is_alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return [process for process in processes if is_alive(process)]


class BrakedSweep:
    """Two seeds that step slowly until ``brake`` is removed."""

    def __init__(self, root, algorithm="dqn", *flags):
        self.root, self.agent_class, self.brake = root, find_algorithm(algorithm), root / "brake"
        self.brake.touch()
        self.runs = [root / f"sweep/toy_envs-Braked/seed{seed}" for seed in range(2)]
        self.settings = {"steps": 2000, "save_every": 70, "log_every": 100, "train_every": 16, "xla": False}
        self.settings |= {"env": "toy_envs:Braked", "env_kwargs": json.dumps({"brake": str(self.brake)})}
        settings = as_flags({**SMALL["DQN"], **self.settings, "seeds": 2, "jobs": 2, "save_path": root / "sweep"})
        self.command = ["sweep", algorithm, *settings, *flags]

    def started(self, *flags):
        return running("-m", "tf1rl", *self.command, *flags, cwd=self.root)

    @contextlib.contextmanager
    def in_mid_run(self, *flags):
        """Its process, once both runs have saved something new."""
        saved = {run: max(newest_step(run), 0) for run in self.runs}
        with self.started(*flags) as process:
            wait_until(lambda: all(newest_step(run) > step for run, step in saved.items()), process)
            yield process

    def stop_in_mid_run(self, number, processes=None):
        """Signal it, see that its runs save and that none of its processes is left, and return its status."""
        with self.in_mid_run() as process:
            children = processes() if processes else psutil.Process(process.pid).children(recursive=True)
            process.send_signal(number)
            stderr = process.communicate(timeout=200)[1]
        assert len(children) >= 3
        if processes or number == signal.SIGKILL:  # others end them
            psutil.wait_procs(alive(children), timeout=30)
        assert alive(children) == []
        assert "Traceback" not in stderr
        assert all((run / "curve.png").exists() and newest_step(run) < 2000 for run in self.runs)
        return process.returncode

    def finish(self, process):
        self.brake.unlink(missing_ok=True)
        printed, stderr = process.communicate(timeout=250)
        assert (process.returncode, "2 of 2 finished" in printed) == (0, True), stderr
        return stderr

    def assert_ended_as_alone(self):
        for seed, run in enumerate(self.runs):
            settings = {**self.settings, "seed": seed, "save_every": None}
            assert_same_run(run, alone(self.agent_class, self.root / f"alone{seed}", **settings))
