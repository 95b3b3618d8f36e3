"""Any nested space goes through training, resume and export unchanged."""

import copy
import tempfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces
from helpers import assert_close, assert_same_variables, long, small
from hypothesis import HealthCheck, example, given, seed, settings
from hypothesis import strategies as st

import tf1rl
from algos import PPO
from tf1rl.agents.agent import parts_of
from tf1rl.play.exporting import export

SHAPES = st.lists(st.integers(1, 3), max_size=3).map(tuple)
CHOICES = st.one_of(
    st.builds(spaces.Discrete, st.integers(1, 4), start=st.integers(-3, 3)),
    st.builds(spaces.MultiBinary, SHAPES.filter(len)),
    st.builds(
        lambda shape, start: spaces.MultiDiscrete(np.resize([2, 4, 1], shape), start=np.full(shape, start)),
        SHAPES.filter(len),
        st.integers(-3, 3),
    ),
)
REALS = st.builds(spaces.Box, st.sampled_from([-3.0, 0.5]), st.just(2.0), SHAPES, st.sampled_from(["f4", "f8"]))
WHOLES = st.builds(spaces.Box, st.just(0), st.sampled_from([1, 255]), SHAPES, st.sampled_from(["u1", "i8"]))


def containers(parts):
    pairs = st.dictionaries(st.sampled_from(["z", "a", "two words", "é/1"]), parts, min_size=1, max_size=3)
    # As a list, the keys keep an order that is not the sorted one.
    return st.lists(parts, min_size=1, max_size=3).map(spaces.Tuple) | pairs.map(lambda d: spaces.Dict([*d.items()]))


class Samples(gymnasium.Env):
    """Shows samples of its space, and keeps them."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space, self.shown = copy.deepcopy(observation_space), action_space, []

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        return self.observe(), {}

    def observe(self):
        self.shown.append(self.observation_space.sample())
        return self.shown[-1]

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observe(), float(np.sum(action)), False, False, {}


def flat(observation):
    """The documented row: the entries in order, and a Dict's by sorted key."""
    if isinstance(observation, dict):
        observation = tuple(observation[key] for key in sorted(observation))
    return np.concatenate([*map(flat, observation)]) if isinstance(observation, tuple) else np.ravel(observation)


def check_round_trip(observed, acted, folder):
    options = {"rollout_steps": 4, "epochs": 1, "hidden": (), "horizon": 10, "normalize_observations": True}
    with small(PPO, env := Samples(observed, acted), **options) as unbroken:
        unbroken.learn(10)
        rows = np.array([*map(flat, env.shown)], parts_of(unbroken).collector.observations.dtype)
        np.testing.assert_array_equal(parts_of(unbroken).loop.open_rollout().observation.reshape(2, -1), rows[8:10])
        np.testing.assert_array_equal(rows, np.array([*map(flat, env.shown)], np.float32))
        expected, actions = unbroken.policy.variables, unbroken.get_action(env.shown)
        outputs = unbroken.policy.outputs(env.shown)

    small(PPO, Samples(observed, acted), folder / "run", **options).learn(6).close()
    with small(PPO, Samples(observed, acted), folder / "run", **options) as resumed:
        assert_same_variables(resumed.learn(10).policy.variables | {"global_step": expected["global_step"]}, expected)

    policy = tf1rl.load(folder / "run")
    np.testing.assert_array_equal(policy.get_action(env.shown), actions)
    export(policy, folder / "exported")
    model = tf.saved_model.load(str(folder / "exported"))
    inputs = rows if isinstance(observed, spaces.Dict | spaces.Tuple) else rows.reshape(-1, *observed.shape)
    exported = model.signatures["serving_default"](observations=tf.constant(inputs))
    for name, values in {**outputs, "action": actions}.items():
        assert_close(exported[name].numpy(), values)


@pytest.mark.parametrize("examples", [1, long(25)])
@pytest.mark.usefixtures("empty_curves")
def test_any_nested_space(examples):
    mixed = spaces.Dict([("z", spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(0, 255, (2, 2), np.uint8)]))])

    @seed(examples)
    @settings(max_examples=examples, deadline=None, database=None, suppress_health_check=list(HealthCheck))
    @given(st.recursive(CHOICES | REALS | WHOLES, containers, max_leaves=5), CHOICES | REALS)
    @example(spaces.Dict([*mixed.items(), ("a", spaces.Discrete(3, start=-1))]), spaces.MultiDiscrete([3, 2]))
    def check(observed, acted):
        with tempfile.TemporaryDirectory() as folder:
            check_round_trip(observed, acted, Path(folder))

    check()
