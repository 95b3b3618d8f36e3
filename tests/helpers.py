"""What several test modules share."""

import csv
import hashlib
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import tf1rl
from algos import A2C, C51, DDPG, DQN, DRQN, PPO, SAC, TD3, TRPO, VPG, Rainbow

ROOT = Path(__file__).parent.parent
EXAMPLE = f"{ROOT / 'examples' / 'quantile_dqn.py'}:QuantileDQN"

# Settings under which each algorithm updates early, often and cheaply.
COMMON = {"preset": None, "quiet": True, "hidden": (16,), "batch_size": 16, "log_every": 50, "eval_every": 0}
OFF_POLICY = {**COMMON, "learning_starts": 40, "buffer_size": 150, "train_every": 4}
ON_POLICY = {**COMMON, "rollout_steps": 32, "epochs": 2}
SMALL = {
    "DQN": {**OFF_POLICY, "target_update_every": 30},
    "C51": {**OFF_POLICY, "target_update_every": 30, "atoms": 11},
    "QuantileDQN": {**OFF_POLICY, "target_update_every": 30, "gradient_steps": 2},
    "DRQN": {**OFF_POLICY, "lstm_units": 8, "window_size": 3, "n_step": 2},
    "Keypoint": {**OFF_POLICY, "lstm_units": 8, "window_size": 2, "n_step": 1, "batch_size": 2, "hidden": ()}
    | {"num_keypoints": 2, "detector_updates": 6, "detector_batch_size": 2},
    "A2C": {**COMMON, "rollout_steps": 8, "n_envs": 1},
    "RecurrentPPO": {**ON_POLICY, "recurrent": True, "lstm_units": 8, "window_size": 4},
    **dict.fromkeys(("VPG", "TRPO", "PPO"), ON_POLICY),
    **dict.fromkeys(("DDPG", "SAC"), OFF_POLICY),
}


class RecurrentPPO(PPO):
    """A name for PPO with its option, so that the tests of every algorithm can list it."""


ALGORITHMS = [DQN, C51, Rainbow, DRQN, VPG, A2C, TRPO, PPO, RecurrentPPO, DDPG, TD3, SAC]


def small_settings(algorithm):
    return next(SMALL[cls.__name__] for cls in algorithm.__mro__ if cls.__name__ in SMALL)


def small(algorithm, env=None, save_path=None, **settings):
    return algorithm(env, save_path, **{**small_settings(algorithm), **settings})


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-5)


def assert_same_variables(first, second):
    assert first.keys() == second.keys()
    different = [name for name in first if first[name].tobytes() != second[name].tobytes()]
    assert not different


def digest(variables):
    return hashlib.sha256(b"".join(variables[name].tobytes() for name in sorted(variables))).hexdigest()


def set_variables(agent, values):
    """Give the named variables the given values, which broadcast."""
    for variable in agent.graph.get_collection("variables"):
        if variable.op.name in values:
            value = np.broadcast_to(values[variable.op.name], variable.shape.as_list())
            agent.sess.run(variable.initializer, {variable.initializer.inputs[1]: value})


def rows(path, without=("t", "time/time_elapsed", "time/fps")):
    """A log's rows, less the columns that depend on the clock."""
    lines = [line for line in path.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    return [{key: value for key, value in row.items() if key not in without} for row in csv.DictReader(lines)]


def events(folder):
    """The (step, tag) of every scalar in the folder's TensorBoard files."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    found = [event for path in folder.glob("events.*") for event in LegacyEventFileLoader(str(path)).Load()]
    return sorted((event.step, value.tag) for event in found for value in event.summary.value)


def assert_same_logs(first, second):
    for name in ("progress.csv", "0.monitor.csv"):
        assert rows(first / name) == rows(second / name)
    assert rows(first / "progress.csv")
    assert events(first) == events(second)


def assert_same_run(first, second):
    assert_same_variables(tf1rl.load(first).variables, tf1rl.load(second).variables)
    assert_same_logs(first, second)


def newest_step(folder):
    return max((int(path.stem.split("-")[1]) for path in folder.glob("model/model-*.index")), default=-1)


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.communicate()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def snapshot(folder):
    """Every file of a folder with its content."""
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def start_python(*arguments, cwd, **options):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "tests")])}
    # The child has to quieten TensorFlow by itself.
    environment = {name: value for name, value in environment.items() if not name.startswith("TF_")}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
    return subprocess.Popen([sys.executable, *map(str, arguments)], cwd=cwd, env=environment, **pipes | options)


def run_python(*arguments, cwd, status=0, timeout=280, **options):
    with start_python(*arguments, cwd=cwd, **options) as process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        finally:
            process.kill()
    assert process.returncode == status, stderr
    return subprocess.CompletedProcess(arguments, process.returncode, stdout, stderr)


def as_flags(settings):
    def text(value):
        return ",".join(map(str, value)) if isinstance(value, tuple) else str(value)

    return [f"--{name}={text(value)}" for name, value in settings.items() if name != "quiet"]
