import numpy as np
import pytest
from helpers import assert_close, rows, set_variables, small
from toy_envs import Constant, Match

import tf1rl
from algos import DQN
from tf1rl.agents.agent import parts_of

ONES = np.ones((2, 1))
DATAS = ONES, [0, 1], [1.0, 0.5], [False, True], ONES


def with_q_values(online, target, **settings):
    agent = small(DQN, Constant, hidden=(), gamma=0.5, **settings)
    values = {"online/q/dense/bias": online, "target/q/dense/bias": target}
    set_variables(agent, {"online/q/dense/kernel": 0, "target/q/dense/kernel": 0, **values})
    return agent


@pytest.mark.parametrize(
    ("settings", "loss"),
    [
        ({}, ((5 - 0.5) + 0.5 * 0.5**2) / 2),  # the errors are 1 - (1 + 0.5 * 10) and 0 - 0.5
        ({"double": True}, ((2 - 0.5) + 0.5 * 0.5**2) / 2),  # the online network picks the action worth 4
        ({"huber_delta": None}, (0.5 * 5**2 + 0.5 * 0.5**2) / 2),
    ],
)
def test_hand_worked_losses(settings, loss):
    assert with_q_values([1, 0], [4, 10], **settings).train(DATAS, 1, 2)["loss"] == pytest.approx(loss)


def test_three_updates_follow_tf1s_adam_with_clipping():
    agent = with_q_values([1, 0], [4, 10], huber_delta=None, learning_rate=0.1, adam_epsilon=0.01, max_grad_norm=3)
    weights, first, second = np.array([[0.0, 0], [1, 0]]), 0, 0
    for step in (1, 2, 3):
        gradient = np.tile((weights.sum(axis=0) - [6, 0.5]) / 2, (2, 1))
        gradient *= min(1, 3 / np.linalg.norm(gradient))
        first, second = 0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient**2
        weights -= 0.1 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * first / (np.sqrt(second) + 0.01)
    agent.train(DATAS, 3, 2)
    assert_close(agent.policy.variables["online/q/dense/bias"], weights[1])


@pytest.mark.parametrize("optimizer", ["rmsprop", "centered_rmsprop"])
def test_three_updates_follow_tf1s_rmsprop(optimizer):
    rule = {"optimizer": optimizer, "learning_rate": 0.1, "rmsprop_decay": 0.8, "rmsprop_epsilon": 0.5}
    agent = with_q_values([1, 0], [4, 10], huber_delta=None, **rule)
    weights, mean, square = np.array([[0.0, 0], [1, 0]]), 0, 1  # the mean square starts at 1
    for _ in range(3):
        gradient = np.tile((weights.sum(axis=0) - [6, 0.5]) / 2, (2, 1))
        mean, square = 0.8 * mean + 0.2 * gradient, 0.8 * square + 0.2 * gradient**2
        weights -= 0.1 * gradient / np.sqrt(square - mean**2 * (optimizer != "rmsprop") + 0.5)
    agent.train(DATAS, 3, 2)
    assert_close(agent.policy.variables["online/q/dense/bias"], weights[1])


def test_dueling_streams():
    agent = small(DQN, Constant, hidden=(), dueling=True)
    streams = {"online/value/dense/bias": 5, "online/advantage/dense/bias": [1, 3]}
    set_variables(agent, {"online/value/dense/kernel": 0, "online/advantage/dense/kernel": 0, **streams})
    assert agent.policy.outputs(ONES[:1])["q_values"].tolist() == [[4, 6]]


def test_the_target_starts_as_a_copy_and_follows_on_schedule():
    def is_copy(agent):
        variables = agent.policy.variables
        return np.array_equal(variables["online/q/dense/kernel"], variables["target/q/dense/kernel"])

    agent, equal_at = small(DQN, learning_starts=0, train_every=10, target_update_every=25), []
    agent.learn(64, lambda agent: equal_at.append(agent.steps) if is_copy(agent) else None)
    assert equal_at == [*range(1, 10), *range(25, 30)]  # at step 50, an update follows the copy at once


def test_epsilon_falls_and_is_the_share_of_random_actions():
    agent = with_q_values([1, 0], [0, 0], exploration_fraction=0.5, final_epsilon=0.2, horizon=400, train_every=10**6)
    assert agent.learn(100).epsilon == pytest.approx(0.6)
    assert agent.learn(300).epsilon == pytest.approx(0.2)
    many = np.ones((5000, 1), np.float32)
    for actions in (agent._explore(many), agent.get_action(many, deterministic=False)):
        assert actions.mean() == pytest.approx(0.1, abs=0.02)
    assert not agent.get_action(many).any()


def test_random_steps_come_before_the_policys_own():
    greedy = {"initial_epsilon": 0, "final_epsilon": 0, "train_every": 10**6}
    agent = with_q_values([1, 0], [0, 0], random_steps=100, **greedy).learn(150)
    actions = agent.replay.get_state()["rows"].read(0, 150)["action"]
    assert 0.3 < actions[40:100].mean() < 0.7
    assert not actions[100:].any()


@pytest.mark.parametrize(("eval_stochastic", "score"), [(False, 1), (True, 0.8)])
def test_evaluations_may_play_with_an_epsilon_of_their_own(eval_stochastic, score, tmp_path):
    evaluations = {"eval_every": 1000, "eval_episodes": 1000, "eval_stochastic": eval_stochastic, "play_epsilon": 0.4}
    small(DQN, Match, tmp_path, learning_rate=0.01, **evaluations).learn(1000)
    assert float(rows(tmp_path / "progress.csv")[-1]["eval/mean_reward"]) == pytest.approx(score, abs=0.04)


@pytest.mark.parametrize("kind", ["factorised", "independent"])
def test_noise_is_fresh_in_each_pass_and_off_in_evaluation(kind):
    agent = small(DQN, Constant, noisy=True, noisy_kind=kind, noisy_sigma=3, double=True, learning_rate=1e-30)
    one = ONES[:1].astype(np.float32)
    assert agent.epsilon == 0
    assert {agent._explore(one)[0] for _ in range(50)} == {0, 1}
    assert len({agent.policy.outputs(one)["q_values"].tobytes() for _ in range(5)}) == 1
    assert len({agent.train(DATAS, 1, 2)["q_value"] for _ in range(5)}) == 5
    passes = {noise.placeholder.name.split("/")[0] for noise in parts_of(agent).plan.train_step._noises}
    assert len(passes) == 3  # the online network twice, and the target


def test_priorities_are_the_errors():
    frozen = {"learning_rate": 1e-30, "target_update_every": 1000}
    agent = with_q_values([1, 0], [4, 10], prioritized=True, priority_alpha=0.5, buffer_size=40, **frozen)
    state = agent.learn(40).learn(43).replay.get_state()
    is_sampled = state["priorities"] != 1
    is_sampled[:3] = False  # added since the update
    assert is_sampled.sum() > 5
    errors = 6 - np.array([1, 0])[state["rows"].columns["action"]]
    assert_close(state["priorities"][is_sampled], np.sqrt(errors[is_sampled]))


@pytest.mark.parametrize(
    "settings",
    [
        {"double": True, "dueling": True},
        {"n_step": 3, "prioritized": True},
        {"noisy": True},
        {"noisy": True, "noisy_kind": "independent"},
    ],
    ids=str,
)
def test_options_learn(settings):
    agent = small(DQN, Match, learning_rate=0.01, **settings).learn(1000)
    assert tf1rl.evaluate(agent, Match).mean_return == 1
