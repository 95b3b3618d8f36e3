"""The parts of ``tf.contrib`` that neither TensorFlow nor tf-slim has kept."""

from types import SimpleNamespace

import tensorflow.compat.v1 as tf

from tf1rl.compat.tf1.contrib.distributions import MultivariateNormalDiag

__all__ = ["MultivariateNormalDiag"]

framework = SimpleNamespace(
    argsort=tf.argsort,
    get_name_scope=lambda: tf.get_default_graph().get_name_scope(),
    init_from_checkpoint=tf.train.init_from_checkpoint,
    is_tensor=tf.is_tensor,
    list_variables=tf.train.list_variables,
    load_checkpoint=tf.train.load_checkpoint,
    load_variable=tf.train.load_variable,
    nest=tf.nest,
    sort=tf.sort,
)
rnn = SimpleNamespace(
    static_bidirectional_rnn=tf.nn.static_bidirectional_rnn,
    static_rnn=tf.nn.static_rnn,
    static_state_saving_rnn=tf.nn.static_state_saving_rnn,
)
