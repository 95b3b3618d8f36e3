"""Losses and their parts. Each takes and returns one value per sample."""

import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue


def select(values: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """``values[..., action]`` for each row, such as Q(s, a) from all of a state's Q-values."""
    values = tf.convert_to_tensor(values)
    chosen = tf.one_hot(action, tf.shape(values)[-1], on_value=True, off_value=False)
    # tf.where, since multiplying would turn a masked action's -inf into NaN.
    return tf.reduce_sum(tf.where_v2(chosen, values, tf.zeros([], values.dtype)), axis=-1)


def td_target(reward: tf.Tensor, discount: tf.Tensor, next_value: tf.Tensor) -> tf.Tensor:
    """``reward + discount * next_value``, with no gradient. A termination has a discount of 0."""
    reward, discount, next_value = _per_sample(reward=reward, discount=discount, next_value=next_value)
    return tf.stop_gradient(reward + discount * next_value)


def huber(error: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    """``error² / 2`` within ``±delta``, and linear beyond."""
    size = tf.abs(error)
    quadratic_part = tf.minimum(size, delta)
    return 0.5 * tf.square(quadratic_part) + delta * (size - quadratic_part)


def clipped_surrogate(
    log_prob: tf.Tensor, old_log_prob: tf.Tensor, advantage: tf.Tensor, clip_range: float | tf.Tensor
) -> tf.Tensor:
    """PPO's policy loss, ``-min(r A, clip(r, 1 ± clip_range) A)``. Only ``log_prob`` gets a gradient."""
    log_prob, old_log_prob, advantage = _per_sample(log_prob=log_prob, old_log_prob=old_log_prob, advantage=advantage)
    ratio = tf.exp(log_prob - tf.stop_gradient(old_log_prob))
    advantage = tf.stop_gradient(advantage)
    return -tf.minimum(ratio * advantage, tf.clip_by_value(ratio, 1 - clip_range, 1 + clip_range) * advantage)


def value_loss(
    value: tf.Tensor,
    target: tf.Tensor,
    old_value: tf.Tensor | None = None,
    clip_range: float | tf.Tensor | None = None,
) -> tf.Tensor:
    """The squared error. With ``clip_range``, the larger of it and that of a value clipped around ``old_value``."""
    value, target = _per_sample(value=value, target=target)
    error = tf.square(value - tf.stop_gradient(target))
    if clip_range is None:
        return error
    if old_value is None:
        raise InvalidValue("value_loss needs old_value in order to clip.")
    old_value = tf.stop_gradient(_per_sample(old_value=old_value)[0])
    clipped = old_value + tf.clip_by_value(value - old_value, -clip_range, clip_range)
    return tf.maximum(error, tf.square(clipped - tf.stop_gradient(target)))


def _per_sample(**values: tf.Tensor) -> list[tf.Tensor]:
    """Refuse a ``[batch, 1]`` tensor, which would broadcast against ``[batch]`` and train on nonsense."""
    tensors = {name: tf.convert_to_tensor(value, dtype_hint=tf.float32) for name, value in values.items()}
    for name, tensor in tensors.items():
        if tensor.shape.rank not in (None, 1):
            raise InvalidValue(f"{name} must have the shape [batch], but has {tensor.shape}.")
    return list(tensors.values())
