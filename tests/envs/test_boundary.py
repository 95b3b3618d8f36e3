"""What an environment returns is stored as it is, or refused by name."""

import json
import tracemalloc
from fractions import Fraction
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from helpers import long, small
from toy_envs import Constant

import tf1rl
from algos import DQN, PPO
from tf1rl.agents.agent import parts_of
from tf1rl.envs.boundary import CheckedEnv, for_sending
from tf1rl.envs.old_api import adapted
from tf1rl.envs.spaces import ObservationCodec
from tf1rl.layout import SIGNATURE_FILE

REALS, BYTES = spaces.Box(-1, 1, (2,)), spaces.Box(0, 255, (2,), np.uint8)
BOARD, PAIR = spaces.Dict(board=spaces.Box(0, 9, (2, 3))), spaces.Tuple([spaces.Discrete(2), BYTES])
USUAL = {"observation": np.zeros(2, np.float32), "reward": 1.0, "terminated": False, "truncated": False, "info": {}}

UNFIT_OBSERVATIONS = [
    (BYTES, np.array([0, 0.7]), r"0.7 at \[.*1\], and not a whole number from 0 to 255. Leave pixels unscaled"),
    (BYTES, np.array([300, 0]), "300 at"),
    (BYTES, np.array([-1, 0], np.int8), "-1 at"),
    (spaces.Discrete(5), 5, "5.*from 0 to 4"),
    (spaces.Discrete(5, start=1), np.int64(0), "0.*from 1 to 5"),
    (spaces.Discrete(5), 1.5, "1.5"),
    (spaces.Discrete(5), 2**32, "4294967296"),
    (spaces.MultiDiscrete([2, 9]), [2, 2], "2 at .*from 0 to 1"),
    (spaces.MultiBinary(2), [1, -1], "-1 at"),
    (REALS, np.array([0.5]), r"\(1,\)|\(1, 1\)"),
    (REALS, np.array([0, np.nan], np.float32), "NaN or infinity.*nan at"),
    (REALS, np.array([1e39, 0]), r"1e\+39 at"),
    (spaces.Box(-1, 1, (8, 8)), np.full((8, 8), -np.inf), "-inf at"),
    (REALS, np.array([1j, 0]), "real numbers"),
    (REALS, ["1", "2"], "real numbers"),
    (REALS, [None, 1], "real numbers"),
    (REALS, [[1, 2], 3], "real numbers"),
    (BOARD, {"board": np.zeros((3, 2))}, r"\(2, 3\) under board, but gave \(3, 2\)"),
    (BOARD, {"bored": np.zeros((2, 3))}, r"the keys \['bored'\]"),
    (PAIR, (0, [1, 2], 3), "a tuple of 2"),
    (PAIR, (0, [1, 256]), "under 1 that holds 256"),
]


def step_with(space=REALS, **results):
    env = SimpleNamespace(step=lambda action: for_sending(tuple((USUAL | results).values())))
    return CheckedEnv(env, space, lambda: "in a test").step(0)


class GoesWrong(Constant):
    """Gives ``results`` in its eighth step, which is the third of its second episode."""

    observation_space = spaces.Box(0, 255, (1,), np.uint8)

    def __init__(self, **results):
        super().__init__()
        self.results, self.total = results, 0

    def step(self, action):
        self.total += 1
        usual = dict(zip(USUAL, super().step(action), strict=True))
        return tuple((usual | self.results if self.total == 8 else usual).values())


@pytest.mark.parametrize(("space", "observation", "message"), UNFIT_OBSERVATIONS)
def test_an_observation_that_would_be_changed_is_refused(space, observation, message):
    with pytest.raises(tf1rl.Error, match=f"({message}).*Its observation space is {type(space).__name__}.*step 1 "):
        step_with(space, observation=observation)
    with pytest.raises(tf1rl.Error, match=message):
        ObservationCodec(space).encode_batch([observation])


@pytest.mark.parametrize(
    ("space", "observation", "stored"),
    [
        (REALS, np.array([1.01, -30]), [1.01, -30]),
        (REALS, np.array([3e38, 3e38], np.float32), [3e38, 3e38]),
        (REALS, [[1], [Fraction(1, 2)]], [1, 0.5]),
        (REALS, (True, 0), [1, 0]),
        (spaces.Box(0, 1, (1,)), 0.5, [0.5]),
        (BYTES, np.array([255.0, 0]), [255, 0]),
        (spaces.Discrete(3, start=-1), np.array([-1]), -1),
        (spaces.MultiBinary(2), np.array([True, False]), [1, 0]),
        (BOARD, {"board": np.eye(2, 3), "mission": "unread"}, [1, 0, 0, 0, 1, 0]),
    ],
)
def test_ordinary_observations_pass_unchanged(space, observation, stored):
    codec = ObservationCodec(space)
    encoded = np.array(codec.encode(step_with(space, observation=observation)[0]), codec.dtype)
    np.testing.assert_array_equal(encoded, np.array(stored, codec.dtype), strict=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("reward", value) for value in (np.nan, np.float32("inf"), 1e39, 10**400, None, "1", [1, 2], 1j)),
        *(("terminated", value) for value in ("False", np.nan, 0.5, np.array([True, False]), {})),
        ("truncated", "no"),
        *(("info", value) for value in ("text", [1], True, np.zeros(2))),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_other_results_that_make_no_sense_are_refused(name, value):
    with pytest.raises(tf1rl.Error, match=f"The environment gave .*{name}"):
        step_with(**{name: value})


