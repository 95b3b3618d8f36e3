"""Writing out the loops over time of ``dynamic_rnn`` and Keras, so that a stored graph is plain arithmetic."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error
from tf1rl.readers.graphs.nodes import GRADIENT_SCOPE, MOST_NODES, PLACEHOLDERS, node_of, reachable, topological_order
from tf1rl.readers.graphs.switches import NodeDefs, constant, typed_node

_ARRAY_OP = re.compile(r"TensorArray(Read|Write|Scatter|Gather|Size|)(V\d)?")


@dataclass(frozen=True)
class Carried:
    """One part of a recurrent layer's state, before its first step and after its last."""

    first: str
    last: str
    steps: int = 1


def unroll_loops(nodes: NodeDefs, window: int | None) -> tuple[list[Carried], set[str]]:
    """What the loops carry, and the nodes of their steps. A loop of open length takes ``window`` steps, or one."""
    frames: dict[bytes, list[str]] = defaultdict(list)
    for name, node in nodes.items():
        if node.op == "Enter" and not GRADIENT_SCOPE.search(name):
            frames[node.attr["frame_name"].s].append(name)
    carried: list[Carried] = []
    written: set[str] = set()
    if frames:
        readers: dict[str, list[str]] = defaultdict(list)
        for name, node in nodes.items():
            for source in node.input:
                readers[node_of(source)].append(name)
        order = topological_order(nodes)
        for enters in frames.values():
            if (loop := _Loop(nodes, readers, enters, order)).is_over_time:
                carried += loop.unroll(window)
                written |= loop.copies
    return carried, written


