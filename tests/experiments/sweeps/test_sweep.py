"""Sweeps on this machine."""

import itertools
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest
from helpers import EXAMPLE, SMALL, as_flags, assert_same_run, newest_step, snapshot
from simulators import left_running
from sweep_helpers import BrakedSweep, alone

from algos import DQN, PPO
from tf1rl.agents.registry import find_algorithm
from tf1rl.cli import main
from tf1rl.experiments.sweeps.events import Began
from tf1rl.experiments.sweeps.pools import LocalPool
from tf1rl.experiments.sweeps.run_progress import RunProgress
from tf1rl.experiments.sweeps.sweep import run_sweep
from tf1rl.experiments.sweeps.sweep_run import SweepRun
from tf1rl.experiments.sweeps.validation import checked_settings

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def settings_of(name, **settings):
    return {key: value for key, value in {**SMALL[name], **settings}.items() if key != "quiet"}


@pytest.mark.long
def test_runs_end_as_they_do_alone_whatever_the_others_do(folder, tmp_path, capsys):
    def faulty(fault):
        settings = settings_of("DQN", steps=200, env_kwargs={"fault": fault}, xla=False)
        return SweepRun("dqn", "toy_envs:Faulty", settings, folder / fault)

    runs = [
        *map(faulty, ("abort", "raise", "exit")),
        SweepRun("ppo", "Pendulum-v1", settings_of("PPO", steps=200, seed=1, n_envs=2), folder / "ppo"),
        SweepRun(EXAMPLE, None, settings_of("QuantileDQN", steps=200, seed=2), folder / "own"),
    ]
    outcomes = run_sweep(runs, jobs=2)
    assert [outcome.run for outcome in outcomes] == runs
    for outcome, cause in zip(outcomes, ("SIGABRT", "the simulator is on fire", "SystemExit"), strict=False):
        assert cause in outcome.error
    assert [(outcome.error, outcome.steps) for outcome in outcomes[3:]] == [(None, 200)] * 2
    assert capsys.readouterr().err.count("toy_envs.py") >= 3  # each fault is located
    assert_same_run(folder / "ppo", alone(PPO, tmp_path / "ppo", 200, env="Pendulum-v1", seed=1, n_envs=2))
    assert_same_run(folder / "own", alone(find_algorithm(EXAMPLE), tmp_path / "own", 200, seed=2))


def test_the_same_command_skips_extends_and_refuses_conflicts(folder, tmp_path, capsys):
    command = ["sweep", "dqn", *as_flags(SMALL["DQN"]), "--no-xla", "--seeds=2", f"--save-path={folder}"]
    runs = [alone(DQN, folder / f"CartPole-v1/seed{seed}", 100, seed=seed, xla=False) for seed in range(2)]
    before = snapshot(folder)
    assert main([*command, "--steps=100"]) == 0
    assert "nothing left to do" in capsys.readouterr().err
    assert main([*command, "--steps=200", "--gamma=0.5"]) == 2
    assert "gamma is 0.99 there, not 0.5" in capsys.readouterr().err
    assert snapshot(folder) == before

    assert main([*command, "--steps=200", "--index=1"]) == 0
    assert "1 of 1 finished" in capsys.readouterr().out
    assert [newest_step(run) for run in runs] == [100, 200]
    assert_same_run(runs[1], alone(DQN, tmp_path / "alone", 200, seed=1, xla=False, horizon=100))


