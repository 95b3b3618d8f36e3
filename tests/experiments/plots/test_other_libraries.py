"""Logs laid out as Dopamine, RLlib, Coach and baselines' HER write them, and any other table."""

import csv
import io
import json
import os
import pickle
import sys

import numpy as np
import pytest
from log_helpers import write, write_run

import tf1rl
from tf1rl.cli import main
from tf1rl.experiments.plots.finding import find_runs
from tf1rl.experiments.plots.metrics import Metric, read_metric


@pytest.fixture
def plot(tmp_path, capsys):
    """The points of each curve, by its environment and name, and the notes."""

    def points(*arguments):
        assert main(["plot", *map(str, arguments), "--out", str(tmp_path / ".points.csv")]) == 0
        curves = {}
        for row in csv.DictReader((tmp_path / ".points.csv").read_text(encoding="utf-8-sig").splitlines()):
            curves.setdefault((row["environment"], row["curve"]), []).append((int(row["step"]), float(row["iqm"])))
        return curves, capsys.readouterr().err

    return points


def iteration(first):
    lists = {"train_episode_lengths": [20, 30], "train_episode_returns": [np.float64(first), first + 2.0]}
    return lists | {"eval_episode_lengths": [999], "eval_episode_returns": [first], "eval_average_return": [10 * first]}


def test_dopamine_beside_our_own(tmp_path, plot):
    logs = tmp_path / "rainbow" / "logs"
    for last in (8, 9, 10):
        write(logs / f"log_{last}", pickle.dumps({f"iteration_{n}": iteration(n) for n in range(last + 1)}))
    write(logs / "log_11", (logs / "log_10").read_bytes()[:-9])
    write(tmp_path / "other" / "logs" / "log_1", "some text")
    write_run(tmp_path / "ours", [1, 2])
    curves, notes = plot(tmp_path, "--window", 2)
    assert curves.keys() == {("CartPole-v1", "rainbow"), ("CartPole-v1", "DQN")}
    assert curves["CartPole-v1", "rainbow"][-3:] == [(500, 10), (520, 10.5), (550, 11)]
    assert "log_11 is half-written" in notes
    for path in (logs, logs / "log_10"):
        [points] = plot(path, "--metric", "eval")[0].values()
        assert points == [(50 * n + 50, 10 * n) for n in range(11)]


