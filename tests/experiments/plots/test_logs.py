import struct

import numpy as np
import pytest
from helpers import rows, small
from log_helpers import OLD_LOGS, saved_again, write, write_monitor
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

import tf1rl
from algos import PPO
from tf1rl.experiments.plots import logs
from tf1rl.experiments.plots.finding import find_runs
from tf1rl.experiments.plots.metrics import Metric, read_metric


def read(path, *names, window=None):
    """The one run's curve, and its notes."""
    notes = []
    [run] = find_runs(path, lambda _, text: notes.append(text))
    return read_metric(run, Metric(names or ["return"], window), notes.append).curve, " ".join(notes)


def points(curve):
    return list(zip(curve.steps.tolist(), curve.values.tolist(), strict=True))


def write_events(path, tag, values, as_tensors=False):
    with path.open("wb") as file:
        for step, value in values.items():
            scalar = {"tensor": make_tensor_proto(float(value))} if as_tensors else {"simple_value": value}
            RecordWriter(file).write(Event(step=step, summary={"value": [{"tag": tag, **scalar}]}).SerializeToString())
    return path


def test_three_workers_monitors_give_what_ppo2_logged_itself():
    logged = rows(OLD_LOGS / "ppo2/progress.csv")
    steps, means = ([float(row[key]) for row in logged] for key in ("misc/total_timesteps", "eprewmean"))
    curve, notes = read(OLD_LOGS / "ppo2")
    np.testing.assert_allclose(curve.at(steps[:-1]), means[:-1], rtol=0.03)
    assert (curve.values[-1], notes) == (pytest.approx(means[-1]), "")
    for source in ("progress.csv", "progress.json", "tb"):
        curve, notes = read(OLD_LOGS / "ppo2" / source)
        np.testing.assert_allclose([curve.steps, curve.values], [steps, means], rtol=1e-6)
        assert notes == ""


def test_a_monitor_gives_what_deepq_logged_itself():
    logged, _ = read(OLD_LOGS / "deepq/progress.csv")
    np.testing.assert_allclose(read(OLD_LOGS / "deepq")[0].at(logged.steps + 1), logged.values, atol=0.051)


def test_stable_baselines_events_give_what_its_monitor_does():
    from_monitor, _ = read(OLD_LOGS / "stable-baselines")
    from_events, _ = read(OLD_LOGS / "stable-baselines/DQN_1")
    np.testing.assert_allclose(from_events.steps, from_monitor.steps, atol=1)
    np.testing.assert_allclose(from_events.values, from_monitor.values, atol=1)  # it moves a reward to the next episode


def test_every_log_of_a_new_run_gives_one_curve(tmp_path):
    small(PPO, "CartPole-v1", tmp_path, log_every=100, eval_every=300, eval_episodes=1).learn(600).close()
    curve, notes = read(tmp_path)
    logged, episodes = rows(tmp_path / "progress.csv"), [float(row["r"]) for row in rows(tmp_path / "0.monitor.csv")]
    assert points(curve) == [(100 * at, float(row["rollout/ep_rew_mean"])) for at, row in enumerate(logged, 1)]
    assert notes == ""
    np.testing.assert_allclose(points(read(next(tmp_path.glob("events.*")))[0]), points(curve), rtol=1e-6)
    assert read(tmp_path / "0.monitor.csv")[0].values[-1] == pytest.approx(curve.values[-1])
    assert points(read(tmp_path, window=3)[0])[-1] == (600, pytest.approx(np.mean(episodes[-3:])))
    assert read(tmp_path, "eval")[0].steps.tolist() == [300, 600]


def test_spinning_ups_epochs_become_a_mean_of_episodes(tmp_path):
    header = "Epoch\tAverageEpRet\tAverageTestEpRet\tEpLen\tTotalEnvInteracts\tTime\n"
    write(tmp_path / "progress.txt", header + "0\t10\t1\t50\t4000\t1.5\n1\t20\t2\t100\t8000\t3.5\n")
    # The second epoch has 40 episodes, so 60 come from the first.
    assert points(read(tmp_path)[0]) == [(4000, 10), (8000, 14)]
    assert points(read(tmp_path, "eval")[0]) == [(4000, 1), (8000, 2)]


@pytest.mark.parametrize(
    ("header", "note"),
    [
        ("total_timesteps,eprewmean,fps", ""),
        ("total_timesteps,ep_reward_mean,fps", ""),
        ("total timesteps,mean 100 episode reward,fps", ""),
        ("total/steps,rollout/return_history,rollout/return", ""),
        ("TimestepsSoFar,EpRewMean,loss_kl", ""),
        ("TimestepsSoFar,EpRewMean,meankl", "mean of 40 episodes, not of 100"),
        ("TimestepsSoFar,EpTrueRewMean,EpRewMean", "mean of 40 episodes, not of 100"),
        ("total_timesteps,mean_episode_reward,fps", "mean of 40 episodes, not of 100"),
    ],
)
def test_each_algorithms_keys(header, note, tmp_path):
    curve, notes = read(write(tmp_path / "progress.csv", f"{header}\n5,nan,9\n10,1.5,9\n20,2.5,9\n"))
    assert points(curve) == [(10, 1.5), (20, 2.5)]
    assert note in notes if note else not notes


