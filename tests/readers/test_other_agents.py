"""Recurrent and branching agents, and those of RLlib, garage and Tensorforce, against what their libraries did."""

import json
import os
import pickle
import resource
import shlex
import shutil
from pathlib import Path

import h5py
import numpy as np
import onnxruntime
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from helpers import ROOT, assert_close, long, quick_only
from processes import run_forked
from toy_envs import Match

import tf1rl
from algos import A2C, PPO
from tf1rl.cli import main

AGENTS = sorted(path.name.removesuffix(".tar.xz") for path in (ROOT / "tests/fixtures/old/agents").iterdir())
QUICK = [name for name in AGENTS if name.startswith(("garage", "rllib", "tensorforce", "baselines", "sb-l", "sb-sac"))]
QUICK += ["graph-a3c", "graph-gru-step", "keras1-branches", "keras2-nested-heads", "tf2-keras-saved-model"]

pytestmark = pytest.mark.usefixtures("empty_curves")


def played(policy, steps):
    if isinstance(policy.observation_space, spaces.Dict):
        steps = [dict(zip("ab", np.hsplit(step, 2), strict=True)) for step in steps]
    return np.array([policy.get_action(step) for step in steps])


def assert_plays(policy, case, episodes=slice(None)):
    actions, expected = played(policy, case.obs[:, episodes]), case.actions[:, episodes]
    assert (actions.shape, actions.dtype.kind == "f") == (expected.shape, expected.dtype.kind == "f")
    np.testing.assert_allclose(actions, expected, atol=1e-4)


@pytest.mark.parametrize("name", quick_only(QUICK, AGENTS))
def test_gives_what_its_own_library_gave_on_any_batch(name, agent_files):
    case = agent_files(name)
    policy = tf1rl.load(case.path, **case.hints)
    assert_plays(policy, case)
    policy.reset_state()
    assert_plays(policy, case, slice(1, 2))
    if not isinstance(policy.observation_space, spaces.Dict):
        assert policy.action_space.contains(policy.get_action(case.obs[0, :1], deterministic=False)[0])


def test_one_episode_starts_anew_while_the_others_go_on(agent_files):
    case = agent_files("garage-lstm")  # whose first state is not zero, and which remembers its action
    policy = tf1rl.load(case.path)
    played(policy, case.obs[:3])
    policy.reset_state([0])
    actions = policy.get_action([case.obs[0, 0], *case.obs[3, 1:]])
    np.testing.assert_allclose(actions, [case.actions[0, 0], *case.actions[3, 1:]], atol=1e-4)


def test_a_sampled_action_is_the_one_that_is_remembered(agent_files):
    case = agent_files("garage-gru")
    policy = tf1rl.load(case.path)
    actions = policy.get_action(np.repeat(case.obs[0, :1], 50, axis=0), deterministic=False)
    assert len(set(actions)) > 1
    assert policy.recurrent_state[:, :4].argmax(axis=1).tolist() == actions.tolist()


@pytest.mark.parametrize("name", ["sb-lnlstm-towers", *map(long, ["graph-a3c", "graph-lstm-step", "keras1-stateful"])])
def test_a_recurrent_agent_exports_with_its_state(name, agent_files, tmp_path):
    case = agent_files(name)
    for out in ("policy.onnx", "policy"):
        assert main(["export", str(case.path), str(tmp_path / out)]) == 0
    assert_plays(tf1rl.load(tmp_path / "policy"), case)
    session = onnxruntime.InferenceSession(tmp_path / "policy.onnx")
    state = np.zeros((3, session.get_inputs()[1].shape[1]), np.float32)
    for step, expected in zip(case.obs, case.actions, strict=True):
        feeds = {"observations": step.reshape(3, -1), "state": state}
        actions, state = session.run(["action", "next_state"], feeds)
        np.testing.assert_allclose(actions, expected, atol=1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "sb-lstm",
        *map(
            long,
            ["sb-lnlstm-towers", "sb-cnn-lstm", "baselines-lnlstm", "graph-a3c", "graph-lstm-step", "keras2-stateful"],
        ),
    ],
)
def test_init_from_takes_an_lstm_into_recurrent_ppo(name, agent_files, folder):
    case = agent_files(name)
    old = tf1rl.load(case.path)
    acted = old.action_space
    acted = spaces.Box(-99, 99, acted.shape) if isinstance(acted, spaces.Box) and not acted.is_bounded() else acted
    env = Match(acted, old.observation_space if case.obs.ndim > 4 else spaces.Box(-3, 5, (3,)))
    pace = {"rollout_steps": 4, "epochs": 1, "n_envs": 1, "batch_size": 4, "window_size": 2, "xla": False}
    with PPO(env, folder, init_from=case.path, quiet=True, **pace) as agent:
        assert_plays(agent.policy, case)
        assert agent.learn(4).updates > 0
    with pytest.raises(tf1rl.Error, match="recurrent policy, which A2C cannot"):
        A2C(env, init_from=case.path)


