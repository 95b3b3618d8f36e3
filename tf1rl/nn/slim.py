"""Patches tf-slim, whose ``batch_norm``, ``optimize_loss`` and others use names that TensorFlow 2 has moved."""

import functools
import sys
import warnings
from types import ModuleType
from typing import Any

import tensorflow.compat.v1 as tf

_MOVED = {
    "tensorflow.python.framework.ops": {"Tensor": tf.Tensor, "IndexedSlices": tf.IndexedSlices},
    "tensorflow.python.ops.array_ops": {"stack": tf.stack, "unstack": tf.unstack},
    "tensorflow.python.ops.control_flow_ops": {
        name: getattr(tf, name) for name in ("Assert", "case", "cond", "while_loop")
    },
    "tensorflow.python.ops.variable_scope": {"variable": tf.Variable},
    "tensorflow.python.training.checkpoint_management": {"latest_checkpoint": tf.train.latest_checkpoint},
}


class _Overlay:
    """A proxy for a module or class that overrides a few attributes. Only tf-slim sees one."""

    def __init__(self, original: ModuleType | type, **changed: Any) -> None:
        self._original = original
        vars(self).update(changed)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)


class _EqualButNotIdentical(str):
    __slots__ = ()


@functools.cache
def patch_slim() -> None:
    from tf_slim.layers import layers

    for module in [module for name, module in sys.modules.items() if name.startswith("tf_slim.")]:
        for name, value in list(vars(module).items()):
            if isinstance(value, ModuleType) and value.__name__ in _MOVED:
                setattr(module, name, _Overlay(value, **_MOVED[value.__name__]))
    # When `updates_collections is UPDATE_OPS`, slim hands over to a Keras 2 layer that is gone. Otherwise it runs
    # its own code, which makes the same variables and the same results.
    keys = _Overlay(tf.GraphKeys, UPDATE_OPS=_EqualButNotIdentical(tf.GraphKeys.UPDATE_OPS))
    layers.ops = _Overlay(layers.ops, GraphKeys=keys)
    # slim's layers make these calls, and a user can do nothing about it.
    warnings.filterwarnings("ignore", r"`(layer\.apply|tf\.layers\.\w+)` is deprecated", module="tensorflow")
