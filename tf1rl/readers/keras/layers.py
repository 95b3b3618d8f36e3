"""What each of Keras's layers without a state computes at inference."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl import nn
from tf1rl.readers.contents import NeedsCode
from tf1rl.readers.keras.description import Part
from tf1rl.readers.layering import ACTIVATIONS

NO_OPS = re.compile(r"\w*Dropout(\dD)?|GaussianNoise|ActivityRegularization")
_MERGES: dict[str, Callable[..., tf.Tensor]] = {
    "Add": tf.add,
    "Subtract": tf.subtract,
    "Multiply": tf.multiply,
    "Average": tf.add,
    "Maximum": tf.maximum,
    "Minimum": tf.minimum,
}
# TensorFlow's ops, as layers. TensorFlow 2.4 and later name them as Python does, and earlier ones as a graph does.
_OPS: dict[str, Callable[..., tf.Tensor]] = {
    **dict.fromkeys(["add", "addv2"], tf.add),
    **dict.fromkeys(["sub", "subtract"], tf.subtract),
    **dict.fromkeys(["mul", "multiply"], tf.multiply),
    **dict.fromkeys(["realdiv", "truediv", "divide"], tf.truediv),
    **dict.fromkeys(["mean", "reduce_mean"], tf.reduce_mean),
    **dict.fromkeys(["max", "reduce_max"], tf.reduce_max),
    **dict.fromkeys(["sum", "reduce_sum"], tf.reduce_sum),
    **dict.fromkeys(["expanddims", "expand_dims"], tf.expand_dims),
    **{name: getattr(tf, name) for name in ("clip_by_value", "exp", "identity", "maximum", "minimum", "squeeze")},
    **{name: ACTIVATIONS[name] for name in ("elu", "relu", "sigmoid", "softmax", "softplus", "tanh")},
}


def apply(layer: Part, inputs: list[Any], keywords: dict[str, Any]) -> tf.Tensor:
    kind, options, x = layer.kind, layer.options, inputs[0]
    if NO_OPS.fullmatch(kind):
        return x
    if kind in _MERGES:
        rank = max(part.shape.rank for part in inputs)
        parts = [functools.reduce(tf.expand_dims, [1] * (rank - part.shape.rank), part) for part in inputs]
        merged = functools.reduce(_MERGES[kind], parts)
        return merged / len(inputs) if kind == "Average" else merged
    if kind == "Concatenate":
        return tf.concat(inputs, options.get("axis", -1))
    if kind in ("TensorFlowOpLayer", "TFOpLambda"):
        return _op(layer, inputs, keywords)
    if re.fullmatch(r"(Conv|(Global)?(Max|Average)Pooling|ZeroPadding|Cropping)[12]D", kind):
        if options.get("data_format") != "channels_first":
            return _spatial(layer, x)
        rank = x.shape.rank
        y = _spatial(layer, tf.transpose(x, [0, *range(2, rank), 1]))
        return y if y.shape.rank < rank else tf.transpose(y, [0, rank - 1, *range(1, rank - 1)])
    if kind not in _SIMPLE:
        cause = "a function of its author's" if kind in ("Lambda", "Merge") else f"a {kind}, which tf1rl does not know"
        raise NeedsCode(
            f"its layer {layer.name} is {cause}. Where an earlier layer gives the action, name it with --output"
        )
    return _SIMPLE[kind](x, options, *layer.weights)


def activation_of(options: dict[str, Any], key: str = "activation") -> str:
    """The name of a layer's activation, as ``ACTIVATIONS`` has it."""
    name = options.get(key) or "linear"
    if not isinstance(name, str) or (name := name.removesuffix("_v2").replace("silu", "swish")) not in ACTIVATIONS:
        raise NeedsCode(f"its layer {options.get('name')} has an activation of its author's, {str(name)[:80]}")
    return name


def _finished(x: tf.Tensor, options: dict[str, Any], *bias: np.ndarray) -> tf.Tensor:
    return ACTIVATIONS[activation_of(options)](x + tf.constant(bias[0], name="bias") if bias else x)


def _dense(x: tf.Tensor, options: dict[str, Any], kernel: np.ndarray, *bias: np.ndarray) -> tf.Tensor:
    if options.get("units", options.get("output_dim")) != kernel.shape[1]:
        raise ValueError("its weights are those of another layer")
    return _finished(x @ tf.constant(kernel, name="kernel"), options, *bias)


def _flatten(x: tf.Tensor, options: dict[str, Any]) -> tf.Tensor:
    if options.get("data_format") == "channels_first" and x.shape.rank > 2:
        x = tf.transpose(x, [0, *range(2, x.shape.rank), 1])
    return nn.flatten(x)


def _reshape(x: tf.Tensor, options: dict[str, Any]) -> tf.Tensor:
    row = np.broadcast_to(0, x.shape.as_list()[1:]).reshape(options["target_shape"])
    return tf.reshape(x, [-1, *row.shape])


