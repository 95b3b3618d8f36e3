"""Cutting the part that acts out of a stored graph, as constants and ops that only compute."""

import graphlib
from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import DamagedFile, Error, abridged
from tf1rl.ops.subgraphs import names_called, stateful_random_ops
from tf1rl.readers.contents import NeedsHint
from tf1rl.readers.graphs.heads import is_mask
from tf1rl.readers.graphs.nodes import IDENTITIES, NORMAL_NOISE, VARIABLES, Nodes, full_name, node_of, reachable
from tf1rl.readers.graphs.switches import constant, typed_node
from tf1rl.run_folder.acting_graph import impure_ops

NOISE = "tf1rl/noise"
"""The placeholder that stands in for a policy's own source of noise."""
_TO_CHANNELS_LAST, _TO_CHANNELS_FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def cut(nodes: Nodes, outputs: Sequence[str], inputs: Sequence[str], noise: str | None = None) -> tf.GraphDef:
    """What the outputs need, given the inputs, which become placeholders of any shape."""

    def needs(name: str) -> list[str]:
        return [] if name in inputs else [node_of(source) for source in nodes.by_name[name].input]

    part = tf.GraphDef()
    part.versions.producer = tf.version.GRAPH_DEF_VERSION  # an older one would change the graph that imports this
    for name in sorted(reachable([*map(node_of, outputs), *inputs], needs)):
        node = nodes.by_name[name]
        if name in inputs:
            part.node.append(placeholder(name, node.attr["dtype"].type))
        elif name == noise:
            part.node.extend(_fed_noise(node))
        else:
            part.node.extend(_for_inference(nodes, node))
    part.library.function.extend(_functions_called(part, nodes))
    if impure := impure_ops(part):
        raise Error(f"The policy needs ops that are unknown, or could run code or touch files: {abridged(impure)}.")
    if drawn := stateful_random_ops(part):
        raise NeedsHint(
            f"{full_name(outputs[0])} is sampled at {drawn[0]}. Name the tensor before the draw with --output NAME."
        )
    return part


def placeholder(name: str, dtype: int) -> tf.NodeDef:
    attributes = {"dtype": tf.AttrValue(type=dtype), "shape": tf.AttrValue(shape=tf.TensorShape(None).as_proto())}
    return tf.NodeDef(name=name, op="Placeholder", attr=attributes)


def with_dynamic_batch(part: tf.GraphDef, row_shapes: Mapping[str, tuple[int, ...]]) -> tf.GraphDef:
    """The same graph, in which each named reshape keeps any number of rows."""
    dynamic = tf.GraphDef()
    dynamic.CopyFrom(part)
    for node in [node for node in dynamic.node if node.name in row_shapes]:
        node.input[1] = f"{node.name}/tf1rl_shape"
        node.attr["Tshape"].type = tf.int32.as_datatype_enum
        dynamic.node.append(constant(node.input[1], np.array([-1, *row_shapes[node.name]], np.int32)))
    return dynamic


def _functions_called(part: tf.GraphDef, nodes: Nodes) -> list[object]:
    """The bodies of the part's conditions and loops. Recursion, which might never end, raises."""
    functions = {function.signature.name: function for function in nodes.library.function}

    def calls(body: Sequence[tf.NodeDef]) -> set[str]:
        return {name for node in body for name in names_called(node) if name in functions}

    needed = reachable(calls(part.node), lambda name: calls(functions[name].node_def))
    order = graphlib.TopologicalSorter({name: calls(functions[name].node_def) for name in sorted(needed)})
    return [functions[name] for name in order.static_order()]


def _for_inference(nodes: Nodes, node: tf.NodeDef) -> list[tf.NodeDef]:
    name = node.name
    if node.op in VARIABLES:
        return [constant(name, _saved_value(nodes, node))]
    if node.op in IDENTITIES:
        dtype = node.attr["dtype" if "dtype" in node.attr else "T"].type
        return [typed_node(name, "Identity", [node.input[0], *(x for x in node.input if x.startswith("^"))], dtype)]
    if node.op in NORMAL_NOISE:  # as in a noisy layer, which acts with its mean weights
        return _zeros(name, node)
    if node.op == "Placeholder" and is_mask(name) and (shape := nodes.shape(name)):
        return [constant(name, np.ones([1, *shape[1:]], tf.as_dtype(node.attr["dtype"].type).as_numpy_dtype))]
    # Private attributes tie a node to devices, to nodes that are cut away, and to the stored batch size.
    attributes = {key: value for key, value in node.attr.items() if not key.startswith("_")}
    plain = tf.NodeDef(name=name, op=node.op, input=node.input, attr=attributes)
    is_gpu_layout = "data_format" in attributes and attributes["data_format"].s == b"NCHW"
    return _channels_last(plain) if is_gpu_layout and node.op in ("Conv2D", "MaxPool", "AvgPool") else [plain]


def _saved_value(nodes: Nodes, node: tf.NodeDef) -> np.ndarray:
    if (value := nodes.variables.get(node.name)) is None:
        raise Error(f"The policy needs the variable {node.name}, whose value was not saved with the graph.")
    if (shape := nodes.shape(node.name)) and shape != value.shape:
        raise DamagedFile(f"The variable {node.name} is {shape} in the graph, but was saved as {value.shape}.")
    return value


def _zeros(name: str, draw: tf.NodeDef) -> list[tf.NodeDef]:
    dtype = draw.attr["dtype"].type
    zero = constant(f"{name}/tf1rl_zero", np.zeros((), tf.as_dtype(dtype).as_numpy_dtype))
    fill = typed_node(name, "Fill", [draw.input[0], zero.name], dtype)
    fill.attr["index_type"].type = draw.attr["T"].type
    return [zero, fill]


def _fed_noise(node: tf.NodeDef) -> list[tf.NodeDef]:
    dtype = node.attr["dtype"].type
    if node.op == "Placeholder":
        return [placeholder(NOISE, dtype), typed_node(node.name, "Identity", [NOISE], dtype)]
    zeros = _zeros(f"{node.name}/tf1rl_axes", node)  # which keep any extra axes of the draw
    return [placeholder(NOISE, dtype), *zeros, typed_node(node.name, "AddV2", [zeros[-1].name, NOISE], dtype)]


def _channels_last(node: tf.NodeDef) -> list[tf.NodeDef]:
    """An op that was written for a GPU, between the two transposes that let a CPU run it."""
    name, dtype = node.name, node.attr["T"].type
    last = constant(f"{name}/tf1rl_last", np.array(_TO_CHANNELS_LAST, np.int32))
    first = constant(f"{name}/tf1rl_first", np.array(_TO_CHANNELS_FIRST, np.int32))
    before = typed_node(f"{name}/tf1rl_input", "Transpose", [node.input[0], last.name], dtype)
    node.name, node.input[0], node.attr["data_format"].s = f"{name}/tf1rl_op", before.name, b"NHWC"
    for key in {"strides", "ksize", "dilations"}.intersection(node.attr):
        node.attr[key].list.i[:] = [node.attr[key].list.i[axis] for axis in _TO_CHANNELS_LAST]
    return [last, first, before, node, typed_node(name, "Transpose", [node.name, first.name], dtype)]
