"""What ``tf.contrib.distributions`` adds to ``tf.distributions``, as far as it needs no TensorFlow Probability."""

from typing import Any

import tensorflow.compat.v1 as tf


class MultivariateNormalDiag(tf.distributions.Distribution):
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
        parameters = dict(locals())
        if loc is None and scale_diag is None:
            raise ValueError("MultivariateNormalDiag needs loc or scale_diag, to know the size of an event")
        with tf.name_scope(name) as scope:
            self.loc = tf.zeros_like(scale_diag) if loc is None else tf.convert_to_tensor(loc, name="loc")
            scales = [] if scale_diag is None else [scale_diag]
            if scale_identity_multiplier is not None:
                scales.append(tf.convert_to_tensor(scale_identity_multiplier, self.loc.dtype)[..., None])
            diagonal = sum(scales or [1.0], tf.zeros_like(self.loc))
            self.scale = tf.linalg.LinearOperatorDiag(diagonal, is_non_singular=True, is_self_adjoint=True)
            # The sign of a scale makes no difference to the density.
            self.components = tf.distributions.Normal(self.loc, tf.abs(diagonal), validate_args, allow_nan_stats)
        reparameterized = tf.distributions.FULLY_REPARAMETERIZED
        super().__init__(self.loc.dtype, reparameterized, validate_args, allow_nan_stats, parameters, name=scope)

    def _batch_shape(self) -> tf.TensorShape:
        return self.components.batch_shape[:-1]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self.components.batch_shape_tensor()[:-1]

    def _event_shape(self) -> tf.TensorShape:
        return self.components.batch_shape[-1:].with_rank(1)

    def _event_shape_tensor(self) -> tf.Tensor:
        return self.components.batch_shape_tensor()[-1:]

    def _sample_n(self, n: Any, seed: int | None = None) -> tf.Tensor:
        return self.components.sample(n, seed)

    def _log_prob(self, value: Any) -> tf.Tensor:
        return tf.reduce_sum(self.components.log_prob(value), -1)

    def _entropy(self) -> tf.Tensor:
        return tf.reduce_sum(self.components.entropy(), -1)

    def _mean(self) -> tf.Tensor:
        return self.components.mean()

    def _mode(self) -> tf.Tensor:
        return self.components.mode()

    def _stddev(self) -> tf.Tensor:
        return self.components.stddev()

    def _covariance(self) -> tf.Tensor:
        return tf.linalg.diag(self.components.variance())


@tf.distributions.RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)  # type: ignore[untyped-decorator]
def _kl_of_diagonals(a: MultivariateNormalDiag, b: MultivariateNormalDiag, name: str | None = None) -> tf.Tensor:
    return tf.reduce_sum(a.components.kl_divergence(b.components), -1, name=name)


class MultivariateNormalDiagWithSoftplusScale(MultivariateNormalDiag):
    def __init__(
        self,
        loc: Any,
        scale_diag: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiagWithSoftplusScale",
    ) -> None:
        parameters = dict(locals())
        super().__init__(loc, tf.nn.softplus(scale_diag), None, validate_args, allow_nan_stats, name)
        self._parameters = parameters
