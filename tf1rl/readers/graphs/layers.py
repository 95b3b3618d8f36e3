"""The layers on a stored graph's policy path: as lines to read, and as a blueprint where they are a plain stack."""

import dataclasses
from typing import Any

import numpy as np

from tf1rl.readers.blueprint import Blueprint, Cell, Layer
from tf1rl.readers.graphs.heads import RECTIFIERS, SQUASHES, Head
from tf1rl.readers.graphs.nodes import IDENTITIES, RESHAPES, SUMS, Nodes, node_of
from tf1rl.readers.layering import tensorflows_lstm

_ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Elu": "elu"}
_PASS_THROUGH = {*IDENTITIES, *RESHAPES, "Cast"}
_ONE_STEP = {"Pack", "Select", "StridedSlice", "Transpose", "Unpack"}  # which change nothing in a sequence of one
_AFFINE = {*SUMS, "Sub", "Mul", "Div", "RealDiv"}


def layer_lines(nodes: Nodes, tensor: str) -> list[str]:
    path = nodes.upstream(tensor)
    lines = []
    for name in filter(path.__contains__, nodes.layers):
        shape, attributes = nodes.kernel_shape(name), nodes.by_name[name].attr
        stride = max(attributes["strides"].list.i, default=1) if "strides" in attributes else 1
        layer = Layer(np.broadcast_to(0, shape), np.zeros(()), stride=stride)
        after = nodes.downstream(name, through=lambda step: step in path and step not in nodes.layers)
        ops = {nodes.op(step) for step in after}
        is_normalised = "Rsqrt" in ops or any("BatchNorm" in op for op in ops)
        activations = sorted(op.lower() for op in ops & {*SQUASHES, *RECTIFIERS, "Softmax", "Softplus"})
        lines.append(", ".join([str(layer), *["normalised"] * is_normalised, *activations]))
    return lines


def find_blueprint(
    nodes: Nodes, head: Head, observation: str, values: str | None, log_std: np.ndarray | None
) -> Blueprint | None:
    if head.branches:
        return None
    tensor = nodes.trace_back(head.tensor, _PASS_THROUGH | {"Softmax"})
    if head.kind == "action":
        if log_std is None or head.noise is None or nodes.op(tensor) not in SUMS:
            return None
        tensor = next(term for term in nodes.operands(tensor) if head.noise not in nodes.upstream(term))
    tensor, support = _logits_and_support(nodes, tensor) if head.kind == "q_values" else (tensor, None)
    if nodes.states_for(tensor):
        return _recurrent(nodes, tensor, observation, values, log_std) if head.kind != "q_values" else None
    policy = _stack(nodes, tensor, observation)
    if not policy or next(reversed(policy.values())).activation:
        return None
    if head.kind == "q_values":
        return Blueprint("q" if support is None else "categorical", list(policy.values()), support=support)
    value = (_stack(nodes, values, observation) if values else None) or {}
    return Blueprint(
        "stochastic",
        policy=[layer for name, layer in policy.items() if name not in value],
        trunk=[layer for name, layer in policy.items() if name in value],
        value=[layer for name, layer in value.items() if name not in policy] or None,
        log_std=log_std,
    )


def _recurrent(
    nodes: Nodes, tensor: str, observation: str, values: str | None, log_std: np.ndarray | None
) -> Blueprint | None:
    """Plain layers before and after one LSTM of ``tf.nn.rnn_cell``."""
    states = nodes.states_for(tensor)
    ends = {nodes.op(end): end for state in states.values() if state.next for end in [_source(nodes, state.next)]}
    if len(states) != 2 or len(ends) != 2 or "Mul" not in ends or (found := _lstm(nodes, ends["Mul"])) is None:
        return None
    cell, features = found
    trunk, policy = _stack(nodes, features, observation), _stack(nodes, tensor, ends["Mul"])
    if trunk is None or not policy or next(reversed(policy.values())).activation:
        return None
    value = (_stack(nodes, values, ends["Mul"]) if values else None) or {}
    return Blueprint("stochastic", [*policy.values()], [*trunk.values()], [*value.values()] or None, log_std, cell=cell)


def _lstm(nodes: Nodes, output: str) -> tuple[Cell, str] | None:
    """The cell that gives an output, and its input."""
    step = nodes.upstream(output, until=nodes.layers)
    layers, splits = step.intersection(nodes.layers), [name for name in step if nodes.op(name) == "Split"]
    if len(layers) != 1 or len(splits) != 1 or nodes.op(joined := nodes.layer_input(*layers)) != "ConcatV2":
        return None
    kernel, bias = (nodes.value(nodes.operands(name)[1]) for name in (*layers, nodes.operands(splits[0])[1]))
    sums = [nodes.operands(name) for name in step if nodes.op(name) in SUMS]
    forget_bias = next((nodes.value(second) for first, second in sums if first == f"{splits[0]}:2"), 0.0)
    if kernel is None or bias is None or forget_bias is None or np.size(forget_bias) != 1:
        return None
    return tensorflows_lstm(kernel, bias, float(forget_bias)), nodes.operands(joined)[0]


