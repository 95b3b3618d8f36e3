"""Agents with memory: what they learn, and how their state is carried."""

import numpy as np
import onnxruntime
import pytest
import tensorflow.compat.v1 as tf
from helpers import RecurrentPPO, assert_close, small
from toy_envs import Recall

import tf1rl
from algos import DRQN, PPO
from tf1rl.agents.agent import parts_of
from tf1rl.play.exporting import export
from tf1rl.training.loops.on_policy import window_rows

TASK = "tf1rl/CartPoleNoVelocity-v1"
SETTINGS = {
    DRQN: {"learning_rate": 0.01, "tau": 0.1, "buffer_size": 3000, "final_epsilon": 0.3, "burn_in": 2},
    RecurrentPPO: {"learning_rate": 0.005, "rollout_steps": 64, "batch_size": 64, "entropy_coef": 0.05, "n_envs": 4}
    | {"epochs": 8},
}


@pytest.fixture(scope="module", params=SETTINGS)
def trained(request, tmp_path_factory):
    with small(request.param, Recall, tmp_path_factory.mktemp("run"), **SETTINGS[request.param]) as agent:
        return tf1rl.load(agent.learn(4000).save_path, Recall)


def test_it_recalls_a_cue_when_played_from_its_folder(trained):
    assert tf1rl.evaluate(trained, episodes=50).mean_return == 1


def test_each_row_has_a_state_of_its_own(trained):
    trained.reset_state()
    trained.get_action([[1, 0], [-1, 0], [1, 0]])
    trained.reset_state([False, False, True])
    assert not trained.recurrent_state[2].any()
    trained.get_action([[0, 0], [0, 0], [-1, 0]])
    trained.outputs([[-1, 0], [1, 0], [1, 0]])  # which must not be remembered
    assert trained.get_action([[0, 1]] * 3).tolist() == [1, 0, 0]
    with pytest.raises(tf1rl.Error, match="reset_state"):
        trained.get_action([[0, 1]])


def test_evaluate_resets_a_users_own_policy(trained):
    class Wrapper:
        get_action, resets = trained.get_action, 0

        def reset_state(self):
            self.resets += 1
            trained.reset_state()

    assert tf1rl.evaluate(wrapper := Wrapper(), Recall, episodes=7).mean_return == 1
    assert wrapper.resets == 7


@pytest.mark.parametrize("name", ["policy.onnx", "saved"])
def test_an_export_takes_and_gives_the_state(trained, name, tmp_path):
    export(trained, path := tmp_path / name)
    trained.reset_state()
    state = np.zeros((2, 16), np.float32)
    for observations in np.array([[[1, 0], [-1, 0]], [[0, 1], [0, 1]]], np.float32):
        feeds = {"observations": observations, "state": state}
        if path.suffix:
            action, state = onnxruntime.InferenceSession(path).run(["action", "next_state"], feeds)
        else:
            results = tf.saved_model.load_v2(str(path)).signatures["serving_default"](**feeds)
            action, state = results["action"].numpy(), results["next_state"].numpy()
        assert action.tolist() == trained.get_action(observations).tolist()
        assert_close(state, trained.recurrent_state)
    assert action.tolist() == [1, 0]


def test_episodes_played_side_by_side_equal_those_played_alone():
    agent = small(DRQN, TASK, seed=1)
    alone = [tf1rl.evaluate(agent, episodes=1, seed=seed).returns[0] for seed in range(15)]
    assert list(tf1rl.evaluate(agent, episodes=15).returns) == alone
    assert len(set(alone)) > 2


def test_ppo_unrolls_to_the_very_policy_that_acted():
    """Across many episodes' ends in every window, so a state that crossed one would show."""
    agent = small(RecurrentPPO, Recall, n_envs=3, epochs=1, batch_size=96, xla=False)
    rng, kernel = (
        np.random.default_rng(0),
        next(v for v in parts_of(agent).variables.all() if "policy/output/kernel" in v.name),
    )
    agent.sess.run(kernel.initializer, {kernel.initializer.inputs[1]: 5 * rng.normal(size=kernel.shape)})
    assert parts_of(agent.learn(96)).updater.logs["approx_kl"] < 1e-9


def test_windows_are_steps_of_one_environment():
    assert window_rows(5, 2, 3).tolist() == [[0, 2, 4], [1, 3, 5], [4, 6, 8], [5, 7, 9]]
    with pytest.raises(tf1rl.Error, match="multiples of window_size"):
        small(PPO, recurrent=True, window_size=5)


@pytest.mark.parametrize("settings", [{"n_step": 1, "batch_size": 1, "double": False}, {"n_step": 3, "burn_in": 2}])
def test_drqn_loss_is_the_formula_on_the_acting_network(settings):
    agent = small(DRQN, Recall, gamma=0.9, window_size=3, xla=False, **settings).learn(100)
    windows, errors = agent.replay.sample_windows(agent.settings.batch_size, agent.rng), []
    target = small(DRQN, Recall)
    values = {name.removeprefix("target/"): value for name, value in agent.policy.variables.items()}
    for variable in target.online.trainable_variables:
        value = values[variable.op.name.removeprefix("online/")]
        target.sess.run(variable.initializer, {variable.initializer.inputs[1]: value})

    def q_values(policy, window):
        for observation, resets in zip(window.observation, window.resets, strict=True):
            policy.reset_state([0] if resets else [])
            yield policy.outputs([observation])["q_values"][0]
            policy.get_action([observation])

    for window in map(windows._make, zip(*windows, strict=True)):
        online, old = (list(q_values(network.policy, window)) for network in (agent, target))
        for time in np.flatnonzero(window.mask):
            later = window.bootstrap[time]
            best = np.argmax((online if agent.settings.double else old)[later])
            chosen = online[agent.settings.burn_in + time][window.action[time]]
            errors.append(window.reward[time] + window.discount[time] * old[later][best] - chosen)
    parts_of(agent).updater.update(windows._asdict(), 1, 0.0)
    assert_close(parts_of(agent).updater.logs["loss"], 0.5 * np.mean(np.square(errors)))
