"""A model's JSON description and its weights, in one form for every version of Keras."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error

MODELS = "Sequential", "Model", "Functional"
CELLS = {"LSTM": "lstm", "GRU": "gru", "SimpleRNN": "rnn"}
_WEIGHTED = re.compile(r"Dense|Conv[12]D|\w*Normalization|PReLU|Embedding|LSTM|GRU|SimpleRNN")
_KERAS_1_KINDS = {"Convolution1D": "Conv1D", "Convolution2D": "Conv2D", "BatchNormalizationV1": "BatchNormalization"}
_KERAS_1_OPTIONS = {
    "border_mode": "padding",
    "inner_activation": "recurrent_activation",
    "subsample": "strides",
    "subsample_length": "strides",
    "stride": "strides",
    "pool_length": "pool_size",
    "concat_axis": "axis",
    "dot_axes": "axes",
}
_KERAS_1_MERGES = {"sum": "Add", "mul": "Multiply", "ave": "Average", "max": "Maximum", "concat": "Concatenate"}

Groups = Mapping[str, Arrays]
"""The weights of each layer of the outermost model, in their order."""


class Output(NamedTuple):
    """One tensor that a layer gives at one of its calls."""

    layer: str
    call: int = 0
    place: int = 0


@dataclass(frozen=True)
class Call:
    arguments: list[Any]
    """Outputs, and in a TensorFlow op's layer also constants."""
    keywords: dict[str, Any] = field(default_factory=dict)

    @property
    def sources(self) -> list[Output]:
        return [value for value in (*self.arguments, *self.keywords.values()) if isinstance(value, Output)]


@dataclass
class Part:
    """A layer. A model is one too, and so is a wrapper, whose one inner layer has no calls."""

    kind: str
    name: str
    options: dict[str, Any]
    calls: list[Call] = field(default_factory=list)
    weights: list[np.ndarray] = field(default_factory=list)
    layers: dict[str, "Part"] = field(default_factory=dict)
    inputs: list[Output] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)

    def leaves(self) -> Iterator["Part"]:
        """The layers that hold weights. A Bidirectional one holds those of both directions."""
        if self.kind == "Bidirectional" or _WEIGHTED.fullmatch(self.kind):
            yield self
        else:
            for inner in self.layers.values():
                yield from inner.leaves()


def read_model(description: Any, groups: Groups, is_theano: bool) -> Part:
    model = _part(description, "model")
    weighted = [layer for layer in model.layers.values() if any(layer.leaves())]
    known = {part.name for layer in model.layers.values() for part in (layer, *layer.leaves())}
    if not groups.keys() <= known:  # automatic names differ from one process to the next, and Keras goes by order
        if len(groups) != len(weighted):
            raise Error(f"it has weights for {len(groups)} layers, but its architecture has {len(weighted)} with any")
        groups = {layer.name: arrays for layer, arrays in zip(weighted, groups.values(), strict=True)}
    for layer in weighted:
        leaves = list(layer.leaves())
        if layer.name in groups:
            _share_out(groups[layer.name], leaves)
        for leaf in leaves:
            arrays = leaf.weights or list(groups.get(leaf.name, {}).values())  # Keras 1 saved a Sequential flat
            if not arrays:
                raise Error(f"it has no weights for the layer {leaf.name}")
            leaf.weights = _as_in_keras_2(leaf, [array.astype(np.float32) for array in arrays], is_theano)
    return model


def _part(entry: Any, name: str) -> Part:
    kind, config = _KERAS_1_KINDS.get(entry["class_name"], entry["class_name"]), entry.get("config", {})
    config = {"layers": config} if isinstance(config, list) else config
    options = {_KERAS_1_OPTIONS.get(key, key): _plain(value) for key, value in config.items() if key != "layers"}
    if "dim_ordering" in options:
        options["data_format"] = "channels_first" if options["dim_ordering"] == "th" else "channels_last"
    if kind == "Merge" and options.get("mode_type", "raw") == "raw":
        kind = _KERAS_1_MERGES.get(options["mode"], kind)
    if kind == "RNN" and (cell := options["cell"])["class_name"].removesuffix("Cell") in CELLS:
        kind, options = cell["class_name"].removesuffix("Cell"), cell["config"] | options
    part = Part(kind, str(entry.get("name") or options.get("name") or name), options)
    if "layer" in config:
        part.layers = {"layer": _part(config["layer"], name)}
    elif "input_layers" in config:
        _wire(part, config)
    elif kind == "Sequential":
        _chain(part, config["layers"])
    return part


def _plain(value: Any) -> Any:
    is_tuple = isinstance(value, dict) and value.get("class_name") in ("__tuple__", "TensorShape")
    return [_plain(item) for item in value["items"]] if is_tuple else value


