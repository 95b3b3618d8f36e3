"""From a blueprint to a policy, and the pieces of graphs that every reader builds with."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import distributions, nn
from tf1rl.envs.spaces import Space, shape_of, summary
from tf1rl.errors import Error
from tf1rl.nn.normalization import layer_normalized
from tf1rl.nn.recurrent import lstm_input, lstm_step
from tf1rl.readers.blueprint import Blueprint, Cell, Layer
from tf1rl.readers.contents import LARGEST_FILE, Heads, Hints, NeedsHint, OldPolicy
from tf1rl.readers.layering import ACTIVATIONS
from tf1rl.readers.memory import Memory

USUAL_IMAGE_SIDES = 84, 80, 64, 96, 128, 42, 40, 32
LARGEST_INPUT = 50_000_000
"""In numbers, for one run of a network."""


def policy_of(blueprint: Blueprint, observation_space: Space, action_space: Space, notes: list[str]) -> OldPolicy:
    if spaces.flatdim(action_space) != (outputs := _output_count(blueprint)):
        raise Error(f"its policy has {outputs} outputs, which do not fit {summary(action_space)}")
    towers: dict[str, Any] = {"trunk": blueprint.trunk, "memory": filter(None, [blueprint.cell])}
    towers |= {"policy": blueprint.policy, "value": blueprint.value, **blueprint.critics}
    lines = [f"{name}: {layer}" for name, layers in towers.items() for layer in layers or ()]
    if blueprint.statistics is not None:
        lines.insert(0, "input: standardised by saved statistics")

    def build(x: Any, memory: Memory) -> Heads:
        return _heads(blueprint, action_space, x, memory)

    return OldPolicy(observation_space, action_space, build, lines, notes, blueprint)


def policy_without_spaces(blueprint: Blueprint, hints: Hints, notes: list[str]) -> OldPolicy:
    """For a file that records no spaces: the environment's where they fit the layers, and else the plainest that do."""
    first, outputs = blueprint.path[0], _output_count(blueprint)
    observed, acted, is_assumed = hints.observation_space, hints.action_space, False
    if first.kernel.ndim == 4:
        channels = first.kernel.shape[2]
        if not (isinstance(observed, spaces.Box) and shape_of(observed)[2:] == (channels,)):
            sides = shape_of(observed)[:2] if isinstance(observed, spaces.Box) and len(observed.shape) > 1 else None
            is_assumed = sides is None or not _takes_images(blueprint, sides)
            shape = (*(_usual_sides(blueprint) if sides is None or is_assumed else sides), channels)
            observed = spaces.Box(0, 255, shape, np.uint8) if is_assumed else spaces.Box(-np.inf, np.inf, shape)
            notes += [f"the file does not record the size of its images; {shape} fits, and is assumed."] * is_assumed
    elif observed is None or spaces.flatdim(observed) != len(first.kernel):
        observed = real_numbers(len(first.kernel))
    is_real = blueprint.kind in ("plain", "squashed") or blueprint.log_std is not None
    choices = spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    wanted = spaces.Box if is_real else choices if blueprint.kind == "stochastic" else spaces.Discrete
    if acted is None or not isinstance(acted, wanted) or spaces.flatdim(acted) != outputs:
        acted = real_numbers(outputs) if is_real else spaces.Discrete(outputs)
    policy = policy_of(blueprint, observed, acted, notes)
    policy.is_size_assumed = is_assumed
    return policy


def real_numbers(*shape: int) -> spaces.Box:
    """A Box with no bounds."""
    if math.prod(shape) > LARGEST_INPUT:
        raise Error(f"its input or its action has more than {LARGEST_INPUT:,} numbers, the limit")
    return spaces.Box(-np.inf, np.inf, shape, np.float32)


def choice_space(counts: Sequence[int]) -> Space:
    return spaces.Discrete(counts[0]) if len(counts) == 1 else spaces.MultiDiscrete(list(counts))


def chosen(logits: tf.Tensor, space: Space, outputs: dict[str, tf.Tensor]) -> Heads:
    """The heads of a policy that gives the logits of one or several choices."""
    policy = distributions.for_actions(space, logits)
    return Heads(policy.mode(), policy.fed_sample(), {**outputs, "logits": logits})


def scaled(unit: tf.Tensor, bounds: tuple[np.ndarray, np.ndarray] | None) -> tf.Tensor:
    """An action in [-1, 1], brought to the bounds."""
    if bounds is None:
        return unit
    low, high = (np.ravel(bound).astype(np.float32) for bound in bounds)
    center = tf.constant((high + low) / 2, name="output/center")
    return center + tf.constant((high - low) / 2, name="output/scale") * unit


