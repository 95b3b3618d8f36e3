"""stable-baselines 2: a pickled pair ``(data, parameters)``, or a zip of the same."""

import base64
import dataclasses
import functools
import itertools
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import Space, shape_of
from tf1rl.errors import Error
from tf1rl.nn.encoders import ACTIVATIONS
from tf1rl.readers import layering
from tf1rl.readers.archives import read_npz
from tf1rl.readers.blueprint import Blueprint, Layer, Statistics
from tf1rl.readers.building import policy_of
from tf1rl.readers.contents import Contents, Heads, Hints, NeedsHint, OldPolicy
from tf1rl.readers.formats import sidecars
from tf1rl.readers.pickles import Record, as_array, unpickle

Data = Mapping[str, Any]

# The algorithm is not recorded, but each has a setting of its own.
_ALGORITHMS = {
    "prioritized_replay": "DQN",
    "actor_lr": "DDPG",
    "policy_delay": "TD3",
    "target_entropy": "SAC",
    "max_kl": "TRPO",
    "noptepochs": "PPO2",
    "optim_epochs": "PPO1",
    "kfac_clip": "ACKTR",
    "replay_ratio": "ACER",
    "alpha": "A2C",
}
_MOST_HIDDEN_LAYERS = 40


def from_pickle(path: Path, value: Any) -> Contents | None:
    if not (isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], dict) and "action_space" in value[0]):
        return None
    data, parameters = value
    if not isinstance(parameters, dict):
        parameters = {f"parameter_{place}": array for place, array in enumerate(parameters)}
    return _contents(path, "pickle", data, {name: as_array(array) for name, array in parameters.items()})


def from_zip(path: Path, members: Mapping[str, bytes]) -> Contents | None:
    if not {"data", "parameters", "parameter_list"} <= members.keys():
        return None
    data = {
        key: unpickle(base64.b64decode(value[":serialized:"])).value if _is_serialized(value) else value
        for key, value in json.loads(members["data"]).items()
    }
    arrays = read_npz(members["parameters"])
    return _contents(path, "zip", data, {name: arrays[name] for name in json.loads(members["parameter_list"])})


def _is_serialized(value: Any) -> bool:
    return isinstance(value, dict) and ":serialized:" in value


def _contents(path: Path, container: str, data: Data, arrays: Arrays) -> Contents:
    variables = {name.removesuffix(":0"): array for name, array in arrays.items()}
    algorithm = next((name for key, name in _ALGORITHMS.items() if key in data), None)
    if algorithm is None:  # some early files lack that setting, but an off-policy class names its algorithm
        family = getattr(data.get("policy"), "name", "").removeprefix("stable_baselines.").partition(".")[0]
        algorithm = {"deepq": "DQN", "ddpg": "DDPG", "td3": "TD3", "sac": "SAC"}.get(family)
    find_policy = functools.partial(_find_policy, path, algorithm, data, variables)
    return Contents(f"stable-baselines {container}", variables, find_policy, algorithm)