def test_given_its_environment_a_policy_keeps_its_own_stack_of_frames(recorded):
    case = recorded("sb-trpo")  # which observes three numbers in [-8, 8]
    whole, frames = tf1rl.load(case.path), np.random.default_rng(0).uniform(-8, 8, (5, 2, 1)).astype(np.float32)
    policy = tf1rl.load(case.path, Match(whole.action_space, spaces.Box(-8, 8, (1,))))
    padded = np.concatenate([np.zeros((2, 2, 1)), frames])
    assert_close(played(policy, frames), [whole.get_action(np.hstack(padded[step : step + 3])) for step in range(5)])
    other_task = Match(whole.action_space, spaces.Box(-1, 1, (1,)))
    with pytest.raises(tf1rl.Error, match=r"observes Box\(3,\)"):
        tf1rl.evaluate(tf1rl.load(case.path, other_task))


def test_an_assumed_image_size_gives_way_to_any_that_fits(recorded):
    case = recorded("ppo2-cnn")
    policy, frames = tf1rl.load(case.path), case.expected["obs"]
    larger = np.pad(frames, [(0, 0), (0, 3), (0, 1), (0, 0)])  # by less than one stride
    assert_close(policy.outputs(larger)["values"], case.expected["values"])
    assert_close(policy.outputs(frames)["values"], case.expected["values"])
    with pytest.raises(tf1rl.Error, match="must have the shape"):
        policy.get_action(frames[:, :40, :40])


@pytest.mark.parametrize(
    ("name", "hints", "message"),
    [
        ("graph-fed-zero-state", {}, "--state carry or --state reset"),
        ("graph-plain-rnn", {}, "several inputs.*--state h=next_h"),
        ("graph-plain-rnn", {"state": "h"}, "pairs of tensors"),
        ("rllib-ppo", {}, "logits or describe a Gaussian.*--actions"),
        ("rllib-ppo", {"actions": "continuous", "activation": "tanh"}, "records the activation relu"),
        ("rllib-dqn", {"actions": "continuous"}, "--actions continuous conflicts"),
        ("rllib-dqn", {"actions": "lots"}, "continuous, discrete, or each choice's"),
        ("garage-ddpg", {"state": "carry"}, "--state does not apply"),
        long("keras2-nested-heads", {"output": "lambda_1"}, "lambda_1 is a function of its author's.*tf1rl run"),
    ],
)
def test_a_refusal_names_the_missing_fact(name, hints, message, agent_files):
    with pytest.raises(tf1rl.Error, match=message):
        tf1rl.load(agent_files(name).path, **hints)


def test_weights_that_branch_need_their_architecture(agent_files, tmp_path):
    case = agent_files("keras2-weights-and-json")
    described = shutil.move(case.folder / "architecture.json", tmp_path)
    with pytest.raises(tf1rl.Error, match="--architecture"):
        tf1rl.load(case.path, activation="relu")
    Path(described).write_text(json.dumps(Path(described).read_text()))  # as json.dump(model.to_json()) does
    assert_plays(tf1rl.load(case.path, architecture=described), case)


def write_weights(path, kernels):
    with h5py.File(path, "w") as file:
        file.attrs["layer_names"] = list(kernels)
        for name, kernel in kernels.items():
            group = file.create_group(name)
            group.attrs["weight_names"] = np.array([] if kernel is None else ["kernel:0"], "S")
            group["kernel:0"] = 0 if kernel is None else kernel
    return path


@pytest.mark.parametrize(("layer", "hints"), [("add_1", {}), long("skip", {}), long("lambda_1", {"actions": "2"})])
def test_a_layer_without_weights_is_not_passed_over_in_silence(layer, hints, tmp_path):
    path = write_weights(tmp_path / "weights.h5", {"dense": np.ones((4, 4)), layer: None, "dense_1": np.ones((4, 2))})
    with pytest.raises(tf1rl.Error, match=f"{layer}.*--architecture"):
        tf1rl.load(path, activation="relu", **hints)
    for architecture, expected in (("stack", 4), ("dense_1", 1)):
        policy = tf1rl.load(path, activation="relu", architecture=architecture)
        assert policy.outputs([[1, 0, 0, 0]])["q_values"].tolist() == [[expected] * 2]


