"""Making a stored graph ready to be searched: its variables matched with their values, and its input set."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import shape_of
from tf1rl.errors import Error
from tf1rl.readers.contents import Hints
from tf1rl.readers.graphs.cut import placeholder
from tf1rl.readers.graphs.loops import unroll_loops
from tf1rl.readers.graphs.nodes import PLACEHOLDERS, SUMS, VARIABLES, Nodes, index_nodes, named_tensor, node_of
from tf1rl.readers.graphs.recurrence import carry_states
from tf1rl.readers.graphs.switches import NodeDefs, set_for_inference, typed_node
from tf1rl.readers.objects import TREE_KEY


class Loaded(NamedTuple):
    nodes: Nodes
    observation: str | None
    """The placeholder for the input that was named."""
    notes: dict[str, str]
    refusals: dict[str, Error]
    """These and the notes count where their node lies on the policy's path."""


def load_nodes(graph_def: tf.GraphDef, saved: Arrays, hints: Hints) -> Loaded:
    """The graph, set for inference and for one step at a time."""
    nodes = index_nodes(graph_def)
    if any(node.op == "StatefulPartitionedCall" for node in nodes.values()) and TREE_KEY in saved:
        raise Error("This is a TensorFlow 2 model, which keeps its layers in functions. Only TF1 graphs can be read.")
    variables = {
        **saved,
        **{name: saved[key] for name, key in _saved_names(nodes) if key in saved and name not in saved},
    }
    observation = None if hints.input is None else _as_placeholder(nodes, named_tensor(nodes, hints.input, "--input"))
    shape = () if hints.observation_space is None else shape_of(hints.observation_space)
    carried, loop_nodes = unroll_loops(nodes, window=shape[0] if len(shape) == 2 else None)
    notes = set_for_inference(nodes)
    _unpack_gaussians(nodes)
    indexed = Nodes(nodes, graph_def.library, variables)
    if (rewiring := carry_states(indexed, carried, loop_nodes, hints.state)) is None:
        return Loaded(indexed, observation, notes, {})
    indexed = Nodes(nodes, graph_def.library, variables, rewiring.states)
    return Loaded(indexed, observation, notes | rewiring.notes, rewiring.refusals)


def _saved_names(nodes: Mapping[str, tf.NodeDef]) -> Iterator[tuple[str, str]]:
    """Each variable's name in the checkpoint. A Saver may have renamed it, which only its restore ops tell."""
    for node in nodes.values():
        if node.op in ("Assign", "AssignVariableOp") and nodes[node_of(node.input[0])].op in VARIABLES:
            value = node.input[1]
            if nodes[node_of(value)].op == "Identity":
                value = nodes[node_of(value)].input[0]
            restore = nodes[node_of(value)]
            if restore.op in ("Restore", "RestoreSlice", "RestoreV2"):
                keys = nodes[node_of(restore.input[1])].attr["value"].tensor.string_val
                yield node.input[0], keys[int(value.partition(":")[2] or 0)].decode()


def _unpack_gaussians(nodes: NodeDefs) -> None:
    """baselines joins ``mean`` and ``mean * 0 + log_std``, and splits them again. That would hide which is which."""
    halves: dict[str, str] = {}
    for split in [node for node in nodes.values() if node.op == "Split" and node.attr["num_split"].i == 2]:
        if (join := nodes[node_of(split.input[1])]).op != "ConcatV2" or len(join.input) != 3:
            continue
        mean, log_std = join.input[:2]
        zeros = nodes[node_of(total.input[0])] if (total := nodes[node_of(log_std)]).op in SUMS else total
        factor = nodes[node_of(zeros.input[1])] if zeros.op == "Mul" and zeros.input[0] == mean else None
        if factor and factor.op == "Const" and not tf.make_ndarray(factor.attr["value"].tensor).any():
            nodes[zeros.name] = typed_node(zeros.name, "ZerosLike", [mean], zeros.attr["T"].type)
            halves |= {split.name: mean, f"{split.name}:1": log_std}
    for node in nodes.values() if halves else ():
        node.input[:] = [halves.get(source, source) for source in node.input]


def _as_placeholder(nodes: NodeDefs, tensor: str) -> str:
    """Any tensor can be the input. What made it, such as a queue or a Python function, is then cut away."""
    node = nodes[node_of(tensor)]
    if node.op in PLACEHOLDERS:
        return str(node.name)
    index = int(tensor.partition(":")[2] or 0)
    listed = [
        node.attr[key].list.type for key in ("Tout", "dtypes", "component_types", "output_types") if key in node.attr
    ]
    single = [node.attr[key].type for key in ("DstT", "dtype", "T") if key in node.attr]
    fed = placeholder(tensor.replace(":", "_"), listed[0][index] if listed else single[0] if single else 1)
    if "_output_shapes" in node.attr and index < len(shapes := node.attr["_output_shapes"].list.shape):
        fed.attr["shape"].shape.CopyFrom(shapes[index])
    for reader in nodes.values():
        reader.input[:] = [fed.name if source == tensor else source for source in reader.input]
    nodes[fed.name] = fed
    return str(fed.name)
