"""Finding the policy in graphs of many builds, and refusing those that are unsafe or unclear."""

from pathlib import Path

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from graph_helpers import assert_close, open_graph, play
from gymnasium import spaces

import tf1rl
from tf1rl.readers.contents import Hints, NeedsHint
from tf1rl.readers.graphs import nodes as graph_nodes
from tf1rl.readers.graphs.policy import find_policy

ROWS = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


@pytest.fixture
def obs(sess):
    return tf.placeholder(tf.float32, [None, 4], "obs")


def dense(x, width, name=None):
    with tf.variable_scope(name, default_name="dense", reuse=tf.AUTO_REUSE if name else None):
        return tf.matmul(x, tf.get_variable("w", [x.shape[-1], width])) + tf.get_variable("b", [width])


def network(x, width, name="net"):
    return dense(tf.nn.relu(dense(x, 8, f"{name}/hidden")), width, f"{name}/last")


def find(graph_def=None, **hints):
    sess = tf.get_default_session()
    sess.run([variable.initializer for variable in tf.global_variables()])
    variables = sess.run({variable.op.name: variable for variable in tf.global_variables()})
    return find_policy(Path("graph"), graph_def or sess.graph_def, variables, Hints(**hints))


def assert_gives(policy, name, tensor):
    assert_close(play(policy, ROWS)[name], tensor.eval({"obs:0": ROWS}))


def test_equal_candidates_are_listed_with_the_flag_that_chooses_one(obs):
    first, second = network(obs, 3, "one"), network(obs, 3, "two")
    with pytest.raises(NeedsHint, match=f"{first.name}.*{second.name}.*--output") as raised:
        find()
    assert raised.value.flags == ("--output", first.name)
    for spelling in second.name, second.op.name:
        assert_gives(find(output=spelling), "q_values", second)
    with pytest.raises(tf1rl.Error, match=r"--input\. Did you mean obs\?"):
        find(input="obz:0")


def test_a_target_network_is_recognised_by_structure_before_names(obs):
    network(obs, 3, "main")
    live = network(obs, 3, "target")
    for copy, source in zip(tf.global_variables("main"), tf.global_variables("target"), strict=True):
        tf.assign(copy, source)
    assert_gives(find(), "q_values", live)


def test_names_decide_when_structure_does_not(obs):
    network(obs, 3, "target")
    live = network(obs, 3, "main")
    assert_gives(find(), "q_values", live)


def test_the_environment_says_how_a_linear_output_is_read(obs):
    network(obs, 3, "one")
    output = network(obs, 2, "two")
    assert_gives(find(action_space=spaces.Box(-1, 1, (2,))), "actions", output)
    assert_gives(find(action_space=spaces.Discrete(2)), "actions", tf.argmax(output, 1))


def test_a_distributional_network_gives_its_expected_values(obs):
    atoms = tf.nn.softmax(tf.reshape(network(obs, 10), [-1, 2, 5]))
    with pytest.raises(NeedsHint, match="not one row of actions"):
        find()
    q = tf.reduce_sum(atoms * np.arange(5.0, dtype=np.float32), 2)
    tf.argmax(q, 1)
    assert_gives(find(), "q_values", q)


def test_a_gumbel_draw_is_traced_back_to_its_logits(obs):
    logits = network(obs, 3)
    tf.argmax(logits - tf.log(-tf.log(tf.random_uniform(tf.shape(logits)))), 1)
    assert_gives(find(), "logits", logits)


def test_a_squashed_gaussian_acts_without_its_noise(obs):
    hidden = tf.nn.relu(dense(obs, 8))
    mean, log_std = dense(hidden, 2), tf.clip_by_value(dense(hidden, 2), -5, 2)
    tf.tanh(mean + tf.exp(log_std) * tf.random_normal(tf.shape(mean))) * 3
    assert_gives(find(), "actions", tf.tanh(mean) * 3)


