"""The usual distribution for each action space."""

from typing import Any

import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.distributions.base import Distribution
from tf1rl.distributions.continuous import Normal
from tf1rl.distributions.discrete import Bernoulli, Categorical, MultiCategorical


def for_actions(space: spaces.Space[Any], output: tf.Tensor, logstd: tf.Tensor | None = None) -> Distribution:
    """The usual distribution for an action space.

    ``output`` has ``spaces.flatdim(space)`` columns: logits, or for a Box the mean, which needs ``logstd`` too.
    """
    if isinstance(space, spaces.Discrete):
        return Categorical(output)
    if isinstance(space, spaces.MultiDiscrete):
        return MultiCategorical(output, space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return Bernoulli(output, group_ndims=1)
    return Normal(output, logstd=logstd, group_ndims=1)