class _Loop:
    def __init__(self, nodes: NodeDefs, readers: dict[str, list[str]], enters: list[str], order: list[str]) -> None:
        self._nodes, self._readers, self._enters = nodes, readers, enters
        self._merges = {merge: enter for enter in enters for merge in self._reading(enter, "Merge")}
        self._switches = {switch: merge for merge in self._merges for switch in self._reading(merge, "Switch")}
        self._nexts = {merge: nodes[nodes[merge].input[1]].input[0] for merge in self._merges}
        inside = reachable(enters, lambda name: [] if nodes[name].op == "Exit" else readers[name])
        inside -= {*enters, *self._merges, *self._switches}
        needed = reachable(
            map(node_of, self._nexts.values()), lambda name: map(node_of, nodes[name].input) if name in inside else []
        )
        self._body = [name for name in order if name in needed and name in inside]
        self._reads = {name: self._outside(nodes[name].input[2]) for name in self._body if self._role(name) == "Read"}
        ops = {nodes[name].op for name in self._body}
        has_sequence = bool(self._reads) and all(self._role(source) == "Scatter" for source in self._reads.values())
        self.is_over_time = has_sequence and "Enter" not in ops and bool(ops & {"MatMul", "Conv2D"})
        self.copies: set[str] = set()

    def unroll(self, window: int | None) -> list[Carried]:
        nodes = self._nodes
        steps = self._length(nodes[next(iter(self._reads.values()))].input[2], window)
        if len(nodes) + steps * len(self._body) > MOST_NODES:
            raise Error(f"The graph's loops have more than {MOST_NODES:,} nodes in all their steps, the limit.")
        for scatter in set(self._reads.values()):  # which fails, when it runs, on any other length
            nodes[f"{scatter}/tf1rl_steps"] = steps_of = typed_node(
                f"{scatter}/tf1rl_steps", "Unpack", [nodes[scatter].input[2]], nodes[scatter].attr["T"].type
            )
            steps_of.attr["num"].i = steps
        body, values = [nodes[name] for name in self._body], dict(self._merges)
        outputs: dict[str, list[str]] = defaultdict(list)
        for step in range(steps):
            values = self._write_step(body, step, "" if step == steps - 1 else f"/tf1rl_step{step}", values, outputs)
        for array, results in outputs.items():
            for name in self._readers[array]:
                dtype = nodes[name].attr["dtype"].type if self._role(name) in ("Gather", "Read") else 0
                if self._role(name) == "Gather":
                    nodes[name] = typed_node(name, "Pack", results, dtype)
                    nodes[name].attr["N"].i = steps
                elif self._role(name) == "Read":  # Keras's last output
                    nodes[name] = typed_node(name, "Identity", results[-1:], dtype)
        carried = []
        for switch, merge in self._switches.items():
            enter, dtype = self._merges[merge], nodes[merge].attr["T"].type
            for name in self._reading(switch, "Exit"):
                nodes[name] = typed_node(name, "Identity", [values[merge]], dtype)
            if tf.as_dtype(dtype).is_floating and self._role(self._outside(enter)) is None:
                carried.append(Carried(enter, values[merge], steps))
        for name in self._enters:
            nodes[name] = typed_node(name, "Identity", nodes[name].input[:1], nodes[name].attr["T"].type)
        return carried

    def _write_step(
        self, body: list[tf.NodeDef], step: int, suffix: str, values: dict[str, str], outputs: dict[str, list[str]]
    ) -> dict[str, str]:
        """Add one step's nodes, and return the values of the loop's variables after it."""
        own = {node.name for node in body}

        def renamed(source: str) -> str:
            name = node_of(source)
            if name in own:
                return source.replace(name, name + suffix, 1)
            return values.get(self._switches.get(name, name), source)

        for node in body:
            name, inputs = node.name + suffix, [renamed(x) for x in node.input if x[0] != "^" or node_of(x) in own]
            if node.name in self._reads:
                source = f"{self._reads[node.name]}/tf1rl_steps:{step}".removesuffix(":0")
                self._nodes[name] = typed_node(name, "Identity", [source], node.attr["dtype"].type)
            elif node.op.startswith("TensorArrayWrite"):
                outputs[self._outside(node.input[0])].append(inputs[2])
                self._nodes[name] = constant(name, np.zeros((), np.float32))
            else:
                self._nodes[name] = tf.NodeDef(name=name, op=node.op, input=inputs, attr=node.attr)
            self.copies.add(name)
        return {merge: renamed(source) for merge, source in self._nexts.items()}

    def _length(self, sequence: str, window: int | None) -> int:
        """The first axis of a tensor, as far as the graph declares it."""
        nodes, node = self._nodes, self._nodes[node_of(sequence)]
        shapes = node.attr["_output_shapes"].list.shape
        if shapes and shapes[0].dim and shapes[0].dim[0].size > 0:
            return int(shapes[0].dim[0].size)
        axis = int(node.op == "Transpose")
        for name in reachable(
            [node.name], lambda name: [] if nodes[name].op == "Reshape" else map(node_of, nodes[name].input[:1])
        ):
            if nodes[name].op in PLACEHOLDERS and len(sizes := nodes[name].attr["shape"].shape.dim) == 3:
                return int(sizes[axis].size) if sizes[axis].size > 0 else window or 1
            if nodes[name].op == "Reshape" and (shape := nodes[node_of(nodes[name].input[1])]).op == "Const":
                return max(1, int(tf.make_ndarray(shape.attr["value"].tensor)[axis]))
        return 1

    def _reading(self, name: str, op: str) -> list[str]:
        readers = (self._nodes[reader] for reader in self._readers[name] if not GRADIENT_SCOPE.search(reader))
        found = [node for node in readers if node.op == op and node_of(node.input[0]) == name]
        return [node.name for node in found if op != "Switch" or self._nodes[node_of(node.input[1])].op == "LoopCond"]

    def _outside(self, tensor: str) -> str:
        node = self._nodes[node_of(tensor)]
        return node_of(node.input[0]) if node.op == "Enter" else str(node.name)

    def _role(self, name: str) -> str | None:
        match = _ARRAY_OP.fullmatch(self._nodes[name].op)
        return match and match[1]
