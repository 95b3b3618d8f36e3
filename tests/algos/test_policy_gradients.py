"""VPG and TRPO, which take one step of the policy on a whole rollout."""

import numpy as np
import pytest
import tf_slim as slim
from helpers import assert_close, set_variables, small
from scipy.special import rel_entr, softmax
from tensorflow.compat.v1 import ones_initializer
from toy_envs import Constant

from algos import TRPO, VPG
from algos.trpo import conjugate_gradients

ONES = np.ones((40, 1))


def bandit(algorithm, rewards, **settings):
    """After one rollout in which the actions alternate: the policy's logits, which were 0, and its logs."""
    agent = small(algorithm, Constant, hidden=(), **settings)
    set_variables(agent, {"model/policy/output/kernel": 0, "model/value/output/kernel": 0})
    agent.train((ONES, [0, 1] * 20, rewards * 20, ONES, 0 * ONES, ONES), 7, 8)
    return agent.policy.outputs([[1]])["logits"][0], agent._logs()


def test_vpg_takes_one_step_however_many_passes_the_value_gets():
    logits, logs = bandit(VPG, [0, 3], actor_learning_rate=0.05, normalize_advantages=False)
    assert_close(logits, [-0.1, 0.1])  # Adam's first step, on a weight and on a bias
    assert logs["train/policy_loss"] == pytest.approx(1.5 * np.log(2))


def test_a_regulariser_moves_only_the_weights_that_its_step_trains():
    def network(observation):
        options = {"weights_initializer": ones_initializer(), "weights_regularizer": slim.l2_regularizer(1e-4)}
        return slim.fully_connected(0 * observation, 1, scope="idle", **options)

    agent = small(VPG, Constant, network=network, actor_learning_rate=0.01, learning_rate=0.001, adam_epsilon=1e-12)
    agent.train((ONES, [0, 1] * 20, ONES, ONES, 0 * ONES, ONES), 7, 8)
    policy, value = (weight for name, weight in sorted(agent.policy.variables.items()) if name.endswith("idle/weights"))
    assert (policy.item(), value.item()) == pytest.approx((1 - 0.01, 1 - 35 * 0.001), abs=5e-4)


@pytest.mark.parametrize("max_kl", [0.001, 0.02])
def test_trpo_steps_to_the_edge_of_its_trust_region(max_kl):
    logits, logs = bandit(TRPO, [0, 3], max_kl=max_kl, cg_damping=1e-4)
    kl = rel_entr(0.5, softmax(logits)).sum()
    assert logits[1] > logits[0]
    assert kl == pytest.approx(max_kl, rel=0.01)
    assert (logs["train/kl_divergence_loss"], logs["train/step_share"]) == (pytest.approx(kl, rel=1e-3), 1)


def test_trpo_stays_where_it_is_when_no_action_is_better():
    logits, logs = bandit(TRPO, [1, 1])
    assert (logits.tolist(), logs["train/step_share"]) == ([0, 0], 0)


def test_trpo_halves_a_step_that_would_leave_its_region():
    logs = []
    agent = small(TRPO, "Pendulum-v1", max_kl=0.5, cg_damping=1e-3)  # too long a step for the quadratic model
    agent.learn(640, lambda agent: logs.append(agent._logs()))
    assert 0 < max(row["train/kl_divergence_loss"] for row in logs) <= 0.75
    assert any(0 < row["train/step_share"] < 1 for row in logs)


@pytest.mark.parametrize("algorithm", [VPG, TRPO])
@pytest.mark.parametrize("sharing", [{"share_network": True}, {"trunk": (8,)}])
def test_the_values_passes_leave_the_policy_alone(algorithm, sharing):
    agents = [small(algorithm, Constant, **sharing) for _ in range(2)]
    for agent, epochs in zip(agents, (1, 9), strict=True):
        agent.train((ONES, [0, 1] * 20, [0, 3] * 20, ONES, 0 * ONES, ONES), epochs, 8)
    few, many = (agent.policy.outputs([[1]]) for agent in agents)
    assert few["logits"].tolist() == many["logits"].tolist()
    assert few["values"] != many["values"]


def test_conjugate_gradients_solve_a_system():
    rng = np.random.default_rng(0)
    root, target = rng.normal(size=(6, 6)), rng.normal(size=6)
    matrix = root @ root.T + np.eye(6)
    assert_close(conjugate_gradients(matrix.dot, target, 6), np.linalg.solve(matrix, target))
