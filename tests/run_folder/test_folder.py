"""Who may use a run folder."""

import pytest
from helpers import small, snapshot

import tf1rl
from algos import DQN


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("thesis.tex", "", r"not a tf1rl run \(thesis.tex\)"),
        ("config.yml", "lr: 1", r"not a tf1rl run \(config.yml\)"),
        ("config.yml", "tf1rl_format: 2", "format 2, from a newer tf1rl"),
        ("config.yml", "tf1rl_format: 1", "damaged: it has no valid algorithm"),
    ],
)
def test_a_folder_that_is_not_ours_to_use_is_left_untouched(tmp_path, name, content, message, fresh):
    (tmp_path / name).write_text(content)
    before = snapshot(tmp_path)
    with pytest.raises(tf1rl.Error, match=message):
        small(DQN, save_path=tmp_path, fresh=fresh)
    assert snapshot(tmp_path) == before


def test_a_file_is_no_folder(tmp_path):
    (tmp_path / "a").touch()
    for path in (tmp_path / "a", tmp_path / "a/b"):
        with pytest.raises(tf1rl.Error, match="as a run folder"):
            small(DQN, save_path=path)


def test_fresh_moves_the_old_run_aside_but_only_for_an_agent_that_can_be_made(folder):
    small(DQN, save_path=folder).learn(50).close()
    before = snapshot(folder)
    with pytest.raises(tf1rl.Error, match="needs Discrete"):
        small(DQN, "Pendulum-v1", folder, fresh=True)
    assert snapshot(folder) == before
    for steps in (10, 20):
        assert small(DQN, save_path=folder, fresh=True, gamma=0.5).learn(steps).steps == steps
    assert snapshot(folder.with_name("run.old-1")) == before
    assert tf1rl.load(folder.with_name("run.old-2")).variables["global_step"] == 10


def test_a_newer_agent_takes_over_and_the_earlier_one_can_only_play(folder):
    earlier = small(DQN, save_path=folder).learn(50)
    newer = small(DQN, save_path=folder)
    for action in (earlier.learn, earlier.save_model):
        with pytest.raises(tf1rl.Error, match="a newer agent took over"):
            action()
    assert earlier.get_action([[0, 0, 0, 0]]) == newer.get_action([[0, 0, 0, 0]])
    earlier.close()
    assert newer.learn(60).steps == 60


def test_an_agent_that_is_learning_is_not_taken_over(folder):
    def intrude(agent):
        with pytest.raises(tf1rl.Error, match="still learning"):
            small(DQN, save_path=folder)

    assert small(DQN, save_path=folder).learn(2, intrude).steps == 2
