"""``init_from`` with a tf1rl run: what it takes over, and what the user may change."""

import pytest
from helpers import small

import tf1rl
from algos import A2C, SAC
from tf1rl.agents.agent import parts_of


def test_the_temperature_is_the_learned_one_unless_another_is_given(folder):
    with small(SAC, save_path=folder, learning_rate=0.05, random_steps=45) as old:
        learned = parts_of(old.learn(100)).updater.logs["ent_coef"]
    assert learned < 0.9
    for given, expected in (({}, pytest.approx(learned, rel=0.06)), ({"temperature": 0.01}, pytest.approx(0.01))):
        agent = small(SAC, init_from=folder, learn_temperature=False, **given).learn(50)
        assert parts_of(agent).updater.logs["ent_coef"] == expected
        assert (agent.settings.temperature, agent.settings.random_steps) == (expected, None)


def test_another_first_deviation_is_refused_and_not_ignored(folder):
    small(A2C, "Pendulum-v1", folder, initial_log_std=-1).learn(8).close()
    assert small(A2C, init_from=folder, initial_log_std=-1).settings.initial_log_std == -1
    with pytest.raises(tf1rl.Error, match="initial_log_std would have no effect"):
        small(A2C, init_from=folder, initial_log_std=-2)