def _find_policy(path: Path, algorithm: str | None, data: Data, variables: Arrays, hints: Hints) -> OldPolicy:
    hints.refuse("input", "output")
    policy_class = getattr(data.get("policy"), "name", "")
    if any("lstm" in name.lower() for name in (policy_class, *variables)):
        raise Error("it holds a recurrent (LSTM) policy, which tf1rl cannot play")
    if algorithm is None:
        raise Error("its settings are those of no algorithm of stable-baselines")
    options = data.get("policy_kwargs") or {}
    if "cnn_extractor" in options:
        raise Error("its policy has a custom cnn_extractor, whose code is not in the file")
    observation_space, action_space = _space(data["observation_space"]), _space(data["action_space"])
    notes: list[str] = []
    is_actor_critic = algorithm not in ("DQN", "DDPG", "TD3", "SAC")
    activation = _activation(policy_class, options, "tanh" if is_actor_critic else "relu", hints, notes)

    weights = {name: array for name, array in variables.items() if array.dtype != np.float64}
    layers, rows = layering.in_sequence(weights.values())
    if algorithm == "DQN":
        blueprint = _q_network(layers[: len(layers) // (4 if data.get("param_noise") else 2)], activation)
    elif is_actor_critic:
        blueprint = _actor_critic(layers, spaces.flatdim(action_space), _depths(list(weights), options), activation)
        blueprint.log_std = rows[0] if isinstance(action_space, spaces.Box) else None
        blueprint.value = None if algorithm == "ACER" else blueprint.value  # which never trains that head
    else:
        blueprint = _squashed(algorithm, layers, observation_space, action_space, activation)
    if algorithm == "SAC":
        blueprint.settings = _temperature(data, variables)  # a pickled scalar comes back as a float64
    blueprint.gamma = float(data["gamma"]) if "gamma" in data else None

    if blueprint.trunk and blueprint.trunk[0].is_convolution:
        blueprint.divisor = _image_range(observation_space)
    else:
        sidecars.add_statistics(blueprint, path, hints.statistics, observation_space, notes, is_usual=is_actor_critic)
    if algorithm == "DDPG":
        _add_ddpg_statistics(blueprint, data, [array for name, array in variables.items() if name not in weights])
    policy = policy_of(blueprint, observation_space, action_space, notes)
    return _goal_conditioned(policy, data["her_obs_space"]) if "her_obs_space" in data else policy


def _goal_conditioned(policy: OldPolicy, goal_space: Record) -> OldPolicy:
    """HER's model takes a goal environment's Dict, joined in an order of its own."""
    order = "observation", "achieved_goal", "desired_goal"
    space = spaces.Dict({key: _space(goal_space["spaces"][key]) for key in order})

    def build(observation: Any) -> Heads:
        return policy.build(tf.concat([observation[key] for key in order], axis=1))

    return dataclasses.replace(policy, observation_space=space, build=build, blueprint=None)


def _space(record: Record) -> Space:
    if record.is_a("Box"):
        low, high = as_array(record["low"]), as_array(record["high"])
        return spaces.Box(low, high, dtype=low.dtype.type)
    if record.is_a("Discrete", "MultiBinary"):
        return (spaces.Discrete if record.is_a("Discrete") else spaces.MultiBinary)(int(record["n"]))
    if record.is_a("MultiDiscrete"):
        return spaces.MultiDiscrete(as_array(record["nvec"]))
    raise Error(f"it uses the space {record.name}, which tf1rl cannot read")


def _image_range(space: Space) -> float:
    if not isinstance(space, spaces.Box) or not space.is_bounded():
        return 1.0
    if space.low.any() or space.high.min() != space.high.max():
        raise Error("its CNN scales observations by uneven bounds, which tf1rl cannot play")
    return float(space.high.max())


def _activation(policy_class: str, options: Data, usual: str, hints: Hints, notes: list[str]) -> str:
    if "act_fun" not in options:  # a user's own class may set it in code that is not in the file
        recorded = usual if policy_class.startswith("stable_baselines.") else None
    elif (recorded := options["act_fun"].name.rpartition(".")[2]) not in ACTIVATIONS:
        if hints.activation is None:
            raise NeedsHint(
                "its activation is a function of the author's. Name it with --activation", "--activation", "relu"
            )
        recorded = None
    return layering.resolve_activation(recorded, usual, hints.activation, notes)


def _split_trunk(layers: list[Layer]) -> tuple[list[Layer], list[Layer]]:
    """The Nature CNN with its dense layer, if the list starts with one, and the rest."""
    size = len(list(itertools.takewhile(lambda layer: layer.is_convolution, layers)))
    return (layering.nature_trunk(layers[: size + 1]), layers[size + 1 :]) if size else ([], layers)


def _q_network(layers: list[Layer], activation: str) -> Blueprint:
    trunk, layers = _split_trunk(layers)
    is_dueling = len(layers) > 1 and layers[-1].width == 1
    size = len(layers) if not is_dueling else 1 if trunk else len(layers) // 2
    value = layering.tower(layers[size:], activation) if is_dueling else None
    return Blueprint("q", layering.tower(layers[:size], activation), trunk, value)


def _depths(names: Sequence[str], options: Data) -> tuple[int, ...] | None:
    """How many shared, policy and value layers there are, if the file says."""
    if names[0].startswith("model/"):
        stems = [f"model/{stem}_fc" for stem in ("shared", "pi", "vf")]
        return tuple(sum(name.startswith(stem) and name.endswith("/w") for name in names) for stem in stems)
    if (layout := options.get("net_arch")) is None:
        return None
    towers = next((part for part in layout if isinstance(part, dict)), {})
    return sum(isinstance(part, int) for part in layout), len(towers.get("pi", ())), len(towers.get("vf", ()))


def _actor_critic(layers: list[Layer], outputs: int, depths: tuple[int, ...] | None, activation: str) -> Blueprint:
    """The order is the shared layers, the two towers' layers in turns, and then the heads vf, pi and q."""
    trunk, layers = _split_trunk(layers)

    def arranged(shared: int, policy: int, value: int) -> Blueprint | None:
        pending = iter(layers)
        first = layering.activated(list(itertools.islice(pending, shared)), activation)
        towers: tuple[list[Layer], list[Layer]] = [], []
        for depth, (tower, size) in itertools.product(
            range(max(policy, value)), zip(towers, (policy, value), strict=True)
        ):
            tower += itertools.islice(pending, 1 if depth < size else 0)
        heads = list(itertools.islice(pending, 3))
        if [head.width for head in heads] != [1, outputs, outputs]:
            return None
        policy_tower, value_tower = [*towers[0], heads[1]], [*towers[1], heads[0]]
        if len(policy_tower[0].kernel) != len(value_tower[0].kernel):
            return None
        if not all(layering.is_chain([*first, *tower]) for tower in (policy_tower, value_tower)):
            return None
        policy_tower, value_tower = (layering.tower(tower, activation) for tower in (policy_tower, value_tower))
        return Blueprint("stochastic", policy_tower, trunk + first, value_tower)

    if trunk or depths:
        candidates = [(0, 0, 0) if trunk or not depths else depths]
    else:  # without names, only the library's own layout of two equal towers can be told from the shapes
        candidates = [(0, depth, depth) for depth in range(1, _MOST_HIDDEN_LAYERS)]
    for candidate in candidates:
        if (blueprint := arranged(*candidate)) is not None:
            return blueprint
    raise Error("its layers are laid out by a custom policy class, whose code is not in the file")


def _squashed(algorithm: str, layers: list[Layer], observed: Space, acted: Space, activation: str) -> Blueprint:
    """The actor comes first, then SAC's value network, then the critics. All have the same depth."""
    if layers[0].is_convolution:
        raise Error(f"it holds a CNN policy of {algorithm}, which tf1rl cannot play")
    if not (isinstance(acted, spaces.Box) and acted.is_bounded()):
        raise Error("its actions have no finite bounds to be scaled to")
    actions, inputs = shape_of(acted)[0], spaces.flatdim(observed)
    heads, next_inputs = (2 if algorithm == "SAC" else 1), inputs + actions * (algorithm == "TD3")
    size = next(
        place + 1
        for place in range(1, len(layers))
        if layers[place].width == actions and len(layers[place + heads].kernel) == next_inputs
    )
    rest = layers[size + heads - 1 :]
    first, second, third = (
        layering.tower(rest[size * n : size * (n + 1)] or rest[:size], activation) for n in range(3)
    )
    blueprint = Blueprint("squashed", layering.tower(layers[:size], activation))
    if algorithm == "SAC":
        return dataclasses.replace(blueprint, log_std=layers[size], value=first, critics={"q1": second, "q2": third})
    if algorithm == "TD3":
        return dataclasses.replace(blueprint, critics={"q1": first, "q2": second})
    return dataclasses.replace(blueprint, critics={"q": first}, action_layer=1)


def _temperature(data: Data, weights: Arrays) -> dict[str, Any]:
    """The file's values were fitted to it. A learned one is the only scalar among the weights."""
    if learned := [array for array in weights.values() if not array.ndim]:
        return {"temperature": float(np.exp(learned[0])), "learn_temperature": True}
    fixed = data.get("ent_coef")
    return {"temperature": fixed, "learn_temperature": False} if isinstance(fixed, float) and fixed > 0 else {}


def _add_ddpg_statistics(blueprint: Blueprint, data: Data, sums: list[np.ndarray]) -> None:
    def take(what: str) -> Statistics:
        if len(sums) < 3:
            raise Error(f"it was trained on normalised {what}, but that version of the library saved no statistics")
        total, squares, count = sums.pop(0), sums.pop(0), float(sums.pop(0))
        mean, mean_square = np.float32(total / count), np.float32(squares / count)  # the library's own rounding
        return Statistics(np.asarray(mean), np.maximum(mean_square - mean**2, 0.01), count, epsilon=0)

    if data.get("normalize_observations"):
        if blueprint.statistics is not None:
            raise Error("its observations are normalised twice, by DDPG and by VecNormalize, which tf1rl cannot play")
        blueprint.statistics = take("observations")
    low, high = (float(bound) for bound in data["observation_range"])  # which applies even without normalisation
    outer_low, outer_high = blueprint.clip or (low, high)
    blueprint.clip = max(low, outer_low), min(high, outer_high)
    if data.get("normalize_returns"):
        returns, last = take("returns"), blueprint.critics["q"][-1]
        std = np.sqrt(returns.variance)
        blueprint.critics["q"][-1] = layering.make_layer(last.kernel * std, last.bias * std + returns.mean)
