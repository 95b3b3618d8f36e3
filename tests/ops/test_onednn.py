import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from gymnasium import spaces
from helpers import assert_same_variables, long, small
from toy_envs import Match

from algos import DQN, PPO, SAC
from tf1rl import nn
from tf1rl.agents.agent import parts_of
from tf1rl.ops import bfloat16, onednn
from tf1rl.ops.arithmetic import multiplications
from tf1rl.ops.compiled import CompiledStep

pytestmark = [
    pytest.mark.skipif(not onednn.is_available(), reason="needs oneDNN on x86"),
    pytest.mark.usefixtures("empty_curves"),
]
needs_bfloat16 = pytest.mark.skipif(not bfloat16.is_available(), reason="needs a processor with bfloat16")
ROWS = 64


def screens():
    return Match(observation_space=spaces.Box(0, 255, (52, 52, 4), np.uint8))


def layers(image, reads_inside_a_layer=False, size=3):
    x = nn.conv2d(image, 32, 3, 1, "same", tf.nn.relu)
    x = nn.conv2d(x, 32, size, 2, "same")
    x = tf.nn.relu(x) + x if reads_inside_a_layer else tf.nn.relu(x)
    return nn.dense(nn.dense(nn.flatten(x), 128, tf.tanh), 2)


def gradients_both_ways(lowers=False, **options):
    """Those of the plain graph and of oneDNN's copy, and the kernels that the copy runs."""
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(0)
        image = tf.placeholder(tf.float32, [None, 12, 12, 4])
        plain = tf.gradients(tf.reduce_mean(tf.square(layers(image, **options) - 1)), tf.trainable_variables())
        plain = list(map(tf.identity, plain))
        step = CompiledStep(plain, [image])
        chosen = onednn.choose_kernels(step.graph_def, graph, ROWS)
        if lowers:
            bfloat16.lower(step.graph_def, graph, chosen)
        copy = step.fixed(ROWS)
        with tf.Session() as sess:
            sess.run([variable.initializer for variable in tf.trainable_variables()])
            results = sess.run([plain, copy], {image: np.random.default_rng(0).random((ROWS, 12, 12, 4))})
    return *results, [node.op for node in step.graph_def.node if node.name in chosen]


def relative_errors(wanted, found):
    return [np.linalg.norm(a - b) / np.linalg.norm(a) for a, b in zip(wanted, found, strict=True)]


@pytest.mark.parametrize("reads_inside_a_layer", [False, True])
def test_its_gradients_are_tensorflows(reads_inside_a_layer):
    plain, copy, kernels = gradients_both_ways(reads_inside_a_layer=reads_inside_a_layer)
    assert max(relative_errors(plain, copy)) < 1e-4
    assert set(kernels) == {*onednn._KERNELS.values(), *onednn._LAYER_KERNELS.values()}
    assert kernels.count("_MklNativeFusedMatMul") == 1  # the last layer is too small


def test_a_kernel_larger_than_its_image_is_left_to_tensorflow():
    *_, kernels = gradients_both_ways(size=13)
    assert kernels.count("_MklNativeFusedConv2D") == 1
    assert "_MklNativeConv2DBackpropInput" not in kernels


@needs_bfloat16
def test_bfloat16_gives_the_gradients_to_two_digits():
    plain, copy, _ = gradients_both_ways(lowers=True)
    assert {gradient.dtype for gradient in copy} == {np.dtype(np.float32)}
    assert 1e-4 < max(relative_errors(plain, copy)) < 0.05


def test_a_gradient_takes_as_many_multiplications_as_its_layer():
    with tf.Graph().as_default() as graph:
        image = tf.placeholder(tf.float32, [None, 84, 84, 4])
        output = nn.dense(nn.flatten(nn.conv2d(image, 32, 8, 4, "valid")), 10)
        tf.gradients(output, [image, *tf.trainable_variables()])
    counts = sorted(filter(None, (multiplications(op, 5) for op in graph.get_operations())))
    assert counts == [5 * 20 * 20 * 32 * 10] * 3 + [5 * 20 * 20 * 32 * 8 * 8 * 4] * 3


@pytest.mark.parametrize("algorithm", [DQN, long(PPO)])
def test_an_agent_learns_as_on_the_plain_path(algorithm, capsys):
    settings = {"hidden": (512,), "batch_size": 32, "adam_epsilon": 1e-3}
    agents = [small(algorithm, screens, xla=xla, **settings).learn(64) for xla in (True, False)]
    assert parts_of(agents[0]).plan.train_step.path.uses_onednn
    assert "_XlaMustCompile" not in {name for op in agents[0].graph.get_operations() for name in op.node_def.attr}
    for name, value in agents[0].policy.variables.items():
        np.testing.assert_allclose(value, agents[1].policy.variables[name], atol=1e-5, err_msg=name)
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("algorithm", "env", "settings"),
    [
        long(DQN, screens, {"prioritized": True}),
        pytest.param(DQN, screens, {"precision": "bfloat16", "prioritized": True}, marks=needs_bfloat16),
        pytest.param(
            SAC,
            "Pendulum-v1",
            {"precision": "bfloat16", "hidden": (512, 512), "gradient_steps": 2},
            marks=[needs_bfloat16, pytest.mark.long],
        ),
    ],
)
def test_resume_is_exact(algorithm, env, settings, tmp_path, capsys):
    def trained(path, steps):
        with small(algorithm, env, path, xla=True, horizon=60, **settings) as agent:
            return agent.learn(steps).policy.variables

    trained(tmp_path / "resumed", 50)
    assert_same_variables(trained(tmp_path / "resumed", 60), trained(tmp_path / "unbroken", 60))
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("is_available", "xla", "reason"),
    [
        (False, True, "this processor has none"),
        (True, False, "it needs xla"),
        (True, True, "this network is too small"),
    ],
)
def test_bfloat16_says_when_it_is_not_used(is_available, xla, reason, monkeypatch, capsys):
    monkeypatch.setattr(bfloat16, "is_available", lambda: is_available)
    assert small(DQN, precision="bfloat16", xla=xla).learn(48).updates == 3
    assert f"updates run in float32 and not in bfloat16, since {reason}" in capsys.readouterr().err