def test_an_exploration_offset_is_left_out_and_scaling_is_kept(obs):
    unit = tf.tanh(network(obs, 2))
    network(tf.concat([obs, unit], 1), 1, "critic")
    tf.add(unit, [0.3, -0.1])
    assert_gives(find(), "actions", unit)
    scaled = (unit + 1) * 5
    assert_gives(find(), "actions", scaled)


def test_an_action_may_be_joined_from_several_layers(obs):
    hidden = tf.nn.relu(dense(obs, 8))
    action = tf.concat([tf.tanh(dense(hidden, 1)), tf.sigmoid(dense(hidden, 1))], 1)
    assert_gives(find(), "actions", action)


def test_one_probability_needs_an_environment(obs):
    chance = tf.sigmoid(network(obs, 1))
    with pytest.raises(NeedsHint, match="--env"):
        find()
    assert_gives(find(action_space=spaces.Discrete(2)), "probs", tf.concat([1 - chance, chance], 1))


def test_observations_may_be_columns(sess):
    columns = tf.placeholder(tf.float32, [4, None])
    hidden = tf.nn.relu(tf.matmul(tf.get_variable("a", [8, 4]), columns))
    logits = tf.matmul(tf.get_variable("b", [3, 8]), hidden)
    across_the_batch, probs = tf.nn.softmax(logits), tf.nn.softmax(tf.transpose(logits))
    with pytest.raises(NeedsHint, match="not one distribution"):
        find(output=across_the_batch.name)
    assert_close(play(find(), ROWS)["probs"], probs.eval({columns: ROWS.T}))


@pytest.mark.parametrize("shape", [[4], [5, 4], None])
def test_an_input_may_have_no_batch_a_fixed_one_or_no_shape(sess, shape):
    network(tf.reshape(tf.placeholder(tf.float32, shape), [shape[0] if shape == [5, 4] else -1, 4]), 3)
    policy = find()
    assert_close(play(policy, ROWS)["q_values"], network(tf.constant(ROWS), 3).eval())


def test_rows_that_affect_each_other_are_played_one_by_one(obs):
    advantages = network(obs, 3)
    q = dense(obs, 1) + advantages - tf.reduce_max(advantages)
    tf.argmax(q, 1)
    assert_close(play(find(), ROWS)["q_values"], np.concatenate([q.eval({obs: [row]}) for row in ROWS]))


def test_images_may_be_bytes_in_a_gpu_layout(sess):
    frames, kernel = tf.placeholder(tf.uint8, [None, 2, 6, 6]), tf.get_variable("kernel", [3, 3, 2, 4])
    scaled = tf.cast(frames, tf.float32) / 255
    network(tf.reshape(tf.nn.conv2d(scaled, kernel, [1, 1, 2, 2], "VALID", data_format="NCHW"), [-1, 16]), 3)
    policy, pixels = find(), np.random.default_rng(0).integers(256, size=(5, 2, 6, 6))
    maps = tf.nn.conv2d(tf.transpose(scaled, [0, 2, 3, 1]), kernel, [1, 2, 2, 1], "VALID")
    expected = network(tf.reshape(tf.transpose(maps, [0, 3, 1, 2]), [-1, 16]), 3).eval({frames: pixels})
    assert_close(play(policy, pixels)["q_values"], expected)


def test_an_unrecorded_image_size_is_stated_as_assumed(sess):
    maps = tf.nn.conv2d(tf.placeholder(tf.float32), tf.get_variable("kernel", [8, 8, 2, 1]), [1, 8, 8, 1], "VALID")
    network(tf.reshape(maps, [-1, 64]), 3)
    policy = find()
    assert policy.observation_space.shape == (64, 64, 2)
    assert any("(64, 64, 2) fits, and is assumed" in note for note in policy.notes)


def test_a_switch_between_functions_is_off(obs):
    hidden, training = tf.nn.relu(dense(obs, 8)), tf.placeholder_with_default(True, [], "training")
    q = dense(tf.cond(training, lambda: tf.nn.dropout(hidden, rate=0.5), lambda: hidden), 3)
    policy = find()
    assert "the switch training is off at inference" in policy.notes
    assert_close(play(policy, ROWS)["q_values"], q.eval({obs: ROWS, training: False}))


