"""Weights that come without a graph, read as one stack of layers."""

import dataclasses
import itertools
import re

from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error, abridged, nearest
from tf1rl.readers import layering
from tf1rl.readers.blueprint import Blueprint, Layer
from tf1rl.readers.building import policy_of, spaces_for
from tf1rl.readers.contents import Hints, NeedsHint, OldPolicy
from tf1rl.readers.formats import baselines

_TARGET_COPY = re.compile(r"target|old|copy", re.IGNORECASE)


def find_policy(variables: Arrays, hints: Hints) -> OldPolicy:
    """The policy among a checkpoint's named variables."""
    if baselines.algorithm_of(variables):
        return baselines.find_policy(variables, hints)
    hints.refuse("input", "statistics")
    weights = {
        name: variables[name]
        for name in sorted(variables, key=layering.natural_order)
        if variables[name].ndim and variables[name].dtype.kind == "f" and not _is_optimiser_slot(name, variables)
    }
    if any(re.search(r"lstm|gru|rnn", name, re.IGNORECASE) for name in weights):
        raise Error("it holds a recurrent policy, which tf1rl cannot play")
    layers, unpaired = _paired(weights)
    stacks = _stacks(layers)
    if hints.output is not None:
        if (chosen := hints.output.removesuffix(":0")) not in stacks:
            raise Error(f"no stack of its layers ends in {chosen}.{nearest(chosen, stacks)}".rstrip("."))
    else:
        online = [name for name in stacks if not _TARGET_COPY.search(name)] or list(stacks)
        sizes = () if hints.action_space is None else (spaces.flatdim(hints.action_space),)
        fitting = [name for name in online if layers[name].width in sizes]
        candidates = fitting or [name for name in online if layers[name].width > 1] or online
        if not candidates:
            raise Error("it has no graph, and no layers among its variables")
        if len(candidates) > 1:
            message = f"it has no graph, and several stacks of layers. Choose with --output: {abridged(candidates)}"
            raise NeedsHint(message, "--output", candidates[0])
        (chosen,) = candidates
    scope = chosen.partition("/")[0] if chosen.count("/") > 1 else ""
    if others := [
        name for name in unpaired if name.startswith(scope) and not re.search("std|var", name.rpartition("/")[2])
    ]:
        raise Error(f"it has no graph to say how {abridged(others, 3)} is used. Restore it into your own graph")
    policy = policy_of_stack([layers[name] for name in stacks[chosen]], hints)
    policy.notes.insert(0, f"there is no graph. Playing the kernels {', '.join(stacks[chosen])} as a plain stack.")
    return policy


def policy_of_stack(layers: list[Layer], hints: Hints) -> OldPolicy:
    """Layers whose activations only the user knows: one name for the hidden layers, and perhaps one for the last."""
    if hints.activation is None and len(layers) > 1:
        message = "it records no activations. Name the hidden layers' with --activation, such as relu or tanh"
        raise NeedsHint(message, "--activation", "relu")
    hidden, _, last = (hints.activation or "linear").partition(",")
    layers = layering.tower(layers, layering.known_activation(hidden))
    notes = []
    if layers[0].is_convolution:
        convolutions = [layer for layer in layers if layer.is_convolution]
        layers[: len(convolutions)] = layering.activated(layering.nature_trunk(convolutions), layers[0].activation)
        notes.append("assuming the Nature CNN's strides, no padding, and channels last.")
    output, acted = layers[-1], hints.action_space
    gives_logits = last.strip().lower() == "softmax"
    if last and not gives_logits:
        layers[-1] = dataclasses.replace(output, activation=layering.known_activation(last))
    elif not last and isinstance(acted, spaces.Box):
        notes.append(f"assuming that the last layer is the action itself. For a tanh, give --activation {hidden},tanh.")
    elif not last and acted is None:
        notes.append("if this is a dueling network of keras-rl, its first output is no action, and it needs --env.")
    elif not last and isinstance(acted, spaces.Discrete) and output.width == acted.n + 1:
        notes.append("with one output more than there are actions, it is read as keras-rl's dueling head.")
        value, policy = (Layer(output.kernel[:, part], output.bias[part]) for part in (slice(1), slice(1, None)))
        return _policy(Blueprint("q", [policy], layers[:-1], [value]), hints, notes)
    return policy_of_layers(layers, hints, notes, gives_logits)


def policy_of_layers(layers: list[Layer], hints: Hints, notes: list[str], gives_logits: bool) -> OldPolicy:
    if isinstance(hints.action_space, spaces.Box) and not gives_logits:
        return _policy(Blueprint("plain", layers), hints, notes)
    if layers[-1].width == 1:
        raise Error("its network has a single output, which can be played only as the action of a Box environment")
    if hints.action_space is None:
        notes.append("taking the largest output as the action. With --env, the environment decides.")
    return _policy(Blueprint("stochastic" if gives_logits else "q", layers), hints, notes)


def _policy(blueprint: Blueprint, hints: Hints, notes: list[str]) -> OldPolicy:
    notes.append("scaling done outside the network is not recorded. --obs-scale multiplies the observations.")
    return policy_of(blueprint, *spaces_for(blueprint, hints), notes)


def _is_optimiser_slot(name: str, variables: Arrays) -> bool:
    """A slot is named after its variable, perhaps under one more scope."""
    parts = name.split("/")
    return any("/".join(parts[start:-1]) in variables for start in range(len(parts) - 1))


def _paired(weights: Arrays) -> tuple[dict[str, Layer], list[str]]:
    """Each kernel with the first free vector of its width in its own scope, and the names that are left over."""
    vectors = [name for name, array in weights.items() if array.ndim == 1]
    layers, unpaired = {}, []
    for name, kernel in weights.items():
        if kernel.ndim == 1:
            continue
        place = name.rpartition("/")[0], kernel.shape[-1]
        bias = next((other for other in vectors if (other.rpartition("/")[0], len(weights[other])) == place), None)
        if bias is None or kernel.ndim not in (2, 4):
            unpaired.append(name)
        else:
            vectors.remove(bias)
            layers[name] = layering.make_layer(kernel, weights[bias])
    return layers, unpaired + vectors


def _stacks(layers: dict[str, Layer]) -> dict[str, list[str]]:
    """Runs of layers that fit together, by the name of their last kernel. Names give the order, and shapes fix it."""

    def follows(earlier: str, later: str) -> bool:
        first, second = layers[earlier], layers[later]
        if first.is_convolution:
            return not second.is_convolution or second.kernel.shape[2] == first.width
        return not second.is_convolution and layering.is_chain([first, second])

    stacks: dict[str, list[str]] = {}
    for _, names in itertools.groupby(layers, lambda name: name.split("/")[:-2]):
        runs: list[list[str]] = []
        for name in names:
            if runs and follows(runs[-1][-1], name):
                runs[-1].append(name)
            else:
                runs.append([name])
        # A layer called "input" or "output" may sort into the wrong place.
        for earlier, later in itertools.permutations(runs[:20], 2):
            if earlier and later and follows(earlier[-1], later[0]):
                earlier += later
                later.clear()
        stacks |= {run[-1]: run for run in runs if run}
    return stacks
