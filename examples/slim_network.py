"""A network of one's own, for any algorithm: ``python run_ppo.py --network examples/slim_network.py:features``."""

import tensorflow.compat.v1 as tf
import tf_slim as slim


def features(observation: tf.Tensor, training: bool) -> tf.Tensor:
    """One row of features for each observation. The algorithm adds its own output layers."""
    with slim.arg_scope([slim.fully_connected], weights_regularizer=slim.l2_regularizer(1e-5)):
        x = slim.fully_connected(observation, 64, activation_fn=None)
        x = slim.batch_norm(x, decay=0.99, is_training=training, activation_fn=tf.nn.relu)
        return slim.fully_connected(x, 64)
