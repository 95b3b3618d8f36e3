"""Keras 1 and 2 and keras-rl: weights alone, or a whole model, which also records its activations."""

import dataclasses
import functools
import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from tf1rl.errors import Error
from tf1rl.readers import layering
from tf1rl.readers.archives import read_npz
from tf1rl.readers.blueprint import Layer
from tf1rl.readers.contents import LARGEST_FILE, Contents, Hints, OldPolicy
from tf1rl.readers.formats import bare_weights

_SECONDS_ALLOWED = 30
_NO_OP_LAYERS = ("InputLayer", "Flatten", "Dropout", "GaussianNoise", "GaussianDropout")


def looks_like_hdf5(content: bytes) -> bool:
    return content.startswith(b"\x89HDF\r\n\x1a\n")


def read(content: bytes) -> Contents:
    command = [sys.executable, str(Path(__file__).with_name("hdf5_dump.py")), str(LARGEST_FILE)]
    done = subprocess.run(command, input=content, capture_output=True, timeout=_SECONDS_ALLOWED)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        raise Error(message) if message and "\n" not in message and done.returncode == 1 else ValueError(message)
    arrays = read_npz(done.stdout)
    description = json.loads(arrays.pop("description").tobytes())
    pending = iter(arrays.values())
    groups = {
        layer: {name.removesuffix(":0"): next(pending) for name in names} for layer, names in description["layers"]
    }
    variables = {name: array for group in groups.values() for name, array in group.items()}
    weights = {layer: list(group.values()) for layer, group in groups.items() if group}
    kind = "Keras weights" if description["config"] is None else "Keras model"
    return Contents(kind, variables, functools.partial(_find_policy, weights, description["config"]))


def _find_policy(weights: Mapping[str, list[np.ndarray]], config: Any, hints: Hints) -> OldPolicy:
    hints.refuse("input", "output", "statistics")
    layers = {}
    for name, arrays in weights.items():
        if [array.ndim for array in arrays] not in ([2, 1], [4, 1], [2]):
            is_recurrent = any(word in name.lower() for word in ("lstm", "gru", "rnn"))
            kind = "a recurrent layer" if is_recurrent else "a nested model, or neither dense nor a convolution"
            raise Error(f"its layer {name} is {kind}, which tf1rl cannot play")
        layers[name] = layering.make_layer(arrays[0], arrays[1] if arrays[1:] else np.zeros(arrays[0].shape[-1]))
    if config is None:
        return bare_weights.policy_of_stack(list(layers.values()), hints)
    stack, is_softmax = _configured(layers, config["config"])
    if hints.activation is not None and len(stack) > 1:
        layering.resolve_activation(stack[0].activation or "linear", "", hints.activation, [])
    if hints.observation_space is None and stack[0].is_convolution:
        shape = next(entry["config"]["batch_input_shape"] for entry in _entries(config["config"]))
        hints = dataclasses.replace(hints, observation_space=spaces.Box(-np.inf, np.inf, tuple(shape[1:])))
    return bare_weights.policy_of_layers(stack, hints, [], gives_logits=is_softmax)


def _entries(model: Any) -> list[Any]:
    return list(model["layers"] if isinstance(model, dict) else model)


def _configured(layers: Mapping[str, Layer], model: Any) -> tuple[list[Layer], bool]:
    """The layers with their recorded activations and strides, and whether the last one ends in a softmax."""
    stack: list[Layer] = []
    previous, is_softmax = None, False
    for entry in _entries(model):
        kind, options = entry["class_name"], entry["config"]
        sources = [source[0] for node in entry.get("inbound_nodes", ()) for source in node]
        if sources not in ([], [previous]) or (previous and kind == "InputLayer") or is_softmax:
            raise Error(f"its model branches at {options['name']}, and tf1rl plays only plain stacks of layers")
        previous = options["name"]
        if kind == "Dense":
            stack.append(layers[previous])
        elif kind == "Conv2D" and _is_ordinary_convolution(options):
            geometry = {"stride": options["strides"][0], "padding": options["padding"].upper()}
            stack.append(dataclasses.replace(layers[previous], **geometry))
        elif kind == "ReLU" and not any(options.get(key) for key in ("max_value", "negative_slope", "threshold")):
            options = {"activation": "relu"}
        elif kind not in ("Activation", *_NO_OP_LAYERS):
            raise Error(f"its layer {previous} is a {kind}, which tf1rl cannot play as it is set up there")
        activation = options.get("activation", "linear")
        if not (is_softmax := activation == "softmax") and activation != "linear":
            if stack[-1].activation is not None:
                raise Error(f"its layer {previous} is a second activation in a row, which tf1rl cannot play")
            stack[-1] = dataclasses.replace(stack[-1], activation=layering.known_activation(activation))
    return stack, is_softmax


def _is_ordinary_convolution(options: Mapping[str, Any]) -> bool:
    is_dilated = set(options.get("dilation_rate", [1])) != {1}
    return options["data_format"] == "channels_last" and len(set(options["strides"])) == 1 and not is_dilated
