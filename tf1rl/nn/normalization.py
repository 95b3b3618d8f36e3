"""Layer norm as ``tf.contrib.layers`` had it, and batch norm as ``tf.layers`` had it."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.nn.layers import Activation, activate, channels, layer_scope

Normalization = Callable[..., tf.Tensor]


def layer_norm(
    x: tf.Tensor, *, trainable: bool = True, name: str | None = None, reuse: bool | None = None
) -> tf.Tensor:
    """Standardise each sample over all of its axes, then scale and shift each channel, as ``tf.contrib.layers`` did."""
    with layer_scope(name, "LayerNorm", reuse):
        beta = _per_channel("beta", x, 0.0, trainable)
        gamma = _per_channel("gamma", x, 1.0, trainable)
        return layer_normalized(x, beta, gamma)


def layer_normalized(x: tf.Tensor, beta: tf.Tensor, gamma: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, list(range(1, x.shape.rank)), keep_dims=True)
    return tf.nn.batch_normalization(x, mean, variance, beta, gamma, 1e-12)


def batch_norm(
    x: tf.Tensor,
    training: bool | tf.Tensor = False,
    *,
    momentum: float = 0.99,
    epsilon: float = 1e-3,
    debias: bool = False,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """Standardise each channel by the batch's statistics in training, and by their moving averages otherwise.

    As in ``tf.layers``, the ops that update the averages go into the ``UPDATE_OPS`` collection. With ``debias``, as in
    Sonnet, the averages no longer depend on their initial values after the first update.
    """
    with layer_scope(name, "batch_normalization", reuse):
        gamma = _per_channel("gamma", x, 1.0, trainable)
        beta = _per_channel("beta", x, 0.0, trainable)
        moving_mean = _per_channel("moving_mean", x, 0.0, trainable=False)
        moving_variance = _per_channel("moving_variance", x, 1.0, trainable=False)
        if debias:
            updates = tf.get_variable("updates", [], tf.int64, tf.zeros_initializer(), trainable=False)
        if not tf.is_tensor(training) and not training:
            return tf.nn.batch_normalization(x, moving_mean, moving_variance, beta, gamma, epsilon)

        batch_mean, batch_variance = tf.nn.moments(x, list(range(x.shape.rank - 1)))
        mean = tf.where_v2(training, batch_mean, moving_mean)
        variance = tf.where_v2(training, batch_variance, moving_variance)
        if trainable:
            if x.shape.rank == 4:  # TensorFlow 1's fused kernel, used for images only, averaged the unbiased variance
                count = tf.cast(tf.reduce_prod(tf.shape(x)[:3]), x.dtype)
                batch_variance *= count / tf.maximum(count - 1, 1)
            rate = tf.where_v2(training, 1 - momentum, 0.0)
            if debias:
                count = tf.cast(updates.assign_add(tf.cast(training, tf.int64)), tf.float32)
                rate /= -tf.expm1(tf.maximum(count, 1) * math.log(momentum))
            for moving, batch in ((moving_mean, batch_mean), (moving_variance, batch_variance)):
                update = moving.assign_sub(rate * (moving - batch), read_value=False)
                tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, update)
        return tf.nn.batch_normalization(x, mean, variance, beta, gamma, epsilon)


def norm_activation(
    x: tf.Tensor,
    normalization: Normalization | None = None,
    activation: Activation | None = None,
    training: bool | tf.Tensor = False,
    trainable: bool = True,
) -> tf.Tensor:
    """Normalise, then activate. The norm receives ``training`` and ``trainable`` if it accepts them."""
    if normalization is not None:
        x = normalization(x, **accepted_flags(normalization, training, trainable=trainable))
    return activate(x, activation)


def accepted_flags(function: Callable[..., Any], training: bool | tf.Tensor, **others: Any) -> dict[str, Any]:
    """Those of the keywords that the function takes. tf-slim calls the training flag ``is_training``."""
    parameters = inspect.signature(function).parameters
    flags = {"is_training" if "is_training" in parameters else "training": training, **others}
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {name: value for name, value in flags.items() if takes_any or name in parameters}


def _per_channel(name: str, x: tf.Tensor, initial_value: float, trainable: bool) -> tf.Variable:
    return tf.get_variable(name, [channels(x)], initializer=tf.constant_initializer(initial_value), trainable=trainable)
