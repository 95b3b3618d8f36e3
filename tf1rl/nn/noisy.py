"""Dense layers with learned noise on their weights (Fortunato et al., arXiv 1706.10295)."""

import math
from collections.abc import Callable

import tensorflow.compat.v1 as tf

from tf1rl.errors import InvalidValue
from tf1rl.nn.initializers import Initializer, xavier_initializer
from tf1rl.nn.layers import Activation, Regularizer, activate, channels, dense, layer_scope
from tf1rl.ops.noise import fed_noise

Epsilons = tuple[tf.Tensor, tf.Tensor]
NoiseSource = str | Epsilons | None


def noisy_dense(
    x: tf.Tensor,
    units: int,
    activation: Activation | None = None,
    *,
    sigma: float = 0.4,
    noise: NoiseSource = "graph",
    kernel_initializer: Initializer | None = None,
    kernel_regularizer: Regularizer | None = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """A dense layer with learned noise: an independent truncated normal, of deviation ``sigma``, for each weight.

    ``noise`` says where a layer's noise comes from:

    - ``"graph"``: TensorFlow draws it on each run;
    - ``"fed"``: an agent feeds it, as with ``tf1rl.ops.fed_noise``;
    - a pair of tensors: ``(epsilon_w, epsilon_b)`` themselves;
    - ``None``: there is none, and the layer is its plain dense part.
    """
    initializer = kernel_initializer or xavier_initializer()

    def epsilons() -> Epsilons:
        draw = (lambda shape: fed_noise(shape, "truncated_normal")) if noise == "fed" else tf.truncated_normal
        return sigma * draw([channels(x), units]), sigma * draw([units])

    with layer_scope(name, "noisy", reuse):
        y = dense(x, units, kernel_initializer=initializer, kernel_regularizer=kernel_regularizer, trainable=trainable)
        initializers = initializer, tf.constant_initializer(sigma / math.sqrt(units))
        return activate(_add_noise(x, y, initializers, kernel_regularizer, trainable, noise, epsilons), activation)


def factorised_noisy_dense(
    x: tf.Tensor,
    units: int,
    activation: Activation | None = None,
    *,
    sigma: float = 0.5,
    noise: NoiseSource = "graph",
    kernel_regularizer: Regularizer | None = None,
    trainable: bool = True,
    name: str | None = None,
    reuse: bool | None = None,
) -> tf.Tensor:
    """The factorised noisy layer of Fortunato et al. (arXiv 1706.10295). ``noise`` is as in ``noisy_dense``.

    It makes one draw for each input and each output, and its scales start at ``sigma / √inputs``.
    """
    inputs = channels(x)
    bound = 1 / math.sqrt(inputs)

    def epsilons() -> Epsilons:
        normal = (fed_noise if noise == "fed" else tf.random_normal)([inputs + units])
        per_input, per_output = tf.split(tf.sign(normal) * tf.sqrt(tf.abs(normal)), [inputs, units])
        return per_input[:, None] * per_output, per_output

    def uniform_getter(getter: Callable[..., tf.Variable], *args: object, **options: object) -> tf.Variable:
        return getter(*args, **{**options, "initializer": tf.random_uniform_initializer(-bound, bound)})

    with layer_scope(name, "noisy", reuse):
        # The paper draws the bias like the kernel, where every other layer here starts it at 0.
        with tf.variable_scope(tf.get_variable_scope(), custom_getter=uniform_getter, auxiliary_name_scope=False):
            y = dense(x, units, kernel_regularizer=kernel_regularizer, trainable=trainable)
        initializers = (tf.constant_initializer(sigma * bound),) * 2
        return activate(_add_noise(x, y, initializers, kernel_regularizer, trainable, noise, epsilons), activation)


def _add_noise(
    x: tf.Tensor,
    y: tf.Tensor,
    initializers: tuple[Initializer, Initializer],
    regularizer: Regularizer | None,
    trainable: bool,
    noise: NoiseSource,
    draw: Callable[[], Epsilons],
) -> tf.Tensor:
    """``y + x @ (noisy_w * epsilon_w) + noisy_b * epsilon_b``."""
    if x.shape.rank != 2:
        raise InvalidValue(f"A noisy layer needs an input of rank 2, but the shape is {x.shape}.")
    if not (noise is None or isinstance(noise, tuple | list) or noise in ("graph", "fed")):
        raise InvalidValue(f'noise must be "graph", "fed", a pair of tensors or None, but got {noise!r}.')
    shape = [channels(x), channels(y)]
    with tf.variable_scope("noisy"):
        noisy_w = tf.get_variable("noisy_w", shape, None, initializers[0], regularizer, trainable)
        noisy_b = tf.get_variable("noisy_b", shape[1:], None, initializers[1], None, trainable)
        if noise is None or not trainable:
            return y
        epsilon_w, epsilon_b = draw() if isinstance(noise, str) else noise
        epsilon_w, epsilon_b = tf.identity(epsilon_w, "epsilon_w"), tf.identity(epsilon_b, "epsilon_b")
        return y + tf.matmul(x, noisy_w * epsilon_w) + noisy_b * epsilon_b
