import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_slim as slim
from helpers import assert_close
from scipy import stats

from tf1rl import nn
from tf1rl.nn.slim import patch_slim


def values(sess):
    sess.run(tf.global_variables_initializer())
    return sess.run({variable.op.name: variable for variable in tf.global_variables()})


def test_automatic_names_and_reuse(sess):
    for reuse in (False, True):
        with tf.variable_scope("net", reuse=reuse):
            x = nn.dense(nn.dense(nn.dense(tf.ones([1, 2]), 2), 2, name="fc"), 2)
            nn.noisy_dense(nn.noisy_dense(x, 2), 2)
    layers = {name.split("/")[1] for name in values(sess)}
    assert layers == {"dense", "fc", "dense_1", "noisy", "noisy_1"}
    assert len(tf.global_variables()) == 14


def test_dense_acts_on_the_last_axis(sess):
    x = np.random.default_rng(0).random((2, 3, 4), np.float32)
    y = nn.dense(tf.constant(x), 5, tf.tanh)
    kernel = values(sess)["dense/kernel"]
    assert_close(sess.run(y), np.tanh(x @ kernel))


@pytest.mark.parametrize(
    ("padding", "kernel", "stride", "side"), [("same", 3, 2, 10), ("valid", 3, 2, 11), ("valid", 2, 3, 15)]
)
def test_transposed_sizes(sess, padding, kernel, stride, side):
    unknown = tf.placeholder(tf.float32, [None, None, 5, 2])
    y = nn.conv2d_transpose(unknown, 4, kernel, stride, padding)
    assert y.shape.as_list() == [None, None, side, 4]
    values(sess)
    assert sess.run(y, {unknown: np.ones((1, 5, 5, 2))}).shape == (1, side, side, 4)


@pytest.mark.parametrize(
    ("initializer", "variance"), [(nn.xavier_initializer, 2 / 900), (nn.kaiming_initializer, 2 / 300)]
)
def test_initialisers(sess, initializer, variance):
    shape = [2, 5, 30, 60]
    truncated, uniform = sess.run([initializer()(shape), initializer(uniform=True)(shape)])
    assert stats.kstest(truncated.ravel(), stats.truncnorm(-2, 2, scale=np.sqrt(1.3 * variance)).cdf).pvalue > 0.001
    assert stats.kstest(uniform.ravel() / np.sqrt(3 * variance), stats.uniform(-1, 2).cdf).pvalue > 0.001


@pytest.mark.parametrize(("shape", "correction"), [((6, 2), 1), ((1, 2, 3, 2), 6 / 5)])
def test_batch_norm(sess, shape, correction):
    rows = np.random.default_rng(0).normal(3, 2, (6, 2)).astype(np.float32)
    training = tf.placeholder(tf.bool, [])
    y = tf.reshape(nn.batch_norm(tf.constant(rows.reshape(shape)), training), [6, 2])
    nn.batch_norm(tf.constant(rows), True, trainable=False)
    updates = tf.get_collection(tf.GraphKeys.UPDATE_OPS)
    assert len(updates) == 2
    values(sess)
    sess.run(updates, {training: False})
    assert_close(sess.run([y, updates], {training: True})[0], (rows - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-3))
    mean, variance = 0.01 * rows.mean(0), 0.99 + 0.01 * correction * rows.var(0)
    assert_close(sess.run(y, {training: False}), (rows - mean) / np.sqrt(variance + 1e-3))


def test_layer_norm_spans_all_axes_but_the_first(sess):
    x = np.random.default_rng(0).random((2, 3, 4), np.float32)
    y = nn.layer_norm(tf.constant(x))
    assert values(sess)["LayerNorm/gamma"].shape == (4,)
    assert_close(sess.run(y), (x - x.mean((1, 2), keepdims=True)) / x.std((1, 2), keepdims=True))


@pytest.mark.parametrize("layer", [nn.noisy_dense, nn.factorised_noisy_dense])
def test_noisy_layers_with_drawn_given_and_no_noise(sess, layer):
    x, given = np.ones((2, 4), np.float32), (np.full((4, 3), 2, np.float32), np.full(3, -1, np.float32))
    drawn = layer(tf.constant(x), 3, name="n")
    fixed, silent = (layer(tf.constant(x), 3, name="n", reuse=True, noise=noise) for noise in (given, None))
    weights = values(sess)
    plain = x @ weights["n/dense/kernel"] + weights["n/dense/bias"]
    assert_close(sess.run(silent), plain)
    assert_close(sess.run(fixed), plain + x @ (2 * weights["n/noisy/noisy_w"]) - weights["n/noisy/noisy_b"])
    first, second = sess.run(drawn), sess.run(drawn)
    assert (first != second).all()
    assert_close(first[0], first[1])


def test_independent_noise_is_a_truncated_normal(sess):
    nn.noisy_dense(tf.ones([1, 100]), 100, sigma=0.2)
    assert_close(values(sess)["noisy/noisy/noisy_b"], np.full(100, 0.02))
    assert stats.kstest(sess.run("noisy/noisy/epsilon_w:0").ravel() / 0.2, stats.truncnorm(-2, 2).cdf).pvalue > 0.001


def test_factorised_noise_follows_the_paper(sess):
    nn.factorised_noisy_dense(tf.ones([1, 25]), 2000)
    weights = values(sess)
    for name in ("kernel", "bias"):
        assert stats.kstest(weights[f"noisy/dense/{name}"].ravel(), stats.uniform(-0.2, 0.4).cdf).pvalue > 0.001
    assert_close(np.unique(np.append(weights["noisy/noisy/noisy_w"], weights["noisy/noisy/noisy_b"])), [0.1])
    epsilon_w, epsilon_b = sess.run(["noisy/noisy/epsilon_w:0", "noisy/noisy/epsilon_b:0"])
    assert_close(epsilon_w, np.outer(epsilon_w[:, 0] / epsilon_b[0], epsilon_b))
    assert stats.kstest(epsilon_b * np.abs(epsilon_b), "norm").pvalue > 0.001


@pytest.mark.parametrize("flag_is_tensor", [False, True])
@pytest.mark.parametrize("shape", [(6, 2), (2, 3, 2), (1, 2, 3, 2)])
def test_slims_batch_norm_is_mended(sess, shape, flag_is_tensor):
    patch_slim()
    rows = np.random.default_rng(0).normal(3, 2, (6, 2)).astype(np.float32)
    training = tf.placeholder_with_default(True, []) if flag_is_tensor else True
    y = slim.batch_norm(tf.constant(rows.reshape(shape)), decay=0.9, is_training=training)
    assert set(values(sess)) == {"BatchNorm/beta", "BatchNorm/moving_mean", "BatchNorm/moving_variance"}
    result, _ = sess.run([y, tf.get_collection(tf.GraphKeys.UPDATE_OPS)])
    assert_close(result.reshape(6, 2), (rows - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-3))
    assert_close(sess.run(tf.global_variables()[1]), 0.1 * rows.mean(0))