def _relu(x: tf.Tensor, options: dict[str, Any]) -> tf.Tensor:
    threshold, slope, most = (options.get(key) for key in ("threshold", "negative_slope", "max_value"))
    y = (
        tf.where_v2(x > (threshold or 0), x, (slope or 0) * (x - (threshold or 0)))
        if threshold or slope
        else tf.nn.relu(x)
    )
    return y if most is None else tf.minimum(y, most)


def _normalization(x: tf.Tensor, options: dict[str, Any], *weights: np.ndarray, is_saved: bool) -> tf.Tensor:
    axes = sorted(axis % x.shape.rank for axis in np.ravel(options["axis"]).tolist())
    shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape.as_list())]
    pending = (weight.reshape(shape) for weight in weights)
    gamma, beta = (next(pending) if options.get(key, True) else None for key in ("scale", "center"))
    if options.get("mode"):
        raise NeedsCode(f"its layer {options['name']} normalises by each batch's own statistics")
    mean, variance = pending if is_saved else tf.nn.moments(x, axes, keep_dims=True)
    return tf.nn.batch_normalization(x, *map(tf.convert_to_tensor, (mean, variance)), beta, gamma, options["epsilon"])


def _spatial(layer: Part, x: tf.Tensor) -> tf.Tensor:
    """A layer that moves along time or over an image, on channels that come last."""
    kind, options, axes = layer.kind, layer.options, x.shape.rank - 2

    def per_axis(value: Any) -> list[int]:
        return np.broadcast_to(value, axes).tolist()

    if kind.startswith("Global"):
        reduce = tf.reduce_max if "Max" in kind else tf.reduce_mean
        return reduce(x, list(range(1, axes + 1)), keepdims=options.get("keepdims", False))
    if kind.startswith(("ZeroPadding", "Cropping")):
        given = np.array(options.get("cropping", options.get("padding")))
        margins = given.reshape(axes, 2) if given.size == 2 * axes else np.broadcast_to(given.reshape(-1, 1), (axes, 2))
        if kind.startswith("ZeroPadding"):
            return tf.pad(x, [[0, 0], *margins.tolist(), [0, 0]])
        return x[(slice(None), *(slice(start, -end or None) for start, end in margins.tolist()))]
    padding = options["padding"].upper()
    if "Pooling" in kind:
        size = per_axis(options["pool_size"])
        pool = tf.nn.max_pool_v2 if "Max" in kind else tf.nn.avg_pool_v2
        return pool(x, size, per_axis(options.get("strides") or size), padding)
    kernel, *bias = layer.weights
    dilations = per_axis(options.get("dilation_rate", 1))
    if padding == "CAUSAL":
        x, padding = tf.pad(x, [[0, 0], [dilations[0] * (len(kernel) - 1), 0], [0, 0]]), "VALID"
    strides = per_axis(options["strides"])
    y = tf.nn.convolution(x, tf.constant(kernel, name="kernel"), padding, strides, dilations)
    return _finished(y, options, *bias)


def _op(layer: Part, inputs: list[Any], keywords: dict[str, Any]) -> tf.Tensor:
    node = layer.options.get("node_def", {})
    name = str(node.get("op") or layer.options["function"]).rpartition(".")[2]
    if name.lower() not in _OPS:
        raise NeedsCode(f"its layer {layer.name} is the op {name}, which tf1rl does not take in a Keras model")
    for place, value in sorted(layer.options.get("constants", {}).items()):
        inputs.insert(int(place), value)
    attributes = node.get("attr", {})
    if "keep_dims" in attributes:
        keywords["keepdims"] = attributes["keep_dims"].get("b", False)
    if "squeeze_dims" in attributes:
        keywords["axis"] = [int(axis) for axis in attributes["squeeze_dims"]["list"]["i"]]
    if isinstance(inputs[0], int):
        inputs[0] = float(inputs[0])
    if isinstance(keywords.get("y"), int):
        keywords["y"] = float(keywords["y"])
    return _OPS[name.lower()](*inputs, **{key: value for key, value in keywords.items() if key != "name"})


_SIMPLE: dict[str, Callable[..., tf.Tensor]] = {
    "Activation": _finished,
    "BatchNormalization": functools.partial(_normalization, is_saved=True),
    "Dense": _dense,
    "ELU": lambda x, options: tf.where_v2(x > 0, x, options["alpha"] * tf.nn.elu(x)),
    "Embedding": lambda x, options, table: tf.gather(table, tf.cast(x, tf.int32)),
    "Flatten": _flatten,
    "LayerNormalization": functools.partial(_normalization, is_saved=False),
    "LeakyReLU": lambda x, options: tf.where_v2(x > 0, x, options["alpha"] * x),
    "Permute": lambda x, options: tf.transpose(x, [0, *options["dims"]]),
    "PReLU": lambda x, options, alpha: tf.where_v2(x > 0, x, x * alpha),
    "ReLU": _relu,
    "RepeatVector": lambda x, options: tf.tile(x[:, None], [1, options["n"], 1]),
    "Rescaling": lambda x, options: x * options["scale"] + options["offset"],
    "Reshape": _reshape,
    "Softmax": lambda x, options: tf.nn.softmax(x, options.get("axis", -1)),
    "ThresholdedReLU": lambda x, options: tf.where_v2(x > options["theta"], x, 0.0),
}
