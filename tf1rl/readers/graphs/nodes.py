"""A stored graph as plain nodes, to be searched without TensorFlow ever importing it.

A tensor is named as in a node's inputs: ``node`` for the first output, and ``node:1`` for the second.
"""

import contextlib
import graphlib
import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.errors import DamagedFile, Error, nearest
from tf1rl.readers.contents import LARGEST_FILE
from tf1rl.system.files import shown

Vertex = TypeVar("Vertex")

MOST_NODES = 500_000
MOST_LAYERS = 2_000

VARIABLES = {"Variable", "VariableV2", "VarHandleOp"}
PLACEHOLDERS = {"Placeholder", "PlaceholderV2"}
IDENTITIES = {"Identity", "StopGradient", "ReadVariableOp", "CheckNumerics", "PlaceholderWithDefault", "Print"}
RESHAPES = {"Reshape", "Squeeze", "ExpandDims"}
SUMS = {"Add", "AddV2", "BiasAdd"}
NORMAL_NOISE = {"RandomStandardNormal", "TruncatedNormal"}
_LAYERS = {"MatMul", "BatchMatMul", "BatchMatMulV2", "Conv2D", "Conv3D", "DepthwiseConv2dNative"}
_PIPELINE = re.compile(r"Unstage|QueueDequeue.*|IteratorGetNext|PyFunc.*|EagerPyFunc")
_SHAPE_READERS = {"Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike"}
GRADIENT_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/|MatMul(_\d+)?_grad/")


@dataclass(frozen=True)
class State:
    """An input that a policy feeds itself."""

    first: str
    """The graph's own tensor, which gives the shape."""
    next: str | None
    """The tensor that the next step is fed, or None for the action."""
    is_kept: bool = True
    """If not, every step is fed zeros."""


class Nodes:
    """The nodes in topological order, with what each one depends on."""

    def __init__(
        self, nodes: dict[str, tf.NodeDef], library: Any, variables: Arrays, states: Mapping[str, State] | None = None
    ) -> None:
        self.by_name, self.library, self.variables, self.states = nodes, library, variables, states or {}
        self.consumers: dict[str, list[str]] = defaultdict(list)
        """The nodes of the forward pass that read a node's values, and not only its shape."""
        self.sources: dict[str, frozenset[str]] = defaultdict(frozenset)
        """The placeholders and input pipelines whose values reach a node."""
        self.gradients: set[str] = set()
        self.layers: dict[str, str] = {}
        """Each product of data and weights, with the node that holds its weights."""
        kernels: dict[str, str] = {}
        for name in topological_order(nodes):
            op, inputs = nodes[name].op, [] if nodes[name].op in _SHAPE_READERS else self.inputs(name)
            if GRADIENT_SCOPE.search(name) or op.endswith("Grad") or self.gradients.intersection(inputs):
                self.gradients.add(name)
                continue
            for source in dict.fromkeys(inputs):
                self.consumers[source].append(name)
            sources = frozenset[str]().union(*(self.sources[source] for source in inputs))
            self.sources[name] = frozenset([name]) if self._is_source(name, sources) else sources
            if op in {*VARIABLES, "Const"} and len(self.shape(name) or ()) >= 2:
                kernels[name] = name
            elif op in _LAYERS and len(inputs) == 2 and self.sources[inputs[0]] and inputs[1] in kernels:
                self.layers[name] = kernels[inputs[1]]
            elif op == "MatMul" and self.sources[inputs[1]] and inputs[0] in kernels:  # with an observation per column
                self.layers[name] = kernels[inputs[0]]
            elif not sources and (kernel := next((kernels[source] for source in inputs if source in kernels), None)):
                kernels[name] = kernel
        if len(self.layers) > MOST_LAYERS:
            raise Error(f"The graph has more than {MOST_LAYERS:,} layers, the limit for a stored graph.")

    def _is_source(self, name: str, sources: frozenset[str]) -> bool:
        if name in self.states:
            return False
        if self.op(name) == "PlaceholderWithDefault":  # whose default is a constant, a pipeline or another network
            return len(self.shape(name) or ()) >= 2 and not any(map(self.is_fed, sources))
        return self.op(name) in PLACEHOLDERS or bool(not sources and _PIPELINE.fullmatch(self.op(name)))

    def op(self, tensor: str) -> str:
        return str(self.by_name[node_of(tensor)].op)

    def is_fed(self, name: str) -> bool:
        return self.op(name).startswith("Placeholder")

    def operands(self, tensor: str) -> list[str]:
        """The tensors that a node reads."""
        return [source for source in self.by_name[node_of(tensor)].input if not source.startswith("^")]

    def inputs(self, tensor: str) -> list[str]:
        """The nodes that a node reads."""
        return [node_of(source) for source in self.operands(tensor)]

    def shape(self, name: str) -> tuple[int, ...] | None:
        """The declared shape of a placeholder, variable or constant, with -1 for an axis of unknown size."""
        node = self.by_name[name]
        shape = node.attr["value"].tensor.tensor_shape if node.op == "Const" else node.attr["shape"].shape
        return None if shape.unknown_rank else tuple(axis.size for axis in shape.dim)

    def kernel_shape(self, layer: str) -> tuple[int, ...]:
        """A layer's kernel, with the axis of its outputs last."""
        shape, attributes = self.shape(self.layers[layer]) or (), self.by_name[layer].attr
        is_first = self.layer_input(layer) != self.operands(layer)[0]
        flag = "transpose_a" if is_first else "transpose_b"
        return shape[::-1] if is_first != (flag in attributes and attributes[flag].b) else shape

    def layer_input(self, layer: str) -> str:
        return next(source for source in self.operands(layer) if self.sources[node_of(source)])

    def upstream(self, *tensors: str, until: Iterable[str] = ()) -> set[str]:
        """The nodes that compute the tensors, theirs included."""
        ends = set(until)
        return reachable(map(node_of, tensors), lambda name: [] if name in ends else self.inputs(name))

    def states_for(self, *tensors: str) -> dict[str, State]:
        """The states that the tensors need, at this step or through an earlier one."""

        def needs(name: str) -> list[str]:
            return self.inputs(name) if name not in self.states else [node_of(self.states[name].next or name)]

        found = reachable(map(node_of, tensors), needs) if self.states else ()
        return {name: state for name, state in self.states.items() if name in found}

    def downstream(self, *names: str, through: Callable[[str], bool] = lambda name: True) -> set[str]:
        return reachable(names, lambda name: filter(through, self.consumers[name]))

    def trace_back(self, tensor: str, ops: set[str] = IDENTITIES) -> str:
        """The first tensor up the chain of first operands that none of these ops made."""
        while self.op(tensor) in ops and self.sources[node_of(tensor)] != {node_of(tensor)}:
            tensor = self.operands(tensor)[0]
        return tensor

    def value(self, tensor: str) -> np.ndarray | None:
        """What a constant or a saved variable holds."""
        name = self.trace_back(tensor)
        if self.op(name) in VARIABLES:
            return self.variables.get(name)
        return tf.make_ndarray(self.by_name[name].attr["value"].tensor) if self.op(name) == "Const" else None


