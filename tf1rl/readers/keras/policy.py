"""Which of a Keras model's inputs and outputs make its policy."""

import dataclasses
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import nn
from tf1rl.envs.spaces import Space, fits, shape_of, summary
from tf1rl.errors import Error, abridged, nearest
from tf1rl.readers import layering
from tf1rl.readers.blueprint import Blueprint, Cell, Layer
from tf1rl.readers.building import choice_space, chosen, real_numbers, require_bounded_tensors
from tf1rl.readers.contents import SCALING_NOTE, Heads, Hints, NeedsCode, NeedsHint, OldPolicy
from tf1rl.readers.keras.description import CELLS, Output, Part
from tf1rl.readers.keras.network import Network, Stack, needed_calls
from tf1rl.readers.memory import Memory

_KINDS = {"Softmax": "probs", "Sigmoid": "unit", "Softplus": "std", "Exp": "std"}
_KINDS |= dict.fromkeys(["Tanh", "Softsign", "Maximum", "Minimum"], "real")
_MOST_OUTPUTS = 100
_STD_NAME = re.compile(r"std|sigma|(^|_)var", re.IGNORECASE)
_MEAN_NAME = re.compile(r"(^|_)(mu|mean)(_|$)", re.IGNORECASE)


@dataclass(frozen=True)
class _Head:
    output: Output
    kind: str
    """``probs``, ``real``, ``unit`` for a sigmoid, ``std`` or ``linear``."""
    sizes: tuple[int, ...]
    """The widths of its distributions, if it joins several, and else its own."""
    stack: Stack | None


class _Inputs:
    """The inputs that some outputs need: observations, and masks that allow every action."""

    def __init__(self, model: Part, outputs: Sequence[Output], hints: Hints) -> None:
        self._model, self._outputs, self._state = model, outputs, hints.state
        calls = needed_calls(model, outputs)
        uses: dict[str, set[str]] = {name: set() for name, *_ in model.inputs if (name, 0) in calls}
        for name, number in calls:
            layer = model.layers[name]
            for place, source in enumerate(layer.calls[number].sources if layer.calls else ()):
                uses.get(source.layer, set()).add("state" if layer.kind in CELLS and place else layer.kind)
        names = [name for name, kinds in uses.items() if kinds != {"state"}]
        seen = [name for name in names if uses[name] != {"Multiply"}] or names
        declared = {name: _declared_shape(model, name) for name in names}
        self.masks = {name: declared[name] for name in names if name not in seen}
        self.is_assumed = any(None in declared[name] for name in seen)
        wanted = hints.observation_space
        self.shapes = {name: _filled(declared[name], wanted) for name in seen}
        boxes = {
            name: real_numbers(*([size for size in shape if size != 1] or [1])) for name, shape in self.shapes.items()
        }
        self.space: Space = spaces.Dict(dict(boxes)) if len(seen) > 1 else boxes[seen[0]]
        if len(seen) == 1 and self.is_assumed:
            self.space = real_numbers(*self.shapes[seen[0]])
        if isinstance(wanted, spaces.Discrete) and spaces.flatdim(self.space) in (1, wanted.n):
            self.space = wanted

    def build(self, observation: Any, memory: Memory) -> tuple[list[tf.Tensor], Network]:
        network, feeds = Network(memory, self._state), {}
        for name, shape in self.shapes.items():
            x = observation[name] if isinstance(observation, dict) else observation
            if isinstance(self.space, spaces.Discrete) and math.prod(shape) == 1:
                x = tf.cast(tf.argmax(x, axis=1), tf.float32)
            feeds[name] = tf.reshape(x, [-1, *shape])
            network.stacks[feeds[name].ref()] = ()
        feeds |= {name: tf.ones([1, *shape]) for name, shape in self.masks.items()}
        tensors = network.outputs(self._model, feeds, self._outputs)
        return tensors, network

    def trial(self) -> tuple[list[tf.Tensor], Network]:
        with tf.Graph().as_default():
            batches = {name: tf.placeholder(tf.float32, [None, *shape]) for name, shape in self.shapes.items()}
            built = self.build(batches, Memory())
            require_bounded_tensors()
            return built


