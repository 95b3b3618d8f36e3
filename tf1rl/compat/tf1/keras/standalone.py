"""Importing this gives tf-keras the habits in which Keras 2.2 differed from ``tf.keras``."""

import functools
import sys
from collections.abc import Callable
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.op_selector import get_backward_walk_ops
from tf_keras.api._v1 import keras
from tf_keras.src.engine import base_layer, base_layer_v1, functional, training, training_v1

from tf1rl.compat import libraries
from tf1rl.compat.tf1 import meanings
from tf1rl.compat.tf1.keras import optimizers

_WEIGHTS = "init:kernel_initializer W_regularizer:kernel_regularizer b_regularizer:bias_regularizer"
_LINEAR = f"{_WEIGHTS} W_constraint:kernel_constraint b_constraint:bias_constraint bias:use_bias"
_WINDOW = "border_mode:padding dim_ordering:data_format"
# Keras 2.2 took the keywords of Keras 1. For each group of layers, old:new.
_KERAS_1 = {
    "Dense": f"output_dim:units {_LINEAR}",
    "Conv1D": f"nb_filter:filters filter_length:kernel_size subsample_length:strides {_WINDOW} {_LINEAR}",
    "Conv2D Conv2DTranspose Conv3D": f"nb_filter:filters subsample:strides {_WINDOW} {_LINEAR}",
    "MaxPooling1D AveragePooling1D": f"pool_length:pool_size stride:strides {_WINDOW}",
    "MaxPooling2D AveragePooling2D MaxPooling3D AveragePooling3D UpSampling2D ZeroPadding2D Cropping2D": _WINDOW,
    "SimpleRNN GRU LSTM": f"""output_dim:units inner_init:recurrent_initializer inner_activation:recurrent_activation
        U_regularizer:recurrent_regularizer dropout_W:dropout dropout_U:recurrent_dropout {_WEIGHTS}""",
    "Dropout GaussianDropout": "p:rate",
    "GaussianNoise": "sigma:stddev",
    "Embedding": "init:embeddings_initializer W_regularizer:embeddings_regularizer",
    "BatchNormalization": "beta_init:beta_initializer gamma_init:gamma_initializer",
}


def _accept_old_keywords(owner: type, method: str, pairs: str) -> None:
    new_names, original = dict(pair.split(":") for pair in pairs.split()), getattr(owner, method)

    @functools.wraps(original)
    def renaming(*arguments: Any, **keywords: Any) -> Any:
        if keywords.get("dim_ordering") in (orders := {"tf": "channels_last", "th": "channels_first"}):
            keywords["dim_ordering"] = orders[keywords["dim_ordering"]]
        return original(*arguments, **{new_names.get(name, name): value for name, value in keywords.items()})

    setattr(owner, method, staticmethod(renaming) if method == "__new__" else renaming)


def _count_from_one(set_name: Callable[..., None]) -> Callable[..., None]:
    """The first dense layer was ``dense_1``, which ``get_layer`` and loading by name rely on."""

    def set_old_name(self: Any, name: str | None, zero_based: bool = False) -> None:
        set_name(self, name, zero_based=False)

    return set_old_name


def _as_hdf5(save: Callable[..., None]) -> Callable[..., None]:
    """Weights went to one HDF5 file, whatever its name."""

    @functools.wraps(save)
    def save_hdf5(self: Any, filepath: Any, overwrite: bool = True, save_format: Any = None, **keywords: Any) -> None:
        save(self, filepath, overwrite, save_format or "h5", **keywords)

    return save_hdf5


def _with_old_defaults(set_optimizer: Callable[..., None]) -> Callable[..., None]:
    return lambda self, given: set_optimizer(self, optimizers.get(given) if isinstance(given, str) else given)


def _give_shapes_as_tuples(layer: type) -> None:
    """A layer of one's own got its input's shape as plain numbers."""
    file = getattr(sys.modules.get(layer.__module__), "__file__", None)
    if libraries.is_old(layer.__module__, file) and not issubclass(layer, keras.__internal__.legacy.layers.Layer):
        for name in {"build", "compute_output_shape"} & vars(layer).keys():
            setattr(layer, name, _on_tuples(vars(layer)[name]))


def _on_tuples(method: Callable[..., Any]) -> Callable[..., Any]:
    def plain(shape: Any) -> Any:
        return tuple(shape.as_list()) if isinstance(shape, tf.TensorShape) and shape.rank is not None else shape

    @functools.wraps(method)
    def with_tuples(self: Any, input_shape: Any = None, *more: Any, **keywords: Any) -> Any:
        given = [] if input_shape is None else [tf.nest.map_structure(plain, input_shape)]
        return method(self, *given, *more, **keywords)

    return with_tuples


def _uses_learning_phase(model: Any) -> bool:
    phase = keras.backend.learning_phase()
    return tf.is_tensor(phase) and phase.op in get_backward_walk_ops(model.outputs)


class _KerasShape:
    """The shape as a tuple. It is no property, so that a tensor can be given its own."""

    def __get__(self, tensor: tf.Tensor | None, owner: type) -> Any:
        if tensor is None or not hasattr(tensor, "_keras_history"):
            raise AttributeError("Only the output of a Keras layer has a _keras_shape")
        return keras.backend.int_shape(tensor)


for _layers, _pairs in _KERAS_1.items():
    for _layer in _layers.split():
        _accept_old_keywords(getattr(keras.layers, _layer), "__init__", _pairs)
for _owner, _method in (training.Model, "__new__"), (training.Model, "__init__"), (functional.Functional, "__init__"):
    _accept_old_keywords(_owner, _method, "input:inputs output:outputs")
for _base in base_layer.Layer, base_layer_v1.Layer:
    _base._init_set_name = _count_from_one(_base._init_set_name)  # noqa: SLF001
training.Model.save_weights = _as_hdf5(training.Model.save_weights)
training_v1.Model._set_optimizer = _with_old_defaults(training_v1.Model._set_optimizer)  # noqa: SLF001
base_layer.Layer.__init_subclass__ = classmethod(_give_shapes_as_tuples)
training.Model.uses_learning_phase = property(_uses_learning_phase)
meanings.Tensor._keras_shape = _KerasShape()  # noqa: SLF001
