"""Finding where a stored graph's recurrent state enters and leaves, and giving each part an input of its own."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import tensorflow.compat.v1 as tf

from tf1rl.errors import Error
from tf1rl.readers.contents import NeedsCode, NeedsHint
from tf1rl.readers.graphs.cut import placeholder
from tf1rl.readers.graphs.loops import Carried
from tf1rl.readers.graphs.nodes import (
    IDENTITIES,
    PLACEHOLDERS,
    RESHAPES,
    SUMS,
    VARIABLES,
    Nodes,
    State,
    named_tensor,
    node_of,
    topological_order,
)
from tf1rl.readers.graphs.switches import constant

_COPIES = IDENTITIES - {"PlaceholderWithDefault"}
_SLICES = {*_COPIES, *RESHAPES, "Cast", "Slice", "Split", "SplitV", "StridedSlice", "Transpose", "Unpack"}
_GATES = {"Sigmoid", "Sub", "Maximum", "Minimum", "ClipByValue"}
_COUNT_NAME = re.compile(r"size|len|steps?$", re.IGNORECASE)
_DONE_NAME = re.compile(r"done|reset|first", re.IGNORECASE)
_LAST_ACTION_NAME = re.compile(r"(prev|previous|last)_?act", re.IGNORECASE)


@dataclass(frozen=True)
class Rewiring:
    states: dict[str, State]
    refusals: dict[str, Error]
    """What to raise if a node lies on the policy's path."""
    notes: dict[str, str]


def carry_states(nodes: Nodes, in_loops: list[Carried], loop_nodes: set[str], hint: str | None) -> Rewiring | None:
    """Rewire the nodes in place, if the graph is recurrent. They then have to be indexed anew."""
    is_named = hint not in (None, "carry", "reset")
    found = (
        _named_pairs(nodes, str(hint)) if is_named else [*in_loops, *_in_functions(nodes), *_cells(nodes, loop_nodes)]
    )
    if not found:
        return None
    result = Rewiring({}, {}, {})
    paths = [nodes.upstream(carried.last) for carried in found]
    for carried, path in zip(found, paths, strict=True):
        _fill_side_inputs(nodes, path, carried.steps, result)
    for number, (carried, path) in enumerate(zip(found, paths, strict=True)):
        last = node_of(carried.last)
        if not (is_named or _is_fed(nodes, carried.first) or _is_stateful(nodes, carried)):
            if hint == "reset" or (hint is None and carried.steps > 1):
                continue
            if hint is None:
                result.refusals[last] = NeedsHint(
                    "its recurrent layer starts from a constant and takes one step, so the graph does not say whether "
                    "its state was carried between steps. Give --state carry or --state reset",
                    *("--state", "carry"),
                )
                continue
            if nodes.op(_root(nodes, carried.first, {*_SLICES, "Tile"})) in VARIABLES:
                result.refusals[last] = NeedsCode("its recurrent state starts from learned values")
        name = f"tf1rl_state_{number}"
        for reader in nodes.by_name.values() if is_named else map(nodes.by_name.__getitem__, path):
            reader.input[:] = [name if source == carried.first else source for source in reader.input]
        made = nodes.by_name[node_of(carried.first)]
        nodes.by_name[name] = placeholder(name, made.attr["dtype" if "dtype" in made.attr else "T"].type)
        result.states[name] = State(carried.first, carried.last, is_kept=hint != "reset")
        if hint != "reset":
            result.notes[name] = "its recurrent state starts from zeros, and is carried from step to step"
    return result


def _named_pairs(nodes: Nodes, hint: str) -> list[Carried]:
    pairs = [pair.strip().split("=") for pair in hint.split(",")]
    if any(len(pair) != 2 for pair in pairs):
        raise Error(f"--state takes carry, reset, or pairs of tensors such as c=next_c,h=next_h, but got {hint}.")
    return [Carried(*(named_tensor(nodes.by_name, name.strip(), "--state") for name in pair)) for pair in pairs]  # type: ignore[arg-type]


def _in_functions(nodes: Nodes) -> Iterator[Carried]:
    """A loop of TensorFlow 2 gives each of its variables back in the place where it took it."""
    for name, node in nodes.by_name.items():
        if node.op in ("While", "StatelessWhile") and name not in nodes.gradients:
            for place, (source, dtype) in enumerate(zip(node.input, node.attr["T"].list.type, strict=False)):
                if dtype == tf.float32 and _is_fed(nodes, source) and nodes.shape(node_of(_root(nodes, source))):
                    yield Carried(source, f"{name}:{place}")


def _root(nodes: Nodes, tensor: str, ops: set[str] = _SLICES) -> str:
    """What a tensor is a slice of. A mask that resets it, as in ``c * (1 - done)``, is passed over."""
    while (op := nodes.op(tensor)) in ops or (op == "Mul" and nodes.op(nodes.operands(tensor)[1]) == "Sub"):
        tensor = nodes.operands(tensor)[op == "Split"]
    return tensor


def _is_fed(nodes: Nodes, tensor: str) -> bool:
    return nodes.is_fed(_root(nodes, tensor))


