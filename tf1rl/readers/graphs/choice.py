"""Which of a stored graph's outputs is the policy: by the graph's structure first, and by names second."""

import re
from collections.abc import Callable

from gymnasium import spaces

from tf1rl.envs.spaces import shape_of
from tf1rl.errors import abridged
from tf1rl.readers.contents import Hints, NeedsHint
from tf1rl.readers.graphs.heads import Head, last_layers, observed
from tf1rl.readers.graphs.nodes import VARIABLES, Nodes, full_name

_COPY_NAME = re.compile(r"targ|old|prev|perturb|adaptive", re.IGNORECASE)
_POLICY_NAME = re.compile(r"(^|[/_])(pi|mu|mean|policy|actor|actions?)([/_]|$)", re.IGNORECASE)
_VALUE_NAME = re.compile(r"(^|[/_])(v|vf|q\d?|values?|critic|baseline)([/_]|$)", re.IGNORECASE)
_ASSIGNS = {"Assign", "AssignSub", "AssignAdd", "AssignVariableOp", "AssignSubVariableOp", "AssignAddVariableOp"}


def choose_policy(nodes: Nodes, heads: list[Head], hints: Hints) -> Head:
    """The one head that is left once each criterion has ruled out what it can."""
    candidates = [head for head in heads if not _is_state_value(nodes, head) or _is_named_as_policy(nodes, head)]
    if not candidates:
        if not heads:
            raise NeedsHint(
                "The graph has no dense or convolutional network on a placeholder. Name the policy's tensors "
                "with --input NAME and --output NAME."
            )
        raise _ambiguous(nodes, heads, "No output of the graph looks like a policy")
    trained, copied = _updated_variables(nodes)

    def kernels(head: Head) -> set[str]:
        return {nodes.layers[layer] for layer in last_layers(nodes, head.tensor)}

    criteria: list[Callable[[Head], bool]] = [
        lambda head: all(nodes.op(name) not in VARIABLES or name in nodes.variables for name in kernels(head)),
        lambda head: all(map(nodes.is_fed, observed(nodes, head))),
        lambda head: len(observed(nodes, head)) == 1,
        lambda head: _fits(nodes, head, hints),
        lambda head: bool(kernels(head) & trained),
        lambda head: not kernels(head) & copied,
        lambda head: not any(map(_COPY_NAME.search, kernels(head))),
        lambda head: head.kind in ("logits", "probs", "action"),
        lambda head: head.kind != "unknown",
    ]
    for criterion in criteria:
        candidates = [head for head in candidates if criterion(head)] or candidates
    candidates = _without_repeats(nodes, candidates)
    if len(candidates) > 1:
        raise _ambiguous(nodes, candidates, "The graph has several outputs that could be the policy")
    return candidates[0]


def find_values(nodes: Nodes, heads: list[Head], observation: str) -> str | None:
    """The one state value that is computed from the observation, if there is just one."""
    trained, _ = _updated_variables(nodes)
    values = [head.tensor for head in heads if _is_state_value(nodes, head) and observed(nodes, head) == [observation]]
    values = [name for name in values if nodes.layers[last_layers(nodes, name)[0]] in trained] or values
    return values[0] if len(values) == 1 else None


def _width(nodes: Nodes, head: Head) -> int:
    return nodes.kernel_shape(last_layers(nodes, head.tensor)[0])[-1]


def _is_state_value(nodes: Nodes, head: Head) -> bool:
    return head.kind in ("unknown", "q_values") and _width(nodes, head) == 1


def _is_named_as_policy(nodes: Nodes, head: Head) -> bool:
    kernel = nodes.layers[last_layers(nodes, head.tensor)[0]]
    return bool(_POLICY_NAME.search(kernel)) and not _VALUE_NAME.search(kernel)


def _fits(nodes: Nodes, head: Head, hints: Hints) -> bool:
    space = hints.action_space
    if isinstance(space, spaces.Discrete):
        return _width(nodes, head) % int(space.n) == 0 and head.noise is None  # a distribution has columns per action
    if isinstance(space, spaces.Box):
        return (_width(nodes, head),) == shape_of(space) and head.kind in ("action", "unknown")
    return hints.is_continuous is None or head.kind == "unknown" or hints.is_continuous == (head.kind == "action")


def _updated_variables(nodes: Nodes) -> tuple[set[str], set[str]]:
    """The variables that gradients update, and those that are copied from others."""
    trained, copied = set(), set()
    for name, node in nodes.by_name.items():
        if "Apply" in node.op or (node.op in _ASSIGNS and name in nodes.gradients):
            trained.add(nodes.trace_back(nodes.inputs(name)[0]))
        elif node.op in _ASSIGNS:
            variable, value = nodes.inputs(name)
            if any(nodes.op(source) in VARIABLES and source != variable for source in nodes.upstream(value)):
                copied.add(variable)
    return trained, copied


def _without_repeats(nodes: Nodes, heads: list[Head]) -> list[Head]:
    """One head for each network that is applied to several inputs, or read as both logits and probabilities."""
    place = {name: number for number, name in enumerate(nodes.by_name)}
    networks: dict[frozenset[str], list[Head]] = {}
    for head in sorted(heads, key=lambda head: (head.kind != "probs", place[last_layers(nodes, head.tensor)[0]])):
        layers = nodes.upstream(head.tensor).intersection(nodes.layers)
        networks.setdefault(frozenset(nodes.layers[layer] for layer in layers), []).append(head)
    distinct = []
    for first, *others in networks.values():
        # Several ends of the very same layer are different actions, unless they are scores that rank alike.
        ends = [head for head in others if last_layers(nodes, head.tensor) == last_layers(nodes, first.tensor)]
        is_plain = first.kind != "action" and all(_uses_all_columns(nodes, head) for head in [first, *ends])
        distinct += [first] if is_plain else [first, *ends]
    return distinct


def _uses_all_columns(nodes: Nodes, head: Head) -> bool:
    """Whether a head uses all of its layer's columns, and not one branch of a split."""
    ops = {nodes.op(name) for name in nodes.upstream(head.tensor, until=nodes.layers) if nodes.sources[name]}
    return not ops & {"StridedSlice", "Slice", "Split", "SplitV"}


def _ambiguous(nodes: Nodes, heads: list[Head], problem: str) -> NeedsHint:
    lines = [
        f"{full_name(head.tensor)} (width {_width(nodes, head)}, from {' and '.join(observed(nodes, head))})"
        for head in heads
    ]
    message = f"{problem}: {abridged(lines)}. Choose one with --output NAME."
    return NeedsHint(message, "--output", full_name(heads[0].tensor))
