"""The rest of ``tf.contrib.distributions``, from TensorFlow Probability. It is slow to import, so it is asked last."""

import functools
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
import tensorflow_probability as tfp
from tensorflow.python.ops.distributions import kullback_leibler as old_kl
from tensorflow_probability.python.distributions import kullback_leibler as new_kl

from tf1rl.compat.tf1.contrib.distributions import MultivariateNormalDiag

_tfd, _tfb = tfp.distributions, tfp.bijectors

# One table of divergences, so that it makes no difference where one is registered or asked for.
old_kl._DIVERGENCES.update(new_kl._DIVERGENCES)  # noqa: SLF001
new_kl._DIVERGENCES = old_kl._DIVERGENCES  # noqa: SLF001
tf.distributions.Distribution._name_and_control_scope = tf.distributions.Distribution._name_scope  # noqa: SLF001


def _current(value: Any) -> Any:
    """TensorFlow Probability's form of one of ``tf.distributions``, which is all that it can build on."""
    if type(value) in (list, tuple):
        return type(value)(map(_current, value))
    if type(value) is MultivariateNormalDiag:
        return _tfd.MultivariateNormalDiag(value.loc, value.stddev())
    name = type(value).__name__
    if isinstance(value, tf.distributions.Distribution) and type(value) is getattr(tf.distributions, name, None):
        return getattr(_tfd, name)(**value.parameters)
    return value


def _on_old_distributions(base: type) -> type:
    @functools.wraps(base.__init__)  # type: ignore[misc]
    def initialize(self: Any, *arguments: Any, **keywords: Any) -> None:
        base.__init__(self, *_current(arguments), **{key: _current(its) for key, its in keywords.items()})  # type: ignore[misc]

    return type(base)(base.__name__, (base,), {"__init__": initialize, "__module__": __name__})


BatchReshape = _on_old_distributions(_tfd.BatchReshape)
Independent = _on_old_distributions(_tfd.Independent)
Mixture = _on_old_distributions(_tfd.Mixture)
MixtureSameFamily = _on_old_distributions(_tfd.MixtureSameFamily)
QuantizedDistribution = _on_old_distributions(_tfd.QuantizedDistribution)


class TransformedDistribution(_tfd.TransformedDistribution):  # type: ignore[name-defined]
    """``batch_shape`` and ``event_shape`` repeat a scalar distribution."""

    def __init__(
        self,
        distribution: Any,
        bijector: Any = None,
        batch_shape: Any = None,
        event_shape: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        distribution = _current(distribution)
        distribution = distribution if batch_shape is None else _tfd.BatchBroadcast(distribution, batch_shape)
        distribution = distribution if event_shape is None else _tfd.Sample(distribution, event_shape)
        super().__init__(distribution, bijector or _tfb.Identity(), validate_args=validate_args, name=name)


ConditionalTransformedDistribution = TransformedDistribution


class OneHotCategorical(_tfd.OneHotCategorical):  # type: ignore[name-defined]
    """It has both ``logits`` and ``probs``, whichever it was given."""

    logits = property(lambda self: self.logits_parameter())
    probs = property(lambda self: self.probs_parameter())


@tf.distributions.RegisterKL(MultivariateNormalDiag, _tfd.MultivariateNormalLinearOperator)  # type: ignore[untyped-decorator]
@tf.distributions.RegisterKL(_tfd.MultivariateNormalLinearOperator, MultivariateNormalDiag)  # type: ignore[untyped-decorator]
def _kl_of_normals(a: Any, b: Any, name: str | None = None) -> tf.Tensor:
    return _tfd.kl_divergence(*(_tfd.MultivariateNormalLinearOperator(one.loc, one.scale) for one in (a, b)), name=name)


def _affine(
    shift: Any = None,
    scale_identity_multiplier: Any = None,
    scale_diag: Any = None,
    scale_tril: Any = None,
    validate_args: bool = False,
    name: str = "affine",
) -> Any:
    """Multiplies a vector by the sum of the scales, and shifts it."""
    diagonals = [] if scale_diag is None else [scale_diag]
    diagonals += [] if scale_identity_multiplier is None else [tf.expand_dims(scale_identity_multiplier, -1)]
    diagonal = functools.reduce(tf.add, diagonals) if diagonals else None
    if scale_tril is not None:
        own = tf.linalg.diag_part(scale_tril)
        scale = _tfb.ScaleMatvecTriL(scale_tril if diagonal is None else tf.linalg.set_diag(scale_tril, own + diagonal))
    else:
        scale = _tfb.Identity() if diagonal is None else _tfb.Scale(diagonal)
    return _shifted(shift, scale, validate_args, name)


def _affine_scalar(
    shift: Any = None, scale: Any = None, validate_args: bool = False, name: str = "affine_scalar"
) -> Any:
    return _shifted(shift, _tfb.Identity() if scale is None else _tfb.Scale(scale), validate_args, name)


def _shifted(shift: Any, scale: Any, validate_args: bool, name: str) -> Any:
    return _tfb.Chain([scale] if shift is None else [_tfb.Shift(shift), scale], validate_args, name=name)


renamed = SimpleNamespace(
    ConditionalDistribution=_tfd.Distribution,
    SeedStream=tfp.util.SeedStream,
    auto_correlation=tfp.stats.auto_correlation,
    percentile=tfp.stats.percentile,
)
renamed_bijectors = SimpleNamespace(
    Affine=_affine,
    AffineScalar=_affine_scalar,
    ConditionalBijector=_tfb.Bijector,
    Gumbel=_tfb.GumbelCDF,
    ScaleTriL=_tfb.FillScaleTriL,
)
