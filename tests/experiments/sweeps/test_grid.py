"""From flags and files to runs. Nothing trains here."""

import pytest

from tf1rl.cli import main
from tf1rl.experiments.sweeps import sweep
from tf1rl.experiments.sweeps.sweep_run import Outcome


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """Gives the runs that a command asks for, by their folders."""
    monkeypatch.chdir(tmp_path)

    def plan(*arguments, file=None):
        found = {}

        def record(runs, **running):
            found.update({run.folder.relative_to(tmp_path / "out").as_posix(): run for run in runs})
            assert len(found) == len(runs)
            return [Outcome(run, 0, None) for run in runs]

        if file is not None:
            (tmp_path / "sweep.yml").write_bytes(file if isinstance(file, bytes) else file.encode())
            arguments += ("--config", "sweep.yml")
        monkeypatch.setattr(sweep, "run_sweep", record)
        assert main(["sweep", "dqn", "--save-path", "out", *arguments]) == 0
        return found

    return plan


def test_seeds_change_slowest_and_folders_say_what_they_hold(planned):
    runs = planned("--env", "CartPole-v1", "ALE/Pong-v5", "--seeds", "2", "--grid", "gamma=0.9", "--steps", "5k")
    assert list(runs) == [f"{env}/gamma=0.9/seed{seed}" for seed in (0, 1) for env in ("CartPole-v1", "ALE-Pong-v5")]
    last = runs["ALE-Pong-v5/gamma=0.9/seed1"]
    assert (last.algorithm, last.env, last.settings) == ("dqn", "ALE/Pong-v5", {"gamma": 0.9, "seed": 1, "steps": 5000})
    assert list(planned()) == ["CartPole-v1/seed0", "CartPole-v1/seed1", "CartPole-v1/seed2"]


GRID = "seeds: 1\ngrid:\n  batch-size: [64, 128]\n  hidden:\n    - [8, 8]\n    - []\n"


@pytest.mark.parametrize(
    ("words", "file"),
    [
        ("--seeds 1 --grid batch_size=64,128 --grid hidden=8,8 []", None),
        ("--seeds 1 --grid hidden=[8,8],[] batch-size=[64,128]", None),
        ("--grid batch_size 64 128 64 --grid hidden 8,8 --grid hidden () --grid seed=0", None),
        ("--seeds 1 --grid batch_size=64, 1.28e2 --grid hidden=8,8 []", "batch_size: 7\nseeds: 9\nseed: 4"),
        ("", GRID),
        ("", GRID.replace("\n", "\r\n").replace("  ", "\t").encode("utf-16")),
        ("", "seeds: 1\ngrid:\n  batch_size: 64, 128\n  hidden: [[8, 8], []]"),
    ],
)
def test_ways_to_write_one_grid(planned, words, file):
    runs = planned(*words.split(), file=file)
    assert {name: run.settings for name, run in runs.items()} == {
        f"CartPole-v1/batch_size={size},hidden={text}/seed0": {"batch_size": size, "hidden": hidden, "seed": 0}
        for size in (64, 128)
        for text, hidden in (("8x8", (8, 8)), ("empty", ()))
    }


def test_a_flag_picks_a_part_of_a_files_grid(planned):
    assert set(planned("--batch-size", "64", file=GRID)) == {name for name in planned(file=GRID) if "=64," in name}


def test_a_larger_grid_renames_nothing(planned):
    before = planned("--grid", "learning_rate=1e-3", "--grid", "double=yes")
    after = planned(
        *("--grid", "double=false,true", "learning_rate=0.01,0.001", "--seeds", "4", "--env", "Acrobot-v1,CartPole-v1")
    )
    assert len(after) == 32
    assert before == {name: after[name] for name in before}


def test_awkward_values_get_portable_folders_of_their_own(planned):
    paths = ["a/b", "a:b", "a-b", "A-b", "../..", "x.", "é", "è", "long" * 99, "long" * 99 + "er"]
    keywords = ["{a: 1}", "{a: '1'}", "{a: -1}", "{a: [1]}", "{}", "none"]
    runs = planned("--seeds", "1", "--grid", "init_from", *paths, "--grid", "env_kwargs", *keywords)
    assert len({name.lower() for name in runs}) == len(paths) * len(keywords)
    for name in runs:
        _, point, _ = name.split("/")
        assert point.isascii() and len(point) < 120 and not set(point) & set('<>:"\\|?* ') and point[-1] != "."


@pytest.mark.parametrize(
    ("words", "file", "cause"),
    [
        ("--grid gama=0.9", None, "no setting gama. Did you mean gamma?"),
        ("--grid gamma=0.9,2", None, "gamma must be at most 1, but got '2'"),
        ("--grid gamma", None, "no values for gamma"),
        ("--grid steps=10,000", None, "Commas separate the values of steps"),
        ("--grid env=CartPole-v1", None, "--env"),
        ("--gamma 0.9 0.99", None, "use --grid"),
        ("--gamma 0.9 --grid gamma=0.5", None, "gamma is both in the grid and given by itself"),
        ("--seed 3", None, "--seeds N"),
        ("--seeds 0", None, "seeds must be at least 1"),
        ("--seeds 6000 --grid double=yes,no", None, "12,000 runs, and the limit is 10,000"),
        ("--env CartPole-v1 CartPol-v1", None, "Unknown environment CartPol-v1"),
        ("--env CartPole-v1 Pendulum-v1", None, "DQN needs Discrete actions"),
        ("--grid preset=none,nothing", None, "Unknown preset nothing"),
        ("--grid network=mlp,mpl", None, "mpl"),
        ("--index 3", None, "this sweep has 3, so index 0 to 2"),
        ("--jobs 0", None, "jobs must be at least 1"),
        ("", "gamma: [0.9, 0.99]", "list them under grid"),
        ("", "grid: [gamma]", "grid must hold lines"),
        ("", "grid:\n  gamma: [0.9]\n  gamma: [0.8]", "line 3: gamma is given twice"),
        ("", "env: {a: b}", "env must be a name"),
        ("", "jobs: 2", "the flag --jobs"),
        ("", "sedes: 2", "no setting sedes"),
    ],
)
def test_a_mistake_is_refused_before_anything_starts(words, file, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sweep.yml").write_text(file or "")
    assert main(["sweep", "dqn", "--config", "sweep.yml", *words.split()]) == 2
    assert cause in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["sweep.yml"]
