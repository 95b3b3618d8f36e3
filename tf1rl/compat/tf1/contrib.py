"""The parts of ``tf.contrib`` that neither TensorFlow nor tf-slim has kept."""

from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf


class MultivariateNormalDiag:
    """Independent normals, whose last axis is one event."""

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        scales = [] if scale_diag is None else [scale_diag]
        scales += [] if scale_identity_multiplier is None else [tf.expand_dims(scale_identity_multiplier, -1)]
        self.loc = tf.zeros_like(scale_diag) if loc is None else tf.convert_to_tensor(loc)
        scale = sum(scales or [1.0], tf.zeros_like(self.loc))
        self._normal = normal = tf.distributions.Normal(self.loc, scale, validate_args, allow_nan_stats, name)
        self.sample, self.mean, self.mode = normal.sample, normal.mean, normal.mode
        self.stddev, self.variance = normal.stddev, normal.variance

    def log_prob(self, value: Any, name: str = "log_prob") -> tf.Tensor:
        return tf.reduce_sum(self._normal.log_prob(value), -1, name=name)

    def prob(self, value: Any, name: str = "prob") -> tf.Tensor:
        return tf.exp(self.log_prob(value), name=name)

    def entropy(self, name: str = "entropy") -> tf.Tensor:
        return tf.reduce_sum(self._normal.entropy(), -1, name=name)

    def kl_divergence(self, other: "MultivariateNormalDiag", name: str | None = None) -> tf.Tensor:
        return tf.reduce_sum(self._normal.kl_divergence(other._normal), -1, name=name)  # noqa: SLF001


def _kl_divergence(distribution_a: Any, distribution_b: Any, allow_nan_stats: bool = True, name: Any = None) -> Any:
    if isinstance(distribution_a, MultivariateNormalDiag):
        return distribution_a.kl_divergence(distribution_b, name)
    return tf.distributions.kl_divergence(distribution_a, distribution_b, allow_nan_stats, name)


distributions = SimpleNamespace(MultivariateNormalDiag=MultivariateNormalDiag, kl_divergence=_kl_divergence)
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
