import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_close, set_variables, small
from toy_envs import Constant

import tf1rl
from algos import C51
from algos.c51 import project

SUPPORT = np.array([0, 2, 4, 6], np.float32)


@pytest.mark.parametrize(
    ("reward", "discount", "expected"),
    [
        (0, 1, [0.1, 0.2, 0.3, 0.4]),  # a return that lands on an atom keeps its whole probability
        (0.5, 1, [0.075, 0.175, 0.275, 0.475]),  # a quarter of each moves up, but for the last
        (1, 0.5, [0.05, 0.4, 0.55, 0]),  # the returns are 1, 2, 3 and 4
        (3, 0, [0, 0.5, 0.5, 0]),
        (-3, 1, [0.45, 0.35, 0.2, 0]),
        (100, 1, [0, 0, 0, 1]),
    ],
)
def test_hand_worked_projections(reward, discount, expected, sess):
    returns = tf.constant(reward + discount * SUPPORT[None])
    assert_close(sess.run(project(returns, tf.constant([[0.1, 0.2, 0.3, 0.4]]), SUPPORT)), [expected])


def test_a_projection_keeps_the_mass_and_the_mean(sess):
    rng, support = np.random.default_rng(0), np.linspace(-100, 100, 101, dtype=np.float32)
    returns, probabilities = rng.uniform(-150, 150, (200, 101)).astype("f"), rng.dirichlet([0.1] * 101, 200).astype("f")
    projected = sess.run(project(tf.constant(returns), tf.constant(probabilities), support))
    assert_close(projected.sum(axis=1), 1)
    np.testing.assert_allclose(projected @ support, (returns.clip(-100, 100) * probabilities).sum(axis=1), atol=1e-3)


@pytest.mark.parametrize(("double", "target"), [(False, [0.05, 0.4, 0.55, 0]), (True, [0.35, 0.5, 0.15, 0])])
def test_hand_worked_loss(double, target):
    agent = small(C51, Constant, hidden=(), gamma=0.5, atoms=4, v_min=0, v_max=6, double=double)
    low, high = [0.7, 0.1, 0.1, 0.1], [0.1, 0.2, 0.3, 0.4]
    for name, probabilities in (("online", [*high, *low]), ("target", [*low, *high])):
        set_variables(agent, {f"{name}/q/dense/kernel": 0, f"{name}/q/dense/bias": np.log(probabilities)})
    assert_close(agent.policy.outputs([[1]])["q_values"], [[4, 1.2]])
    assert agent.train(([[1]], [0], [1], [0], [[1]]), 1, 1)["loss"] == pytest.approx(-np.log(high) @ target)


@pytest.mark.parametrize(("settings", "message"), [({"v_min": 10}, "below v_max"), ({"huber_delta": 1}, "no meaning")])
def test_mistakes(settings, message):
    with pytest.raises(tf1rl.Error, match=message):
        small(C51, **settings)