def test_a_pickle_named_as_a_log_runs_nothing(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    write(tmp_path / "log_0", pickle.dumps({"iteration_0": {"train_episode_returns": [Maker()]}}))
    assert main(["plot", str(tmp_path), "--out", str(tmp_path / "a.csv")]) == 2
    assert not (tmp_path / "made").exists()


def test_a_mutated_log_of_dopamines_gives_a_curve_or_an_error(tmp_path):
    content, rng, outcomes = (
        pickle.dumps({f"iteration_{n}": iteration(n) for n in range(2)}),
        np.random.default_rng(0),
        set(),
    )
    for _ in range(300):
        mutated = bytearray(content)
        mutated[rng.integers(len(content))] = rng.integers(256)
        [run] = find_runs(write(tmp_path / "log_1", mutated), print)
        try:
            outcomes.add(len(read_metric(run, Metric(), print).curve.steps))
        except tf1rl.Error:
            outcomes.add("refused")
    assert {4, "refused"} <= outcomes <= {1, 2, 3, 4, "refused"}


def test_a_small_log_that_repeats_one_list_is_refused(tmp_path, capsys):
    lists = {"train_episode_returns": [0] * 10_000}
    write(tmp_path / "log_0", pickle.dumps({f"iteration_{n}": lists for n in range(10_000)}))
    assert main(["plot", str(tmp_path), "--out", str(tmp_path / "a.csv")]) == 2
    assert "5,000,000 values, the limit" in capsys.readouterr().err


def test_rllibs_trials_are_grouped_by_their_settings(tmp_path, plot):
    header = "info,episode_reward_mean,timesteps_total,date\n"
    for number, (rate, seed) in enumerate([(0.1, 1), (0.1, 2), (0.5, 1)]):
        trial = (
            tmp_path
            / "PPO"
            / f"PPO_Pong-v0_a1_0000{number}_{number}_lr={rate},seed={seed}_2020-03-01_13-16-1{number}ab"
        )
        params = {"env": "Pong-v0", "lr": rate, "seed": seed, "callback": f"<function f at 0x7f{number}>"}
        write(trial / "params.json", json.dumps(params))
        results = [(500, float("nan")), (1000, seed), (2000, 4 * seed)]
        if number < 2:
            lines = [f"\"{{'a': 1, 'b': 2}}\",{mean},{steps},2020-03-01_13-16-10\n" for steps, mean in results]
            write(trial / "progress.csv", header + "".join(lines[:2]) + header + lines[2])  # as after a restore
        else:
            lines = [json.dumps({"episode_reward_mean": mean, "timesteps_total": steps}) for steps, mean in results]
            write(trial / "result.json", "\n".join(lines) + "\n")
    assert plot(tmp_path)[0] == {
        ("Pong-v0", "PPO, lr=0.1"): [(1000, 1.5), (2000, 6)],
        ("Pong-v0", "PPO, lr=0.5"): [(1000, 1), (2000, 4)],
    }


def test_coach(tmp_path, plot):
    name = "simple_rl_graph.main_level.main_level.agent_0.csv"
    header = "Episode #,In Heatup,Total steps,Shaped Training Reward,Training Reward,Evaluation Reward\n"
    write(tmp_path / f"worker_0.{name}", header + "1,1.0,15.0,,,\n2,0.0,30.0,0.1,20.0,\n3,0.0,50.0,0.2,40.0,7.0\n")
    assert [*plot(tmp_path)[0].values()] == [[(30, 20), (50, 30)]]
    assert [*plot(tmp_path, "--metric", "eval")[0].values()] == [[(50, 7)]]
    write(tmp_path / f"worker_1.{name}", header + "1,0.0,40.0,0.1,60.0,\n")
    curves, notes = plot(tmp_path)
    assert [*curves.values()] == [[(60, 20), (80, 40), (100, 40)]]
    assert "2 workers" in notes


def test_her(tmp_path, plot):
    header = "epoch,test/episode,test/success_rate,train/episode,train/success_rate\n"
    write(tmp_path / "progress.csv", header + "0,20.0,0.25,100.0,0.1\n1,40.0,0.75,200.0,0.5\n")
    write(tmp_path / "params.json", json.dumps({"env_name": "FetchPush-v1", "replay_k": 4}))
    curves, notes = plot(tmp_path)
    assert [(env, points) for (env, _), points in curves.items()] == [("FetchPush-v1", [(1, 0.25), (2, 0.75)])]
    assert "over epochs" in notes and "test/success_rate" in notes
    write(tmp_path / "log.txt", "Logging to here\nT: 50\n_Q_lr: 0.001\n")
    write(tmp_path / "log-rank001.txt", "")
    assert [*plot(tmp_path, "--metric", "train/success_rate")[0].values()] == [[(10_000, 0.1), (20_000, 0.5)]]


def test_a_flag_names_the_step_column_of_any_other_table(tmp_path, plot, capsys):
    for seed in (1, 2):
        table = write(tmp_path / "mine" / f"sarsa-seed{seed}.csv", f"Frame;Score\n100;{seed},5\n200;{seed + 2},5\n")
    write_run(tmp_path / "ours", [1, 2])
    assert main(["plot", str(table), "--out", str(tmp_path / "a.png")]) == 2
    assert "--step-column names one" in capsys.readouterr().err
    curves, _ = plot(tmp_path, "--step-column", "frame", "--metric", "return", "--metric", "Score")
    assert curves["CartPole-v1", "sarsa"] == [(100, 2), (200, 4)]
    assert curves["CartPole-v1", "DQN"] == [(1000, 1), (2000, 2)]


def test_an_output_that_cannot_spell_a_name(tmp_path, plot, monkeypatch):
    monkeypatch.setattr(sys, "stdout", output := io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert ("CartPole-v1", "λ é") in plot(f"λ é={write_run(tmp_path / 'run', [1, 2])}")[0]
    assert b"\\u03bb \xe9" in output.buffer.getvalue()
