"""What all distributions share: shapes, grouping and sampling."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.errors import Error, InvalidValue
from tf1rl.ops.noise import fed_noise

Draw = Callable[[tf.Tensor, str], tf.Tensor]
"""Gives noise of a kind that ``fed_noise`` knows, shaped like a parameter or with a sample axis before that."""


class Grouped:
    """Types, and the number of trailing batch axes that count as one event. Distributions and policies share it."""

    def __init__(self, param_dtype: tf.DType, is_continuous: bool, group_ndims: int | tf.Tensor) -> None:
        if tf.is_tensor(group_ndims):
            is_valid = tf.convert_to_tensor(group_ndims).shape.rank in (None, 0)
        else:
            is_valid = group_ndims >= 0
        if not is_valid:
            raise InvalidValue(f"group_ndims must be a scalar of at least 0, but got {group_ndims}.")
        self._param_dtype, self._is_continuous, self._group_ndims = param_dtype, is_continuous, group_ndims

    @property
    def param_dtype(self) -> tf.DType:
        return self._param_dtype

    @property
    def is_continuous(self) -> bool:
        return self._is_continuous

    @property
    def group_ndims(self) -> int | tf.Tensor:
        """How many of the batch's last axes count as one event."""
        return self._group_ndims

    def _grouped(self, reduce: Callable[..., tf.Tensor], elements: tf.Tensor) -> tf.Tensor:
        if tf.is_tensor(self._group_ndims):
            return reduce(elements, tf.range(-self._group_ndims, 0))
        return reduce(elements, list(range(-self._group_ndims, 0))) if self._group_ndims else elements


class Distribution(Grouped, ABC):
    """A batch of distributions, and the parent of the other classes here.

    It has ZhuSuan's interface, and adds ``fed_sample``, ``mode``, ``entropy`` and ``kl``. A sample has the shape
    ``[n_samples] + batch_shape + value_shape``.
    """

    def __init__(
        self,
        dtype: tf.DType,
        parameter: tf.Tensor,
        group_ndims: int | tf.Tensor,
        *,
        parameter_ndims: int = 0,
        value_shape: tuple[int | None, ...] = (),
        is_continuous: bool = False,
        is_reparameterized: bool = False,
    ) -> None:
        """``parameter`` has the batch's shape, followed by ``parameter_ndims`` more axes."""
        super().__init__(parameter.dtype.base_dtype, is_continuous, group_ndims)
        self._dtype, self._is_reparameterized = tf.as_dtype(dtype), is_reparameterized
        self._parameter, self._value_shape = parameter, value_shape
        self._batch_axes = slice(None, -parameter_ndims or None)

    @property
    def dtype(self) -> tf.DType:
        return self._dtype

    @property
    def is_reparameterized(self) -> bool:
        return self._is_reparameterized

    @property
    def batch_shape(self) -> tf.Tensor:
        """The shape of the batch, as a tensor."""
        return tf.shape(self._parameter)[self._batch_axes]

    @property
    def value_shape(self) -> tf.Tensor:
        """The shape of one value, as a tensor."""
        if None in self._value_shape:
            return tf.shape(self._parameter)[-len(self._value_shape) :]
        return tf.constant(self._value_shape, tf.int32)

    def get_batch_shape(self) -> tf.TensorShape:
        """The static shape of the batch."""
        return self._parameter.shape[self._batch_axes]

    def get_value_shape(self) -> tf.TensorShape:
        """The static shape of one value."""
        return tf.TensorShape(self._value_shape)

    def sample(self, n_samples: int | tf.Tensor | None = None) -> tf.Tensor:
        """Samples that TensorFlow draws. Without ``n_samples`` there is one, and no axis for it."""

        def draw(like: tf.Tensor, kind: str) -> tf.Tensor:
            shape = tf.shape(like) if n_samples is None else tf.concat([[n_samples], tf.shape(like)], axis=0)
            noise = _graph_noise(shape, kind, like.dtype.base_dtype)
            leading = [] if n_samples is None else [n_samples if isinstance(n_samples, int) else None]
            noise.set_shape(tf.TensorShape(leading).concatenate(like.shape))
            return noise

        return self._sample(draw)

    def fed_sample(self) -> tf.Tensor:
        """One sample from noise that an agent feeds, which keeps its run repeatable. Algorithms use this one."""
        return self._sample(lambda like, kind: tf.cast(fed_noise(like.shape, kind), like.dtype.base_dtype))

    def log_prob(self, given: Any) -> tf.Tensor:
        """Log-probabilities, summed over the last ``group_ndims`` axes. ``given`` broadcasts against the batch."""
        return self._grouped(tf.reduce_sum, self._log_prob(tf.convert_to_tensor(given, dtype_hint=self.dtype)))

    def prob(self, given: Any) -> tf.Tensor:
        """The exponential of ``log_prob``."""
        return tf.exp(self.log_prob(given))

    def entropy(self) -> tf.Tensor:
        """Entropies, summed over the last ``group_ndims`` axes."""
        return self._grouped(tf.reduce_sum, self._entropy())

    def kl(self, other: "Distribution") -> tf.Tensor:
        """The Kullback-Leibler divergence from this to another of its class."""
        if type(other) is not type(self):
            raise InvalidValue(f"kl needs another {type(self).__name__}, but got a {type(other).__name__}.")
        return self._grouped(tf.reduce_sum, self._kl(other))

    def _kl(self, other: Any) -> tf.Tensor:
        raise NotImplementedError(f"{type(self).__name__} has no KL divergence.")

    @abstractmethod
    def mode(self) -> tf.Tensor:
        """The most likely value."""

    @abstractmethod
    def _sample(self, draw: Draw) -> tf.Tensor: ...

    @abstractmethod
    def _log_prob(self, given: tf.Tensor) -> tf.Tensor: ...

    @abstractmethod
    def _entropy(self) -> tf.Tensor: ...


def float_parameter(name: str, value: Any, dtype_hint: tf.DType = tf.float32) -> tf.Tensor:
    tensor = tf.convert_to_tensor(value, dtype_hint=dtype_hint if not hasattr(value, "dtype") else None)
    if not tensor.dtype.is_floating:
        raise Error(f"{name} must be floating point, but is {tensor.dtype.name}.")
    return tensor


def _graph_noise(shape: tf.Tensor, kind: str, dtype: tf.DType) -> tf.Tensor:
    if kind == "normal":
        return tf.random_normal(shape, dtype=dtype)
    uniform = tf.random_uniform(shape, dtype=dtype)
    return uniform if kind == "uniform" else -tf.log(-tf.log(tf.maximum(uniform, 1e-30)))
