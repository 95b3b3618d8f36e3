"""Weights that come without a graph, read as one stack of layers."""

import dataclasses
import itertools
import re

from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error, abridged, nearest
from tf1rl.readers import layering
from tf1rl.readers.blueprint import Blueprint, Layer
from tf1rl.readers.building import policy_without_spaces
from tf1rl.readers.contents import SCALING_NOTE, Hints, NeedsCode, NeedsHint, OldPolicy
from tf1rl.readers.formats import baselines
from tf1rl.readers.objects import VALUE_SUFFIX

_TARGET_COPY = re.compile(r"target|old|copy", re.IGNORECASE)


def find_policy(variables: Arrays, hints: Hints) -> OldPolicy:
    """The policy among a checkpoint's named variables."""
    if baselines.algorithm_of(variables):
        return baselines.find_policy(variables, hints, is_oldest=True)
    hints.allow("output", "activation")
    variables = {name.removesuffix(VALUE_SUFFIX): array for name, array in variables.items()}
    weights = {
        name: variables[name]
        for name in sorted(variables, key=layering.natural_order)
        if variables[name].ndim and variables[name].dtype.kind == "f" and not _is_optimiser_slot(name, variables)
    }
    if any(re.search(r"lstm|gru|rnn", name, re.IGNORECASE) for name in weights):
        raise NeedsCode("it holds a recurrent policy, and no graph to say how that is wired")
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
        raise NeedsCode(f"it has no graph to say how {abridged(others, 3)} is used")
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
    elif not last and hints.is_continuous:
        notes.append(f"assuming that the last layer is the action itself. For a tanh, give --activation {hidden},tanh.")
    elif not last and isinstance(acted, spaces.Discrete) and output.width == acted.n + 1:
        notes.append("with one output more than there are actions, it is read as keras-rl's dueling head.")
        value, policy = (layering.columns(output, part) for part in (slice(1), slice(1, None)))
        return _policy(Blueprint("q", [policy], layers[:-1], [value]), hints, notes)
    is_real = hints.is_continuous
    if is_real is None and not gives_logits:
        is_real = layers[-1].activation in ("tanh", "softsign")
        if layers[-1].activation == "sigmoid" or (output.width == 1 and not is_real):
            message = "its output could be a real-valued action, a value, or could rate choices. Say with --actions"
            raise NeedsHint(message, "--actions", "continuous")
        reading = "the output as a real-valued action" if is_real else "the largest output as the action"
        notes.append(f"taking {reading}. --actions or --env decides otherwise.")
    if is_real and not gives_logits:
        return _policy(Blueprint("plain", layers), hints, notes)
    if output.width == 1:
        if layers[-1].activation != "sigmoid":
            raise Error("its network has a single output. If that is a probability, give --activation NAME,sigmoid")
        notes.append("its output is assumed to be the probability of action 1, and not of action 0.")
        layers[-1], gives_logits = layering.make_layer(output.kernel * [0, 1], output.bias * [0, 1]), True
    has_branches = isinstance(acted, spaces.MultiDiscrete)
    return _policy(Blueprint("stochastic" if gives_logits or has_branches else "q", layers), hints, notes)


def _policy(blueprint: Blueprint, hints: Hints, notes: list[str]) -> OldPolicy:
    return policy_without_spaces(blueprint, hints, [*notes, SCALING_NOTE])


def _is_optimiser_slot(name: str, variables: Arrays) -> bool:
    """A slot is named after its variable, perhaps under one more scope."""
    parts = name.split("/")
    return ".OPTIMIZER_SLOT" in parts or any("/".join(parts[start:-1]) in variables for start in range(len(parts) - 1))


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
