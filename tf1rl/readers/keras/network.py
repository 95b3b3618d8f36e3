"""Building the part of a Keras model that some outputs need."""

import dataclasses
import graphlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error
from tf1rl.readers.blueprint import Cell, Layer
from tf1rl.readers.building import run_cell
from tf1rl.readers.contents import NeedsCode
from tf1rl.readers.graphs.nodes import MOST_LAYERS, reachable
from tf1rl.readers.keras import layers
from tf1rl.readers.keras.description import CELLS, MODELS, Output, Part
from tf1rl.readers.layering import make_layer
from tf1rl.readers.memory import Memory

Stack = tuple[Layer | Cell, ...]
_DIRECTIONS = {"sum": "Add", "mul": "Multiply", "ave": "Average", "concat": "Concatenate"}


class Network:
    """One build of a model in the default graph. ``state`` is the user's ``carry`` or ``reset``, if any."""

    def __init__(self, memory: Memory, state: str | None) -> None:
        self.lines: list[str] = []
        self.stacks: dict[Any, Stack] = {}
        """The layers that lead to each tensor that only plain ones lead to."""
        self._memory, self._state, self._calls = memory, state, 0

    def outputs(self, model: Part, feeds: Mapping[str, tf.Tensor], wanted: Sequence[Output]) -> list[tf.Tensor]:
        """An input that is not fed is the first state of a recurrent layer, which is then carried."""
        values: dict[Output, Any] = {Output(name): feeds.get(name) for name, *_ in model.inputs}

        def resolved(value: Any) -> Any:
            return values[value] if isinstance(value, Output) else value

        for name, number in needed_calls(model, wanted):
            if (layer := model.layers[name]).kind != "InputLayer":
                call = layer.calls[number]
                keywords = {key: resolved(value) for key, value in call.keywords.items()}
                results = self._call(layer, [*map(resolved, call.arguments)], keywords)
                values |= {Output(name, number, place): result for place, result in enumerate(results)}
        return [values[output] for output in wanted]

    def _call(self, layer: Part, inputs: list[Any], keywords: dict[str, Any]) -> list[tf.Tensor]:
        self._count(1)
        if layer.kind in MODELS:
            feeds = {name: x for (name, *_), x in zip(layer.inputs, inputs, strict=True)}
            return self.outputs(layer, feeds, layer.outputs)
        if layer.kind == "TimeDistributed":
            steps, *row = inputs[0].shape.as_list()[1:]
            rows = tf.reshape(inputs[0], [-1, *row])
            self._extend(inputs[0], rows, ())
            (y,) = self._call(layer.layers["layer"], [rows], {})
            return [self._extend(y, tf.reshape(y, [-1, steps, *y.shape.as_list()[1:]]), ())]
        if layer.options.get("mask_zero") or keywords.get("mask") is not None:
            raise NeedsCode(f"its layer {layer.name} masks some steps")
        try:
            with tf.name_scope(layer.kind if layer.kind.isalnum() and layer.kind.isascii() else "layer"):
                results = self._apply(layer, inputs, keywords)
        except (ValueError, TypeError) as error:
            if isinstance(error, Error):
                raise
            shapes = [tuple(x.shape.as_list()[1:]) for x in inputs if tf.is_tensor(x)]
            raise Error(f"its layer {layer.name} and that layer's weights do not fit the input {shapes}") from error
        if not layers.NO_OPS.fullmatch(layer.kind):
            activation = {layer.options.get("activation") or "linear"} - {"linear"}
            shape = " x ".join(map(str, results[0].shape.as_list()[1:]))
            self.lines.append(", ".join([f"{layer.name}: {layer.kind} -> {shape}", *activation]))
        return results

    def _apply(self, layer: Part, inputs: list[Any], keywords: dict[str, Any]) -> list[tf.Tensor]:
        if layer.kind in CELLS:
            return self._recurrent(layer, *inputs)
        if layer.kind == "Bidirectional":
            inner, half = layer.layers["layer"], len(layer.weights) // 2
            turned = inner.options | {"go_backwards": not inner.options.get("go_backwards")}
            (ahead,) = self._recurrent(dataclasses.replace(inner, weights=layer.weights[:half]), *inputs)
            (back,) = self._recurrent(dataclasses.replace(inner, weights=layer.weights[half:], options=turned), *inputs)
            both = [ahead, tf.reverse(back, [1]) if inner.options.get("return_sequences") else back]
            mode = layer.options["merge_mode"]
            return both if mode is None else [layers.apply(Part(_DIRECTIONS[mode], layer.name, {}), both, {})]
        y = layers.apply(layer, inputs, keywords)
        stack = self.stacks.get(inputs[0].ref()) if tf.is_tensor(inputs[0]) else None
        if stack is not None and (longer := _with_plain_layer(stack, layer)) is not None:
            self.stacks[y.ref()] = longer
        return [y]

    def _recurrent(self, layer: Part, x: tf.Tensor, *first: tf.Tensor | None) -> list[tf.Tensor]:
        options, (kernel, recurrent_kernel, *bias) = layer.options, layer.weights
        zeros = np.zeros((2, kernel.shape[1]) if options.get("reset_after") else kernel.shape[1], np.float32)
        gate, activation = (layers.activation_of(options, key) for key in ("recurrent_activation", "activation"))
        kind: Any = CELLS[layer.kind]
        cell = Cell(kind, kernel, recurrent_kernel, bias[0] if bias else zeros, gate=gate, activation=activation)
        if options.get("time_major"):
            raise NeedsCode(f"its layer {layer.name} takes time as its first axis")
        self._count(x.shape[1])
        is_given = any(part is not None for part in first)
        is_stateful = options.get("stateful") or bool(first)
        is_carried = not is_given and (is_stateful if self._state is None else self._state == "carry")
        steps = tf.unstack(x, axis=1)[:: -1 if options.get("go_backwards") else 1]
        start = [
            self._memory.take(cell.width) if is_carried else tf.zeros([tf.shape(x)[0], cell.width])
            for _ in range(2 if kind == "lstm" else 1)
        ]
        states = run_cell(steps, cell, first if is_given else start)
        y = tf.stack([state[0] for state in states], axis=1) if options.get("return_sequences") else states[-1][0]
        if is_carried:
            for part, value in zip(start, states[-1], strict=True):
                self._memory.keep(part, value)
            if len(steps) == 1:
                self._extend(x, y, (cell,))
        return [y, *(states[-1] if options.get("return_state") else ())]

    def _extend(self, x: tf.Tensor, y: tf.Tensor, more: Stack) -> tf.Tensor:
        if x.ref() in self.stacks:
            self.stacks[y.ref()] = self.stacks[x.ref()] + more
        return y

    def _count(self, calls: int) -> None:
        self._calls += calls
        if self._calls > MOST_LAYERS:
            raise Error(f"its model has more than {MOST_LAYERS:,} layers and recurrent steps, the limit")