def find_policy(model: Part, hints: Hints) -> OldPolicy:
    hints.allow("output", "activation", "architecture", "state")
    if hints.state not in (None, "carry", "reset"):
        raise Error("--state is carry or reset for a Keras model.")
    heads, value = _choose(model, hints)
    inputs = _Inputs(model, [head.output for head in [*heads, *filter(None, [value])]], hints)
    notes = [f"the policy is its output {' and '.join(head.output.layer for head in heads)}."] * (
        len(model.outputs) > 1
    )
    notes += [f"its input {name} is read as a mask, and allows every action." for name in inputs.masks]
    if inputs.is_assumed:
        notes.append(f"the model does not fix the size of its input; {summary(inputs.space)} is assumed.")
    kind, space = _reading(heads, hints, notes)
    tensors, network = inputs.trial()
    if any(_last_step(tensor) is not tensor for tensor in tensors):
        notes.append("it gives an output for each step of a window, and the last one is played.")
    stack = heads[0].stack if len(heads) == 1 else None
    if hints.activation is not None and stack is not None and len(stack) > 1:
        layering.resolve_activation(stack[0].activation or "linear", "", hints.activation.partition(",")[0], [])

    def build(observation: Any, memory: Memory) -> Heads:
        tensors = inputs.build(observation, memory)[0]
        outputs = {} if value is None else {"values": nn.flatten(_last_step(tensors.pop()))[:, 0]}
        parts = [_logits(tensor) if kind == "probs" else tensor for tensor in tensors]
        y = tf.concat([nn.flatten(_last_step(part)) for part in parts], axis=1)
        if kind == "real":
            return Heads(y, None, {**outputs, "mean": y})
        if kind == "chance":
            y = _logits(tf.concat([1 - y, y], axis=1) if isinstance(space, spaces.Discrete) else y / (1 - y + 1e-30))
        elif kind == "linear" and isinstance(space, spaces.Discrete):
            return Heads(tf.argmax(y, axis=1), None, {**outputs, "q_values": y})
        return chosen(y, space, outputs)

    blueprint = None if stack is None else _blueprint(kind, stack, value.stack if value else None)
    policy = OldPolicy(inputs.space, space, build, network.lines, [*notes, SCALING_NOTE], blueprint)
    return dataclasses.replace(policy, is_size_assumed=inputs.is_assumed)


def _declared_shape(model: Part, name: str) -> list[Any]:
    if (shape := model.layers[name].options.get("batch_input_shape")) is not None:
        return list(shape[1:])
    first = next(model.leaves())  # of a Sequential that was given no input shape
    return [None] * {"Dense": 0, "Conv2D": 2}.get(first.kind, 1) + [first.weights[0].shape[-2]]


def _filled(declared: list[Any], wanted: Space | None) -> tuple[int, ...]:
    """An input's shape, where the length of a window or the size of an image may be left open."""
    given = shape_of(wanted) if isinstance(wanted, spaces.Box) else ()
    if len(given) != len(declared):
        given = (1 if declared.count(None) == 1 else 84,) * len(declared)
    return tuple(int(other if size is None else size) for size, other in zip(declared, given, strict=True))


def _last_step(tensor: tf.Tensor) -> tf.Tensor:
    with tensor.graph.as_default():
        return tensor[:, -1] if tensor.shape.rank == 3 and tensor.shape[1] > 1 else tensor


def _logits(probs: tf.Tensor) -> tf.Tensor:
    return probs.op.inputs[0] if probs.op.type == "Softmax" else tf.log(probs + 1e-30)


def _head(model: Part, output: Output, hints: Hints) -> _Head:
    (tensor,), network = _Inputs(model, [output], hints).trial()
    is_windowed = any(
        model.layers[name].kind in (*CELLS, "TimeDistributed") for name, *_ in needed_calls(model, [output])
    )
    if sum(size > 1 for size in tensor.shape.as_list()[1 + (is_windowed and tensor.shape.rank == 3) :]) > 1:
        raise NeedsCode(f"its output {output.layer} has the shape {tensor.shape[1:]}, which is not one row of actions")
    parts = list(tensor.op.inputs)[:-1] if tensor.op.type == "ConcatV2" else [tensor]
    kinds = {_kind(part) for part in parts}
    if kinds != {"probs"}:
        parts = [tensor]
    kind = kinds.pop() if len(kinds) == 1 else "real" if kinds & {"real", "unit"} else "linear"
    if kind == "linear":
        kind = "std" if _STD_NAME.search(output.layer) else "real" if _MEAN_NAME.search(output.layer) else kind
    sizes = tuple(_last_step(part).shape[1:].num_elements() for part in parts)
    return _Head(output, kind, sizes, network.stacks.get(tensor.ref()))


def _kind(tensor: tf.Tensor) -> str:
    """By the last activation, which reshaping or a constant factor or offset may follow."""
    is_scaled = False
    while tensor.op.type in ("Identity", "Reshape", "Squeeze", "Mul", "RealDiv", "AddV2", "Sub"):
        operands = [operand for operand in tensor.op.inputs if operand.op.type != "Const"]
        if len(operands) != 1:
            break
        tensor, is_scaled = operands[0], is_scaled or tensor.op.type in ("Mul", "RealDiv", "AddV2", "Sub")
    kind = _KINDS.get(tensor.op.type, "linear")
    return "real" if kind == "unit" and is_scaled else kind


