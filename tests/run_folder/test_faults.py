"""Faults stop a run with their cause, and lose nothing."""

import builtins
import errno
import io
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_same_logs, assert_same_variables, long, set_variables, small, snapshot
from toy_envs import Faulty

import tf1rl
from algos import DQN, PPO

pytestmark = pytest.mark.usefixtures("empty_curves")


def make(path, **settings):
    return small(DQN, save_path=path, **{"horizon": 200, "save_every": 50, **settings})


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    with make(tmp_path_factory.mktemp("unbroken")) as agent:
        return agent.learn(200).policy.variables, Path(agent.save_path)


@pytest.fixture(scope="module")
def half_done(tmp_path_factory):
    with make(tmp_path_factory.mktemp("half done")) as agent:
        agent.learn(100).save_model()  # a second save of one step must not count as a checkpoint more
    return agent.save_path


@pytest.fixture
def run(half_done, folder):
    return shutil.copytree(half_done, folder)


def assert_ends_as_unbroken(path, unbroken):
    with make(path) as agent:
        assert_same_variables(agent.learn(200).policy.variables, unbroken[0])
    assert_same_logs(path, unbroken[1])


class FileOperations:
    """Counts a save's file operations, and calls ``before(number)`` ahead of each."""

    def __init__(self, monkeypatch):
        self.before, self.count = None, 0
        targets = [(os, name) for name in ("replace", "rename", "unlink", "rmdir", "mkdir", "fsync")]
        for owner, name in [*targets, (io, "open"), (builtins, "open"), (np, "savez"), (tf.train.Saver, "save")]:
            monkeypatch.setattr(owner, name, self.watched(getattr(owner, name)))

    def watched(self, operation):
        def call(*args, **kwargs):
            if (before := self.before) is not None:
                self.before, self.count = None, self.count + 1
                try:
                    before(self.count)
                finally:
                    self.before = before
            return operation(*args, **kwargs)

        return call

    def during(self, action, before):
        self.before, self.count = before, 0
        try:
            action()
        finally:
            self.before = None


@pytest.mark.parametrize("same_step", [long(False), True], ids=["new checkpoint", "overwriting one"])
def test_a_kill_before_each_file_operation_of_a_save(tmp_path, monkeypatch, unbroken, same_step):
    operations, copies, variables = FileOperations(monkeypatch), [], {}

    def copy_folder(number):
        copies.append(shutil.copytree(agent.save_path, tmp_path / str(number), ignore=shutil.ignore_patterns(".lock")))

    def save_watched(agent):
        if agent.steps == (150 if same_step else 140):
            agent.save_model()
            variables[agent.steps, agent.updates] = agent.policy.variables
        if agent.steps == (150 if same_step else 155):
            if same_step:
                agent.train((np.ones((1, 4)), [0], [1], [0], np.ones((1, 4))))
            operations.during(agent.save_model, copy_folder)
            variables[agent.steps, agent.updates] = agent.policy.variables
            return False
        return None

    with make(tmp_path / "run", save_every=10 if same_step else 20) as agent:  # by then, each save also prunes
        agent.learn(200, save_watched)
    assert len(copies) > 30

    found = []
    with make(reader := tmp_path / "run") as agent:
        for copy in copies:
            for name in ("model", "progress.csv", "0.monitor.csv"):
                (shutil.rmtree if name == "model" else os.unlink)(reader / name)
                (shutil.copytree if name == "model" else shutil.copy)(copy / name, reader / name)
            assert agent.load_model()
            found.append((agent.steps, agent.updates))
            assert_same_variables(agent.policy.variables, variables[found[-1]])
            assert agent.replay.added == agent.steps
    assert [key for key, _ in itertools.groupby(found)] == list(variables)  # the old one, and from one moment the new
    if not same_step:
        commit = found.index(found[-1])
        for copy in (copies[commit - 1], copies[commit], copies[commit + 5], copies[-1]):
            assert_ends_as_unbroken(copy, unbroken)