def index_nodes(graph_def: tf.GraphDef) -> dict[str, tf.NodeDef]:
    """Copies of a graph's nodes by name, once the graph is known to be within the limits."""
    if len(graph_def.node) > MOST_NODES:
        raise Error(f"The graph has more than {MOST_NODES:,} nodes, the limit for a stored graph.")
    nodes, declared_bytes = {}, 0
    for stored in graph_def.node:
        inputs = [source.removesuffix(":0") for source in stored.input]
        nodes[stored.name] = node = tf.NodeDef(name=stored.name, op=stored.op, input=inputs, attr=stored.attr)
        if node.op == "Const":
            tensor = node.attr["value"].tensor
            count = math.prod(abs(axis.size) for axis in tensor.tensor_shape.dim)
            declared_bytes += count * (8 if tensor.dtype in (tf.float64, tf.int64) else 4)
        # Before version 22, an empty shape stood for one that is not known in full.
        if node.op == "Placeholder" and graph_def.versions.producer < 22 and not node.attr["shape"].shape.dim:
            inferred = node.attr["_output_shapes"].list.shape
            node.attr["shape"].shape.CopyFrom(inferred[0] if inferred else tf.TensorShape(None).as_proto())
    if declared_bytes > LARGEST_FILE:
        raise Error("The graph declares more than 2 GB of constants, the limit for a stored graph.")
    return nodes


def constant_arrays(graph_def: tf.GraphDef) -> Arrays:
    """The arrays of real numbers in a graph, which are its weights once it is frozen."""
    tensors = {name: node.attr["value"].tensor for name, node in index_nodes(graph_def).items() if node.op == "Const"}
    reals = {name: tensor for name, tensor in tensors.items() if tensor.dtype in (tf.float32, tf.float64)}
    return {name: tf.make_ndarray(tensor) for name, tensor in reals.items() if tensor.tensor_shape.dim}


def topological_order(nodes: Mapping[str, tf.NodeDef]) -> list[str]:
    """Every node after its inputs. A loop's back edge is left out, and any other cycle raises."""
    needs = {name: [] if node.op == "NextIteration" else map(node_of, node.input) for name, node in nodes.items()}
    return list(graphlib.TopologicalSorter(needs).static_order())


def reachable(starts: Iterable[Vertex], neighbours: Callable[[Vertex], Iterable[Vertex]]) -> set[Vertex]:
    found = set(starts)
    pending = list(found)
    while pending:
        new = set(neighbours(pending.pop())) - found
        found |= new
        pending += new
    return found


def node_of(tensor: str) -> str:
    return tensor.removeprefix("^").partition(":")[0]


def full_name(tensor: str) -> str:
    return tensor if ":" in tensor else f"{tensor}:0"


def named_tensor(nodes: Mapping[str, tf.NodeDef], name: str, flag: str) -> str:
    """The tensor that a user means."""
    node, colon, index = name.partition(":")
    if node not in nodes or (colon and not index.isdecimal()):
        known = [known for known in nodes if not GRADIENT_SCOPE.search(known)]
        raise Error(f"The graph has no tensor {name} for {flag}.{nearest(node, known)}")
    return name.removesuffix(":0")


@contextlib.contextmanager
def damage_in(path: Path) -> Iterator[None]:
    """A graph has no checksum, so damage surfaces as any of a dozen exceptions, depending on where it lies."""
    try:
        yield
    except Error:
        raise
    except Exception as error:
        raise DamagedFile(f"The graph in {shown(path)} is cut short or corrupt.") from error