def _choose(model: Part, hints: Hints) -> tuple[list[_Head], _Head | None]:
    """The heads that make up the action, and the state value."""
    if hints.output is not None:
        return [_head(model, output, hints) for output in _named(model, hints.output)], None
    if len(model.outputs) > _MOST_OUTPUTS:
        raise NeedsHint(f"its model has more than {_MOST_OUTPUTS} outputs. Name the policy's with --output")
    heads, failures = [], []
    for output in model.outputs:
        if not (model.layers[output.layer].kind in CELLS and output.place):  # which is a state
            try:
                heads.append(_head(model, output, hints))
            except NeedsCode as error:
                failures.append(error)
    values = [head for head in heads if head.kind == "linear" and head.sizes == (1,)]
    candidates = [head for head in heads if head.kind != "std" and head not in values]
    certain = [head for head in candidates if head.kind in ("probs", "real")]
    if failures and not certain:
        raise failures[0]
    if not candidates:
        candidates, values = values or heads, []
    value = values[0] if len(values) == 1 and certain else None
    if (
        value is not None
        and _Inputs(model, [value.output], hints).shapes != _Inputs(model, [certain[0].output], hints).shapes
    ):
        value = None  # a critic, which also takes the action
    if hints.action_space is not None:
        size = spaces.flatdim(hints.action_space)
        if sum(sum(head.sizes) for head in candidates) == size:
            return candidates, value
        candidates = [head for head in candidates if sum(head.sizes) == size] or candidates
    if all(head.kind == "probs" for head in candidates) and hints.action_space is None:
        return candidates, value
    candidates = [head for head in candidates if head.kind == "probs"] or candidates
    if len(candidates) > 1:
        names = [_name(model, head.output) for head in candidates]
        message = (
            f"several outputs could be the policy: {abridged(names)}. Name one with --output, or several with commas"
        )
        raise NeedsHint(message, "--output", names[0])
    return candidates, value


def _name(model: Part, output: Output) -> str:
    same = [other for other in model.outputs if other.layer == output.layer]
    return output.layer if len(same) == 1 else f"{output.layer}:{same.index(output)}"


def _named(model: Part, names: str) -> list[Output]:
    known = {name: Output(name) for name in model.layers} | {_name(model, output): output for output in model.outputs}
    for name in names.split(","):
        if name.strip() not in known:
            raise Error(f"The model has no layer {name} for --output.{nearest(name, known)}")
    return [known[name.strip()] for name in names.split(",")]


def _reading(heads: list[_Head], hints: Hints, notes: list[str]) -> tuple[str, Space]:
    """How the outputs become an action: as ``real``, ``probs``, ``chance`` or ``linear`` scores."""
    sizes, kinds = [size for head in heads for size in head.sizes], {head.kind for head in heads}
    width, wanted, is_real = sum(sizes), hints.action_space, hints.is_continuous
    if is_real is None:
        if kinds == {"unit"} or (width == 1 and kinds == {"linear"}):
            message = "its output could be a real-valued action, or could rate choices. Say which with --actions"
            if width == 1 and kinds == {"linear"}:
                message = "its single output could be a value. If it is an action, give --actions continuous"
            raise NeedsHint(message, "--actions", "continuous")
        is_real = bool(kinds & {"real", "unit"})
        if kinds != {"probs"} or len(sizes) > 1:
            reading = "a real-valued action" if is_real else "scores, and the largest of each head as the action"
            notes.append(f"taking the output as {reading}. --actions or --env decides otherwise.")
    if is_real and (kinds != {"probs"} or hints.actions == "continuous"):  # such as the shares of a portfolio
        notes.append("any scaling of actions outside the model is not recorded, and none is applied.")
        return "real", real_numbers(width)
    if kinds == {"unit"} and isinstance(wanted, spaces.MultiBinary):
        return "chance", spaces.MultiBinary(width)
    if width == 1:
        if kinds != {"unit"}:
            raise Error("its network has a single output, which can be played only as a real-valued action")
        notes.append("its output is assumed to be the probability of action 1, and not of action 0.")
        return "chance", spaces.Discrete(2)
    space = choice_space(sizes)
    if isinstance(wanted, spaces.MultiDiscrete) and len(sizes) == 1 and spaces.flatdim(wanted) == width:
        space = wanted
    return "probs" if kinds == {"probs"} else "linear", wanted if wanted is not None and fits(space, wanted) else space


def _blueprint(kind: str, stack: Stack, value: Stack | None) -> Blueprint | None:
    places = [place for place, layer in enumerate(stack) if isinstance(layer, Cell)]
    if len(places) > 1 or kind == "chance" or not stack or not isinstance(last := stack[-1], Layer):
        return None
    layers: list[Any] = [*stack[:-1], dataclasses.replace(last, activation=None) if kind == "probs" else last]
    kinds: dict[str, Any] = {"probs": "stochastic", "linear": "q", "real": "plain"}
    if not places:
        return Blueprint(kinds[kind], layers)
    (place,) = places
    is_shared = (
        value is not None and len(value) > place + 1 and np.array_equal(value[place].kernel, stack[place].kernel)
    )
    tower: Any = list(value[place + 1 :]) if value is not None and is_shared else None
    return Blueprint(kinds[kind], layers[place + 1 :], layers[:place], tower, cell=layers[place])
