"""``baselines.common.distributions``, on tf1rl's own."""

from collections.abc import Sequence
from typing import Any

from gymnasium import spaces

from tf1rl import distributions
from tf1rl.compat.baselines import models
from tf1rl.compat.graph_mode import tf


class Pd:
    """A distribution from a flat vector of parameters: logits, or the means and then the log-deviations."""

    def __init__(self, space: Any, flat: Any) -> None:
        self._flat = self.flat = self.logits = flat
        self._dtype = PdType(space).sample_dtype()
        if isinstance(space, spaces.Box):
            self.mean, self.logstd = tf.split(flat, 2, axis=-1)
            self.std = tf.exp(self.logstd)
            self._inner = distributions.for_actions(space, self.mean, self.logstd)
        else:
            self._inner = distributions.for_actions(space, flat)

    def flatparam(self) -> Any:
        return self._flat

    def mode(self) -> Any:
        return tf.cast(self._inner.mode(), self._dtype)

    def sample(self) -> Any:
        return tf.cast(self._inner.sample(), self._dtype)

    def logp(self, x: Any) -> Any:
        return self._inner.log_prob(tf.cast(x, self._inner.dtype))

    def neglogp(self, x: Any) -> Any:
        return -self.logp(x)

    def entropy(self) -> Any:
        return self._inner.entropy()

    def kl(self, other: "Pd") -> Any:
        return self._inner.kl(other._inner)  # noqa: SLF001


class PdType:
    def __init__(self, space: Any) -> None:
        self._space, self._size, self._is_real = space, int(spaces.flatdim(space)), isinstance(space, spaces.Box)

    def pdfromflat(self, flat: Any) -> Pd:
        return Pd(self._space, flat)

    def pdfromlatent(self, latent_vector: Any, init_scale: float = 1.0, init_bias: float = 0.0) -> tuple[Pd, Any]:
        output = flat = _matching_fc(latent_vector, "pi", self._size, init_scale, init_bias)
        if self._is_real:
            logstd = tf.get_variable("pi/logstd", [1, self._size], initializer=tf.zeros_initializer())
            flat = tf.concat([output, tf.zeros_like(output) + logstd], axis=1)
        return self.pdfromflat(flat), output

    def param_shape(self) -> list[int]:
        return [self._size * (2 if self._is_real else 1)]

    def sample_shape(self) -> list[int]:
        return list(self._space.shape)

    def sample_dtype(self) -> Any:
        return tf.float32 if self._is_real else tf.int32

    def param_placeholder(self, prepend_shape: Sequence[Any], name: str | None = None) -> Any:
        return tf.placeholder(tf.float32, [*prepend_shape, *self.param_shape()], name)

    def sample_placeholder(self, prepend_shape: Sequence[Any], name: str | None = None) -> Any:
        return tf.placeholder(self.sample_dtype(), [*prepend_shape, *self.sample_shape()], name)


def make_pdtype(ac_space: Any) -> PdType:
    return PdType(ac_space)


def CategoricalPdType(ncat: int) -> PdType:
    return PdType(spaces.Discrete(ncat))


def DiagGaussianPdType(size: int) -> PdType:
    return PdType(spaces.Box(-1, 1, (size,)))


def CategoricalPd(logits: Any) -> Pd:
    return CategoricalPdType(int(logits.shape[-1])).pdfromflat(logits)


def DiagGaussianPd(flat: Any) -> Pd:
    return DiagGaussianPdType(int(flat.shape[-1]) // 2).pdfromflat(flat)


def _matching_fc(x: Any, name: str, size: int, init_scale: float, init_bias: float) -> Any:
    """baselines left this layer out where the network was already as wide, and its files have none there."""
    return x if x.shape[-1] == size else models.fc(x, name, size, init_scale=init_scale, init_bias=init_bias)