def _source(nodes: Nodes, tensor: str) -> str:
    """The tensor before whatever only moves its numbers about."""
    while nodes.op(tensor := nodes.trace_back(tensor, _PASS_THROUGH)) in _ONE_STEP and nodes.states:
        tensor = nodes.operands(tensor)[-1 if nodes.op(tensor) == "Select" else 0]
    return tensor


def _logits_and_support(nodes: Nodes, tensor: str) -> tuple[str, np.ndarray | None]:
    """Where Q-values are ``sum(support * softmax(logits))``, as C51's are, the logits and the support."""
    if nodes.op(tensor) == "Sum" and nodes.op(product := nodes.operands(tensor)[0]) == "Mul":
        factor, atoms = sorted(nodes.operands(product), key=lambda name: not nodes.sources[node_of(name)])
        softmax, support = nodes.trace_back(factor, _PASS_THROUGH), _constant(nodes, atoms)
        if nodes.op(softmax) == "Softmax" and support is not None:
            return nodes.operands(softmax)[0], support.ravel()
    return tensor, None


def _constant(nodes: Nodes, tensor: str) -> np.ndarray | None:
    if nodes.op(tensor := nodes.trace_back(tensor, _PASS_THROUGH)) != "LinSpace":
        return nodes.value(tensor)
    start, stop, count = map(nodes.value, nodes.operands(tensor))
    return None if start is None or stop is None or count is None else np.linspace(start, stop, min(int(count), 10**6))


def _stack(nodes: Nodes, tensor: str, observation: str) -> dict[str, Layer] | None:
    """The layers from the observation to a tensor, by node, if nothing but a scaling lies between the two."""
    layers: dict[str, Layer] = {}
    while (scaling := _scaling(nodes, tensor, observation)) is None:
        if activation := _ACTIVATIONS.get(nodes.op(tensor := _source(nodes, tensor))):
            tensor = nodes.trace_back(nodes.operands(tensor)[0])
        bias = np.zeros(1) if nodes.op(tensor) not in SUMS else nodes.value(nodes.operands(tensor)[1])
        if nodes.op(tensor) in SUMS:
            tensor = nodes.trace_back(nodes.operands(tensor)[0])
        if bias is None or (layer := _layer(nodes, tensor, bias, activation)) is None:
            return None
        if layers and not layer.is_convolution and len(next(iter(layers.values())).kernel) != layer.width:
            return None
        layers, tensor = {tensor: layer, **layers}, nodes.operands(tensor)[0]
    if not layers or (first := layers[name := next(iter(layers))]).is_convolution:
        return layers  # an agent scales its images by itself
    if any(part.size not in (1, len(first.kernel)) for part in scaling):
        return None
    factor, shift = (np.broadcast_to(part.ravel(), len(first.kernel)) for part in scaling)
    kernel, bias = (
        array.astype(np.float32) for array in (factor[:, None] * first.kernel, first.bias + shift @ first.kernel)
    )
    return layers | {name: dataclasses.replace(first, kernel=kernel, bias=bias)}


def _layer(nodes: Nodes, name: str, bias: np.ndarray, activation: str | None) -> Layer | None:
    attributes = nodes.by_name[node_of(name)].attr
    if nodes.op(name) == "Conv2D":
        shape: dict[str, Any] = {
            "stride": max(attributes["strides"].list.i),
            "padding": attributes["padding"].s.decode(),
        }
    elif nodes.op(name) == "MatMul" and not any(attributes[f"transpose_{side}"].b for side in "ab"):
        shape = {}
    else:
        return None
    kernel = nodes.value(nodes.operands(name)[1])
    if kernel is None or bias.size not in (1, kernel.shape[-1]) or shape.get("padding") == "EXPLICIT":
        return None
    bias = np.broadcast_to(bias.ravel(), kernel.shape[-1:])
    return Layer(kernel.astype(np.float32), bias.astype(np.float32), activation, **shape)


def _scaling(nodes: Nodes, tensor: str, observation: str) -> tuple[np.ndarray, np.ndarray] | None:
    """The factor and the shift that turn the observation into a tensor, if nothing else does."""
    factor, shift = np.ones(()), np.zeros(())
    while (tensor := _source(nodes, tensor)) != observation:
        if (op := nodes.op(tensor)) not in _AFFINE:
            return None
        first, second = nodes.operands(tensor)
        if op in {*SUMS, "Mul"} and not nodes.sources[node_of(first)]:
            first, second = second, first
        if (constant := nodes.value(second)) is None or len({factor.size, shift.size, constant.size} - {1}) > 1:
            return None
        constant, tensor = constant.ravel(), first
        if op in {*SUMS, "Sub"}:
            shift = shift + factor * (-constant if op == "Sub" else constant)
        else:
            factor = factor * (constant if op == "Mul" else 1 / constant)
    return factor, shift
