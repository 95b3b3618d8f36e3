"""Making a stored graph ready to be searched: its variables matched with their values, and its input set."""

from collections.abc import Iterator, Mapping

import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import Error
from tf1rl.readers.graphs.cut import placeholder
from tf1rl.readers.graphs.nodes import PLACEHOLDERS, VARIABLES, Nodes, index_nodes, named_tensor, node_of
from tf1rl.readers.graphs.switches import NodeDefs, set_for_inference


def load_nodes(graph_def: tf.GraphDef, saved: Arrays, given: str | None) -> tuple[Nodes, str | None, dict[str, str]]:
    """The graph set for inference, the placeholder for the given input, and notes on the nodes that were rewired."""
    nodes = index_nodes(graph_def)
    if any(node.op == "StatefulPartitionedCall" for node in nodes.values()) and "_CHECKPOINTABLE_OBJECT_GRAPH" in saved:
        raise Error("This is a TensorFlow 2 model, which keeps its layers in functions. Only TF1 graphs can be read.")
    variables = {
        **saved,
        **{name: saved[key] for name, key in _saved_names(nodes) if key in saved and name not in saved},
    }
    observation = None if given is None else _as_placeholder(nodes, named_tensor(nodes, given, "--input"))
    notes = set_for_inference(nodes)
    return Nodes(nodes, graph_def.library, variables), observation, notes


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
