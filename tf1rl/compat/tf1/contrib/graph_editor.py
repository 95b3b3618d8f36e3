"""The parts of ``tf.contrib.graph_editor`` that read a graph or add to it. A session forbids the other changes."""

from collections.abc import Mapping
from typing import Any

import tensorflow.compat.v1 as tf
from tensorflow.python.ops.op_selector import (
    get_backward_walk_ops,
    get_consuming_ops,
    get_generating_ops,
    get_tensors,
    make_list_of_op,
    make_list_of_t,
)

__all__ = [
    "get_backward_walk_ops",
    "get_consuming_ops",
    "get_generating_ops",
    "get_tensors",
    "graph_replace",
    "make_list_of_op",
    "make_list_of_t",
]


def graph_replace(
    target_ts: Any,
    replacement_ts: Mapping[Any, Any],
    dst_scope: str = "",
    src_scope: str = "",
    reuse_dst_scope: bool = False,
) -> Any:
    """The targets, computed again with some tensors replaced. Only the operations between the two are copied."""
    copies = {tf.convert_to_tensor(old): tf.convert_to_tensor(new) for old, new in replacement_ts.items()}
    targets = tf.nest.flatten(target_ts)
    graph = targets[0].graph
    needed = set(get_backward_walk_ops(targets, stop_at_ts=list(copies), control_inputs=True))
    copied_ops: dict[tf.Operation, tf.Operation] = {}
    scope = dst_scope.rstrip("/") + "/" if dst_scope and reuse_dst_scope else dst_scope
    with graph.as_default(), graph.name_scope(scope):
        for op in graph.get_operations():  # in the order of their making, so inputs come first
            if op not in needed or not ({*op.inputs} & copies.keys() or {*op.control_inputs} & copied_ops.keys()):
                continue
            if op.type in ("Enter", "RefEnter"):
                raise NotImplementedError(f"graph_replace cannot copy the loop at {op.name}. Build it again instead.")
            with graph.control_dependencies([copied_ops.get(one, one) for one in op.control_inputs]):
                copied_ops[op] = copy = graph.create_op(
                    op.type,
                    [copies.get(one, one) for one in op.inputs],
                    [one.dtype for one in op.outputs],
                    name=op.name.removeprefix(src_scope).lstrip("/"),
                    attrs=dict(op.node_def.attr),
                )
            copies = dict(zip(op.outputs, copy.outputs, strict=True)) | copies
    if not copied_ops and not copies.keys() & targets:
        raise ValueError("The targets do not depend on the tensors to replace")
    return tf.nest.map_structure(lambda one: copies.get(one, one), target_ts)
