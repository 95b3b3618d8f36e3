"""Keras 1 and 2 and keras-rl: a whole model, or weights alone, in HDF5 or in TensorFlow's own format."""

import contextlib
import dataclasses
import functools
import itertools
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error, abridged
from tf1rl.readers import layering
from tf1rl.readers.archives import read_npz
from tf1rl.readers.blueprint import Layer
from tf1rl.readers.contents import LARGEST_FILE, Contents, Hints, NeedsCode, NeedsHint, OldPolicy, read_json
from tf1rl.readers.formats import bare_weights
from tf1rl.readers.keras import policy
from tf1rl.readers.keras.description import MODELS, Groups, read_model
from tf1rl.readers.objects import SavedObject
from tf1rl.system.files import absolute, shown

_SECONDS_ALLOWED = 30
_MOST_FILES_TRIED = 50
_WEIGHT_ORDER = (
    *("kernel", "recurrent_kernel", "bias", "embeddings", "alpha"),
    *("gamma", "beta", "moving_mean", "moving_variance"),
)
_INNER_LAYERS = re.compile(r"layer_with_weights-\d+|layer|cell|forward_layer|backward_layer")
_ACTIVATION_NAME = re.compile(r"activation|(?<!leaky)(?<!leaky_)(?<!p_)re_?lu|tanh|softmax|sigmoid", re.IGNORECASE)
_HARMLESS_NAME = re.compile(r"input|flatten|dropout|noise|reshape|permute", re.IGNORECASE)
_JOINING_NAME = re.compile(r"(add|subtract|multiply|average|maximum|minimum|concatenate|dot|merge)(_\d+)?")
_ARCHITECTURE = (
    "Give --architecture the JSON file that the model's to_json() wrote, or else the names of the layers from the "
    "observation to the action, with commas"
)


@dataclass(frozen=True)
class _Saved:
    path: Path
    layers: Groups
    """Every layer of the outermost model, with or without weights."""
    description: Any
    is_theano: bool = False


def looks_like_hdf5(content: bytes) -> bool:
    return content.startswith(b"\x89HDF\r\n\x1a\n")


def from_hdf5(path: Path, content: bytes) -> Contents:
    command = [sys.executable, str(Path(__file__).with_name("hdf5_dump.py")), str(LARGEST_FILE)]
    done = subprocess.run(command, input=content, capture_output=True, timeout=_SECONDS_ALLOWED)
    if done.returncode:
        message = done.stderr.decode(errors="replace").strip()
        raise Error(message) if message and "\n" not in message and done.returncode == 1 else ValueError(message)
    arrays = read_npz(done.stdout)
    facts = json.loads(arrays.pop("description").tobytes())
    pending = iter(arrays.values())
    layers = {layer: {name.removesuffix(":0"): next(pending) for name in names} for layer, names in facts["layers"]}
    variables = {name: array for group in layers.values() for name, array in group.items()}
    # Keras 1 does not record its backend, but only TensorFlow ends a name in ":0".
    is_tensorflows = any(":" in name for _, names in facts["layers"] for name in names)
    is_theano = facts["backend"] == "theano" if facts["backend"] else not is_tensorflows
    kind = "Keras weights" if facts["config"] is None else "Keras model"
    return Contents(kind, variables, functools.partial(_find_policy, _Saved(path, layers, facts["config"], is_theano)))


def from_checkpoint(path: Path, variables: Arrays, description: Any = None) -> Contents | None:
    """What tf.keras writes unless the name ends in ``.h5``. A SavedModel comes with its description."""
    root = SavedObject.root_of(variables)
    if root is None or "layer_with_weights-0" not in (children := root.children):
        return None
    names = {child.place: name for name, child in children.items() if name.startswith("layer_with_weights-")}
    ordered = [children[name] for name in sorted(children, key=layering.natural_order) if name.startswith("layer-")]
    ordered = ordered or [children[name] for name in sorted(names.values(), key=layering.natural_order)]
    layers = {
        names.get(layer.place, f"unnamed layer {number}"): _weights_of(layer) for number, layer in enumerate(ordered)
    }
    saved = _Saved(path, layers, description or root.description)
    kind = "Keras SavedModel" if description else "Keras weights in TensorFlow's format"
    return Contents(kind, variables, functools.partial(_find_policy, saved))


def _weights_of(layer: SavedObject) -> Arrays:
    weights: Arrays = {}
    pending, seen = [("", layer)], set()
    while pending:
        scope, owner = pending.pop()
        if owner.place not in seen:
            seen.add(owner.place)
            weights |= {scope + name: array for name in _WEIGHT_ORDER if (array := owner.array(name)) is not None}
            inner = sorted(filter(_INNER_LAYERS.fullmatch, owner.children), key=layering.natural_order, reverse=True)
            inner = ["backward_layer", "forward_layer"] if "forward_layer" in inner else inner
            pending += [(f"{scope}{name}/", owner.children[name]) for name in inner]
    return weights