def _chain(model: Part, entries: list[Any]) -> None:
    layers = [_part(entry, f"layer_{place}") for place, entry in enumerate(entries)]
    sources = []
    for place, entry in enumerate(
        entries[0]["config"].get("layers", ()) if entries[0]["class_name"] == "Merge" else ()
    ):
        branch = _part(entry, f"branch_{place}")  # Keras 1 let a Sequential begin by merging others
        model.layers |= branch.layers
        model.inputs += branch.inputs
        sources += branch.outputs
    if not sources:
        first = layers[0]
        while "batch_input_shape" not in first.options and first.layers:
            first = next(iter(first.layers.values()))
        shape = first.options.get("batch_input_shape") or model.options.get("build_input_shape")
        given = Part("InputLayer", f"{layers[0].name}/input", {"batch_input_shape": shape})
        model.layers[given.name], model.inputs = given, [Output(given.name)]
        sources = [Output(given.name)]
    for layer in layers:
        if layer.kind != "InputLayer":
            model.layers[layer.name], layer.calls, sources = layer, [Call(list(sources))], [Output(layer.name)]
    model.outputs = sources


def _wire(model: Part, config: Any) -> None:
    model.layers = {part.name: part for part in (_part(entry, "") for entry in config["layers"])}
    nodes = {entry["name"]: entry.get("inbound_nodes", []) for entry in config["layers"]}
    references = list(_references([*nodes.values(), config["input_layers"], config["output_layers"]]))
    # Some versions count a nested model's own making as its first call.
    first_call: dict[str, int] = {}
    for name, call, *_ in references:
        first_call[name] = min(call, first_call.get(name, call))

    def read(reference: Any) -> Any:
        if not _is_reference(reference):
            return _plain(reference)
        name, call, place, *_ = reference
        return place if name == "_CONSTANT_VALUE" else Output(name, call - first_call[name], place)

    for name, calls in nodes.items():
        for node in calls:
            listed = list(_references(node, into_keywords=False))
            keywords = listed[0][3] if len(listed[0]) > 3 else {}
            states = list(_references(keywords.pop("initial_state", None)))
            call = Call([*map(read, listed + states)], {key: read(value) for key, value in keywords.items()})
            model.layers[name].calls.append(call)
    model.inputs, model.outputs = ([*map(read, _references(config[key]))] for key in ("input_layers", "output_layers"))


def _is_reference(value: Any) -> bool:
    return isinstance(value, list) and len(value) in (3, 4) and isinstance(value[0], str) and isinstance(value[1], int)


def _references(value: Any, into_keywords: bool = True) -> Iterator[list[Any]]:
    if _is_reference(value):
        yield value
        yield from _references(value[3:]) if into_keywords else ()
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _references(item, into_keywords)


def _share_out(arrays: Arrays, leaves: list[Part]) -> None:
    """A nested model's weights come in one list, with the trained ones first. Their names say whose they are."""
    owners: dict[str, list[np.ndarray]] = {}
    for name, array in arrays.items():
        scope = name.rpartition("/")[0] or re.sub(r"(_[WUb](_\w)?|_running_\w+|_[a-z]+)(_\d+)?$", "", name)
        owners.setdefault(re.sub(r"(^|/)(for|back)ward_.*", "", scope), []).append(array)
    if len(leaves) == 1:
        leaves[0].weights = list(arrays.values())
    elif len(owners) != len(leaves):
        raise Error(f"the weights of the model that holds {leaves[0].name} cannot be matched with its layers")
    else:
        by_name = [next((owner for owner in owners if leaf.name in owner.split("/")), None) for leaf in leaves]
        if None in by_name or len(set(by_name)) < len(leaves):
            if not next(iter(owners)).startswith("layer_with_weights"):
                leaves = sorted(leaves, key=lambda leaf: not leaf.options.get("trainable", True))
            by_name = [*owners]
        for leaf, owner in zip(leaves, by_name, strict=True):
            leaf.weights = owners[str(owner)]


def _as_in_keras_2(layer: Part, arrays: list[np.ndarray], is_theano: bool) -> list[np.ndarray]:
    if layer.kind == "Bidirectional":
        inner, half = layer.layers["layer"], len(arrays) // 2
        return [*_as_in_keras_2(inner, arrays[:half], is_theano), *_as_in_keras_2(inner, arrays[half:], is_theano)]
    if layer.kind in CELLS and len(arrays) > 3:  # a kernel, a recurrent kernel and a bias for each gate
        gates = (0, 2, 1, 3) if layer.kind == "LSTM" else (0, 1, 2)
        return [np.concatenate([arrays[3 * gate + role] for gate in gates], axis=-1) for role in range(3)]
    if layer.kind.startswith("Conv"):
        kernel, filters = arrays[0], layer.options.get("nb_filter")
        if layer.options.get("dim_ordering") == "th" or (filters is not None and kernel.shape[-1] != filters):
            kernel = kernel.transpose(2, 3, 1, 0)
        if layer.kind == "Conv1D" and kernel.ndim == 4:
            kernel = kernel[:, 0]
        # Theano's is a true convolution, and TensorFlow's a correlation.
        return [np.flip(kernel, tuple(range(kernel.ndim - 2))) if is_theano else kernel, *arrays[1:]]
    return arrays
