"""The functions of ``tf.contrib.seq2seq`` and ``layers`` for sequences that need no decoder."""

from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Callable[..., tf.Tensor] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """The weighted cross-entropy. An average divides by the weights, and a sum by the number that are not zero."""
    averaged = [axis for axis, chosen in enumerate([average_across_batch, average_across_timesteps]) if chosen]
    summed = [axis for axis, chosen in enumerate([sum_over_batch, sum_over_timesteps]) if chosen]
    if averaged and summed:
        raise ValueError("sequence_loss can average or sum, but not both")
    with tf.name_scope(name, "sequence_loss"):
        loss_of = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
        logits, weights = tf.convert_to_tensor(logits), tf.convert_to_tensor(weights)
        flat = loss_of(labels=tf.reshape(targets, [-1]), logits=tf.reshape(logits, [-1, tf.shape(logits)[2]]))
        losses = tf.reshape(flat, tf.shape(weights)) * weights
        if not (axes := averaged or summed):
            return losses
        counts = weights if averaged else tf.cast(tf.not_equal(weights, 0), losses.dtype)
        return tf.div_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(counts, axes))


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    return tf.nest.map_structure(lambda one: tf.repeat(one, multiplier, 0, name), t)


def hardmax(logits: Any, name: str | None = None) -> tf.Tensor:
    logits = tf.convert_to_tensor(logits)
    return tf.one_hot(tf.argmax(logits, -1), tf.shape(logits)[-1], dtype=logits.dtype, name=name)


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,  # it saved memory, and changed no result
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> tf.Tensor:
    with tf.variable_scope(scope, "EmbedSequence", reuse=reuse):
        shape = [vocab_size, embed_dim] if vocab_size and embed_dim else None
        keys = [tf.GraphKeys.GLOBAL_VARIABLES, tf.GraphKeys.MODEL_VARIABLES]
        table = tf.get_variable("embeddings", shape, None, initializer, regularizer, trainable, keys)
        return tf.nn.embedding_lookup(table, ids)