def test_other_results_come_as_pythons_own_types():
    results = step_with(reward=np.array([2]), terminated=np.array([1]), truncated=None, info=None)[1:]
    assert results == (2, True, False, {})
    assert [type(result) for result in results] == [float, bool, bool, dict]


def test_results_of_another_form_are_refused():
    env = SimpleNamespace(reset=lambda seed: np.zeros(2), step=lambda action: (np.zeros(2), 1.0, False, {}))
    checked = CheckedEnv(env, REALS, lambda: "in a test")
    with pytest.raises(
        tf1rl.Error, match=r"\(observation, info\) from reset.*the reset of the episode with the seed 7"
    ):
        checked.reset(7)
    with pytest.raises(tf1rl.Error, match=r"terminated, truncated, info\) from step"):
        checked.step(0)
    old = SimpleNamespace(observation_space=REALS, action_space=REALS, reset=lambda: 0)
    old.step = lambda action: (np.zeros(2), 1.0, True, "the end")
    with pytest.raises(tf1rl.Error, match="'the end' as its info"):
        CheckedEnv(adapted(old), REALS, lambda: "in a test").step(0)


@pytest.mark.parametrize("workers", [0, long(1)])
@pytest.mark.parametrize(("results", "message"), [({"observation": [300]}, "300 at"), ({"info": [1]}, "its info")])
def test_training_names_the_value_the_space_and_the_step(results, message, workers):
    place = r"Box\(1,\) of uint8. That was in step 3 of the episode with the seed \d+, at step 8 of the run"
    with (
        small(DQN, lambda: GoesWrong(**results), env_workers=workers) as agent,
        pytest.raises(tf1rl.Error, match=f"{message}.*{place}"),
    ):
        agent.learn(20)


@pytest.mark.parametrize("results", [{"observation": [0.5]}, {"reward": np.nan}, {"reward": 1e308}])
def test_evaluation_is_checked_too(results):
    policy = SimpleNamespace(get_action=lambda observations, deterministic: [0])
    with pytest.raises(tf1rl.Error, match="step 3 of the episode with the seed 1, in an evaluation"):
        tf1rl.evaluate(policy, GoesWrong(**results), episodes=2)


def test_an_action_that_is_nan_is_not_scored():
    policy = SimpleNamespace(get_action=lambda observations, deterministic: np.full((1, 2), np.nan))
    with pytest.raises(tf1rl.Error, match="action that holds NaN"):
        tf1rl.evaluate(policy, Constant(action_space=REALS))


def test_environments_with_other_action_bounds_get_a_notice(capsys):
    highs = iter([1, 5])
    agent = small(PPO, lambda: Constant(action_space=spaces.Box(-1, next(highs), (1,))), n_envs=2)
    assert (
        "a later one differs: the bounds of action 0 were [-1.0, 1.0], and are [-1.0, 5.0]" in capsys.readouterr().err
    )
    tf1rl.evaluate(agent, Constant(action_space=spaces.Box(0, 1, (1,))), episodes=1)
    assert "clipped here, and not rescaled" in capsys.readouterr().err


def test_the_largest_scores_are_still_json():
    policy = SimpleNamespace(get_action=lambda observations, deterministic: [0])
    score = tf1rl.evaluate(policy, GoesWrong(reward=3e38), episodes=2)
    assert json.loads(json.dumps([score.mean_return, score.std_return], allow_nan=False)) == [1.5e38, 1.5e38]


@pytest.mark.parametrize("space", [spaces.Dict(), spaces.Tuple([spaces.Discrete(2, start=2**24), REALS])], ids=str)
def test_a_space_that_cannot_be_stored_is_refused(space):
    with pytest.raises(tf1rl.Error, match=r"nothing to observe|cannot store choices beyond 16,777,216"):
        ObservationCodec(space)


def test_an_endless_episode_keeps_only_its_actions_bytes():
    collector = parts_of(small(PPO, Constant(length=-1, action_space=spaces.Box(-1, 1, (20,))))).collector
    collector.enter_episodes()
    tracemalloc.start()
    for _ in range(500):
        collector.step(np.zeros((1, 20)))
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 500 * 20 * 4 * 1.5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation_space": spaces.Box(0, 1, (1,), np.uint8)}, r"Box\(1,\) has become Box\(1,\) of uint8"),
        long({"observation_space": spaces.Box(0, 1, (1, 1))}, r"has become Box\(1, 1\)"),
        ({"action_space": spaces.Box(-1, 2, (2,))}, r"action 0 were \[-1.0, 1.0\], and are \[-1.0, 2.0\]"),
    ],
)
@pytest.mark.usefixtures("empty_curves")
def test_a_run_does_not_go_on_in_other_spaces(change, message, folder):
    env = gymnasium.Wrapper(Constant(action_space=REALS))
    small(PPO, env, folder).learn(3).close()
    for name, space in change.items():
        setattr(env, name, space)
    with pytest.raises(tf1rl.Error, match=message):
        small(PPO, env, folder)
    if "uint8" in message:
        (folder / SIGNATURE_FILE).unlink()
        with pytest.raises(tf1rl.Error, match=r"were float32\[1\], and are uint8\[1\]"):
            small(PPO, env, folder)
