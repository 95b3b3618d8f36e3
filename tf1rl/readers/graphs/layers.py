"""The layers on a stored graph's policy path: as lines to read, and as a blueprint where they are a plain stack."""

import numpy as np

from tf1rl.readers.blueprint import Blueprint, Layer
from tf1rl.readers.graphs.heads import RECTIFIERS, SQUASHES, Head
from tf1rl.readers.graphs.nodes import COPIES, RESHAPES, SUMS, Nodes

_ACTIVATIONS = {"Relu": "relu", "Tanh": "tanh", "Elu": "elu"}
_NEUTRAL = {*COPIES, *RESHAPES}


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
    tensor = nodes.behind(head.tensor, _NEUTRAL | {"Softmax"})
    if head.kind == "action":
        if log_std is None or head.noise is None or nodes.op(tensor) not in SUMS:
            return None
        tensor = next(term for term in nodes.operands(tensor) if head.noise not in nodes.upstream(term))
    policy = _stack(nodes, tensor, observation)
    if not policy or next(reversed(policy.values())).activation:
        return None
    if head.kind == "q_values":
        return Blueprint("q", list(policy.values()))
    value = (_stack(nodes, values, observation) if values else None) or {}
    return Blueprint(
        "stochastic",
        policy=[layer for name, layer in policy.items() if name not in value],
        trunk=[layer for name, layer in policy.items() if name in value],
        value=[layer for name, layer in value.items() if name not in policy] or None,
        log_std=log_std,
    )


def _stack(nodes: Nodes, tensor: str, observation: str) -> dict[str, Layer] | None:
    """The dense layers from the observation to a tensor, by node, if nothing else lies between the two."""
    layers: dict[str, Layer] = {}
    while (tensor := nodes.behind(tensor, _NEUTRAL)) != observation:
        if activation := _ACTIVATIONS.get(nodes.op(tensor)):
            tensor = nodes.behind(nodes.operands(tensor)[0])
        bias = np.zeros(1) if nodes.op(tensor) not in SUMS else nodes.value(nodes.operands(tensor)[1])
        if nodes.op(tensor) in SUMS:
            tensor = nodes.behind(nodes.operands(tensor)[0])
        if nodes.op(tensor) != "MatMul" or any(nodes.by_name[tensor].attr[f"transpose_{side}"].b for side in "ab"):
            return None
        kernel = nodes.value(nodes.operands(tensor)[1])
        if kernel is None or bias is None or bias.size not in (1, kernel.shape[1]):
            return None
        if layers and next(iter(layers.values())).kernel.shape[0] != kernel.shape[1]:
            return None
        bias = np.broadcast_to(bias.ravel(), kernel.shape[1:])
        layers = {tensor: Layer(kernel.astype(np.float32), bias.astype(np.float32), activation), **layers}
        tensor = nodes.operands(tensor)[0]
    return layers
