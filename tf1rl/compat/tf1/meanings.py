"""Gives TensorFlow's tensors, variables and shapes the behaviour that they had in version 1.

These changes are made to the classes themselves, so each only accepts more than before: tf1rl's agents and current
libraries share the process.
"""

from types import SimpleNamespace
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from tensorflow.python.client import session
from tensorflow.python.framework import ops, tensor_util
from tensorflow.python.ops.resource_variable_ops import BaseResourceVariable
from tensorflow.python.util import numpy_compat

_VARIABLE_ARGUMENTS = """initial_value trainable collections validate_shape caching_device name variable_def dtype
    expected_shape import_scope constraint use_resource synchronization aggregation shape"""


class _AnyTensor(type(ops.SymbolicTensor)):  # type: ignore[misc]
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, tf.Tensor) if cls is Tensor else type.__instancecheck__(cls, instance)

    def __subclasscheck__(cls, subclass: type) -> bool:
        return issubclass(subclass, tf.Tensor) if cls is Tensor else type.__subclasscheck__(cls, subclass)


class Tensor(ops.SymbolicTensor, metaclass=_AnyTensor):
    """The exact type of a graph's tensors, of which eager tensors are instances too. Today these are two classes."""


def random_gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = tf.float32, seed: int | None = None, name: str | None = None
) -> tf.Tensor:
    """Today's forgets the sizes that are known, where a parameter has one that is not."""
    samples = tf.random_gamma(shape, alpha, beta, dtype, seed, name)
    parameters = (tf.convert_to_tensor(one, dtype).shape for one in (alpha, 1 if beta is None else beta))
    leading = tensor_util.constant_value_as_shape(tf.convert_to_tensor(shape, tf.int32))
    samples.set_shape(leading.concatenate(tf.broadcast_static_shape(*parameters)))
    return samples


def maximum(x: Any, y: Any, name: str | None = None) -> tf.Tensor:
    return tf.maximum(x, _bound_for_nan(x, y), name)


def minimum(x: Any, y: Any, name: str | None = None) -> tf.Tensor:
    return tf.minimum(x, _bound_for_nan(x, y), name)


def _bound_for_nan(bound: Any, values: Any) -> Any:
    """A NaN in second place lost, and ``maximum(0.01, sqrt(variance))`` needs that when rounding goes below zero.

    Only a constant in first place pays for the extra ops, so the losses that compare two tensors stay as quick.
    """
    is_constant = not tf.is_tensor(bound) or tf.get_static_value(bound) is not None
    if not (is_constant and isinstance(values, tf.Tensor | tf.Variable) and values.dtype.is_floating):
        return values
    return tf.where_v2(tf.is_nan(values), tf.convert_to_tensor(bound, values.dtype.base_dtype), values)


def restore_meanings() -> None:
    _restore_tensors()
    _restore_variables()
    _restore_dimensions()
    tf.flags.FLAGS["log_dir"].allow_override = True  # absl's own came with version 1.14, and scripts define theirs
    session.numpy_compat = SimpleNamespace(**vars(numpy_compat) | {"np_asarray": _as_feed})


def _restore_tensors() -> None:
    allocate = super(ops.SymbolicTensor, Tensor).__new__

    def new(cls: type, op: tf.Operation, value_index: int, dtype: Any, unique_id: int | None = None) -> Tensor:
        return allocate(Tensor, op, value_index, tf.as_dtype(dtype), ops.uid() if unique_id is None else unique_id)

    ops.SymbolicTensor.__new__ = staticmethod(new)
    # It only raises. Until version 1.14 it was absent, and code tells a tensor from a list by that.
    del tf.Tensor.__len__


def _restore_variables() -> None:
    tf.Variable.register(BaseResourceVariable)
    BaseResourceVariable.initialized_value = tf.Variable.initialized_value
    create = vars(tf.Variable)["_variable_call"].__func__

    def create_in_old_order(cls: type, *arguments: Any, **keywords: Any) -> Any:
        if cls is not tf.Variable:  # a subclass, which has a constructor of its own
            return None
        return create(cls, **dict(zip(_VARIABLE_ARGUMENTS.split(), arguments, strict=False)), **keywords)

    tf.Variable._variable_call = classmethod(create_in_old_order)  # noqa: SLF001


def _restore_dimensions() -> None:
    """A size could be any whole number, such as ``n / 2`` or ``np.prod([])``."""
    initialize = tf.Dimension.__init__

    def initialize_from_number(self: tf.Dimension, value: Any) -> None:
        if not isinstance(value, int):
            if isinstance(value, np.ndarray) and value.size == 1:
                value = value.item()
            if isinstance(value, float | np.floating):
                if value != int(value):
                    raise ValueError(f"A dimension must be a whole number, not {value}")
                value = int(value)
        initialize(self, value)

    tf.Dimension.__init__ = initialize_from_number


def _as_feed(value: Any, dtype: Any) -> Any:
    """A feed could mix numbers with arrays of one number, as a list of rewards often does."""
    try:
        return numpy_compat.np_asarray(value, dtype)
    except ValueError:
        parts = np.array(value, object)
        if any(np.size(part) != 1 for part in parts.flat):
            raise
        return np.array([np.asarray(part).item() for part in parts.flat], dtype).reshape(parts.shape)
