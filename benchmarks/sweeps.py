"""How sweeps scale: with jobs, with the number of runs, and with Ray actors for a slow environment."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

import gymnasium
import psutil
from ray_cluster import loopback_cluster

PARTS = 10
ACTORS = 8
SECONDS_FOR_A_STEP = 0.01


def start_sweep(folder: str, *flags: str) -> "subprocess.Popen[str]":
    command = [sys.executable, "-m", "tf1rl", "sweep", "dqn", "--save-path", folder, *flags]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def jobs(runs: int, steps: int) -> None:
    """Whole commands, with their start."""
    seconds = {}
    for count in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            process = start_sweep(folder, f"--seeds={runs}", f"--steps={steps}", f"--jobs={count}")
            said = process.communicate()[1]
            seconds[count] = time.perf_counter() - started
        if process.returncode:
            sys.exit(said)
        print(f"{runs} runs of {steps:,} steps with --jobs {count}: {seconds[count]:.1f} s", flush=True)
    print(f"Two jobs are {seconds[1] / seconds[2]:.2f} times as fast.")


def many(runs: int, jobs: int) -> None:
    """The memory and the open files are those of the two processes that last: the command and its launcher."""
    tiny = ["--preset=none", "--steps=100", "--learning-starts=50", "--hidden=16", "--eval-every=0", "--no-xla"]
    ends: list[float] = []
    samples: list[tuple[int, int]] = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start_sweep(folder, f"--seeds={runs}", f"--jobs={jobs}", *tiny) as sweep,
    ):
        assert sweep.stderr is not None
        command, part = psutil.Process(sweep.pid), max(runs // PARTS, 2)
        for line in sweep.stderr:
            if "failed" in line or "error" in line:
                print(line, end="", file=sys.stderr)
            if not line.startswith("tf1rl: finished"):
                continue
            ends.append(time.perf_counter())
            if len(ends) < runs:  # after the last they are closing
                lasting = [command, *command.children()]
                samples.append((sum(one.memory_info().rss for one in lasting), sum(one.num_fds() for one in lasting)))
            if len(ends) % part == 0:
                times = ends[-part - 1 :] if len(ends) > part else ends[jobs - 1 :]
                seconds = (times[-1] - times[0]) / max(len(times) - 1, 1)
                memory, files = map(statistics.median, zip(*samples[-part:], strict=True))
                print(
                    f"{len(ends):>5} runs {seconds:6.2f} s a run {memory / 1e6:8.1f} MB {files:4.0f} files", flush=True
                )
    sys.exit(sweep.returncode)


class SlowCartPole(gymnasium.Wrapper[Any, Any, Any, Any]):
    """It waits, as for a simulator elsewhere, so that two cores can stand in for eight."""

    def __init__(self) -> None:
        super().__init__(gymnasium.make("CartPole-v1"))

    def step(self, action: Any) -> Any:
        time.sleep(SECONDS_FOR_A_STEP)
        return super().step(action)


def actors(steps: int) -> None:
    """PPO with its preset for CartPole and eight environments, updates included, after its first update."""
    from algos import PPO

    def speed(ray: str | None) -> float:
        with PPO(SlowCartPole, preset="CartPole-v1", n_envs=ACTORS, eval_every=0, quiet=True, ray=ray) as agent:
            agent.learn(10**6, lambda agent: not agent.updates)
            first, started = agent.steps, time.perf_counter()
            agent.learn(first + steps)
            return (agent.steps - first) / (time.perf_counter() - started)

    print(f"In one process: {(alone := speed(None)):.0f} steps/s", flush=True)
    with loopback_cluster(ACTORS) as cluster:
        os.environ.update(cluster.variables)
        import ray

        try:
            spread = speed(cluster.address)
        finally:
            ray.shutdown()
    print(f"In {ACTORS} Ray actors: {spread:.0f} steps/s, {spread / alone:.2f} times as many")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    defaults: dict[Any, dict[str, int]] = {
        jobs: {"runs": 4, "steps": 100_000},
        many: {"runs": 200, "jobs": 2},
        actors: {"steps": 4096},
    }
    for function, sizes in defaults.items():
        command = commands.add_parser(function.__name__, help=function.__doc__)
        command.set_defaults(function=function)
        for name, size in sizes.items():
            command.add_argument(f"--{name}", type=int, default=size)
    options = vars(parser.parse_args())
    options.pop("function")(**options)


if __name__ == "__main__":
    main()