def _find_policy(saved: _Saved, hints: Hints) -> OldPolicy:
    weighted = {name: arrays for name, arrays in saved.layers.items() if arrays}

    def described(description: Any) -> OldPolicy:
        if not _is_description(description):
            raise NeedsCode("its model is a class of its author's")
        return policy.find_policy(read_model(description, weighted, saved.is_theano), hints)

    if all(name.strip() in saved.layers for name in (hints.architecture or "").split(",")):
        chosen = {name.strip(): saved.layers[name.strip()] for name in str(hints.architecture).split(",")}
        return _as_stack(dataclasses.replace(saved, layers=chosen), hints)
    if hints.architecture not in (None, "stack"):
        if not absolute(hints.architecture).is_file():
            known = abridged(list(weighted), 20)
            raise Error(f"There is no file {hints.architecture}, and those are not among the layers: {known}.")
        if not _is_description(description := _read_description(absolute(hints.architecture))):
            raise Error(f"{hints.architecture} is not the JSON description of a Keras model.")
        return described(description)
    if saved.description is not None:
        return described(saved.description)
    found, refusals = {}, []
    for path, description in {} if hints.architecture else _descriptions_beside(saved.path, list(weighted)):
        try:
            found[shown(path)] = described(description)
        except (NeedsCode, NeedsHint) as error:
            refusals.append(error)
        except Error:
            continue  # another model's
    if len(found) > 1:
        message = f"several files could describe its model. Choose with --architecture: {abridged(list(found))}"
        raise NeedsHint(message, "--architecture", next(iter(found)))
    for name, only in found.items():
        only.notes.insert(0, f"its architecture is taken from {name}. --architecture names another file, or stack.")
        return only
    if refusals and hints.activation is None:
        raise refusals[0]
    return _as_stack(saved, hints)


def _read_description(path: Path) -> Any:
    """Many scripts pass the text that ``to_json()`` gives through ``json.dump`` once more."""
    if isinstance(description := read_json(path), str):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(description)
    return description


def _is_description(value: Any) -> bool:
    return isinstance(value, dict) and value.get("class_name") in MODELS and bool(value.get("config"))


def _descriptions_beside(weights: Path, layers: list[str]) -> list[tuple[Path, Any]]:
    """The file of the same name, or else those that name the same layers, or else all."""
    found = []
    for path in sorted(weights.parent.glob("*.json"), key=lambda path: path.stem != weights.stem)[:_MOST_FILES_TRIED]:
        with contextlib.suppress(Error):
            if _is_description(description := _read_description(path)):
                found.append((path, description))
    namesakes = [pair for pair in found if pair[0].stem == weights.stem]
    alike = [pair for pair in found if all(json.dumps(name) in json.dumps(pair[1]) for name in layers)]
    return namesakes or alike or found


