"""The parts of gym that version 0.15.7's recorded answers do not cover."""

import json

import numpy as np
import pytest
from PIL import Image

from tf1rl.compat.gym import spaces
from tf1rl.compat.stand_ins import resolve

gym = resolve("gym")
wrappers = gym.wrappers


class Counting(gym.Env):
    """It observes its time, and ends after three steps."""

    metadata = {"render.modes": ["rgb_array"]}  # noqa: RUF012
    time, action_space = 0, spaces.Discrete(2)
    observation_space = spaces.Dict(time=spaces.Box(0, 9, (1,)), image=spaces.Box(0, 255, (2, 4, 3), np.uint8))

    def reset(self):
        self.time = -1
        return self.step(0)[0]

    def step(self, action):
        self.time += 1
        return {"time": np.array([self.time]), "image": self.render()}, -2.0, self.time == 3, {}

    def render(self, mode="rgb_array"):
        return np.full((2, 4, 3), 10 * self.time, np.uint8)


def only(key):
    env = wrappers.TransformObservation(Counting(), lambda observation: observation[key])
    env.observation_space = Counting.observation_space[key]
    return env


@pytest.mark.parametrize(
    ("env", "observation", "reward"),
    [
        (wrappers.FlattenDictWrapper(Counting(), ["time", "image"]), [1] + [10] * 24, -2),
        (wrappers.FlattenObservation(wrappers.FilterObservation(Counting(), ["time"])), [1], -2),
        (wrappers.ResizeObservation(wrappers.GrayScaleObservation(only("image"), True), (1, 2)), [[[10], [10]]], -2),
        (wrappers.FrameStack(only("time"), 3, lz4_compress=True), [[0], [0], [1]], -2),
        (wrappers.TimeAwareObservation(wrappers.SignReward(only("time"))), [1, 1], -1),
        (wrappers.SkipWrapper(1)(wrappers.ClipReward(only("time"), -1.5, 0)), [2], -3),
        (wrappers.FlattenObservation(wrappers.PixelObservationWrapper(only("time"), False)), [1] + [10] * 24, -2),
    ],
)
def test_a_wrappers_first_step(env, observation, reward):
    env.reset()
    seen, earned, *_ = env.step(0)
    assert (np.asarray(seen).tolist(), earned, np.shape(seen)) == (observation, reward, env.observation_space.shape)


def test_normalising_divides_by_the_running_deviation():
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(only("time")), gamma=1)
    env.reset(), env.step(0), env.step(0)
    observation, reward, *_ = env.step(0)
    assert (observation, reward) == pytest.approx((1.5 / np.std([0, 1, 2, 3]), -2 / np.std([2, 4, 6])), rel=1e-3)


def test_a_vector_wrapper_overrides_half_a_step():
    class Doubling(gym.vector.VectorEnvWrapper):
        def step_wait(self):
            observations, rewards, dones, infos = super().step_wait()
            return observations, 2 * rewards, dones, infos

    envs = wrappers.RecordEpisodeStatistics(Doubling(gym.vector.SyncVectorEnv([Counting] * 2)))
    assert envs.reset()["image"].shape == envs.observation_space["image"].shape == (2, 2, 4, 3)
    *_, (observations, _, _, infos) = (envs.step([0, 0]) for _ in range(3))
    assert (observations["time"].tolist(), [info["episode"]["r"] for info in infos]) == ([[0], [0]], [-12, -12])


def test_videos_of_pictures_and_of_text(tmp_path):
    env = wrappers.RecordVideo(Counting(), tmp_path, episode_trigger=lambda episode: episode == 1)
    for _ in range(3):
        env.reset(), env.step(0), env.step(0), env.step(0)
    assert [path.name for path in tmp_path.glob("*.mp4")] == ["rl-video-episode-1.mp4"]
    recorder = wrappers.monitoring.video_recorder.VideoRecorder(gym.make("Copy-v0"), base_path=tmp_path / "text")
    recorder.capture_frame()
    recorder.close()
    assert "Target" in json.loads((tmp_path / "text.json").read_text())["stdout"][0][1]


def test_the_checker_finds_an_observation_outside_its_space():
    env = only("time")
    gym.utils.env_checker.check_env(env)
    env.observation_space = spaces.Box(5, 9, (1,))
    with pytest.raises(AssertionError, match=r"reset\(\) gave"):
        gym.utils.env_checker.check_env(env)


def test_the_oldest_spaces(monkeypatch):
    monkeypatch.setattr(spaces.prng, "generator", None)
    gym.spaces.prng.seed(7)
    assert [spaces.Discrete(99).sample() for _ in range(3)] == np.random.RandomState(7).randint(99, size=3).tolist()
    pairs = spaces.MultiDiscrete([[0, 1], [-2, -1]])
    assert {tuple(pairs.sample()) for _ in range(50)} == {(0, -2), (0, -1), (1, -2), (1, -1)}


def test_the_loggers_level_can_be_read_and_set(monkeypatch, capsys):
    monkeypatch.setattr(gym.logger, "MIN_LEVEL", gym.logger.INFO)
    gym.logger.info("%s shown", 1)
    gym.logger.set_level(gym.logger.DISABLED)
    gym.logger.error("hidden")
    assert (capsys.readouterr().out, gym.logger.MIN_LEVEL) == ("INFO: 1 shown\n", 50)


def test_a_script_may_take_one_of_gyms_ids_once(monkeypatch):
    monkeypatch.setattr(gym.envs.registry, "env_specs", dict(gym.envs.registry.env_specs))
    gym.register("Ant-v3", entry_point=Counting)
    gym.spec("Ant-v3").timestep_limit = 2
    assert (str(gym.make("Ant-v3")), gym.make("Ant-v3")._max_episode_steps) == ("<TimeLimit<Counting<Ant-v3>>>", 2)
    with pytest.raises(gym.error.Error, match="re-register"):
        gym.register("Ant-v3", entry_point=Counting)


def test_a_viewer_draws_a_picture_upright(tmp_path):
    Image.fromarray(np.array([[[255, 0, 0]], [[0, 0, 255]]], np.uint8)).save(tmp_path / "flag.png")
    rendering = gym.envs.classic_control.rendering
    viewer, flag = rendering.Viewer(20, 20), rendering.Image(tmp_path / "flag.png", 10, 10)
    flag.add_attr(rendering.Transform((10, 10)))
    viewer.add_geom(flag)
    assert viewer.get_array()[[1, 7, 13], 10].tolist() == [[255] * 3, [255, 0, 0], [0, 0, 255]]