def needed_calls(model: Part, wanted: Sequence[Output]) -> list[tuple[str, int]]:
    """Each call that the outputs need, as a layer and a number, after those that it reads."""

    def sources(call: tuple[str, int]) -> list[tuple[str, int]]:
        layer = model.layers[call[0]]
        return [] if layer.kind == "InputLayer" else [source[:2] for source in layer.calls[call[1]].sources]

    needed = reachable([output[:2] for output in wanted], sources)
    return list(graphlib.TopologicalSorter({call: sources(call) for call in sorted(needed)}).static_order())


def _with_plain_layer(stack: Stack, layer: Part) -> Stack | None:
    """A longer stack, if the layer is one that a blueprint can hold."""
    kind, options = layer.kind, layer.options
    if layers.NO_OPS.fullmatch(kind) or (kind in ("Flatten", "Reshape") and "first" not in str(options)):
        return stack
    if kind == "Dense" or (kind == "Conv2D" and _is_ordinary(options)):
        kernel, *bias = layer.weights
        plain = make_layer(kernel, bias[0] if bias else np.zeros(kernel.shape[-1]))
        if kind == "Conv2D":
            plain = dataclasses.replace(plain, stride=options["strides"][0], padding=options["padding"].upper())
        stack = (*stack, plain)
    elif kind == "Softmax" or (
        kind == "ReLU" and not any(map(options.get, ("max_value", "negative_slope", "threshold")))
    ):
        options = {"activation": kind.lower()}
    elif kind != "Activation":
        return None
    if (activation := layers.activation_of(options)) == "linear":
        return stack
    if not stack or not isinstance(last := stack[-1], Layer) or last.activation is not None:
        return None
    return (*stack[:-1], dataclasses.replace(last, activation=activation))


def _is_ordinary(options: Mapping[str, Any]) -> bool:
    is_dilated = set(options.get("dilation_rate", [1])) != {1}
    return options["data_format"] == "channels_last" and len(set(options["strides"])) == 1 and not is_dilated
