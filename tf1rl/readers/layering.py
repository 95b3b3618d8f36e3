"""From a file's arrays to layers."""

import dataclasses
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error, nearest
from tf1rl.nn import encoders
from tf1rl.nn.recurrent import hard_sigmoid
from tf1rl.readers.blueprint import Cell, Layer
from tf1rl.readers.contents import NeedsCode

ACTIVATIONS = encoders.ACTIVATIONS | {
    "exponential": tf.exp,
    "gelu": lambda x: x * (1 + tf.erf(x / 2**0.5)) / 2,
    "hard_sigmoid": hard_sigmoid,
    "relu6": tf.nn.relu6,
    "softmax": tf.nn.softmax,
    "softsign": tf.nn.softsign,
}

# No weights file records strides. These belong to the Nature paper's kernels, and are checked against the next layer.
_STRIDES = {8: 4, 4: 2, 3: 1}


def in_sequence(arrays: Iterable[np.ndarray]) -> tuple[list[Layer], list[np.ndarray]]:
    """Layers from arrays in their order of creation, and the rows, such as a log-std, that belong to no layer."""
    groups: list[list[np.ndarray]] = []
    for array in arrays:
        is_image_bias = array.ndim == 4 and array.size == array.shape[1] and bool(groups) and len(groups[-1]) == 1
        if array.ndim == 1 or is_image_bias:
            groups[-1].append(array.ravel())
        elif array.ndim:
            groups.append([array])
    layers = [make_layer(*group) for group in groups if len(group) > 1]
    return layers, [group[0].ravel() for group in groups if len(group) == 1]


def make_layer(kernel: np.ndarray, bias: np.ndarray, *norm: np.ndarray) -> Layer:
    """A layer from its kernel and bias, and perhaps layer norm's beta and gamma."""
    vectors = [vector.ravel().astype(np.float32) for vector in (bias, *norm)]
    is_whole = kernel.ndim in (2, 4) and kernel.size and len(norm) in (0, 2)
    if not is_whole or any(len(vector) != kernel.shape[-1] for vector in vectors):
        raise Error(f"its arrays do not form layers: a kernel {kernel.shape} comes with {[v.shape for v in vectors]}")
    return Layer(kernel.astype(np.float32), vectors[0], norm=(vectors[1], vectors[2]) if norm else None)


def identity_layer(width: int) -> Layer:
    """For a policy that has no head, because its network is as wide as its output."""
    return make_layer(np.eye(width), np.zeros(width))


def columns(layer: Layer, part: slice) -> Layer:
    """The layer that gives only some of another's outputs."""
    return dataclasses.replace(layer, kernel=layer.kernel[..., part], bias=layer.bias[part])


def regated(array: np.ndarray, order: str) -> np.ndarray:
    """An LSTM's columns in Keras's order, given theirs: ``i``, ``f`` and ``o`` for the gates, and ``c``."""
    blocks = dict(zip(order, np.split(array, 4, axis=-1), strict=True))
    return np.concatenate([blocks[letter] for letter in "ifco"], axis=-1).astype(np.float32)


def baselines_lstm(arrays: Mapping[str, np.ndarray]) -> Cell:
    """The LSTM of baselines and stable-baselines, from its arrays by their short names."""
    norms = (
        [*(regated(arrays[name], "ifoc") for name in ("bx", "gx", "bh", "gh")), arrays["bc"], arrays["gc"]]
        if "gx" in arrays
        else []
    )
    kernel, recurrent_kernel, bias = (regated(arrays[name], "ifoc") for name in ("wx", "wh", "b"))
    return Cell("lstm", kernel, recurrent_kernel, bias, tuple(norms))


def tensorflows_lstm(kernel: np.ndarray, bias: np.ndarray, forget_bias: float) -> Cell:
    """The LSTM of ``tf.nn.rnn_cell``, whose one kernel takes the input and then ``h``."""
    units = len(bias) // 4
    kernel, bias = regated(kernel, "icfo"), regated(bias + np.repeat([0, 0, forget_bias, 0], units), "icfo")
    return Cell("lstm", kernel[:-units], kernel[-units:], bias)


