"""tf1rl's distributions, with ZhuSuan's arguments, checks and parent class."""

import copy
from collections.abc import Sequence
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl import distributions
from tf1rl.compat.zhusuan.base import Distribution
from tf1rl.distributions import MultiCategorical, for_actions

__all__ = [
    "Bernoulli",
    "Categorical",
    "Discrete",
    "Distribution",
    "MultiCategorical",
    "Normal",
    "OnehotCategorical",
    "OnehotDiscrete",
    "for_actions",
]

_FLOATS = tf.float16, tf.float32, tf.float64
_NUMBERS = (*_FLOATS, tf.int16, tf.int32, tf.int64)


class _Adapter(Distribution):
    """One of tf1rl's, whose other public names (its parameters, ``mode`` and ``entropy``) show through."""

    def __init__(self, inner: Any, **kwargs: Any) -> None:
        self._inner = inner
        super().__init__(inner.dtype, inner.param_dtype, inner.is_continuous, inner.is_reparameterized, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._inner, name)

    def entropy(self) -> tf.Tensor:
        return self._grouped(tf.reduce_sum, self._inner.entropy())

    def kl(self, other: Any) -> tf.Tensor:
        return self._grouped(tf.reduce_sum, self._inner.kl(getattr(other, "_inner", other)))

    def _as_value(self, given: Any) -> tf.Tensor:
        return tf.convert_to_tensor(given, dtype_hint=self.dtype)

    def _batch_shape(self) -> tf.Tensor:
        return self._inner.batch_shape

    def _value_shape(self) -> tf.Tensor:
        return self._inner.value_shape

    def _get_batch_shape(self) -> tf.TensorShape:
        return self._inner.get_batch_shape()

    def _get_value_shape(self) -> tf.TensorShape:
        return self._inner.get_value_shape()

    def _sample(self, n_samples: Any) -> tf.Tensor:
        return self._inner.sample(n_samples)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        return self._inner.log_prob(given)

    def _prob(self, given: tf.Tensor) -> tf.Tensor:
        return tf.exp(self._log_prob(given))


class Normal(_Adapter):
    """It also takes ``std`` in second place, as ``tf1rl.distributions.Normal`` does and ZhuSuan does not."""

    def __init__(
        self,
        mean: Any = 0.0,
        std: Any = None,
        logstd: Any = None,
        group_ndims: Any = 0,
        is_reparameterized: bool = True,
        use_path_derivative: bool = False,
        check_numerics: bool = False,
        **kwargs: Any,
    ) -> None:
        mean = _parameter("mean", mean, _FLOATS)
        spread = {
            name: _parameter(name, value, [mean.dtype.base_dtype])
            for name, value in (("std", std), ("logstd", logstd))
            if value is not None
        }
        inner = distributions.Normal(mean, **spread, is_reparameterized=is_reparameterized)
        if check_numerics and std is None:
            inner.std = tf.check_numerics(inner.std, "exp(logstd)")
        elif check_numerics:
            inner.logstd = tf.check_numerics(inner.logstd, "log(std)")
        self._check_numerics = check_numerics
        super().__init__(inner, group_ndims=group_ndims, use_path_derivative=use_path_derivative, **kwargs)

    def _log_prob(self, given: tf.Tensor) -> tf.Tensor:
        held = copy.copy(self._inner)
        held.mean, held.std, held.logstd = map(self.path_param, (held.mean, held.std, held.logstd))
        checks = [tf.check_numerics(tf.exp(-2 * held.logstd), "precision")] if self._check_numerics else []
        with tf.control_dependencies(checks):
            return held.log_prob(given)


class Bernoulli(_Adapter):
    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: Any = 0, **kwargs: Any) -> None:
        inner = distributions.Bernoulli(_parameter("logits", logits, _FLOATS), _among("dtype", dtype, _NUMBERS))
        super().__init__(inner, group_ndims=group_ndims, **kwargs)


class Categorical(_Adapter):
    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: Any = 0, **kwargs: Any) -> None:
        floats = tf.float32, tf.float64
        dtype = _among("dtype", dtype, (*floats, tf.int32, tf.int64))
        super().__init__(distributions.Categorical(_logits(logits, floats), dtype), group_ndims=group_ndims, **kwargs)


class OnehotCategorical(_Adapter):
    def __init__(self, logits: Any, dtype: tf.DType = tf.int32, group_ndims: Any = 0, **kwargs: Any) -> None:
        inner = distributions.OnehotCategorical(_logits(logits, _FLOATS), _among("dtype", dtype, _NUMBERS))
        super().__init__(inner, group_ndims=group_ndims, **kwargs)


Discrete, OnehotDiscrete = Categorical, OnehotCategorical


def _among(name: str, dtype: Any, allowed: Sequence[tf.DType]) -> tf.DType:
    if (dtype := tf.as_dtype(dtype).base_dtype) not in allowed:
        raise TypeError(f"{name} is {dtype.name}, but must be {' or '.join(each.name for each in allowed)}.")
    return dtype


def _parameter(name: str, value: Any, allowed: Sequence[tf.DType]) -> tf.Tensor:
    """Python's own numbers have no precision, and so take the one that fits."""
    hint = None if hasattr(value, "dtype") else tf.float32 if tf.float32 in allowed else allowed[0]
    tensor = tf.convert_to_tensor(value, dtype_hint=hint)
    _among(name, tensor.dtype, allowed)
    return tensor


def _logits(value: Any, allowed: Sequence[tf.DType]) -> tf.Tensor:
    logits = _parameter("logits", value, allowed)
    if logits.shape.rank is not None:
        return logits
    with tf.control_dependencies([tf.assert_rank_at_least(logits, 1, message="logits should have rank 1 or more.")]):
        return tf.identity(logits)
