import json
import sys
import zlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import yaml
from helpers import assert_same_variables, small, snapshot
from toy_envs import Constant

import tf1rl
from algos import DDPG, DQN, PPO


@pytest.fixture
def run(folder):
    with small(DQN, save_path=folder, activation="elu", save_every=50) as agent:
        agent.learn(100)
    return folder


@pytest.mark.parametrize(
    ("algorithm", "settings", "outputs"),
    [
        (DQN, {"activation": "tanh", "noisy": True}, {"q_values"}),
        (PPO, {"normalize_observations": True}, {"logits", "values"}),
        (PPO, {"env": "Pendulum-v1"}, {"mean", "log_std", "values"}),
        (DDPG, {"layer_norm": True}, {"actions_unit", "q"}),
    ],
)
def test_a_loaded_policy_is_the_agents(algorithm, settings, outputs, folder):
    agent = small(algorithm, save_path=folder, **settings).learn(100)
    before, default_graph = snapshot(folder), tf.get_default_graph()
    policy = tf1rl.load(folder)
    observations = np.random.default_rng(0).normal(size=(50, *agent.observation_space.shape))
    assert policy.outputs(observations).keys() == outputs
    assert_same_variables(policy.outputs(observations), agent.policy.outputs(observations))
    assert_same_variables(policy.variables, agent.policy.variables)
    np.testing.assert_array_equal(policy.get_action(observations), agent.get_action(observations))
    samples = [policy.get_action(observations, deterministic=False) for _ in range(10)]
    assert len({sample.tobytes() for sample in samples}) > 1
    assert all(agent.action_space.contains(action) for action in samples[0])
    for deterministic in (True, False):
        assert tf1rl.evaluate(policy, None, 3, 5, deterministic) == tf1rl.evaluate(agent, None, 3, 5, deterministic)
    assert (snapshot(folder), tf.get_default_graph()) == (before, default_graph)


def test_any_spelling_of_the_path(run):
    steps = {"": 100, "model": 100, "model/checkpoint": 100, "model/model-50": 50, "model/model-50.meta": 50}
    assert {path: tf1rl.load(run / path).variables["global_step"] for path in steps} == steps


def test_best_and_last_are_kept_apart(tmp_path):
    class Fading(Constant):
        pay = 0.0

        def reward(self, action):
            return Fading.pay

    def set_pay(agent):
        Fading.pay = -abs(agent.steps - 100)

    small(DQN, Fading, tmp_path, eval_every=50, eval_episodes=1).learn(200, set_pay)
    assert [tf1rl.load(tmp_path / part).variables["global_step"] for part in ("best", "")] == [100, 200]
    assert len(list((tmp_path / "best").glob("*.index"))) == 1


def test_playing_needs_only_the_networks_weights(tmp_path):
    agent = small(DQN, save_path=tmp_path).learn(100)
    with agent.as_default():
        tf.train.Saver(agent.online.trainable_variables).save(
            agent.sess, f"{tmp_path}/best/w", None, None, "", False, False
        )
    assert tf1rl.evaluate(tf1rl.load(tmp_path / "best"), episodes=3) == tf1rl.evaluate(agent, episodes=3)


def test_an_option_may_only_agree_with_the_folder(run):
    tf1rl.load(run, activation="elu")
    with pytest.raises(tf1rl.Error, match="activation=relu conflicts"):
        tf1rl.load(run, activation="relu")


def test_an_environment_that_does_not_fit_gets_both_shapes(run):
    with pytest.raises(tf1rl.Error, match=r"Box\(4,\) and acts in Discrete\(2\), but .* Box\(6,\) .* Discrete\(3\)"):
        tf1rl.evaluate(tf1rl.load(run), "Acrobot-v1")


@pytest.mark.parametrize("key", ["env", "network"])
def test_a_module_named_in_the_folder_is_not_imported(run, key, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("")
    monkeypatch.chdir(tmp_path)
    config = yaml.safe_load((run / "config.yml").read_text())
    (config if key == "env" else config["settings"])[key] = "planted:CartPole-v1"
    (run / "config.yml").write_text(yaml.safe_dump(config))
    with pytest.raises(tf1rl.Error, match=f"give it again with --{key}"):
        DQN(save_path=run)
    if key == "env":
        with pytest.raises(tf1rl.Error, match="give it again with --env"):
            tf1rl.evaluate(tf1rl.load(run))
    assert tf1rl.evaluate(tf1rl.load(run, env="CartPole-v1"), episodes=1).episodes == 1
    assert "planted" not in sys.modules


@pytest.mark.parametrize("place", ["graph", "function", "attribute"])
@pytest.mark.parametrize("op", ["WriteFile", "PyFuncStateless", "ImmutableConst", "Abort"])
def test_a_graph_that_does_more_than_compute_is_refused(tmp_path, op, place):
    from tf1rl.run_folder.acting_graph import read_acting_graph

    graph_def = tf.GraphDef()
    if place == "attribute":
        graph_def.node.add(name="extra", op="PartitionedCall").attr["f"].func.name = op
    else:
        (graph_def.node if place == "graph" else graph_def.library.function.add().node_def).add(name="extra", op=op)
    (tmp_path / "policy.pb").write_bytes(content := graph_def.SerializeToString())
    (tmp_path / "policy.json").write_text(json.dumps({"graph_crc32": zlib.crc32(content)}))
    with tf.Graph().as_default(), pytest.raises(tf1rl.Error, match=f"could run code or touch files: {op}"):
        read_acting_graph(tmp_path)


def test_a_damaged_graph_is_named_and_written_anew(run):
    (run / "policy.pb").write_bytes((run / "policy.pb").read_bytes()[:-40])
    with pytest.raises(tf1rl.Error, match=r"is damaged\. Running its training command again"):
        tf1rl.load(run)
    DQN(save_path=run).learn()
    assert tf1rl.load(run).get_action(np.zeros((1, 4))).shape == (1,)


def test_evaluate_scores_anything_with_get_action(capsys):
    class Left:
        def get_action(self, observations, deterministic):
            return np.zeros(len(observations), int)

    many, later = tf1rl.evaluate(Left(), "CartPole-v1", 15), tf1rl.evaluate(Left(), "CartPole-v1", 3, seed=12)
    assert many.returns[12:] == later.returns == later.lengths
    assert (many.episodes, many.mean_return, many.std_return) == (15, np.mean(many.returns), np.std(many.returns))
    assert tf1rl.evaluate(Left(), Constant(length=-1), 1).returns == (27_000,)
    assert "had not ended after 27,000 steps" in capsys.readouterr().err