def require_bounded_tensors() -> None:
    """Refuse the default graph if one observation would make it compute too much."""
    shapes = [tensor.shape for op in tf.get_default_graph().get_operations() for tensor in op.outputs]
    if any(math.prod(size or 1 for size in shape.as_list()) * 4 > LARGEST_FILE for shape in shapes if shape.rank):
        raise Error("The policy computes a tensor of more than 2 GB, the limit.")


def apply_layers(x: tf.Tensor, layers: Sequence[Layer], name: str) -> tf.Tensor:
    for layer in layers:
        with tf.name_scope(name):
            kernel = tf.constant(layer.kernel, name="kernel")
            if layer.is_convolution:
                x = tf.nn.conv2d(x, kernel, layer.stride, layer.padding)
            else:
                x = tf.matmul(_rows_for(layer, x), kernel)
            x += tf.constant(layer.bias, name="bias")
            if layer.activation is not None and layer.is_norm_last:
                x = ACTIVATIONS[layer.activation](x)
            if layer.norm is not None:
                beta, gamma = layer.norm
                x = layer_normalized(x, tf.constant(beta, name="beta"), tf.constant(gamma, name="gamma"))
            if layer.activation is not None and not layer.is_norm_last:
                x = ACTIVATIONS[layer.activation](x)
    return x


def apply_cell(x: tf.Tensor, cell: Cell, memory: Memory) -> tf.Tensor:
    """One step, from the state that the last one left."""
    parts = [memory.take(cell.width) for _ in range(2 if cell.kind == "lstm" else 1)]
    starts = cell.start or [np.float32(0)] * len(parts)
    (state,) = run_cell([_rows_for(cell, x)], cell, [part + start for part, start in zip(parts, starts, strict=True)])
    for part, value, start in zip(parts, state, starts, strict=True):
        memory.keep(part, value - start)
    return state[0]


def run_cell(steps: Sequence[tf.Tensor], cell: Cell, state: Sequence[tf.Tensor]) -> list[Sequence[tf.Tensor]]:
    """The state after each step. Its first part is the output."""
    gate, act = ACTIVATIONS[cell.gate], ACTIVATIONS[cell.activation]
    states: list[Sequence[tf.Tensor]] = []
    with tf.name_scope(cell.kind):
        kernel, recurrent, bias = (
            tf.constant(getattr(cell, name), tf.float32, name=name) for name in ("kernel", "recurrent_kernel", "bias")
        )
        norms = [tf.constant(array, tf.float32, name="norm") for array in cell.norms]
        for x in steps:
            h = state[0]
            if cell.kind == "lstm":
                state = lstm_step(lstm_input(x, kernel, bias, norms), (h, state[1]), recurrent, norms, gate, act)
            elif cell.kind == "rnn":
                state = [act(x @ kernel + h @ recurrent + bias)]
            else:
                resets_after = cell.bias.ndim == 2
                new = tf.split(x @ kernel + (bias[0] if resets_after else bias), 3, axis=1)
                old = tf.split(h @ recurrent + (bias[1] if resets_after else 0), 3, axis=1)
                update, reset = gate(new[0] + old[0]), gate(new[1] + old[1])
                recalled = reset * old[2] if resets_after else (reset * h) @ recurrent[:, 2 * cell.width :]
                state = [update * h + (1 - update) * act(new[2] + recalled)]
            states.append(state)
    return states


def _output_count(blueprint: Blueprint) -> int:
    return blueprint.policy[-1].width // (1 if blueprint.support is None else len(blueprint.support))


def _rows_for(layer: Layer | Cell, x: tf.Tensor) -> tf.Tensor:
    if (size := math.prod(x.shape.as_list()[1:])) != len(layer.kernel):
        raise Error(f"its layers do not fit together: {size} values reach '{layer}'")
    return nn.flatten(x)


