"""Tensorforce 0.6: a checkpoint or an ``.npz`` of weights, and beside it the JSON file that describes the agent."""

import contextlib
import functools
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl import distributions, nn
from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import Space
from tf1rl.errors import Error
from tf1rl.readers import layering
from tf1rl.readers.blueprint import Cell
from tf1rl.readers.building import apply_cell, choice_space, chosen, real_numbers, scaled
from tf1rl.readers.contents import Contents, Heads, Hints, NeedsCode, OldPolicy, read_json
from tf1rl.readers.graphs.nodes import MOST_LAYERS
from tf1rl.readers.memory import Memory
from tf1rl.readers.objects import SavedObject

Spec = Mapping[str, Any]
Weights = Callable[[str], Any]
"""From a path within a layer to its array, or to None."""

_SINGLE = "SINGLETON"  # the name of a lone state or action
_LOG_EPSILON = math.log(1e-6)
_ACTIVATION_NAMES = {None: "linear", "none": "linear", "leaky-relu": "leaky_relu"}
_USUAL_ACTIVATIONS = {
    "dense": "tanh",
    "embedding": "tanh",
    "lstm": "tanh",
    "gru": "tanh",
    "conv1d": "relu",
    "conv2d": "relu",
}
_REDUCTIONS = {"max": tf.reduce_max, "mean": tf.reduce_mean, "sum": tf.reduce_sum, "product": tf.reduce_prod}
_JOINS: dict[str, Callable[..., tf.Tensor]] = {
    "concat": lambda first, second, axis: tf.concat([first, second], axis),
    "sum": lambda first, second, axis: first + second,
    "product": lambda first, second, axis: first * second,
}
_NUMPY_NAMES = {"moving_mean": "mean", "moving_variance": "variance"}


def from_variables(path: Path, variables: Arrays) -> Contents | None:
    """``path`` is a checkpoint's prefix, or the ``.npz`` file."""
    root = SavedObject.root_of(variables)
    agent = root and next((child for child in root.children.values() if child.find("policy/network")), None)
    if agent is None and not any(
        re.match(r"policy/(network|\w*action\w*)/", name) for name in variables if path.suffix == ".npz"
    ):
        return None
    described = path.with_name(re.sub(r"(-\d+)*(\.npz)?$", "", path.name, count=1) + ".json")
    algorithm = None
    with contextlib.suppress(Error, TypeError, KeyError):  # finding the policy says what is wrong with it
        algorithm = str(read_json(described)["agent"])
    return Contents(
        "Tensorforce checkpoint", variables, functools.partial(_find_policy, described, agent, variables), algorithm
    )


def _find_policy(described: Path, agent: SavedObject | None, variables: Arrays, hints: Hints) -> OldPolicy:
    hints.allow()
    if not described.is_file():
        raise Error(f"it holds a Tensorforce agent, but {described.name}, which describes it, is not beside it")
    if "agent" not in (spec := read_json(described)):
        raise NeedsCode(f"its Tensorforce agent has parts that {described.name} could not describe")
    reader = _Agent(spec, agent, variables)
    boxes = {name: _observation_space(state) for name, state in reader.states.items()}
    observation_space = spaces.Dict(dict(boxes)) if len(boxes) > 1 else next(iter(boxes.values()))
    lines = [f"{layer['name']}: {layer['type']} {layer.get('size', '')}".strip() for layer in reader.layers]
    notes = [f"its actions are joined in the order {', '.join(reader.actions)}."] * (len(reader.actions) > 1)
    return OldPolicy(observation_space, reader.action_space, reader.build, lines, notes)


