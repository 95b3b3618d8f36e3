"""Dense and convolutional layers. Data is float32, images are NHWC, and biases start at 0."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue
from tf1rl.nn.initializers import Initializer, xavier_initializer
from tf1rl.ops.scopes import require_graph_mode

Activation = Callable[[tf.Tensor], tf.Tensor]
Regularizer = Callable[[tf.Tensor], tf.Tensor | None]
Pair = int | Sequence[int]


def dense(
    x: tf.Tensor,
    units: int,
    activation: Activation | None = None,
    *,
    kernel_initializer: Initializer | None = None,
    bias_initializer: Initializer | None = None,
    kernel_regularizer: Regularizer | None = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """``activation(x @ kernel + bias)`` on the last axis.

    As in the convolutions, the variables have the names that ``tf.layers`` gave them. By default the kernel starts from
    ``xavier_initializer()`` and the bias at 0.
    """
    with layer_scope(name, "dense", reuse):
        shape = [channels(x), units]
        kernel, bias = _weights(shape, units, kernel_initializer, kernel_regularizer, trainable, bias_initializer)
        product = tf.matmul(x, kernel) if x.shape.rank == 2 else tf.tensordot(x, kernel, axes=1)
        return activate(tf.nn.bias_add(product, bias), activation)


def conv2d(
    x: tf.Tensor,
    filters: int,
    kernel_size: Pair,
    strides: Pair = 1,
    padding: str = "same",
    activation: Activation | None = None,
    *,
    kernel_initializer: Initializer | None = None,
    kernel_regularizer: Regularizer | None = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """A convolution with the kernel ``[height, width, in, filters]``."""
    with layer_scope(name, "conv2d", reuse):
        shape = [*_pair(kernel_size), channels(x), filters]
        kernel, bias = _weights(shape, filters, kernel_initializer, kernel_regularizer, trainable)
        convolved = tf.nn.conv2d(x, kernel, [1, *_pair(strides), 1], _padding(padding))
        return activate(tf.nn.bias_add(convolved, bias), activation)


def conv2d_transpose(
    x: tf.Tensor,
    filters: int,
    kernel_size: Pair,
    strides: Pair = 1,
    padding: str = "same",
    activation: Activation | None = None,
    *,
    kernel_initializer: Initializer | None = None,
    kernel_regularizer: Regularizer | None = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """A transposed convolution with the kernel ``[height, width, filters, in]``."""
    window, steps, padding = _pair(kernel_size), _pair(strides), _padding(padding)
    with layer_scope(name, "conv2d_transpose", reuse):
        shape = [*window, filters, channels(x)]
        kernel, bias = _weights(shape, filters, kernel_initializer, kernel_regularizer, trainable)
        sides = []
        for axis, size, step in zip((1, 2), window, steps, strict=True):
            side = x.shape.as_list()[axis] or tf.shape(x)[axis]
            sides.append(side * step + (max(size - step, 0) if padding == "VALID" else 0))
        upsampled = tf.nn.conv2d_transpose(x, kernel, [tf.shape(x)[0], *sides, filters], [1, *steps, 1], padding)
        upsampled.set_shape([None, *(side if isinstance(side, int) else None for side in sides), filters])
        return activate(tf.nn.bias_add(upsampled, bias), activation)


def flatten(x: tf.Tensor) -> tf.Tensor:
    """One row for each sample."""
    return x if x.shape.rank == 2 else tf.reshape(x, [-1, math.prod(x.shape.as_list()[1:])])


def layer_scope(name: str | None, default_name: str, reuse: bool | None) -> AbstractContextManager[Any]:
    """A layer's scope: its name, or ``dense``, ``dense_1`` and so on. Unnamed reuse means the first of its kind."""
    require_graph_mode("A layer")
    scope: AbstractContextManager[Any]
    scope = tf.variable_scope(name or (default_name if reuse else None), default_name, reuse=reuse)
    return scope


def channels(x: tf.Tensor) -> int:
    if not x.shape.rank or (size := x.shape.as_list()[-1]) is None:
        raise InvalidValue(f"A layer needs to know the size of its input's last axis, but the shape is {x.shape}.")
    return int(size)


def activate(x: tf.Tensor, activation: Activation | None) -> tf.Tensor:
    return x if activation is None else activation(x)


def _weights(
    shape: list[int],
    outputs: int,
    initializer: Initializer | None,
    regularizer: Regularizer | None,
    trainable: bool,
    bias_initializer: Initializer | None = None,
) -> tuple[tf.Variable, tf.Variable]:
    initializer = initializer or xavier_initializer()
    kernel = tf.get_variable("kernel", shape, initializer=initializer, regularizer=regularizer, trainable=trainable)
    bias_initializer = bias_initializer or tf.zeros_initializer()
    return kernel, tf.get_variable("bias", [outputs], initializer=bias_initializer, trainable=trainable)


def _pair(size: Pair) -> list[int]:
    return list(size) if isinstance(size, Sequence) else [size, size]


def _padding(padding: str) -> str:
    if padding.lower() not in ("same", "valid"):
        raise InvalidValue(f"padding must be same or valid, but got {padding!r}.")
    return padding.upper()
