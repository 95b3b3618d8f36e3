"""The initialisers of ``tf.contrib.layers``."""

from collections.abc import Callable

import tensorflow.compat.v1 as tf

Initializer = Callable[..., tf.Tensor]

# Cutting a normal at two deviations shrinks it. Contrib made up for that with 1.3 on the variance, and
# TensorFlow's own class divides by this exact ratio of deviations instead.
_CONTRIB_CORRECTION = 1.3 * 0.87962566103423978**2


def xavier_initializer(uniform: bool = False, seed: int | None = None, dtype: tf.DType = tf.float32) -> Initializer:
    """Weights with the variance ``2 / (fan_in + fan_out)``.

    As in ``tf.contrib.layers``, and truncated normal unless ``uniform``.
    """
    return _variance_scaling(1.0, "fan_avg", uniform, seed, dtype)


def kaiming_initializer(uniform: bool = False, seed: int | None = None, dtype: tf.DType = tf.float32) -> Initializer:
    """Weights with the variance ``2 / fan_in``.

    As in ``tf.contrib.layers``, and truncated normal unless ``uniform``.
    """
    return _variance_scaling(2.0, "fan_in", uniform, seed, dtype)


def _variance_scaling(scale: float, mode: str, uniform: bool, seed: int | None, dtype: tf.DType) -> Initializer:
    if uniform:
        scaling = tf.variance_scaling_initializer(scale, mode, "uniform", seed)
    else:
        scaling = tf.variance_scaling_initializer(scale * _CONTRIB_CORRECTION, mode, "truncated_normal", seed)
    return lambda shape, dtype=dtype, partition_info=None: scaling(shape, dtype, partition_info)