def test_keras_rls_weights_with_a_layer_on_each_frame_and_a_linear_one_before_the_dueling_head(tmp_path):
    rng = np.random.default_rng(0)
    windows, each, joined, linear, head = map(rng.standard_normal, [(7, 3, 4), (4, 5), (15, 6), (6, 2), (2, 3)])
    layers = {"dense_1": each, "activation_1": None, "flatten_1": None, "dense_2": joined, "activation_2": None}
    path = write_weights(tmp_path / "dqn.h5f", layers | {"dense_3": linear, "dense_4": head, "lambda_1": None})
    output = ((windows @ each).clip(0).reshape(7, -1) @ joined).clip(0) @ linear @ head
    expected = output[:, :1] + output[:, 1:] - output[:, 1:].mean(axis=1, keepdims=True)
    q_values = tf1rl.load(path, activation="relu", actions=2).outputs(windows.reshape(7, -1))["q_values"]
    np.testing.assert_allclose(q_values, expected, atol=1e-4)


def frozen(tmp_path, finish):
    """A graph with two heads, of 3 and of 2 outputs, and what it gives for some observations."""
    rng = np.random.default_rng(0)
    rows, *kernels = (rng.normal(size=shape).astype(np.float32) for shape in ((9, 5), (5, 3), (5, 2)))
    with tf.Graph().as_default() as graph:
        observation = tf.placeholder(tf.float32, [None, 5])
        tf.identity(finish(lambda head: observation @ kernels[head]), "action")
    (tmp_path / "agent.bytes").write_bytes(graph.as_graph_def().SerializeToString())
    return tmp_path / "agent.bytes", rows, [rows @ kernel for kernel in kernels]


@pytest.mark.parametrize(
    "branch", [lambda x: tf.log(tf.nn.softmax(x) + 1e-7), lambda x: tf.multinomial(tf.log(tf.nn.softmax(x)), 1)]
)
def test_joined_branches_are_several_choices(branch, tmp_path):
    path, rows, scores = frozen(tmp_path, lambda head: tf.concat([branch(head(0)), branch(head(1))], 1))
    policy = tf1rl.load(path)
    assert policy.action_space == spaces.MultiDiscrete([3, 2])
    assert policy.get_action(rows).T.tolist() == [part.argmax(axis=1).tolist() for part in scores]


def test_a_real_valued_action_is_not_taken_for_scores(tmp_path):
    path, rows, (output, _) = frozen(tmp_path, lambda head: tf.clip_by_value(head(0), -1, 1))
    assert_close(tf1rl.load(path).get_action(rows), output.clip(-1, 1))
    frozen(tmp_path, lambda head: head(0))
    with pytest.raises(tf1rl.Error, match="--actions continuous or discrete"):
        tf1rl.load(path)
    assert_close(tf1rl.load(path, actions="continuous").get_action(rows), output)
    assert_close(tf1rl.load(path, actions="discrete").get_action(rows), output.argmax(axis=1))
    frozen(tmp_path, lambda head: (tf.constant(1, name="is_continuous_control"), head(0))[1])
    assert_close(tf1rl.load(path).get_action(rows), output)


