"""``zhusuan.distributions.base``: the parent class, with the private methods that users' own distributions define."""

from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.distributions.base import Grouped


class Distribution(Grouped):
    def __init__(
        self,
        dtype: tf.DType,
        param_dtype: tf.DType,
        is_continuous: bool,
        is_reparameterized: bool,
        use_path_derivative: bool = False,
        group_ndims: Any = 0,
        **kwargs: Any,
    ) -> None:
        if "group_event_ndims" in kwargs:
            raise ValueError("group_event_ndims has been deprecated. Its name is now group_ndims.")
        if tf.is_tensor(group_ndims):
            group_ndims = _scalar(group_ndims, "group_ndims")
            with tf.control_dependencies([tf.assert_non_negative(group_ndims, message="group_ndims is negative.")]):
                group_ndims = tf.identity(group_ndims)
        super().__init__(param_dtype, is_continuous, group_ndims)
        self._dtype, self._is_reparameterized = dtype, is_reparameterized
        self._use_path_derivative = use_path_derivative

    @property
    def dtype(self) -> tf.DType:
        return self._dtype

    @property
    def is_reparameterized(self) -> bool:
        return self._is_reparameterized

    @property
    def use_path_derivative(self) -> bool:
        """Whether a log-probability's gradient reaches the parameters only through the sample."""
        return self._use_path_derivative

    def path_param(self, param: tf.Tensor) -> tf.Tensor:
        return tf.stop_gradient(param) if self.use_path_derivative else param

    @property
    def batch_shape(self) -> tf.Tensor:
        known = self.get_batch_shape()
        return tf.constant(known.as_list(), tf.int32) if known.is_fully_defined() else self._batch_shape()

    @property
    def value_shape(self) -> tf.Tensor:
        known = self.get_value_shape()
        return tf.constant(known.as_list(), tf.int32) if known.is_fully_defined() else self._value_shape()

    def get_batch_shape(self) -> tf.TensorShape:
        return self._get_batch_shape()

    def get_value_shape(self) -> tf.TensorShape:
        return self._get_value_shape()

    def sample(self, n_samples: Any = None) -> tf.Tensor:
        if n_samples is None:
            return tf.squeeze(self._sample(1), 0)
        return self._sample(n_samples if isinstance(n_samples, int) else _scalar(n_samples, "n_samples"))

    def log_prob(self, given: Any) -> tf.Tensor:
        return self._grouped(tf.reduce_sum, self._log_prob(self._check_input_shape(given)))

    def prob(self, given: Any) -> tf.Tensor:
        return self._grouped(tf.reduce_prod, self._prob(self._check_input_shape(given)))

    def _as_value(self, given: Any) -> tf.Tensor:
        return tf.convert_to_tensor(given, self.dtype)

    def _check_input_shape(self, given: Any) -> tf.Tensor:
        given, shape = self._as_value(given), self.get_batch_shape().concatenate(self.get_value_shape())
        try:
            tf.broadcast_static_shape(given.shape, shape)
        except ValueError:
            raise ValueError(f"A value of shape {given.shape} does not broadcast to match {shape}.") from None
        return given

    def _undefined(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define this method.")

    _batch_shape: Any = _undefined
    _value_shape: Any = _undefined
    _get_batch_shape: Any = _undefined
    _get_value_shape: Any = _undefined
    _sample: Any = _undefined
    _log_prob: Any = _undefined
    _prob: Any = _undefined


def _scalar(count: Any, name: str) -> tf.Tensor:
    count = tf.convert_to_tensor(count, tf.int32)
    with tf.control_dependencies([tf.assert_rank(count, 0, message=f"{name} should be a scalar.")]):
        return tf.identity(count)