def _is_stateful(nodes: Nodes, carried: Carried) -> bool:
    """Whether the graph itself stores the last state in the variable that the first is read from."""
    variable = _root(nodes, carried.first)
    assigns = [name for name in nodes.consumers[variable] if nodes.op(name) in ("Assign", "AssignVariableOp")]
    return nodes.op(variable) in VARIABLES and any(node_of(carried.last) in nodes.upstream(name) for name in assigns)


def _is_start(nodes: Nodes, tensor: str) -> bool:
    """Whether a tensor could be a state before its first step."""
    root = node_of(_root(nodes, tensor))
    is_matrix = nodes.op(root) in {*VARIABLES, "Const"} and len(nodes.shape(root) or ()) > 1
    return nodes.is_fed(root) or is_matrix or nodes.op(root) in ("Fill", "ZerosLike", "Tile")


def _cells(nodes: Nodes, skipped: set[str]) -> Iterator[Carried]:
    """LSTMs and GRUs outside loops. Each step of either has a sum ``gate * state + gate * candidate``."""
    chains: dict[str, tuple[str, str, int]] = {}  # by the latest sum: the first state and gate, and the steps
    order = topological_order(nodes.by_name) if any(node.op == "Tanh" for node in nodes.by_name.values()) else []
    for name in order:
        is_sum = nodes.op(name) in SUMS and [*map(nodes.op, nodes.operands(name))] == ["Mul", "Mul"]
        if not is_sum or name in skipped or name in nodes.gradients:
            continue
        for held, gate in (pair for mul in nodes.inputs(name) for pair in itertools.permutations(nodes.operands(mul))):
            has_news = nodes.sources[node_of(gate)] - nodes.sources[node_of(_root(nodes, held))]
            is_gate = nodes.op(_root(nodes, gate)) in _GATES
            if not is_gate or nodes.upstream(gate, until=nodes.layers).isdisjoint(nodes.layers):
                continue
            if (earlier := chains.pop(_root(nodes, held, _COPIES), None)) is not None:
                chains[name] = earlier[0], earlier[1], earlier[2] + 1
            elif _is_start(nodes, held) and has_news:
                chains[name] = held, gate, 1
    for last, (held, gate, steps) in chains.items():
        kernels = {nodes.layers[name] for name in nodes.upstream(gate, until=nodes.layers) if name in nodes.layers}
        after = nodes.downstream(last)
        if any(nodes.layers.get(name) in kernels for name in after):
            continue  # it takes more steps, joined in some way of its own
        yield Carried(held, last, steps)
        is_gru = any(nodes.op(factor) == "Sub" for mul in nodes.inputs(last) for factor in nodes.inputs(mul))
        near = nodes.downstream(last, through=lambda name: name not in nodes.layers)
        products = (name for name in order if name in near and nodes.op(name) == "Mul")
        output = next(
            (name for name in products if "Tanh" in map(nodes.op, near.intersection(nodes.inputs(name)))), None
        )
        if not is_gru and output is not None and (first_output := _first_output(nodes, gate)) is not None:
            yield Carried(first_output, output, steps)


def _first_output(nodes: Nodes, gate: str) -> str | None:
    """An LSTM's ``h``, which is the last of what its gates read."""
    before = nodes.upstream(gate, until=nodes.layers)
    read = [nodes.operands(name)[0] for name in nodes.by_name if name in before and nodes.op(name) == "MatMul"]
    read = [nodes.operands(x)[-2 if nodes.op(x) == "ConcatV2" else -1] if "Concat" in nodes.op(x) else x for x in read]
    return read[-1] if read and _is_start(nodes, read[-1]) else None


def _fill_side_inputs(nodes: Nodes, path: set[str], steps: int, result: Rewiring) -> None:
    """A batch size, a sequence's length and a flag for an episode's start are constants for one running episode."""
    for name in sorted(path):
        if nodes.op(name) not in PLACEHOLDERS or name in result.states:
            continue
        shape, dtype = nodes.shape(name), tf.as_dtype(nodes.by_name[name].attr["dtype"].type)
        short_name = name.rpartition("/")[2]
        if _LAST_ACTION_NAME.search(short_name):
            result.states[name] = State(name, None)
            result.notes[name] = f"{name} is fed the last action, which is zero as an episode starts"
            continue
        same = nodes.downstream(name, through=lambda reader: nodes.op(reader) in _SLICES)
        is_index = any(
            re.search("OneHot|Gather", nodes.op(reader)) for alias in same for reader in nodes.consumers[alias]
        )
        is_count = (dtype.is_integer or _COUNT_NAME.search(short_name)) and not is_index
        is_done = _DONE_NAME.search(short_name)
        if len(shape or ()) < 2 and (is_count or is_done):
            value = 0 if is_done else steps if shape else 1
            sizes = [min(max(size, 1), 10_000) for size in shape or ()]
            nodes.by_name[name] = constant(name, np.full(sizes, value, dtype.as_numpy_dtype))
            result.notes[name] = f"{name} is fed {value}"