def test_a_run_whose_newest_files_are_damaged_is_not_finished(tmp_path, empty_curves):
    settings = settings_of("DQN", steps=100, save_every=50, xla=False)
    whole = alone(DQN, tmp_path / "whole", **settings)
    checked = checked_settings([SweepRun("dqn", None, settings, whole)], fresh=False)[0]
    assert RunProgress.of(whole, checked).is_finished
    names = [f"model/model-100.{suffix}" for suffix in ("index", "state.npz", "data-00000-of-00001")]
    damages = {"empty": lambda content: b"", "half": lambda content: content[: len(content) // 2]}
    damages["zeroed"] = lambda content: content[:100] + bytes(len(content) - 100)
    for name, kind in [("policy.pb", "empty"), *itertools.product(names, damages)]:
        run = shutil.copytree(whole, tmp_path / f"{kind} {Path(name).name}")
        (run / name).write_bytes(damages[kind]((run / name).read_bytes()))
        assert not RunProgress.of(run, checked).is_finished, (name, kind)


def test_without_jobs_runs_get_the_cores_and_the_memory_that_they_need(monkeypatch):
    monkeypatch.setattr("tf1rl.experiments.sweeps.pools.usable_cores", lambda: 8)
    monkeypatch.setattr("tf1rl.experiments.sweeps.pools.memory_limit", lambda: 16e9)

    def admitted(needs, jobs=None):
        pool, count = LocalPool(jobs, 20), 0
        pool._expected = needs or pool._expected
        while pool.has_room():
            pool.start(count := count + 1, SweepRun("dqn", None, {}, "run"))
        return count

    assert [admitted(needs) for needs in (None, Began(1, 0), Began(2, 0), Began(2, 7e9), Began(9, 0))] == [
        1,
        8,
        4,
        2,
        1,
    ]
    assert admitted(Began(2, 7e9), jobs=5) == 5


@posix_only
@pytest.mark.long
def test_ctrl_c_leaves_no_process_and_the_sweep_goes_on(tmp_path):
    sweep = BrakedSweep(tmp_path)
    assert sweep.stop_in_mid_run(signal.SIGINT) == 130
    sweep.brake.unlink()
    assert main([*sweep.command, "--quiet"]) == 0
    sweep.assert_ended_as_alone()


@posix_only
@pytest.mark.long
@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (9, -9)])
def test_a_killed_sweep_leaves_no_process(number, status, tmp_path):
    sweep = BrakedSweep(tmp_path)
    assert sweep.stop_in_mid_run(number) == status
    sweep.brake.unlink()
    assert main(sweep.command) == 0
    sweep.assert_ended_as_alone()


@posix_only
@pytest.mark.long
@pytest.mark.parametrize("victim", [0, -1], ids=["launcher", "run"])
def test_a_run_that_is_killed_goes_on(victim, tmp_path):
    sweep = BrakedSweep(tmp_path)
    with sweep.in_mid_run() as process:
        psutil.Process(process.pid).children(recursive=True)[victim].kill()
        assert "It goes on from step" in sweep.finish(process)
    sweep.assert_ended_as_alone()


@pytest.mark.long
def test_a_run_with_an_empty_newest_checkpoint_is_trained_to_its_end_again(tmp_path, capsys):
    settings = settings_of("DQN", steps=100, save_every=50, xla=False)
    run = shutil.copytree(whole := alone(DQN, tmp_path / "whole", **settings), tmp_path / "run")
    (run / "model/model-100.data-00000-of-00001").write_bytes(b"")
    assert run_sweep([SweepRun("dqn", None, settings, run)])[0].error is None
    assert "Falling back to model-50" in capsys.readouterr().err
    assert_same_run(run, whole)


@posix_only
@pytest.mark.long
def test_no_simulator_outlives_its_run_however_that_ends(tmp_path):
    def simulated(name, env_workers=0, **keywords):
        (notes := tmp_path / f"{name} notes").mkdir()
        keywords |= {"notes": str(notes), "kinds": ["program", "fork", "own session"]}
        settings = settings_of("DQN", steps=20, env_kwargs=keywords, env_workers=env_workers, xla=False)
        return SweepRun("dqn", "simulators:Simulated", settings, tmp_path / name)

    runs = [simulated("untidy", tidy=False), simulated("crash", fault="late crash")]
    runs += [simulated("worker's crash", env_workers=1, fault="late crash")]
    untidy, crash, in_worker = run_sweep(runs, jobs=3)
    assert untidy.error is None
    assert "status 3" in crash.error
    assert "status 3" in in_worker.error
    assert [left_running(notes, seconds=1) for notes in tmp_path.glob("* notes")] == [[]] * 3


@pytest.mark.long
def test_two_sweeps_share_a_folder(tmp_path):
    sweep = BrakedSweep(tmp_path)
    with sweep.started("--jobs=1") as first, sweep.in_mid_run("--jobs=1") as second:
        assert "in use by another process" in sweep.finish(first) + sweep.finish(second)
    sweep.assert_ended_as_alone()
