import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from helpers import assert_close

from tf1rl import ops


def test_td_target_has_no_gradient(sess):
    next_value = tf.constant([10.0, 10.0])
    target = ops.td_target([1.0, 2.0], [0.9, 0.0], next_value)
    assert_close(sess.run(target), [10, 2])
    assert tf.gradients(target, next_value) == [None]


def test_huber(sess):
    error = tf.constant([0.5, -2.0, 3.0])
    assert_close(sess.run(ops.huber(error)), [0.125, 1.5, 2.5])
    assert_close(sess.run(ops.huber(error, 2.0)), [0.125, 2, 4])
    assert_close(sess.run(tf.gradients(ops.huber(error), error)[0]), [0.5, -1, 1])


def test_select(sess):
    assert sess.run(ops.select([[1.0, -np.inf], [3.0, 4.0]], [0, 1])).tolist() == [1, 4]


def test_clipped_surrogate(sess):
    log_prob = tf.log([1.5, 1.5, 0.5, 0.5, 1.1])
    loss = ops.clipped_surrogate(log_prob, tf.zeros([5]), [2.0, -2.0, 2.0, -2.0, 2.0], 0.2)
    assert_close(sess.run(loss), [-2.4, 3, -1, 1.6, -2.2])
    assert_close(sess.run(tf.gradients(loss, log_prob)[0]), [0, 3, -1, 0, -2.2])


def test_value_loss(sess):
    assert_close(sess.run(ops.value_loss([3.0, -3.0], [4.0, 4.0])), [1, 49])
    assert_close(sess.run(ops.value_loss([3.0, -3.0], [4.0, 4.0], [0.0, 0.0], 1.0)), [9, 49])


def test_a_column_is_refused_rather_than_broadcast(sess):
    with pytest.raises(ValueError, match=r"next_value must have the shape \[batch\]"):
        ops.td_target(tf.zeros([3]), tf.zeros([3]), tf.zeros([3, 1]))