class _Agent:
    def __init__(self, spec: Spec, saved: SavedObject | None, variables: Arrays) -> None:
        self._spec, self._saved, self._variables = spec, saved, variables
        self.states, self.actions = _named(spec["states"]), _named(spec["actions"])
        network = spec.get("network", spec.get("policy", "auto"))
        if isinstance(network, dict) and network.get("distributions"):
            raise NeedsCode("its Tensorforce policy has distributions of its own choice")
        if isinstance(network, dict) and network.get("type") not in ("auto", "layered", "custom"):
            network = network.get("network", "auto")
        network = {"type": network} if isinstance(network, str) else network
        is_auto = isinstance(network, dict) and network.get("type") == "auto"
        if isinstance(network, dict) and not is_auto and "layers" not in network:
            raise NeedsCode(f"its Tensorforce network is {str(network.get('type'))[:100]}")
        listed = (
            _automatic(network, self.states) if is_auto else network["layers"] if isinstance(network, dict) else network
        )
        self.layers = _with_names(listed)
        self._bounds: dict[Any, Spec] = {}
        """The ``min_value`` and ``max_value`` of each tensor that has them, which a linear normalisation goes by."""
        self.action_space = _action_space(list(self.actions.values()))

    def build(self, observation: Any, memory: Memory) -> Heads:
        given = observation if isinstance(observation, dict) else dict.fromkeys(self.states, observation)
        tensors = {name: self._preprocessed(name, given[name], memory) for name in self.states}
        x = next(iter(tensors.values()))
        tensors.setdefault("state", x)
        for place, layer in enumerate(self.layers):
            weights = self._weights(f"policy/network/layers/{place}", f"policy/network/{layer['name']}")
            # A recurrent layer's first state is drawn at random as an agent is made, and only this file keeps it.
            start = ((self._spec.get("initial_internals") or {}).get("policy") or {}).get(layer["name"], {})
            x = self._apply(layer | start, x, weights, tensors, memory)
        if x.shape.rank != 2:
            raise NeedsCode("its Tensorforce network gives more than one row of features")
        if isinstance(self.action_space, spaces.Box):
            means, samples = zip(*(self._real_action(name, x) for name in self.actions), strict=True)
            mean = tf.concat(means, axis=1)
            return Heads(mean, tf.concat(samples, axis=1), {"mean": mean})
        scores = tf.concat([self._scores(name, x) for name in self.actions], axis=1)
        heads = chosen(scores, self.action_space, {})
        return Heads(heads.action, None, {"q_values": scores}) if "dqn" in self._spec["agent"] else heads

    def _weights(self, in_checkpoint: str, in_numpy: str) -> Weights:
        def find(path: str) -> np.ndarray | None:
            if self._saved is not None:
                return self._saved.array(f"{in_checkpoint}/{path}")
            return self._variables.get(f"{in_numpy}/{_NUMPY_NAMES.get(path, path)}".replace(f"{_SINGLE}_", ""))

        return find

    def _preprocessed(self, name: str, x: tf.Tensor, memory: Memory) -> tf.Tensor:
        state, steps = self.states[name], self._spec.get("state_preprocessing", "linear_normalization")
        if state["type"] == "int" and not _shape(state):
            x = tf.argmax(x, axis=1)  # which arrives as a one-hot vector
        x = tf.reshape(x, [-1, *_shape(state)])
        if isinstance(steps, dict) and steps.keys() <= self.states.keys():
            steps = steps.get(name)
        if steps in (None, "linear_normalization"):
            # Early versions normalise even where None was given.
            is_on = steps is not None or "tracking" not in self._spec
            if steps is None and self._saved is not None:
                is_on = self._saved.find(f"state_preprocessing/{name}") is not None
            is_bounded = state["type"] == "float" and None not in (state.get("min_value"), state.get("max_value"))
            steps = ["linear_normalization"] if is_on and is_bounded else []
        self._bounds[x.ref()] = {key: state.get(key) for key in ("min_value", "max_value")}
        for place, layer in enumerate(_with_names(steps)):
            scope = "state_preprocessing" if name == _SINGLE else f"{name}_preprocessing"
            weights = self._weights(f"state_preprocessing/{name}/layers/{place}", f"{scope}/{layer['name']}")
            x = self._apply(layer, x, weights, {}, memory)
        return x

    def _apply(
        self, layer: Spec, x: tf.Tensor, weights: Weights, tensors: dict[str, tf.Tensor], memory: Memory
    ) -> tf.Tensor:
        layer = {**self._bounds.get(x.ref(), {}), **layer}
        y = _apply(layer, x, weights, tensors, memory)
        if layer["type"] == "clipping":
            self._bounds[y.ref()] = {"min_value": layer.get("lower"), "max_value": layer.get("upper")}
        elif layer["type"] == "linear_normalization":
            low, high = layer["min_value"], layer["max_value"]
            is_open = np.isinf(low) | np.isinf(high)
            self._bounds[y.ref()] = {"min_value": np.where(is_open, low, -2), "max_value": np.where(is_open, high, 2)}
        return y

    def _head(self, action: str, part: str, x: tf.Tensor) -> tf.Tensor | None:
        owner = "action" if action == _SINGLE else action
        weights = self._weights(f"policy/distributions/{action}/{part}", f"policy/{owner}_distribution/{part}")
        return None if weights("linear/weights") is None else x @ weights("linear/weights") + weights("linear/bias")

    def _scores(self, action: str, x: tf.Tensor) -> tf.Tensor:
        weights = self._weights(f"policy/a_values/{action}", f"policy/{action}_action_value")
        if weights("linear/weights") is not None:
            scores = x @ weights("linear/weights") + weights("linear/bias")
            return scores[:, ::2] - scores[:, 1::2] if self.actions[action]["type"] == "bool" else scores
        if (
            scores := self._head(action, "logit" if self.actions[action]["type"] == "bool" else "action_values", x)
        ) is None:
            raise NeedsCode("its Tensorforce policy has a head that tf1rl does not know")
        return scores

    def _real_action(self, action: str, x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The deterministic action and a sample. A beta distribution is not sampled."""
        low, high = _bounds(self.actions[action])
        is_bounded = self.actions[action].get("min_value") is not None
        heads = {part: self._head(action, part, x) for part in ("mean", "log_stddev", "stddev", "alpha", "beta")}
        if heads["alpha"] is not None:
            alpha, beta = (tf.exp(_bounded(heads[part])) + 1 for part in ("alpha", "beta"))
            mean = low + (high - low) * beta / (alpha + beta)
            return mean, mean
        mean = sample = heads["mean"]
        if heads["log_stddev"] is not None:
            log_std = _bounded(heads["log_stddev"] + math.log(0.1) * is_bounded)
            sample = distributions.Normal(mean, logstd=log_std).fed_sample()
        elif heads["stddev"] is not None:
            std = (tf.nn.softplus(_bounded(heads["stddev"])) + 0.2) / (math.log(2) + 0.2) * (0.25 if is_bounded else 1)
            sample = distributions.Normal(mean, logstd=tf.log(std)).fed_sample()
        return (
            (scaled(tf.tanh(mean), (low, high)), scaled(tf.tanh(sample), (low, high))) if is_bounded else (mean, sample)
        )


def _bounded(x: tf.Tensor) -> tf.Tensor:
    return tf.clip_by_value(x, _LOG_EPSILON, -_LOG_EPSILON)


def _named(spec: Spec) -> dict[str, Spec]:
    is_single = not all(isinstance(value, dict) for value in spec.values())
    return {name: {"type": "float", **part} for name, part in ({_SINGLE: spec} if is_single else spec).items()}


def _shape(spec: Spec) -> tuple[int, ...]:
    shape = spec.get("shape", ())
    return real_numbers(*([shape] if isinstance(shape, int) else shape)).shape


def _bounds(spec: Spec) -> tuple[np.ndarray, np.ndarray]:
    low, high = (
        np.broadcast_to(np.array(far if spec.get(key) is None else spec[key], np.float32), _shape(spec)).ravel()
        for key, far in (("min_value", -np.inf), ("max_value", np.inf))
    )
    return low, high


def _observation_space(state: Spec) -> Space:
    if state["type"] == "int" and not _shape(state):
        return spaces.Discrete(real_numbers(state["num_values"]).shape[0])
    return real_numbers(*_shape(state) or (1,))


def _action_space(actions: list[Spec]) -> Space:
    kinds, sizes = {action["type"] for action in actions}, [math.prod(_shape(action)) for action in actions]
    if kinds == {"float"}:
        low, high = (np.concatenate(side) for side in zip(*map(_bounds, actions), strict=True))
        return spaces.Box(low, high)
    if kinds == {"bool"}:
        return spaces.MultiBinary(sum(sizes))
    if kinds != {"int"}:
        raise Error("its Tensorforce agent mixes kinds of actions, and a policy here has one kind")
    return choice_space(
        [action["num_values"] for action, size in zip(actions, sizes, strict=True) for _ in range(size)]
    )


def _with_names(layers: Any) -> list[dict[str, Any]]:
    """A flat list of layers, each with its own name or else one that counts its type."""

    def flat(entry: Any) -> Iterator[dict[str, Any]]:
        if isinstance(entry, list):
            for inner in entry:
                yield from flat(inner)
        else:
            yield {"type": entry} if isinstance(entry, str) else dict(entry)

    listed, counts = list(flat(layers)), Counter[str]()
    if len(listed) > MOST_LAYERS:
        raise Error(f"its network has more than {MOST_LAYERS:,} layers, the limit")
    for layer in listed:
        if "name" not in layer:
            layer["name"] = f"{layer['type']}{counts[layer['type']]}"
            counts[layer["type"]] += 1
    return listed


def _automatic(options: Spec, states: Mapping[str, Spec]) -> list[dict[str, Any]]:
    """The layers that the network ``auto`` stands for."""
    layers: list[dict[str, Any]] = []
    depth, final_depth = (
        min(options.get(key, usual) or 0, MOST_LAYERS + 1) for key, usual in (("depth", 2), ("final_depth", 1))
    )
    for name, state in states.items():
        prefix, is_embedded = "" if name == _SINGLE else f"{name}_", state["type"] != "float"
        rank = len(_shape(state)) + is_embedded
        kind = {2: "conv1d", 3: "conv2d"}.get(rank, "dense")
        own: list[dict[str, Any]] = [{"type": "retrieve", "tensors": [name]}] * bool(prefix)
        own += [{"type": "embedding"}] * is_embedded + [{"type": "flatten"}] * (rank == 0)
        own += [{"type": kind, "name": f"{kind}{place}"} for place in range(depth - is_embedded)]
        own += [{"type": "pooling", "reduction": "max"}] * (rank > 1)
        own += [{"type": "register", "tensor": f"{name}-embedding"}] * bool(prefix)
        layers += [layer | {"name": prefix + layer.get("name", layer["type"])} for layer in own]
    if len(states) > 1:
        layers.append({"type": "retrieve", "name": "retrieve", "tensors": [f"{name}-embedding" for name in states]})
        layers += [{"type": "dense", "name": f"dense{place}"} for place in range(final_depth)]
    has_memory = options.get("rnn") is not None and options["rnn"] is not False
    return layers + [{"type": "lstm", "name": "lstm"}] * has_memory


def _apply(layer: Spec, x: tf.Tensor, weights: Weights, tensors: dict[str, tf.Tensor], memory: Memory) -> tf.Tensor:
    kind = layer["cell"] if layer["type"] == "rnn" else layer["type"]
    if kind in ("register", "dropout"):
        tensors[layer.get("tensor", "")] = x
    elif kind == "retrieve" and layer.get("aggregation", "concat") in _JOINS:
        names = [layer["tensors"]] if isinstance(layer["tensors"], str) else layer["tensors"]
        parts, how = [tensors[name] for name in names], layer.get("aggregation", "concat")
        join = functools.partial(_JOINS[how], axis=layer.get("axis", 0) + 1)
        x = functools.reduce(join, parts)
    elif kind == "flatten" or (kind == "pooling" and layer["reduction"] == "concat"):
        x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    elif kind == "pooling":
        x = _REDUCTIONS[layer["reduction"]](x, list(range(1, x.shape.rank - 1)))
    elif kind == "pool2d":
        pool = tf.nn.max_pool2d if layer["reduction"] == "max" else tf.nn.avg_pool2d
        x = pool(x, layer.get("window", 2), layer.get("stride", 2), layer.get("padding", "same").upper())
    elif kind == "activation":
        x = _activated(x, layer["nonlinearity"])
    elif kind == "clipping":
        x = tf.clip_by_value(
            x, *(far if layer.get(key) is None else layer[key] for key, far in (("lower", -np.inf), ("upper", np.inf)))
        )
    elif kind == "linear_normalization":
        low, high = (np.array(layer[key], np.float32) for key in ("min_value", "max_value"))
        is_open = np.isinf(low) | np.isinf(high)
        low, high = np.where(is_open, np.float32(-2), low), np.where(is_open, np.float32(2), high)
        x = tf.where_v2(is_open, x, 4 * (x - low) / (tf.constant(high) - low) - 2)
    elif kind == "exponential_normalization":
        x -= weights("moving_mean")
        x = (
            x
            if layer.get("only_mean")
            else x / np.sqrt(np.maximum(weights("moving_variance"), layer.get("min_variance", 1e-4)))
        )
    elif kind in (*_USUAL_ACTIVATIONS, "linear") and layer.get("max_norm") is None and layer.get("size") != 0:
        scope = "linear/" * (kind == "linear")
        x = _product(kind, layer, x, lambda path: weights(scope + path), memory)
        if (bias := weights(scope + "bias")) is not None:
            x += bias
        # Lstm and Gru gained their default bias and their default tanh in the same release.
        is_bare = layer["type"] in ("lstm", "gru") and bias is None and "bias" not in layer
        x = _activated(x, layer.get("activation", None if is_bare else _USUAL_ACTIVATIONS.get(kind)))
    else:
        raise NeedsCode(f"its Tensorforce network has a layer {str(kind)[:100]}, which tf1rl does not rebuild")
    return x


def _product(kind: Any, layer: Spec, x: tf.Tensor, weights: Weights, memory: Memory) -> tf.Tensor:
    if kind in ("lstm", "gru"):
        arrays = [weights(f"cell/{name}") for name in ("kernel", "recurrent_kernel", "bias")]
        if any(array is None for array in arrays):
            raise Error("its Tensorforce agent is recurrent, and that format leaves out the weights of the cell")
        start = np.array(layer.get("state", ()), np.float32).reshape(-1, len(arrays[1]))
        return apply_cell(x, Cell(kind, arrays[0], arrays[1], arrays[2], start=tuple(start)), memory)
    if kind == "embedding":
        table = weights("weights")
        return tf.gather(weights("embeddings") if table is None else table, tf.cast(x, tf.int32))
    if kind in ("dense", "linear") and weights("weights").ndim == 2:
        return nn.flatten(x) @ tf.constant(weights("weights"))
    stride, padding, dilation = layer.get("stride", 1), layer.get("padding", "same"), layer.get("dilation", 1)
    return tf.nn.convolution(
        x,
        weights("weights"),
        padding.upper(),
        *(np.broadcast_to(value, x.shape.rank - 2).tolist() for value in (stride, dilation)),
    )


def _activated(x: tf.Tensor, name: str | None) -> tf.Tensor:
    return layering.ACTIVATIONS[layering.known_activation(_ACTIVATION_NAMES.get(name, str(name)))](x)
