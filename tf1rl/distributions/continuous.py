"""Distributions over real numbers."""

import math
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.distributions.base import Distribution, Draw, float_parameter
from tf1rl.errors import InvalidValue

_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


class Normal(Distribution):
    """Independent normals. Give exactly one of ``std`` and ``logstd``; it broadcasts against ``mean``."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = None,
        logstd: Any = None,
        group_ndims: int | tf.Tensor = 0,
        is_reparameterized: bool = True,
    ) -> None:
        if (std is None) == (logstd is None):
            raise InvalidValue("Normal takes exactly one of std and logstd.")
        self.mean = float_parameter("mean", mean)
        if std is None:
            self.logstd = float_parameter("logstd", logstd, self.mean.dtype)
            self.std = tf.exp(self.logstd)
        else:
            self.std = float_parameter("std", std, self.mean.dtype)
            self.logstd = tf.log(self.std)
        if self.std.dtype != self.mean.dtype:
            raise InvalidValue(f"mean is {self.mean.dtype.name}, but the deviation is {self.std.dtype.name}.")
        broadcast_mean = self.mean + tf.zeros_like(self.std)
        super().__init__(
            self.mean.dtype, broadcast_mean, group_ndims, is_continuous=True, is_reparameterized=is_reparameterized
        )

    def mode(self) -> tf.Tensor:
        return self._parameter

    def _sample(self, draw: Draw) -> tf.Tensor:
        sample = self.mean + self.std * draw(self._parameter, "normal")
        return sample if self.is_reparameterized else tf.stop_gradient(sample)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        standardised = (tf.cast(given, self.dtype) - self.mean) / self.std
        return -_HALF_LOG_2PI - self.logstd - 0.5 * tf.square(standardised)

    def _entropy(self) -> tf.Tensor:
        return tf.zeros_like(self.mean) + (self.logstd + _HALF_LOG_2PI + 0.5)

    def _kl(self, other: "Normal") -> tf.Tensor:
        scaled_error = (tf.square(self.std) + tf.square(self.mean - other.mean)) / tf.square(other.std)
        return other.logstd - self.logstd + 0.5 * (scaled_error - 1)