def _takes_images(blueprint: Blueprint, sides: Sequence[int]) -> bool:
    channels = 0
    for layer in blueprint.path:
        if not (isinstance(layer, Layer) and layer.is_convolution):
            return math.prod(sides) * channels == len(layer.kernel)
        margins = [size - 1 if layer.padding == "VALID" else 0 for size in layer.kernel.shape[:2]]
        sides = [max(0, -((margin - side) // layer.stride)) for side, margin in zip(sides, margins, strict=True)]
        channels = layer.width
    return math.prod(sides) == 1


def _usual_sides(blueprint: Blueprint) -> tuple[int, int]:
    for side in itertools.chain(USUAL_IMAGE_SIDES, range(1, 1000)):
        if _takes_images(blueprint, (side, side)):
            return side, side
    raise NeedsHint("it does not record the size of its images, and no square fits. Give it with --obs-shape H,W,C")


def _heads(blueprint: Blueprint, action_space: Space, observation: Any, memory: Memory) -> Heads:
    x = _prepared(blueprint, observation)
    outputs = {} if blueprint.statistics is None else {"obs_normalized": x}
    features = apply_layers(x, blueprint.trunk, "trunk")
    if blueprint.sees_last_action:
        last = memory.last_action((spaces.flatdim(action_space),), isinstance(action_space, spaces.Discrete))
        features = tf.concat([nn.flatten(features), _unscaled(last, blueprint, memory)], axis=1)
    if blueprint.cell is not None:
        features = apply_cell(features, blueprint.cell, memory)
    hidden = apply_layers(features, blueprint.policy[:-1], "policy")
    output = nn.flatten(apply_layers(hidden, blueprint.policy[-1:], "policy_output"))
    value = None if blueprint.value is None else nn.flatten(apply_layers(features, blueprint.value, "value"))
    if blueprint.kind in ("q", "categorical"):
        q_values = _q_values(output, value, blueprint.support)
        return Heads(tf.argmax(q_values, axis=1), None, {**outputs, "q_values": q_values})
    if value is not None:
        outputs["values"] = value[:, 0]
    if blueprint.kind == "stochastic" and blueprint.log_std is None:
        return chosen(output, action_space, outputs)

    sample = None
    if (log_std := blueprint.log_std) is not None:
        if isinstance(log_std, np.ndarray):
            log_std = tf.constant(log_std, tf.float32, name="log_std") + tf.zeros_like(output)
        else:
            source, layers = (hidden, [log_std]) if isinstance(log_std, Layer) else (features, log_std)
            log_std = nn.flatten(apply_layers(source, layers, "log_std"))
        outputs["log_std"] = log_std = blueprint.finish_log_std(log_std)
        sample = distributions.Normal(output, logstd=log_std).fed_sample()
    if blueprint.kind != "squashed" or sample is not None:
        outputs["mean"] = output
    if blueprint.kind == "squashed":
        outputs["actions_unit"] = output = tf.tanh(output)
        sample = None if sample is None else tf.tanh(sample)
    for name, critic in blueprint.critics.items():
        before = apply_layers(features, critic[: blueprint.action_layer], name)
        joined = tf.concat([nn.flatten(before), output], 1)
        outputs[name] = apply_layers(joined, critic[blueprint.action_layer :], name)[:, 0]
    bounds = blueprint.action_bounds
    return Heads(scaled(output, bounds), None if sample is None else scaled(sample, bounds), outputs)


def _unscaled(last_action: tf.Tensor, blueprint: Blueprint, memory: Memory) -> tf.Tensor:
    """The last action as the network gave it, which is zero as an episode starts."""
    if blueprint.action_bounds is None:
        return last_action
    low, high = (np.ravel(bound).astype(np.float32) for bound in blueprint.action_bounds)
    has_acted = memory.take(1)
    memory.keep(has_acted, tf.ones_like(has_acted))
    return has_acted * (2 * (last_action - low) / (high - low) - 1)


def _prepared(blueprint: Blueprint, x: Any) -> tf.Tensor:
    if tf.nest.is_nested(x):
        x = tf.concat([nn.flatten(part) for part in tf.nest.flatten(x)], axis=1)
    if np.any(blueprint.origin):
        x -= tf.constant(blueprint.origin, tf.float32, name="input/origin")
    if np.any(blueprint.divisor != 1):
        x /= tf.constant(blueprint.divisor, tf.float32, name="input/divisor")
    if (statistics := blueprint.statistics) is not None:  # in float64, as the libraries did
        shape = x.shape.as_list()[1:] if statistics.mean.size > 1 else []
        mean = tf.constant(statistics.mean.reshape(shape), tf.float64, name="input/mean")
        std = tf.constant(
            np.sqrt(statistics.variance + statistics.epsilon).reshape(shape), tf.float64, name="input/std"
        )
        x = tf.cast((tf.cast(x, tf.float64) - mean) / std, tf.float32)
    return x if blueprint.clip is None else tf.clip_by_value(x, *blueprint.clip, name="input/clip")


def _q_values(output: tf.Tensor, value: tf.Tensor | None, support: np.ndarray | None) -> tf.Tensor:
    if support is not None:
        output = tf.reshape(output, [-1, output.shape[1] // len(support), len(support)])
        value = None if value is None else value[:, None]
    if value is not None:
        output = value + (output - tf.reduce_mean(output, axis=1, keepdims=True))
    return output if support is None else tf.reduce_sum(tf.nn.softmax(output) * support.astype(np.float32), axis=2)