def test_a_row_without_its_step_is_mentioned(tmp_path):
    curve, notes = read(write(tmp_path / "progress.csv", "steps,eprewmean\n1,1\n,2\n3,3\n"))
    assert points(curve) == [(1, 1), (3, 3)]
    assert "the first at line 3" in notes


def test_workers_count_each_others_steps(tmp_path):
    write_monitor(tmp_path / "0.monitor.csv", [1, 3], [100, 300])
    write_monitor(tmp_path / "1.monitor.csv", [2, 4], [200, 300])
    write_monitor(tmp_path / "2.monitor.csv", [5], [100], started=1500000100.5)  # long after the others
    write_monitor(tmp_path / "eval.monitor.csv", [99], [100])
    write(tmp_path / "3.monitor.csv", "")
    expected = [(200, 1), (400, 2), (800, 3), (900, 4), (1000, 5)]
    assert points(read(tmp_path, window=1)[0]) == expected
    for path in tmp_path.glob("[02].monitor.csv"):
        write(path, saved_again(path.read_text(), ";", ","))
    assert points(read(tmp_path, window=1)[0]) == expected


def test_monitors_of_two_environments_are_not_one_run(tmp_path):
    write_monitor(tmp_path / "a.monitor.csv", [1], [1], env="A-v0")
    write_monitor(tmp_path / "b.monitor.csv", [1], [1], env="B-v0")
    with pytest.raises(tf1rl.Error, match=r"several environments \(A-v0, B-v0\)"):
        read(tmp_path)


def test_the_older_monitor_of_json_lines(tmp_path):
    lines = '{"t_start": 1.5, "env_id": "A-v0"}\n{"r": 2.0, "l": 5, "t": 1}\n{"r": 4.0, "l": 6, "t": 2}\n{"r": 4'
    curve, notes = read(write(tmp_path / "0.monitor.json", lines))
    assert points(curve) == [(5, 2), (11, 3)]
    assert "half-written" in notes


def test_a_monitor_that_a_spreadsheet_sorted(tmp_path):
    path = write(tmp_path / "monitor.csv", "r,l,t\n9,10,2\n5,10,3\n1,20,1\n")
    assert points(read(path, window=1)[0]) == [(20, 1), (30, 9), (40, 5)]


def test_episodes_without_a_finite_return_still_take_their_steps(tmp_path):
    curve, notes = read(write_monitor(tmp_path / "monitor.csv", [1, "nan", 3, "1e308"], [10] * 4))
    assert points(curve) == [(10, 1), (30, 2)]
    assert "NaN or infinite episode returns are left out: 2 of 4" in notes


@pytest.mark.parametrize("name", ["deepq/0.0.monitor.csv", "deepq/progress.csv", "ppo2/tb/events.out.tfevents.1.host"])
def test_a_log_cut_at_any_byte_gives_the_start_of_its_curve(name, tmp_path):
    content, whole = (OLD_LOGS / name).read_bytes(), points(read(OLD_LOGS / name)[0])
    for cut in range(1, 45):
        start = points(read(write(tmp_path / (OLD_LOGS / name).name, content[:-cut]))[0])
        assert start == whole[: len(start)]
        assert len(start) >= len(whole) - 4


@pytest.mark.parametrize("as_tensors", [False, True])
def test_a_restart_replaces_the_events_that_it_repeats(as_tensors, tmp_path):
    write_events(tmp_path / "events.out.tfevents.100.host", "Perf/Reward", {1: 1, 2: 2, 3: 3, 4: 4}, as_tensors)
    write_events(tmp_path / "events.out.tfevents.200.host", "Perf/Reward", {3: 30}, as_tensors)
    curve, notes = read(tmp_path, "return", "Perf/Reward")
    assert points(curve) == [(1, 1), (2, 2), (3, 30)]
    assert "restart" in notes
    assert "may count episodes" in notes
    with pytest.raises(tf1rl.Error, match="--metric can name one of: Perf/Reward"):
        read(tmp_path)


def test_damaged_events_are_named(tmp_path):
    path = write_events(tmp_path / "events.out.tfevents.1.host", "episode_reward", {1: 1.5, 2: 2.5})
    for content in (path.read_bytes().replace(struct.pack("<f", 2.5), struct.pack("<f", 9.5)), b"only some text here"):
        with pytest.raises(tf1rl.Error, match="is damaged at byte"):
            read(write(path, content))


def test_a_log_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "monitor.csv").open("wb") as file:
        file.truncate(logs.LARGEST_LOG + 1)
    with pytest.raises(tf1rl.Error, match="larger than 100 MB"):
        read(tmp_path)
