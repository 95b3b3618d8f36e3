"""Distributions over choices. All take unnormalised log-probabilities."""

from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.distributions.base import Distribution, Draw, float_parameter
from tf1rl.errors import InvalidValue
from tf1rl.ops.losses import select


class Bernoulli(Distribution):
    """Independent zeros and ones, with ``P(1) = sigmoid(logits)``."""

    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: int | tf.Tensor = 0) -> None:
        self.logits = float_parameter("logits", logits)
        super().__init__(dtype, self.logits, group_ndims)

    def mode(self) -> tf.Tensor:
        return tf.cast(self.logits > 0, self.dtype)

    def _sample(self, draw: Draw) -> tf.Tensor:
        return tf.cast(draw(self.logits, "uniform") < tf.sigmoid(self.logits), self.dtype)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        return self._expected_log_prob(tf.cast(given, self.param_dtype))

    def _entropy(self) -> tf.Tensor:
        return -self._expected_log_prob(tf.sigmoid(self.logits))

    def _kl(self, other: "Bernoulli") -> tf.Tensor:
        return -self._entropy() - other._expected_log_prob(tf.sigmoid(self.logits))  # noqa: SLF001

    def _expected_log_prob(self, ones: tf.Tensor) -> tf.Tensor:
        return ones * tf.log_sigmoid(self.logits) + (1 - ones) * tf.log_sigmoid(-self.logits)


class _CategoricalBase(Distribution):
    """A choice along the last axis of ``logits``."""

    def __init__(self, logits: Any, dtype: tf.DType, group_ndims: int | tf.Tensor, one_hot: bool) -> None:
        self.logits = float_parameter("logits", logits)
        if self.logits.shape.rank == 0:
            raise InvalidValue("logits needs a last axis, with one entry for each category.")
        known_count = tf.dimension_value(self.logits.shape[-1])
        self.n_categories = tf.shape(self.logits)[-1] if known_count is None else known_count
        value_shape = (known_count,) if one_hot else ()
        super().__init__(dtype, self.logits, group_ndims, parameter_ndims=1, value_shape=value_shape)

    def mode(self) -> tf.Tensor:
        return self._argmax(self.logits)

    def _sample(self, draw: Draw) -> tf.Tensor:
        return self._argmax(self.logits + draw(self.logits, "gumbel"))

    def _argmax(self, scores: tf.Tensor) -> tf.Tensor:
        index = tf.argmax(scores, axis=-1, output_type=tf.int32)
        return tf.cast(tf.one_hot(index, self.n_categories) if self._value_shape else index, self.dtype)

    def _entropy(self) -> tf.Tensor:
        return -self._expected_log_prob(tf.nn.softmax(self.logits))

    def _kl(self, other: "_CategoricalBase") -> tf.Tensor:
        return -self._entropy() - other._expected_log_prob(tf.nn.softmax(self.logits))  # noqa: SLF001

    def _expected_log_prob(self, weights: tf.Tensor) -> tf.Tensor:
        # A category that is masked with -inf has no weight, and must add 0 rather than NaN.
        log_probs = tf.where_v2(weights > 0, tf.nn.log_softmax(self.logits), tf.zeros([], self.param_dtype))
        return tf.reduce_sum(weights * log_probs, axis=-1)


class Categorical(_CategoricalBase):
    """A choice along the last axis of ``logits``, as its index."""

    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: int | tf.Tensor = 0) -> None:
        super().__init__(logits, dtype, group_ndims, one_hot=False)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        index = tf.cast(given, tf.int32)
        log_prob = select(tf.nn.log_softmax(self.logits), index)
        is_category = (index >= 0) & (index < self.n_categories)
        return tf.where_v2(is_category, log_prob, tf.constant(float("-inf"), self.param_dtype))


class OnehotCategorical(_CategoricalBase):
    """A choice along the last axis of ``logits``, as a one-hot vector."""

    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: int | tf.Tensor = 0) -> None:
        super().__init__(logits, dtype, group_ndims, one_hot=True)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        return self._expected_log_prob(tf.cast(given, self.param_dtype))


class MultiCategorical(Distribution):
    """Several independent choices at once. The last axis of ``logits`` holds ``sizes[0]`` logits, then the next."""

    def __init__(
        self, logits: Any, sizes: Sequence[int], dtype: tf.DType = tf.int32, group_ndims: int | tf.Tensor = 0
    ) -> None:
        self.logits = float_parameter("logits", logits)
        self._choices = [Categorical(part, dtype) for part in tf.split(self.logits, list(sizes), axis=-1)]
        super().__init__(dtype, self.logits, group_ndims, parameter_ndims=1, value_shape=(len(sizes),))

    def mode(self) -> tf.Tensor:
        return tf.stack([choice.mode() for choice in self._choices], axis=-1)

    def _sample(self, draw: Draw) -> tf.Tensor:
        return tf.stack([choice._sample(draw) for choice in self._choices], axis=-1)  # noqa: SLF001

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        return tf.add_n([choice.log_prob(given[..., place]) for place, choice in enumerate(self._choices)])

    def _entropy(self) -> tf.Tensor:
        return tf.add_n([choice.entropy() for choice in self._choices])

    def _kl(self, other: "MultiCategorical") -> tf.Tensor:
        pairs = zip(self._choices, other._choices, strict=True)  # noqa: SLF001
        return tf.add_n([first.kl(second) for first, second in pairs])
