"""Mends ``tf_slim.batch_norm``, which relies on names that TensorFlow 2 has moved or dropped."""

import functools
import warnings
from types import ModuleType
from typing import Any

import tensorflow.compat.v1 as tf


class _Overlay:
    """A module or class as it is, but for a few attributes. Only tf-slim gets to see one."""

    def __init__(self, original: ModuleType | type, **changed: Any) -> None:
        self._original = original
        vars(self).update(changed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _EqualButNotIdentical(str):
    __slots__ = ()


@functools.cache
def mend_slim() -> None:
    from tf_slim.layers import layers, utils

    utils.ops = _Overlay(utils.ops, Tensor=tf.Tensor)
    utils.control_flow_ops = _Overlay(utils.control_flow_ops, cond=tf.cond)
    # When `updates_collections is UPDATE_OPS`, slim hands over to a Keras 2 layer that is gone. Otherwise it runs
    # its own code, which makes the same variables and the same results.
    keys = _Overlay(tf.GraphKeys, UPDATE_OPS=_EqualButNotIdentical(tf.GraphKeys.UPDATE_OPS))
    layers.ops = _Overlay(layers.ops, GraphKeys=keys)
    # slim's layers make these calls, and a user can do nothing about it.
    warnings.filterwarnings("ignore", r"`(layer\.apply|tf\.layers\.\w+)` is deprecated", module="tensorflow")
