"""``baselines.common.models`` and ``input``, and the layers of ``baselines.a2c.utils``, with their variable names."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from tf1rl import nn
from tf1rl.compat.baselines import names
from tf1rl.compat.graph_mode import tf

_Network = Callable[[Any], Any]
_GAIN = math.sqrt(2)


def ortho_init(scale: float = 1.0) -> Any:
    return tf.orthogonal_initializer(scale)


def fc(x: Any, scope: str, nh: int, *, init_scale: float = 1.0, init_bias: float = 0.0) -> Any:
    with tf.variable_scope(scope):
        kernel = tf.get_variable("w", [x.shape[1], nh], initializer=ortho_init(init_scale))
        return x @ kernel + tf.get_variable("b", [nh], initializer=tf.constant_initializer(init_bias))


def conv(
    x: Any,
    scope: str,
    *,
    nf: int,
    rf: int,
    stride: int,
    pad: str = "VALID",
    init_scale: float = 1.0,
    one_dim_bias: bool = False,
) -> Any:
    with tf.variable_scope(scope):
        kernel = tf.get_variable("w", [rf, rf, x.shape[3], nf], initializer=ortho_init(init_scale))
        bias = tf.get_variable("b", [nf] if one_dim_bias else [1, nf, 1, 1], initializer=tf.zeros_initializer())
        return tf.nn.conv2d(x, kernel, [1, stride, stride, 1], pad) + tf.reshape(bias, [-1])


def conv_to_fc(x: Any) -> Any:
    return nn.flatten(x)


def mlp(num_layers: int = 2, num_hidden: int = 64, activation: Any = tf.tanh, layer_norm: bool = False) -> _Network:
    def network(x: Any) -> Any:
        x = nn.flatten(x)
        for number in range(num_layers):
            x = fc(x, f"mlp_fc{number}", num_hidden, init_scale=_GAIN)
            x = activation(nn.layer_norm(x) if layer_norm else x)
        return x

    return network


def _convolved(pixels: Any, layers: Sequence[tuple[int, int, int]], width: int, **keywords: Any) -> Any:
    x = tf.cast(pixels, tf.float32) / 255
    for number, (filters, size, stride) in enumerate(layers, 1):
        x = tf.nn.relu(conv(x, f"c{number}", nf=filters, rf=size, stride=stride, init_scale=_GAIN, **keywords))
    return tf.nn.relu(fc(nn.flatten(x), "fc1", width, init_scale=_GAIN))


_NATURE = (32, 8, 4), (64, 4, 2), (64, 3, 1)


def nature_cnn(unscaled_images: Any, **conv_kwargs: Any) -> Any:
    return _convolved(unscaled_images, _NATURE, 512, **conv_kwargs)


def cnn(**conv_kwargs: Any) -> _Network:
    return lambda pixels: nature_cnn(pixels, **conv_kwargs)


def cnn_small(**conv_kwargs: Any) -> _Network:
    return lambda pixels: _convolved(pixels, [(8, 8, 4), (16, 4, 2)], 128, **conv_kwargs)


def conv_only(convs: Sequence[tuple[int, int, int]] = _NATURE, **conv_kwargs: Any) -> _Network:
    import tf_slim as slim

    def network(pixels: Any) -> Any:
        x = tf.cast(pixels, tf.float32) / 255
        with tf.variable_scope("convnet"):
            for filters, size, stride in convs:
                x = slim.conv2d(x, filters, size, stride, **conv_kwargs)
        return x

    return network


mapping: dict[str, Any] = {builder.__name__: builder for builder in (mlp, cnn, cnn_small, conv_only)}


def register(name: str) -> Callable[[Any], Any]:
    def add(builder: Any) -> Any:
        mapping[name] = builder
        return builder

    return add


def get_network_builder(name: Any) -> Any:
    if not callable(name) and name not in mapping:
        raise ValueError(names.lacking(f"The network {name}") + f" Or choose from: {', '.join(mapping)}.")
    return name if callable(name) else mapping[name]


def observation_placeholder(ob_space: Any, batch_size: int | None = None, name: str = "Ob") -> Any:
    return tf.placeholder(
        np.uint8 if ob_space.dtype == np.int8 else ob_space.dtype, [batch_size, *ob_space.shape], name
    )


def encode_observation(ob_space: Any, placeholder: Any) -> Any:
    if isinstance(ob_space, spaces.Discrete):
        return tf.one_hot(placeholder, ob_space.n)
    if isinstance(ob_space, spaces.MultiDiscrete):
        return tf.concat([tf.one_hot(placeholder[..., place], n) for place, n in enumerate(ob_space.nvec)], axis=-1)
    return tf.cast(placeholder, tf.float32)


def observation_input(ob_space: Any, batch_size: int | None = None, name: str = "Ob") -> tuple[Any, Any]:
    placeholder = observation_placeholder(ob_space, batch_size, name)
    return placeholder, encode_observation(ob_space, placeholder)