def test_a_sampled_output_is_refused(obs):
    noisy = network(obs, 3) + tf.random_uniform([3])
    with pytest.raises(NeedsHint, match="is sampled at random_uniform"):
        find(output=noisy.name)


@pytest.mark.parametrize("op", ["PyFunc", "ReadFile", "ImmutableConst"])
def test_an_op_that_calls_python_or_reads_a_file_is_refused(obs, op, tmp_path):
    calls, file = [], tmp_path / "number"
    file.write_text("1234")
    term = {
        "PyFunc": lambda: tf.py_func(lambda: calls.append(1) or np.float32(1), [], tf.float32),
        "ReadFile": lambda: tf.strings.to_number(tf.read_file(str(file))),
        "ImmutableConst": lambda: tf.raw_ops.ImmutableConst(dtype=tf.float32, shape=[], memory_region_name=str(file)),
    }[op]()
    shifted = obs + tf.reshape(term, [])
    q = network(tf.identity(shifted, "after"), 3)
    with pytest.raises(tf1rl.Error, match=op if op != "PyFunc" else "several inputs: PyFunc"):
        find()
    assert_close(play(find(input="after"), ROWS)["q_values"], q.eval({"after:0": ROWS}))
    assert calls == []


def test_python_inside_a_branch_is_refused(obs):
    calls = []
    hidden = tf.cond(obs[0, 0] > 0, lambda: tf.py_func(calls.append, [obs], tf.float32), lambda: obs)
    network(tf.reshape(hidden, [-1, 4]), 3)
    with pytest.raises(tf1rl.Error, match="could run code or touch files: PyFunc"):
        find()
    assert calls == []


def test_python_on_the_observation_is_refused(obs):
    calls = []
    network(tf.reshape(tf.py_func(calls.append, [obs], tf.float32), [-1, 4]), 3)
    with pytest.raises(tf1rl.Error, match="could run code or touch files: PyFunc"):
        find()
    assert calls == []


def test_a_write_that_the_output_waits_for_is_never_run(obs, tmp_path):
    with tf.control_dependencies([tf.write_file(str(tmp_path / "written"), "text")]):
        hidden = tf.identity(obs)
    network(hidden, 3)
    play(find(), ROWS)
    assert not (tmp_path / "written").exists()


def test_limits_refuse_before_anything_is_allocated(obs, monkeypatch):
    q = network(obs, 3)
    huge = q + tf.reduce_sum(tf.fill([100_000, 100_000], tf.reduce_sum(obs)))
    with pytest.raises(tf1rl.Error, match="computes a tensor of more than 2 GB"):
        find(output=huge.name)
    graph_def = obs.graph.as_graph_def()
    next(node for node in graph_def.node if node.op == "Const").attr["value"].tensor.tensor_shape.dim.add(size=10**12)
    with pytest.raises(tf1rl.Error, match="more than 2 GB of constants"):
        find(graph_def)
    monkeypatch.setattr(graph_nodes, "MOST_NODES", 10)
    with pytest.raises(tf1rl.Error, match="more than 10 nodes"):
        find()


@pytest.mark.parametrize("is_discrete", [True, False])
def test_an_exported_action_is_taken_as_it_is(obs, sess, tmp_path, is_discrete):
    scores = tf.matmul(obs, ROWS.T)
    action = tf.argmin(scores, 1, output_type=tf.int32) if is_discrete else scores * 2
    outputs = {"action": action, "q_values": scores}
    tf.saved_model.simple_save(sess, str(tmp_path / "export"), {"observations": obs}, outputs)
    policy = open_graph(tmp_path / "export").find_policy(Hints())
    assert policy.action_space == (spaces.Discrete(6) if is_discrete else spaces.Box(-np.inf, np.inf, (6,)))
    assert_gives(policy, "actions", action)
    assert_gives(policy, "q_values", scores)