def _as_stack(saved: _Saved, hints: Hints) -> OldPolicy:
    """Weights alone show only the order and the names of the layers."""
    hints.allow("activation", "architecture")
    if hints.architecture is not None:
        saved = dataclasses.replace(saved, layers=dict(_unnested(saved.layers)))
    names = list(saved.layers)
    stack: list[Layer] = []
    notes: list[str] = []
    pending_norm = None
    for earlier, name, following in zip(["", *names], names, [*names[1:], ""], strict=False):
        arrays = [array.astype(np.float32) for array in saved.layers[name].values()]
        ranks = [array.ndim for array in arrays]
        if ranks in ([2, 1], [4, 1], [2], [4]) and "embedding" not in str(list(saved.layers[name])):
            kernel = arrays[0][::-1, ::-1] if saved.is_theano and ranks[0] == 4 else arrays[0]
            layer = layering.make_layer(kernel, arrays[1] if arrays[1:] else np.zeros(kernel.shape[-1]))
            if stack and "flatten" in earlier and not stack[-1].is_convolution:
                stack = _on_each_frame(stack, len(kernel) // stack[-1].width)
            stack.append(layer if pending_norm is None else _after_norm(layer, *pending_norm))
            pending_norm = None
        elif ranks == [1] * 4 and pending_norm is None and not following.startswith("unnamed"):
            factor = arrays[0] / np.sqrt(arrays[3] + 1e-3)
            pending_norm = factor, arrays[1] - arrays[2] * factor
            notes = [
                "assuming that batch norm has Keras's usual epsilon, and follows the activation unless a layer does."
            ]
            if stack and _ACTIVATION_NAME.search(following):
                kernel, bias = stack[-1].kernel * factor, stack[-1].bias * factor + pending_norm[1]
                stack[-1], pending_norm = layering.make_layer(kernel, bias), None
        elif arrays:
            is_recurrent = re.search("lstm|gru|rnn|recurrent", f"{name} {list(saved.layers[name])}", re.IGNORECASE)
            kind = "a recurrent layer" if is_recurrent else "a nested model, or neither dense nor a convolution"
            raise NeedsHint(f"its layer {name} is {kind}, whose settings are not saved with weights. {_ARCHITECTURE}")
    if hints.architecture is None:
        _require_plain_wiring(saved, stack, hints)
    if pending_norm is not None:
        raise NeedsHint(f"it ends in batch norm, whose place is not saved with weights. {_ARCHITECTURE}")
    if _has_linear_layer_before_dueling(saved, stack):
        first, second = stack[-2:]
        stack[-2:] = [layering.make_layer(first.kernel @ second.kernel, first.bias @ second.kernel + second.bias)]
        notes.append(
            "the layer before its dueling head has no activation layer as the others do, and is read as linear."
        )
    has_two_heads = len(stack) > 2 and len(stack[-1].kernel) == len(stack[-2].kernel) != stack[-2].width
    if has_two_heads and (stack[-1].width == 1) != (stack[-2].width == 1):
        stack[-2:] = [max(stack[-2:], key=lambda layer: layer.width)]
        notes.append("its last two layers are read as the heads of a policy and of a value.")
    if not layering.is_chain([layer for layer in stack if not layer.is_convolution]):
        raise NeedsHint(f"its model branches, and weights alone do not say how. {_ARCHITECTURE}")
    found = bare_weights.policy_of_stack(stack, hints)
    return dataclasses.replace(found, notes=notes + found.notes)


def _unnested(layers: Groups) -> Iterator[tuple[str, Arrays]]:
    """A nested model of kernels and biases alone, as those layers in turn."""
    for name, arrays in layers.items():
        ranks, items = [array.ndim for array in arrays.values()], list(arrays.items())
        if len(ranks) > 2 and len(ranks) % 2 == 0 and {*ranks[::2]} <= {2, 4} and {*ranks[1::2]} == {1}:
            yield from ((f"{name}/{place}", dict(items[place : place + 2])) for place in range(0, len(items), 2))
        else:
            yield name, arrays


def _on_each_frame(stack: list[Layer], frames: int) -> list[Layer]:
    """Dense layers before a Flatten take each frame of a window by itself. These take the whole window, flat."""
    if frames < 2 or sum(layer.kernel.nbytes for layer in stack) * frames**2 > LARGEST_FILE:
        return stack
    blocks = np.eye(frames, dtype=np.float32)
    return [layering.make_layer(np.kron(blocks, layer.kernel), np.tile(layer.bias, frames)) for layer in stack]


def _has_linear_layer_before_dueling(saved: _Saved, stack: list[Layer]) -> bool:
    """keras-rl puts its head in the place of a model's last layer, which may be only the Q-values' activation."""
    names = list(saved.layers)
    if len(stack) < 3 or "lambda" not in names[-1] or stack[-1].width != stack[-2].width + 1:
        return False
    return bool(saved.layers[names[-3]] and _ACTIVATION_NAME.search(names[-4]))


def _after_norm(layer: Layer, factor: np.ndarray, shift: np.ndarray) -> Layer:
    """The layer that does the work of a batch norm before it too."""
    factor, shift = (np.resize(part, layer.kernel.shape[-2]) for part in (factor, shift))
    added = (shift @ layer.kernel).reshape(-1, layer.width).sum(axis=0)
    return layering.make_layer(factor[:, None] * layer.kernel, layer.bias + added)


def _require_plain_wiring(saved: _Saved, stack: list[Layer], hints: Hints) -> None:
    """Any layer without weights that could join branches, or compute something of its own, needs the user's word."""
    names = list(saved.layers)
    places = [place for place, name in enumerate(names) if saved.layers[name]]
    gaps = {later - earlier for earlier, later in itertools.pairwise(places)}
    widths = [len(stack[0].kernel), *(layer.width for layer in stack[:-1])]
    could_skip = len(gaps) > 1 and len(set(widths)) < len(widths)
    for place, name in enumerate(names):
        if saved.layers[name] or _HARMLESS_NAME.search(name) or _ACTIVATION_NAME.search(name):
            continue
        if joins := [*filter(_JOINING_NAME.fullmatch, names)]:
            raise NeedsHint(
                f"its model branches at the layer {joins[0]}, and weights alone do not say how. {_ARCHITECTURE}"
            )
        if name.startswith("unnamed") and not (could_skip and places[0] < place < places[-1]):
            continue
        if place < places[0] and ("lambda" not in name or hints.obs_scale is not None):
            continue  # an input
        if name == names[-1] and "lambda" in name and not hints.is_continuous:
            acted, count = hints.action_space, stack[-1].width - 1
            if acted == spaces.Discrete(max(count, 1)):
                continue
            if acted is None and count > 1:
                message = f"it ends in a function, {name}. If that is keras-rl's dueling head, give --actions {count}"
                raise NeedsHint(
                    f"{message}. If it changes no choice, give --architecture stack", "--actions", str(count)
                )
        factor = " If it only scales the observations, give the factor with --obs-scale." * (place < places[0])
        raise NeedsHint(
            f"weights alone do not say what its layer {name} does, or whether the model branches there.{factor} "
            f"{_ARCHITECTURE}, or stack to pass over that layer"
        )
