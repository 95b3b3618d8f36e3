"""gym's interface. The stand-ins are plain modules, so these tests need no hook."""

import copy
import json

import gymnasium
import numpy as np
import pytest

from tf1rl.compat.stand_ins import resolve

gym = resolve("gym")


def test_unwrapped_has_the_old_interface_its_own_attributes_and_no_time_limit():
    env = gym.make("MountainCar-v0")
    raw = env.unwrapped
    assert (env.env, env._max_episode_steps, env.spec.timestep_limit, env.goal_position) == (raw, 200, 200, 0.5)
    assert type(env.action_space.n) is int
    assert isinstance(env.observation_space, gym.spaces.Box)
    raw.reset()
    assert not any(raw.step(1)[2] for _ in range(300))
    twin = copy.deepcopy(raw)
    raw.state = (0.49, 0.05)
    assert (raw.step(2)[2], twin.step(2)[2]) == (True, False)


def test_an_old_style_wrapper_sees_gymnasiums_trajectory():
    class Passing(gym.Wrapper):
        def step(self, action):
            observation, reward, done, info = self.env.step(action)
            return observation, reward, done, info

    old, new = Passing(gym.make("CartPole-v1")), gymnasium.make("CartPole-v1")
    new.reset(seed=0)
    old.seed(0)
    new.unwrapped.state = old.reset()  # gym made other numbers of a seed
    done = False
    while not done:
        observation, reward, done, _ = old.step(1)
        expected, expected_reward, terminated, _, _ = new.step(1)
        np.testing.assert_allclose(observation, expected, rtol=1e-6)
        assert (reward, done) == (expected_reward, terminated)


def test_own_environments_wrappers_and_ids():
    class Heavy(gym.envs.classic_control.CartPoleEnv):
        def __init__(self, gravity):
            super().__init__()
            self.gravity = gravity

    class Doubled(gym.ObservationWrapper):
        def _observation(self, observation):  # as before gym 0.9.6
            return 2 * observation

    class Counting(gym.Wrapper):
        def _step(self, action):
            return *self.env.step(action)[:3], {"counted": True}

    gym.envs.registration.register("Heavy-v0", entry_point=Heavy, kwargs={"gravity": 98}, max_episode_steps=2)
    heavy, plain = Counting(Doubled(gym.make("Heavy-v0"))), gym.make("CartPole-v1")
    assert heavy.seed(1) == plain.seed(1) == [1]
    np.testing.assert_array_equal(heavy.reset(), 2 * plain.reset())
    assert heavy.step(0)[0][3] != 2 * plain.step(0)[0][3]
    assert heavy.step(0)[2:] == (True, {"counted": True})


@pytest.mark.parametrize(
    ("env_id", "shape", "frames", "sticky"),
    [
        ("PongNoFrameskip-v4", (210, 160, 3), 1, 0),
        ("PongDeterministic-v4", (210, 160, 3), 4, 0),
        ("Pong-ram-v0", (128,), (2, 5), 0.25),
    ],
)
def test_atari_ids(env_id, shape, frames, sticky):
    env = gym.make(env_id)
    assert (env.reset().shape, env.unwrapped.frameskip, env.step(0)[3]) == (shape, frames, {"ale.lives": 0})
    assert env.ale.getFloat("repeat_action_probability") == sticky
    assert env.render("rgb_array").shape == (210, 160, 3)


def test_retired_and_unknown_ids(capsys):
    assert gym.make("LunarLander-v2").reset().shape == (8,)
    lake = gym.make("FrozenLake-v0", is_slippery=False)
    assert (lake.nS, lake.nA, lake.P[0][1]) == (16, 4, [(1.0, 4, 0, False)])
    lake.render()
    assert "FHFH" in capsys.readouterr().out
    with pytest.raises(gym.error.UnregisteredEnv, match="Did you mean CartPole"):
        gym.make("CartPol-v0")


def test_a_table_of_transitions_is_an_environment():
    table = {0: {0: [(0.25, 0, 0, False), (0.75, 1, 5, True)]}}
    env = gym.envs.toy_text.discrete.DiscreteEnv(2, 1, table, [1, 0])
    env.seed(0)
    assert np.mean([(env.reset(), env.step(0))[1][1] for _ in range(2000)]) == pytest.approx(3.75, abs=0.15)


def test_spaces_are_as_lenient_as_they_were():
    box = gym.spaces.Box(-1, 1, [2])
    assert box.contains(np.zeros(2))
    assert gym.make("CartPole-v0").observation_space.high[1] == np.finfo(np.float32).max
    assert [0.5, 2] not in box
    assert gym.spaces.Box(0, 1e40, (1,)).high == np.inf


def test_render_survives_without_a_display_and_monitor_records_video(tmp_path, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    env = gym.wrappers.Monitor(gym.make("CartPole-v0"), tmp_path)
    for _ in range(3):
        env.reset()
        while not env.step(0)[2]:
            env.render()
    env.close()
    stats = json.loads(next(tmp_path.glob("*.stats.json")).read_text())
    assert stats["episode_lengths"] == stats["episode_rewards"] == env.get_episode_rewards()
    assert (len(stats["episode_lengths"]), len(list(tmp_path.glob("*.mp4")))) == (3, 2)
    with pytest.raises(gym.error.Error, match="force=True"):
        gym.wrappers.Monitor(env, tmp_path)


def test_a_viewer_draws_upwards_from_the_bottom_left():
    rendering = gym.envs.classic_control.rendering
    viewer, rod = rendering.Viewer(40, 40), rendering.make_capsule(1, 0.2)
    viewer.set_bounds(-2, 2, -2, 2)
    rod.set_color(1, 0, 0)
    rod.add_attr(rendering.Transform(rotation=np.pi / 2))
    viewer.add_geom(rod)
    frame = viewer.render(return_rgb_array=True)
    assert [frame[y, x].tolist() for y, x in ((13, 20), (27, 20), (20, 27))] == [[255, 0, 0], [255] * 3, [255] * 3]


def test_undo_logger_setup_only_warns_as_from_gym_0_9_6_on():
    with pytest.warns(UserWarning, match="nothing to undo"):
        gym.undo_logger_setup()
    assert resolve("gym.configuration").undo_logger_setup is gym.undo_logger_setup
