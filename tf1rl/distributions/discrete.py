"""Distributions over choices. All take unnormalised log-probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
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
        self._sizes = np.array(sizes, np.int32)
        if self.logits.shape[-1:].num_elements() not in (None, self._sizes.sum()):
            raise InvalidValue(f"These sizes need {self._sizes.sum()} logits, but there are {self.logits.shape[-1]}.")
        # The choices are the rows of one padded table, since ops for each would take seconds to compile.
        self._starts = np.cumsum(self._sizes, dtype=np.int32) - self._sizes
        categories = np.arange(self._sizes.max(), dtype=np.int32)
        self._categories = np.minimum(categories, self._sizes[:, None] - 1)
        table = tf.gather(self.logits, self._starts[:, None] + self._categories, axis=-1)
        padded = tf.where_v2(categories == self._categories, table, tf.constant(-np.inf, table.dtype))
        self._choices = Categorical(padded, dtype, group_ndims=1)
        super().__init__(dtype, self.logits, group_ndims, parameter_ndims=1, value_shape=(len(sizes),))

    def mode(self) -> tf.Tensor:
        return self._choices.mode()

    def _sample(self, draw: Draw) -> tf.Tensor:
        noise = draw(self.logits, "gumbel")
        # A seed's draws go to the first choice of every row, then to the second, as saved runs expect.
        rows = tf.size(noise) // int(self._sizes.sum())
        row = tf.reshape(tf.range(rows), tf.concat([tf.shape(noise)[:-1], [1, 1]], axis=0))
        places = rows * self._starts[:, None] + row * self._sizes[:, None] + self._categories
        scores = self._choices.logits + tf.gather(tf.reshape(noise, [-1]), places)
        sample = tf.cast(tf.argmax(scores, axis=-1, output_type=tf.int32), self.dtype)
        sample.set_shape(noise.shape[:-1].concatenate(len(self._sizes)))
        return sample

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        return self._choices.log_prob(given)

    def _entropy(self) -> tf.Tensor:
        return self._choices.entropy()

    def _kl(self, other: "MultiCategorical") -> tf.Tensor:
        return self._choices.kl(other._choices)  # noqa: SLF001
