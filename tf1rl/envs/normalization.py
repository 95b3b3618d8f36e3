"""Running statistics, held in variables so that they are part of every checkpoint."""

from typing import Any

import tensorflow.compat.v1 as tf

LIMIT = 10.0
_EPSILON = 1e-8


def merged(mean: Any, variance: Any, count: Any, new_mean: Any, new_variance: Any, new_count: Any) -> tuple[Any, ...]:
    """The mean, variance and count of two samples together, by the formula of Chan, Golub and LeVeque."""
    total = count + new_count
    share, shift = new_count / total, new_mean - mean
    return (
        mean + share * shift,
        (1 - share) * variance + share * new_variance + share * (1 - share) * (shift * shift),
        total,
    )


class RunningMoments:
    """The mean and variance of all the batches seen so far."""

    def __init__(self, name: str, shape: list[int]) -> None:
        def variable(name: str, shape: list[int], start: float) -> tf.Variable:
            return tf.get_variable(name, shape, tf.float64, tf.constant_initializer(start), trainable=False)

        with tf.variable_scope(name):
            self.mean, self.variance = variable("mean", shape, 0), variable("variance", shape, 1)
            self.count = variable("count", [], 0)

    def update(self, batch: tf.Tensor) -> tf.Operation:
        """An op that merges in a batch."""
        batch = tf.cast(batch, tf.float64)
        batch_mean, batch_variance = tf.nn.moments(batch, [0])
        batch_count = tf.cast(tf.shape(batch)[0], tf.float64)
        mean, variance, count = merged(self.mean, self.variance, self.count, batch_mean, batch_variance, batch_count)
        with tf.control_dependencies([mean, variance]):
            return tf.group(self.mean.assign(mean), self.variance.assign(variance), self.count.assign(count))

    def standardise(self, x: tf.Tensor, limit: float = LIMIT) -> tf.Tensor:
        return self.scale(x - tf.cast(self.mean, tf.float32), limit)

    def scale(self, x: tf.Tensor, limit: float = LIMIT) -> tf.Tensor:
        return tf.clip_by_value(x * tf.rsqrt(tf.cast(self.variance, tf.float32) + _EPSILON), -limit, limit)
