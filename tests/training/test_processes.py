"""Real processes, real signals and a real notebook kernel."""

import json
import os
import re
import shutil
import signal
import sys
import time

import numpy as np
import pytest
from helpers import EXAMPLE, ROOT, as_flags, assert_same_run, newest_step, small, small_settings, snapshot
from processes import run_forked, running, start_python, wait_until
from simulators import left_running
from toy_envs import Constant

import tf1rl
from algos import DQN
from tf1rl.agents.registry import find_algorithm
from tf1rl.cli import main

posix_only = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def command(algorithm, **settings):
    return ["train", algorithm, *as_flags({**small_settings(find_algorithm(algorithm)), **settings})]


def stop_after_a_save(arguments, folder, number, delay=0.0, meanwhile=lambda: None):
    """Start a run, and signal it once it has saved something new. Returns its status and what it said."""
    saved = max(newest_step(folder), 0)
    with running("-m", "tf1rl", *arguments, "--save-path", folder, cwd=folder.parent) as process:
        wait_until(lambda: newest_step(folder) > saved, process)
        meanwhile()
        time.sleep(delay)
        process.send_signal(number)
        _, said = process.communicate(timeout=200)
    return process.returncode, said


def assert_ends_as_unbroken(arguments, folder, capsys):
    unbroken = folder.with_name("unbroken")
    for path in (folder, unbroken):
        assert main([*arguments, "--save-path", str(path)]) == 0
    assert "nothing left to do" not in (said := capsys.readouterr().err)
    assert "cannot be replayed" not in said
    assert_same_run(folder, unbroken)


