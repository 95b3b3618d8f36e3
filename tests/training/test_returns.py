import numpy as np
import pytest
from helpers import assert_close

from tf1rl.training.returns import generalized_advantages, running_returns


def column(*values):
    return np.array(values)[:, None]


def test_hand_worked_gae():
    # Step 1 is cut by a time limit, in a state worth 8. Step 3 terminates. Step 4 is the rollout's last.
    terminated, truncated = column(0, 0, 0, 1, 0) == 1, column(0, 1, 0, 0, 0) == 1
    values, next_values = column(1, 2, 3, 4, 5), column(2, 8, 4, 99, 6)
    advantages = generalized_advantages(np.ones((5, 1)), values, next_values, terminated, truncated, 0.5, 0.5)
    assert_close(advantages, column(1 + 0.25 * 3, 3, 0 + 0.25 * -3, -3, -1))


@pytest.mark.parametrize("seed", range(5))
def test_gae_reduces_to_its_special_cases(seed):
    rng = np.random.default_rng(seed)
    rewards, values = rng.normal(size=(20, 3)), rng.normal(size=(21, 3))
    terminated, never = rng.random((20, 3)) < 0.2, np.zeros((20, 3), bool)
    one_step, whole = (
        generalized_advantages(rewards, values[:-1], values[1:], terminated, never, 0.9, gae_lambda) + values[:-1]
        for gae_lambda in (0, 1)
    )
    assert_close(one_step, rewards + 0.9 * values[1:] * ~terminated)
    monte_carlo = values[-1]
    for time in reversed(range(20)):
        monte_carlo = rewards[time] + 0.9 * monte_carlo * ~terminated[time]
        assert_close(whole[time], monte_carlo)


def test_running_returns_restart_with_each_episode():
    returns, carried = running_returns(np.ones((4, 1)), column(0, 1, 0, 0) == 1, 0.5, np.array([4.0]))
    assert (returns.ravel().tolist(), carried.tolist()) == ([3, 2.5, 1, 1.5], [1.5])
