import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from helpers import set_variables, small
from toy_envs import Constant

from algos import SAC
from algos.sac import squashed
from tf1rl.agents.agent import parts_of
from tf1rl.distributions import Normal


def test_the_squashed_density_integrates_to_1(sess):
    gaussian = Normal(tf.constant([[0.7]]), logstd=tf.constant([[-0.2]]), group_ndims=1)
    action, log_prob = sess.run(squashed(gaussian, tf.linspace(-6.0, 6.0, 4001)[:, None]))
    density = np.exp(log_prob)
    assert np.diff(action.ravel()) @ (density[1:] + density[:-1]) / 2 == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("mean", [-20, 20])
def test_a_saturated_actor_keeps_finite_gradients_and_is_pulled_back(mean):
    agent = small(SAC, lambda: Constant(action_space=spaces.Box(-3, 5, (1,))), learning_rate=0.1)
    set_variables(agent, {"actor/output/kernel": 0, "actor/output/bias": mean})
    assert agent.get_action([[1]]).item() == (5 if mean > 0 else -3)
    variables = agent.learn(60).policy.variables
    assert all(np.isfinite(value).all() for value in variables.values())
    assert abs(variables["actor/output/bias"].item()) < 19.7


@pytest.mark.parametrize("limit", [1, 50])
def test_the_entropy_is_that_of_actions_in_the_unit_range(limit):
    def env():
        return Constant(length=1, terminates=True, action_space=spaces.Box(-limit, limit, (1,)))

    fixed = {"temperature": 1, "learn_temperature": False, "learning_rate": 0.01, "final_learning_rate": 1e-4}
    agent = small(SAC, env, train_every=1, batch_size=64, **fixed).learn(1500)
    # Every action pays 1, so the best policy is uniform, and a squashed Gaussian comes within 0.01 of its entropy.
    assert agent.policy.outputs([[1]])["values"].item() == pytest.approx(1 + np.log(2), abs=0.03)


@pytest.mark.parametrize(("target_entropy", "rises"), [(-3, False), (3, True)])
def test_the_temperature_moves_towards_the_wanted_entropy(target_entropy, rises):
    agent = small(SAC, temperature=0.5, target_entropy=target_entropy, learning_rate=0.01).learn(100)
    assert np.sign(parts_of(agent).updater.logs["ent_coef"] - 0.5) == (1 if rises else -1)