def survives_every_signal(arguments, tmp_path, capsys):
    folder = tmp_path / "start"
    for number, status in ((signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        result, said = stop_after_a_save(arguments, folder, number, delay=0.03)
        assert result == status, said
        if number != signal.SIGKILL:
            assert f"stopped at step {newest_step(folder):,} and saved" in said
        assert "Traceback" not in said
        assert "cannot be replayed" not in said
        folder = shutil.move(folder, tmp_path / f"after {number.name}")
    assert_ends_as_unbroken(arguments, folder, capsys)


@posix_only
@pytest.mark.long
def test_ctrl_c_sigterm_and_kill(tmp_path, capsys):
    survives_every_signal(command("dqn", steps=20_000, save_every=1000, log_every=500), tmp_path, capsys)


CLASSIC = {"steps": 40_000, "save_every": 2000, "log_every": 300, "eval_every": 5000, "eval_episodes": 2}
CLASSIC["xla"] = True
PONG = {"env": "PongNoFrameskip-v4", "steps": 4000, "save_every": 700, "hidden": (512,), "eval_episodes": 1}
PONG["xla"] = True
DQN_OPTIONS = {"double": True, "dueling": True, "noisy": True, "n_step": 3, "prioritized": True, "buffer_size": 3000}
PPO_OPTIONS = {"normalize_observations": True, "normalize_rewards": True, "target_kl": 0.01, "value_clip_range": 0.2}


@posix_only
@pytest.mark.long
@pytest.mark.parametrize(
    "arguments",
    [
        command("dqn", **CLASSIC, **DQN_OPTIONS, n_envs=4),
        command("dqn", **CLASSIC, env="LunarLander-v3", noisy=True, noisy_kind="independent", gradient_steps=2),
        command("dqn", **PONG, **DQN_OPTIONS, train_every=16),
        command("ppo", **CLASSIC | {"steps": 100_000}, n_envs=4, final_learning_rate=0, final_clip_range=0.1),
        command("ppo", **CLASSIC, **PPO_OPTIONS, env="Pendulum-v1"),
        command("ppo", **CLASSIC, **PPO_OPTIONS, env="LunarLander-v3", n_envs=3),
        command("ppo", **PONG, n_envs=2, epochs=1),
        command("ddpg", **CLASSIC),
        command("ddpg", **CLASSIC, noise="parameter", layer_norm=True),
        command("ddpg", **CLASSIC, noise="ou", env="LunarLanderContinuous-v3", n_envs=2),
        command("drqn", **CLASSIC, n_envs=2, burn_in=2),
        command("ppo", **CLASSIC, recurrent=True, window_size=4),
        command(EXAMPLE, **CLASSIC, n_envs=2),
        *(command(name, **CLASSIC) for name in ("c51", "rainbow", "vpg", "a2c", "trpo", "td3", "sac")),
    ],
    ids=range(20),
)
def test_every_algorithm_survives_every_signal(arguments, tmp_path, capsys):
    survives_every_signal(arguments, tmp_path, capsys)


@posix_only
@pytest.mark.long
@pytest.mark.timeout(3000)
def test_a_hundred_kills(tmp_path, capsys):
    # Saves are so frequent that about half of the kills land within one.
    arguments = command("dqn", **CLASSIC | DQN_OPTIONS | {"steps": 120_000, "save_every": 200, "noisy": False})
    folder, rng, within_a_save = tmp_path / "run", np.random.default_rng(0), 0
    for _ in range(100):
        status, said = stop_after_a_save(arguments, folder, signal.SIGKILL, delay=rng.uniform(0, 0.15))
        assert status == -9
        assert "Falling back" not in said
        within_a_save += any(folder.glob("model/.*"))
    assert_ends_as_unbroken(arguments, folder, capsys)
    assert within_a_save > 0
    print(f"{within_a_save} of 100 kills landed within a save")


@posix_only
def test_a_live_process_keeps_its_folder_and_a_dead_one_does_not(tmp_path):
    folder = tmp_path / "run"

    def try_to_join():
        for fresh in (False, True):
            with pytest.raises(tf1rl.Error, match="Another process is using"):
                DQN(save_path=folder, fresh=fresh)
        assert tf1rl.load(folder).variables["global_step"] > 0

    stop_after_a_save(command("dqn", steps=10**7, save_every=5000), folder, signal.SIGKILL, meanwhile=try_to_join)
    assert DQN(save_path=folder).steps >= 5000


@posix_only
def test_an_environment_that_kills_the_process_is_located(tmp_path):
    arguments = command("dqn", env="toy_envs:Faulty", env_kwargs="fault=abort", save_every=100, save_path="run")
    said = run_forked("-m", "tf1rl", *arguments, cwd=tmp_path, status=-signal.SIGABRT).stderr
    assert "Aborted" in said
    assert "toy_envs.py" in said
    assert tf1rl.load(tmp_path / "run").variables["global_step"] == 100


@posix_only
@pytest.mark.parametrize(
    ("fault", "said"),
    [(lambda: time.sleep(100), "had not answered"), (lambda: os.write(-1, b"step"), "step() failed with OSError")],
    ids=["it hangs", "the signal has ended its simulator"],
)
def test_a_signal_takes_effect_although_the_last_step_is_never_made(fault, said, tmp_path, capsys, monkeypatch):
    class Signalled(Constant):
        def reward(self, action):
            signal.raise_signal(signal.SIGTERM)
            fault()

    monkeypatch.setattr("tf1rl.training.interrupts.SECONDS_FOR_LAST_STEP", 0.05)
    with small(DQN, Signalled, tmp_path, xla=False) as agent, pytest.raises(SystemExit, match="143"):
        agent.learn(10)
    assert re.search(f"stopped by SIGTERM without saving.*{re.escape(said)}", capsys.readouterr().err)
    assert newest_step(tmp_path) == 0


@posix_only
def test_a_signal_waits_for_all_but_an_environment(tmp_path, monkeypatch, empty_curves):
    class Signalled(Constant):
        def reward(self, action):
            signal.raise_signal(signal.SIGTERM)
            return 1.0

    monkeypatch.setattr("tf1rl.training.interrupts.SECONDS_FOR_LAST_STEP", 0.2)
    with small(DQN, Signalled, tmp_path, xla=False) as agent, pytest.raises(SystemExit, match="143"):
        agent.learn(10, callback=lambda agent: time.sleep(0.5))
    assert newest_step(tmp_path) == 1


@posix_only
def test_an_environments_processes_end_with_a_command_that_is_killed(tmp_path):
    keywords = json.dumps({"notes": str(tmp_path), "kinds": ["program", "fork"], "fault": "hang"})
    arguments = command("dqn", env="simulators:Simulated", env_kwargs=keywords, save_path="run")
    with running("-m", "tf1rl", *arguments, cwd=tmp_path) as process:
        wait_until((tmp_path / "fault").exists, process)
        time.sleep(3)  # a guard sees them within a quarter of its own age
        process.kill()
        assert left_running(tmp_path, seconds=10) == []


def test_a_fault_exits_with_status_1_and_the_environments_lines(tmp_path, capsys):
    assert main(command("dqn", env="toy_envs:Faulty", save_path=tmp_path)) == 1
    said = capsys.readouterr().err
    assert "toy_envs.py" in said
    assert "the simulator is on fire. That was in step " in said.splitlines()[-1]
    assert said.endswith(". The last good checkpoint is at step 0.\n")


@pytest.mark.long
def test_a_notebook(tmp_path, monkeypatch):
    from jupyter_client.manager import KernelManager

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(ROOT / "tests")]))
    monkeypatch.setenv("PATH", os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]))
    manager = KernelManager(ip="127.0.0.1")
    manager.start_kernel(cwd=tmp_path)
    client = manager.client()
    client.start_channels()

    def cell(code, when_it_prints=lambda: None):
        said = []

        def listen(message):
            said.append(message["content"].get("text", ""))
            if "halfway" in said[-1]:
                when_it_prints()

        reply = client.execute_interactive(code, output_hook=listen, timeout=200)["content"]
        return reply.get("ename", "ok"), "".join(said)

    training = """
from algos import DQN
from helpers import small
agent = small(DQN, save_path="run", quiet=False, horizon=20_000, log_every=500)
agent.learn(20_000, lambda agent: print("halfway", flush=True) if agent.steps == 300 else None)
"""
    try:
        client.wait_for_ready(timeout=60)
        status, said = cell(training, manager.interrupt_kernel)
        stopped_at = newest_step(tmp_path / "run")
        assert status == "KeyboardInterrupt"
        assert 300 <= stopped_at < 20_000
        assert f"stopped at step {stopped_at:,} and saved" in said

        status, said = cell("earlier = agent" + training)
        assert (status, f"at step {stopped_at:,}." in said) == ("ok", True)
        finished = snapshot(tmp_path / "run/model")
        status, said = cell(training)
        assert (status, "nothing left to do" in said) == ("ok", True)
        assert snapshot(tmp_path / "run/model") == finished
        assert cell("earlier.learn(30_000)")[0] == "Error"
        assert cell(training.replace('"run"', '"unbroken"'))[0] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert_same_run(tmp_path / "run", tmp_path / "unbroken")


@posix_only
@pytest.mark.long
def test_losing_the_terminal_saves(tmp_path):
    ours, theirs = os.openpty()
    arguments = command("dqn", steps=10**7, save_path=tmp_path)
    with start_python("-m", "tf1rl", *arguments, cwd=ROOT, stderr=theirs) as process:
        try:
            os.close(theirs)
            shown = b""
            while b"steps/s" not in shown:
                shown += os.read(ours, 1000)
            os.close(ours)
            time.sleep(0.6)  # long enough for the bar to be drawn again
            process.send_signal(signal.SIGHUP)
            assert process.wait(timeout=100) != 0
        finally:
            process.kill()
    assert newest_step(tmp_path) > 0
