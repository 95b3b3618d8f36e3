"""Rewiring a stored graph for inference: training switches are set, dead branches dropped, and dropout bypassed."""

import re
from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.readers.graphs.nodes import IDENTITIES, SUMS, VARIABLES, node_of, reachable, topological_order

_SWITCHES = {"Switch", "RefSwitch"}
_SETTABLE = {*VARIABLES, "Placeholder", "PlaceholderWithDefault"}
_ON_AT_INFERENCE = re.compile(r"determin|greedy|test|eval|infer", re.IGNORECASE)

NodeDefs = dict[str, tf.NodeDef]


def constant(name: str, value: np.ndarray) -> tf.NodeDef:
    tensor = tf.make_tensor_proto(value)
    attributes = {"dtype": tf.AttrValue(type=tensor.dtype), "value": tf.AttrValue(tensor=tensor)}
    return tf.NodeDef(name=name, op="Const", attr=attributes)


def typed_node(name: str, op: str, inputs: list[str], dtype: int) -> tf.NodeDef:
    return tf.NodeDef(name=name, op=op, input=inputs, attr={"T": tf.AttrValue(type=dtype)})


def set_for_inference(nodes: NodeDefs) -> dict[str, str]:
    """Rewire the nodes in place. Returns a note for each node whose presence on the policy's path deserves one."""
    notes: dict[str, str] = {}
    known_flags: dict[str, tuple[bool, str | None]] = {}  # with the switch that decided it
    dead: set[str] = set()
    decided: dict[str, str | None] = {}
    for name in topological_order(nodes):
        node = nodes[name]
        operands = [source for source in node.input if not source.startswith("^")]
        is_dead = [source.removeprefix("^") in dead or f"{node_of(source)}:*" in dead for source in node.input]
        if node.op == "Merge" and is_dead[: len(operands)].count(False) == 1 < len(operands):
            live = operands[is_dead.index(False)]
            nodes[name] = typed_node(name, "Identity", [live], node.attr["T"].type)
        elif any(is_dead) and (node.op != "Merge" or all(is_dead[: len(operands)])):
            dead |= {name, f"{name}:*"}
        elif node.op in _SWITCHES and operands[1] in known_flags:
            truth, decided[name] = known_flags[operands[1]]
            dead.add(name if truth else f"{name}:1")
        elif node.op in ("If", "StatelessIf") and operands[0] in known_flags:
            truth, flag = known_flags[operands[0]]
            branch = node.attr["then_branch" if truth else "else_branch"]
            attributes = {"f": branch, "Tin": node.attr["Tin"], "Tout": node.attr["Tout"]}
            nodes[name] = tf.NodeDef(name=name, op="PartitionedCall", input=operands[1:], attr=attributes)
            notes |= {name: notes[flag]} if flag else {}
        elif node.op in _SETTABLE and _is_flag(node):
            known_flags[name] = bool(_ON_AT_INFERENCE.search(name.rpartition("/")[2])), name
            nodes[name] = constant(name, np.array(known_flags[name][0]))
            notes[name] = f"the switch {name} is {'on' if known_flags[name][0] else 'off'} at inference"
        elif node.op == "Const" and _is_flag(node):
            known_flags[name] = bool(tf.make_ndarray(node.attr["value"].tensor)), None
        elif node.op in {*IDENTITIES, "Squeeze", "LogicalNot"} and operands[0] in known_flags:
            truth, flag = known_flags[operands[0]]
            known_flags[name] = truth != (node.op == "LogicalNot"), flag
        elif (kept := _before_dropout(nodes, node)) is not None:
            nodes[name] = typed_node(name, "Identity", [kept], node.attr["T"].type)
            notes[name] = "dropout is off at inference"
    for name, flag in decided.items():
        nodes[name] = typed_node(name, "Identity", nodes[name].input[:1], nodes[name].attr["T"].type)
        notes |= {name: notes[flag]} if flag else {}
    for name in dead.intersection(nodes).difference(decided):
        nodes[name] = tf.NodeDef(name=name, op="NoOp")
    for node in nodes.values():
        kept_inputs = [source for source in node.input if not source.startswith("^") or _is_pivot(nodes, source[1:])]
        node.input[:] = [node_of(source) if node_of(source) in decided else source for source in kept_inputs]
    return notes


def _is_flag(node: tf.NodeDef) -> bool:
    shape = node.attr["value"].tensor.tensor_shape if node.op == "Const" else node.attr["shape"].shape
    return node.attr["dtype"].type == tf.bool and not shape.dim


def _is_pivot(nodes: Mapping[str, tf.NodeDef], name: str) -> bool:
    """Whether a control input puts a node in a branch or loop. The others only assert things or update statistics."""
    node = nodes[name]
    return node.op == "Merge" or (node.op == "Identity" and nodes[node_of(node.input[0])].op in _SWITCHES)


def _before_dropout(nodes: Mapping[str, tf.NodeDef], node: tf.NodeDef) -> str | None:
    """``x``, if the node is ``x / keep * mask`` in any of the ways that TensorFlow has written it."""
    if node.op not in ("Mul", "SelectV2"):
        return None
    first, second = (nodes[node_of(source)] for source in node.input[:2])
    scaled, mask = (first, second) if node.op == "Mul" else (second, first)
    if scaled.op not in ("Div", "RealDiv", "Mul") or mask.op not in ("Floor", "Cast", "GreaterEqual"):
        return None
    steps = {*SUMS, "Mul", "Floor", "Cast", "GreaterEqual"}
    parts = reachable([mask.name], lambda name: map(node_of, nodes[name].input) if nodes[name].op in steps else [])
    ops = {nodes[name].op for name in parts}
    return scaled.input[0] if "RandomUniform" in ops and ops & {"Floor", "GreaterEqual"} else None
