"""From a blueprint to a policy."""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import distributions, nn
from tf1rl.envs.spaces import Space, shape_of, summary
from tf1rl.errors import Error
from tf1rl.nn.encoders import ACTIVATIONS
from tf1rl.nn.normalization import layer_normalized
from tf1rl.readers.blueprint import Blueprint, Layer
from tf1rl.readers.contents import Heads, Hints, OldPolicy

_ATARI_SIDE = 84


def policy_of(blueprint: Blueprint, observation_space: Space, action_space: Space, notes: list[str]) -> OldPolicy:
    if spaces.flatdim(action_space) != blueprint.policy[-1].width:
        raise Error(f"its policy has {blueprint.policy[-1].width} outputs, which do not fit {summary(action_space)}")
    towers = {"trunk": blueprint.trunk, "policy": blueprint.policy, "value": blueprint.value, **blueprint.critics}
    lines = [f"{name}: {layer}" for name, layers in towers.items() for layer in layers or ()]
    if blueprint.statistics is not None:
        lines.insert(0, "input: standardised by saved statistics")
    return OldPolicy(
        observation_space, action_space, lambda x: _heads(blueprint, action_space, x), lines, notes, blueprint
    )


def spaces_for(blueprint: Blueprint, hints: Hints) -> tuple[Space, Space]:
    """For a file that records no spaces: the environment's where they fit the layers, and else the plainest that do."""
    first, outputs = [*blueprint.trunk, *blueprint.policy][0], blueprint.policy[-1].width
    observed, acted = hints.observation_space, hints.action_space
    if first.is_convolution:
        channels = first.kernel.shape[2]
        if not (isinstance(observed, spaces.Box) and shape_of(observed)[2:] == (channels,)):
            observed = spaces.Box(0, 255, (_ATARI_SIDE, _ATARI_SIDE, channels), np.uint8)
    elif observed is None or observed.shape is None or spaces.flatdim(observed) != len(first.kernel):
        observed = spaces.Box(-np.inf, np.inf, (len(first.kernel),))
    is_real = blueprint.kind == "plain" or blueprint.log_std is not None
    choices = spaces.Discrete if blueprint.kind == "q" else spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    if acted is None or not isinstance(acted, spaces.Box if is_real else choices) or spaces.flatdim(acted) != outputs:
        acted = spaces.Box(-np.inf, np.inf, (outputs,)) if is_real else spaces.Discrete(outputs)
    return observed, acted


def _heads(blueprint: Blueprint, action_space: Space, x: tf.Tensor) -> Heads:
    outputs = {}
    if blueprint.divisor != 1:
        x /= tf.constant(blueprint.divisor, tf.float32, name="input/divisor")
    if (statistics := blueprint.statistics) is not None:  # in float64, as the libraries did
        mean = tf.constant(statistics.mean, tf.float64, name="input/mean")
        std = tf.constant(np.sqrt(statistics.variance + statistics.epsilon), tf.float64, name="input/std")
        x = tf.cast((tf.cast(x, tf.float64) - mean) / std, tf.float32)
    if blueprint.clip is not None:
        x = tf.clip_by_value(x, *blueprint.clip, name="input/clip")
    if statistics is not None:
        outputs["obs_normalized"] = x

    features = _apply_layers(x, blueprint.trunk, "trunk")
    hidden = _apply_layers(features, blueprint.policy[:-1], "policy")
    output = _apply_layers(hidden, blueprint.policy[-1:], "policy_output")
    value = None if blueprint.value is None else _apply_layers(features, blueprint.value, "value")
    if blueprint.kind == "q":
        q_values = output if value is None else value + (output - tf.reduce_mean(output, axis=1, keepdims=True))
        return Heads(tf.argmax(q_values, axis=1), None, {**outputs, "q_values": q_values})
    if value is not None:
        outputs["values"] = value[:, 0]
    if blueprint.kind == "plain":
        return Heads(output, None, {**outputs, "mean": output})

    log_std = blueprint.log_std
    if isinstance(log_std, Layer):
        log_std = tf.clip_by_value(_apply_layers(hidden, [log_std], "log_std"), -20, 2)  # SAC's bounds
    elif log_std is not None:
        log_std = tf.constant(log_std, tf.float32, name="log_std") + tf.zeros_like(output)
    if log_std is not None:
        outputs |= {"mean": output, "log_std": log_std}
    if blueprint.kind == "stochastic":
        policy = distributions.for_actions(action_space, output, log_std)
        return Heads(
            policy.mode(), policy.fed_sample(), outputs if log_std is not None else {**outputs, "logits": output}
        )

    outputs["actions_unit"] = unit = tf.tanh(output)
    for name, critic in blueprint.critics.items():
        before = _apply_layers(features, critic[: blueprint.action_layer], name)
        joined = tf.concat([nn.flatten(before), unit], 1)
        outputs[name] = _apply_layers(joined, critic[blueprint.action_layer :], name)[:, 0]
    sample = None if log_std is None else tf.tanh(distributions.Normal(output, logstd=log_std).fed_sample())
    return Heads(_scaled(unit, action_space), None if sample is None else _scaled(sample, action_space), outputs)


def _scaled(unit: tf.Tensor, space: Space) -> tf.Tensor:
    assert isinstance(space, spaces.Box)
    low, high = (bound.ravel().astype(np.float32) for bound in (space.low, space.high))
    return (
        tf.constant((high + low) / 2, name="output/center") + tf.constant((high - low) / 2, name="output/scale") * unit
    )


def _apply_layers(x: tf.Tensor, layers: Sequence[Layer], name: str) -> tf.Tensor:
    for layer in layers:
        with tf.name_scope(name):
            kernel = tf.constant(layer.kernel, name="kernel")
            if layer.is_convolution:
                x = tf.nn.conv2d(x, kernel, layer.stride, layer.padding)
            else:
                if (size := math.prod(x.shape.as_list()[1:])) != len(layer.kernel):
                    raise Error(f"its layers do not fit together: {size} values reach '{layer}'")
                x = tf.matmul(nn.flatten(x), kernel)
            x += tf.constant(layer.bias, name="bias")
            if layer.norm is not None:
                x = layer_normalized(
                    x, tf.constant(layer.norm[0], name="beta"), tf.constant(layer.norm[1], name="gamma")
                )
            x = x if layer.activation is None else ACTIVATIONS[layer.activation](x)
    return x