def test_a_full_disk_at_each_file_operation_of_a_save(folder, monkeypatch, capsys):
    operations, agent = FileOperations(monkeypatch), make(folder)
    failures = 0

    def fill_disk(number):
        if number >= first_to_fail:
            raise OSError(errno.ENOSPC, "No space left on device")

    for first_to_fail in itertools.count(1):
        agent.learn(100 + first_to_fail * 2)
        agent.train((np.ones((1, 4)), [0], [1], [0], np.ones((1, 4))))
        updates = agent.updates
        try:
            operations.during(agent.save_model, fill_disk)
        except tf1rl.Error as error:
            assert "No space left on device" in str(error)
            failures += 1
        if operations.count < first_to_fail:
            break
        assert agent.load_model()
        assert agent.updates in (updates - 1, updates)
    assert failures > 20
    assert "Falling back" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raise", "step\\(\\) failed with RuntimeError: the simulator is on fire"),
        ("exit", "failed with SystemExit"),
        ("nan reward", "gave the reward nan"),
        ("nan observation", "observation that holds NaN"),
        ("huge reward", "Training diverged: loss is (inf|nan)"),
    ],
)
@pytest.mark.parametrize("algorithm", [DQN, long(PPO)])
@pytest.mark.filterwarnings("ignore:overflow")
def test_a_fault_stops_with_its_cause_and_leaves_the_last_good_checkpoint(algorithm, fault, cause, folder):
    options = {"env": "toy_envs:Faulty", "env_kwargs": {"fault": fault}, "save_every": 100}
    agent = small(algorithm, save_path=folder, **options)
    good = {}
    with pytest.raises(tf1rl.Error, match=f"{cause}.*last good checkpoint is at step 100"):
        agent.learn(199, lambda agent: good.update(agent.policy.variables) if agent.steps == 100 else None)
    with pytest.raises(tf1rl.Error, match="middle of a step"):
        agent.save_model()
    agent.close()
    good["global_step"] = np.int32(100)
    assert_same_variables(small(algorithm, save_path=folder, **options).policy.variables, good)


def test_variables_that_are_not_finite_are_never_saved(run):
    agent = make(run)
    set_variables(agent, {"target/q/dense/bias": np.nan})
    with pytest.raises(tf1rl.Error, match="target/q/dense/bias holds NaN"):
        agent.save_model()
    assert np.isfinite(tf1rl.load(run).variables["target/q/dense/bias"]).all()


def test_an_observation_of_another_shape_is_named():
    env = Faulty()
    env.observe = lambda: np.ones(3)
    with pytest.raises(tf1rl.Error, match=r"declares observations of shape \(1,\), but gave \(3,\)"):
        small(DQN, env).learn(10)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 4
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage", [os.unlink, lambda path: os.truncate(path, 60), flip_a_bit], ids=["gone", "cut", "bit"]
)
@pytest.mark.parametrize(
    "pattern", ["model-100.index", "model-100.data-*", "model-100.state.npz", "replay/rows-0-100-*"]
)
def test_a_damaged_newest_checkpoint_falls_back_and_says_so(run, unbroken, pattern, damage, capsys):
    damage(next((run / "model").glob(pattern)))
    assert_ends_as_unbroken(run, unbroken)
    assert "Falling back to model-50" in capsys.readouterr().err
    assert (run / "model/model-100.damaged-1/model-100.meta").exists()


@pytest.mark.parametrize("prioritized", [False, True])
def test_without_its_replay_a_run_refills_it_before_updating(folder, prioritized, capsys):
    make(folder, prioritized=prioritized).learn(100).close()
    shutil.rmtree(folder / "model/replay")
    agent = make(folder)
    assert "goes on without its replay" in capsys.readouterr().err
    updates = agent.updates
    assert (agent.steps, len(agent.replay)) == (100, 0)
    assert agent.learn(139).updates == updates
    assert agent.learn(140).updates == updates + 1
    assert len(make(folder).replay) == 40


def test_weights_alone_play_and_resuming_names_what_is_missing(run):
    for path in (run / "model").glob("*.state.npz"):
        path.unlink()
    before = snapshot(run)
    assert tf1rl.load(run).variables["global_step"] == 100
    with pytest.raises(tf1rl.Error, match=r"model-100\.state\.npz is missing"):
        make(run)
    assert snapshot(run) == before


def test_logs_without_any_checkpoint_are_not_overwritten(run):
    shutil.rmtree(run / "model")
    with pytest.raises(tf1rl.Error, match="no checkpoint to go on from"):
        make(run)