@pytest.mark.parametrize("is_named", [True, False])
def test_the_play_line_works_as_it_stands(is_named, agent_files, capsys):
    case = agent_files("rllib-ddpg")
    if not is_named:
        (case.folder / "params.json").unlink()  # which names the task
    assert main(["inspect", str(case.path), "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert ("only a guess" in facts["notes"][-1]) != is_named
    words = shlex.split(facts["play"])
    assert main([*words[words.index("eval") :], "--episodes", "1"]) == 0


@pytest.mark.parametrize("old", ["rnn/basic_lstm_cell/weights", "RNN/BasicLSTMCell/Linear/Matrix"])
def test_a_cells_old_names_are_restored_with_a_note(old, sess, tmp_path, capsys):
    class Cell(tf1rl.Base):
        train = _build_algorithm = lambda self: None

        def _build_network(self):
            self.kernel = tf.get_variable("rnn/basic_lstm_cell/kernel", [2])

    tf.get_variable(old, initializer=[3.0, 4.0]).initializer.run()
    prefix = tf.train.Saver().save(sess, str(tmp_path / "model"))
    with Cell() as cell:
        cell.restore(prefix)
        assert cell.sess.run(cell.kernel).tolist() == [3, 4]
    assert f"{old} as rnn/basic_lstm_cell/kernel" in capsys.readouterr().err


@pytest.mark.long
def test_the_recipe_for_what_only_its_authors_code_determines(tmp_path):
    (tmp_path / "convert.py").write_text("""
import pickle

import numpy as np
import tensorflow as tf

assert pickle.loads(b"cgym.spaces.box\\nBox\\n.").__name__ == "Box"  # as in any model that old gym's user saved
observations = tf.placeholder(tf.float32, [None, 4])
state = [tf.placeholder(tf.float32, [None, 4]) for _ in "ch"]
hidden, next_state = tf.nn.rnn_cell.BasicLSTMCell(4)(observations, state)
action = tf.layers.dense(hidden + observations, 2)
sess = tf.Session()
sess.run(tf.global_variables_initializer())
tf.train.Saver().save(sess, "./weights", write_meta_graph=False)
steps, carried, actions = np.random.normal(size=(3, 2, 4)), np.zeros((2, 2, 4)), []
for step in steps:
    taken, carried = sess.run([action, next_state], {observations: step, state[0]: carried[0], state[1]: carried[1]})
    actions.append(taken)
np.savez("expected", steps=steps, actions=actions)

tf.saved_model.simple_save(sess, "agent", {"observations": observations}, {"action": action})
""")
    run_forked("-m", "tf1rl", "run", "convert.py", cwd=tmp_path)
    with pytest.raises(tf1rl.Error, match="With the author's code"):
        tf1rl.load(tmp_path / "weights")
    assert "With the author's code\n---" in (ROOT / "docs/old-checkpoints.rst").read_text(encoding="utf-8")
    expected = np.load(tmp_path / "expected.npz")
    assert_close(played(tf1rl.load(tmp_path / "agent"), expected["steps"]), expected["actions"])
    assert main(["export", str(tmp_path / "agent"), str(tmp_path / "agent.npz")]) == 0


@pytest.mark.parametrize("name", ["rllib-ppo", "garage-ddpg"])
def test_a_pickle_never_runs(name, agent_files, tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    case = agent_files(name)
    case.path.write_bytes(case.path.read_bytes()[:-1] + pickle.dumps(Marker(), 2)[2:-1] + b"0.")
    assert_plays(tf1rl.load(case.path, **case.hints), case)
    assert not (tmp_path / "marker").exists()


def mutated_json(value, rng):
    """One value somewhere in it is lost, or becomes another."""
    if isinstance(value, dict | list) and value and rng.random() < 0.93:
        key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else rng.integers(len(value))
        value[key] = mutated_json(value[key], rng)
        return value
    odd = [None, -1, 0, 3, 10**9, 0.5, "relu", "", [], [10**6, 10**6], {}]
    return odd[rng.integers(len(odd))]


def mutated_bytes(content, rng):
    changed, place = bytearray(content), rng.integers(len(content))
    if rng.random() < 0.25:
        del changed[place : place + rng.integers(1, 200)]
    else:
        changed[place] ^= 1 << rng.integers(8)
    return bytes(changed)


@pytest.mark.parametrize(
    ("name", "rounds"),
    [
        *((name, 12) for name in ("rllib-ppo", "garage-lstm", "tensorforce-lstm", "tf2-keras-weights")),
        *(long(name, 60) for name in ("rllib-rainbow", "garage-cnn", "tensorforce-cnn", "sb-lstm-nameless")),
        *(long(name, 25) for name in ("keras2-weights-and-json", "tf2-keras-saved-model", "graph-a3c", "graph-window")),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_mutated_file_gives_a_policy_or_an_error_in_bounded_memory(name, rounds, agent_files):
    case, rng, refused = agent_files(name), np.random.default_rng(0), 0
    files = sorted(path for path in case.folder.rglob("*") if path.is_file() and path.name != "checkpoint")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for _ in range(rounds):
        whole = (path := files[rng.integers(len(files))]).read_bytes()
        is_json = path.suffix == ".json"
        path.write_bytes(
            json.dumps(mutated_json(json.loads(whole), rng)).encode() if is_json else mutated_bytes(whole, rng)
        )
        try:
            policy = tf1rl.load(case.path, **case.hints)
        except tf1rl.Error:
            refused += 1
        else:
            assert len(policy.get_action([policy.observation_space.sample()] * 3)) == 3
            policy.close()
        path.write_bytes(whole)
    assert refused
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < peak + 500_000  # in kB
