"""The names of Keras 2.2 that tf-keras has under another name, and the small functions that it has dropped."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import tensorflow.compat.v1 as tf
from tf_keras.api._v1 import keras
from tf_keras.src import backend as internal_backend
from tf_keras.src.engine import node
from tf_keras.src.optimizers import optimizer_v1
from tf_keras.src.utils import conv_utils, generic_utils

from tf1rl.compat.stand_ins import stand_in

_FORMATS = {"tf": "channels_last", "th": "channels_first"}


def _transpose_shape(shape: Sequence[Any], target_format: str, spatial_axes: Sequence[int]) -> Any:
    if conv_utils.normalize_data_format(target_format) == "channels_last":
        return shape
    moved = [*shape[: spatial_axes[0]], shape[-1], *(shape[axis] for axis in spatial_axes)]
    return moved if isinstance(shape, list) else tuple(moved)


version = SimpleNamespace(__version__="2.2.4")
tf_version = SimpleNamespace(__version__="2.2.4-tf")
utils = SimpleNamespace(
    has_arg=generic_utils.has_arg,
    is_all_none=lambda values: all(one is None for one in generic_utils.to_list(values)),
    normalize_padding=conv_utils.normalize_padding,
    object_list_uid=lambda objects: ", ".join(str(id(one)) for one in generic_utils.to_list(objects)),
    to_list=lambda x, allow_tuple=False: list(x) if allow_tuple and isinstance(x, tuple) else generic_utils.to_list(x),
    transpose_shape=_transpose_shape,
    unpack_singleton=lambda x: x[0] if len(x) == 1 else x,
)
backend = SimpleNamespace(
    Function=internal_backend.GraphExecutionFunction,
    get_variable_shape=keras.backend.int_shape,
    has_arg=generic_utils.has_arg,
    image_dim_ordering=lambda: {new: old for old, new in _FORMATS.items()}[keras.backend.image_data_format()],
    is_tensor=tf.is_tensor,
    normalize_data_format=conv_utils.normalize_data_format,
    set_image_dim_ordering=lambda dim_ordering: keras.backend.set_image_data_format(_FORMATS[dim_ordering]),
    slice=tf.slice,
    tf=stand_in("tensorflow"),
    transpose_shape=_transpose_shape,
)
constraints = SimpleNamespace(
    maxnorm=keras.constraints.MaxNorm, nonneg=keras.constraints.NonNeg, unitnorm=keras.constraints.UnitNorm
)
engine = SimpleNamespace(
    Container=keras.Model,
    Input=keras.Input,
    InputLayer=keras.layers.InputLayer,
    InputSpec=keras.layers.InputSpec,
    Layer=keras.layers.Layer,
    Model=keras.Model,
    Node=node.Node,
    Network=keras.Model,
    Sequential=keras.Sequential,
    get_source_inputs=keras.utils.get_source_inputs,
)
initializers = SimpleNamespace(one=keras.initializers.Ones, zero=keras.initializers.Zeros)
layers = SimpleNamespace(
    # Scripts got these two with an import of *.
    K=stand_in("keras.backend"),
    np=stand_in("numpy"),
    **dict.fromkeys(["Deconv2D", "Deconvolution2D"], keras.layers.Conv2DTranspose),
    **dict.fromkeys(["Deconv3D", "Deconvolution3D"], keras.layers.Conv3DTranspose),
)
optimizers = SimpleNamespace(
    TFOptimizer=optimizer_v1.TFOptimizer,
    clip_norm=lambda g, c, n: g if c <= 0 else tf.convert_to_tensor(g) * tf.minimum(1.0, c / n),
)