def split_at_lstm(arrays: list[np.ndarray], order: str) -> tuple[list[np.ndarray], Cell | None, list[np.ndarray]]:
    """The arrays before an LSTM, the LSTM and the rest. ``order`` names its arrays as they are made with layer norm."""
    for start, names in itertools.product(range(len(arrays)), (order.split(), ["wx", "wh", "b"])):
        named = dict(zip(names, arrays[start:], strict=False))
        if len(named) == len(names) and named["wx"].ndim == named["wh"].ndim == 2:
            units = len(named["wh"])
            shapes = {"wx": (len(named["wx"]), 4 * units), "wh": (units, 4 * units), "gc": (units,), "bc": (units,)}
            if all(array.shape == shapes.get(name, (4 * units,)) for name, array in named.items()):
                return arrays[:start], baselines_lstm(named), arrays[start + len(names) :]
    return arrays, None, []


def numbered(variables: Arrays, scope: str, stem: str) -> list[Layer]:
    """The layers ``<scope><stem>``, ``<stem>_1`` and so on, each hidden one with its ``LayerNorm`` if there are any."""

    def scopes(stem: str) -> list[str]:
        pattern = re.compile(re.escape(scope + stem) + r"_?\d*/")
        return sorted({match[0] for name in variables if (match := pattern.match(name))}, key=natural_order)

    def part(layer: str, *names: str) -> np.ndarray:
        return next(variables[layer + name] for name in names if layer + name in variables)

    norms = [(part(norm, "beta"), part(norm, "gamma")) for norm in scopes("LayerNorm")]
    pairs = zip(scopes(stem), itertools.chain(norms, itertools.repeat(())), strict=False)
    return [
        make_layer(part(layer, "w", "weights", "kernel"), part(layer, "b", "biases", "bias"), *norm)
        for layer, norm in pairs
    ]


def natural_order(name: str) -> list[str | int]:
    """A key under which ``dense`` comes before ``dense_2``, and that before ``dense_10``."""
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d{1,9})", name.rstrip("/")))]


def activated(layers: Sequence[Layer], activation: str | None) -> list[Layer]:
    return [dataclasses.replace(layer, activation=activation) for layer in layers]


def tower(layers: Sequence[Layer], activation: str) -> list[Layer]:
    """Hidden layers with the activation, and a linear last one."""
    return [*activated(layers[:-1], activation), layers[-1]]


def nature_trunk(layers: Sequence[Layer], padding: str = "VALID") -> list[Layer]:
    """Convolutions with the usual strides, and any dense layers after them, all with ReLU."""
    sizes = [layer.kernel.shape[:2] for layer in layers if layer.is_convolution]
    if sizes not in ([(8, 8), (4, 4), (3, 3)], [(8, 8), (4, 4)]):
        raise NeedsCode(f"its convolutions have the kernels {sizes}, not the Nature CNN's, and it records no strides")
    return [
        dataclasses.replace(layer, stride=_STRIDES[len(layer.kernel)], padding=padding)
        if layer.is_convolution
        else layer
        for layer in activated(layers, "relu")
    ]


def is_chain(layers: Sequence[Layer]) -> bool:
    """Whether each dense layer takes what the one before it gives."""
    return all(first.width == len(second.kernel) for first, second in itertools.pairwise(layers))


def known_activation(name: str) -> str:
    if (word := name.strip().lower()) not in ACTIVATIONS:
        raise Error(f"Unknown activation {name}.{nearest(word, ACTIVATIONS)}")
    return word


def resolve_activation(recorded: str | None, usual: str, hint: str | None, notes: list[str]) -> str:
    """What the file records, or else what the user says, or else what is usual, as a stated assumption."""
    if recorded is not None and hint is not None and known_activation(hint) != recorded:
        raise Error(f"it records the activation {recorded}, and {hint} conflicts with that")
    if recorded is None and hint is None:
        notes.append(f"the file does not record its activation. Assuming {usual}; --activation names another.")
    return recorded or known_activation(hint or usual)
