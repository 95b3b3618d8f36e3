"""The places where a stored graph's networks end, and what kind of output each one is."""

import re
from dataclasses import dataclass
from typing import Literal

from tf1rl.readers.graphs.nodes import IDENTITIES, NORMAL_NOISE, RESHAPES, SUMS, Nodes, node_of

Kind = Literal["q_values", "logits", "probs", "action", "unknown"]

SQUASHES = {"Tanh", "Sigmoid", "Softsign"}
RECTIFIERS = {"Relu", "Relu6", "Elu", "Selu", "LeakyRelu"}
_PASS_THROUGH = {*IDENTITIES, *RESHAPES, "Cast", "Transpose"}
_SCALINGS = {*SUMS, "Sub", "Mul", "RealDiv", "Div", "Minimum", "Maximum", "ClipByValue"}
_CONCATS = {"Concat", "ConcatV2"}
_ACTION_SELECTORS = {"ArgMax", "Multinomial"}
_READ_LOGITS = {"Softmax", "LogSoftmax", "SoftmaxCrossEntropyWithLogits", "SparseSoftmaxCrossEntropyWithLogits"}
_LOSS_TERMS = {"Square", "Log", "Sum", "Mean", "Exp", "Pow", "Abs", "Neg", "L2Loss", "Sqrt"}
_NOISE_NAME = re.compile(r"(^|[/_])(eps|epsilon|noise)(_\d+)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Head:
    tensor: str
    kind: Kind
    """An ``action`` is real-valued. The first three are scores, whose argmax is the action."""
    noise: str | None = None
    """The node whose standard normal noise turns a real-valued action into a sample."""
    branches: tuple["Head", ...] = ()
    """The scores of each choice, where the action is several choices."""


def find_heads(nodes: Nodes) -> list[Head]:
    """Every output of a network: policies and value functions, online and target ones."""
    feeding = nodes.upstream(*map(nodes.layer_input, nodes.layers))
    actors = [layer for layer in nodes.layers if layer in feeding and _feeds_a_critic(nodes, layer)]
    last_actors = [layer for layer in actors if nodes.downstream(layer).intersection(actors) == {layer}]
    gates = nodes.upstream(*filter(None, (state.next for state in nodes.states.values())), until=nodes.layers)
    heads = []
    for layer in nodes.layers:
        if layer in gates:
            heads += [head_at(nodes, end) for end in _chosen_from(nodes, layer)]
        elif layer in last_actors or (layer not in feeding and not _gives_std(nodes, layer)):
            ends = _chosen_from(nodes, layer) or _ends(nodes, _dueling_sum(nodes, layer) or layer)
            heads += [head_at(nodes, end, is_actor=layer in last_actors) for end in ends]
    return _with_branches_joined(nodes, _with_parts_joined(nodes, list(dict.fromkeys(heads))))


def head_at(nodes: Nodes, tensor: str, is_actor: bool = False) -> Head:
    """Tell a tensor's kind by what makes it and what reads it. A choice is traced back to its scores."""
    maker = nodes.trace_back(tensor, _PASS_THROUGH | {"StridedSlice"})
    if nodes.op(maker) in _ACTION_SELECTORS:
        scores = _without_gumbel_noise(nodes, nodes.operands(maker)[0])
        is_sampled = nodes.op(maker) == "Multinomial" or scores != nodes.operands(maker)[0]
        scores = nodes.trace_back(scores, _PASS_THROUGH)
        if nodes.op(scores) == "Log":
            return Head(_before_scaling(nodes, nodes.operands(scores)[0]), "probs")
        head = head_at(nodes, nodes.trace_back(scores, {"LogSoftmax"}))
        return head if head.kind in ("probs", "logits") else Head(head.tensor, "logits" if is_sampled else "q_values")
    if nodes.op(maker) == "Softmax":
        return Head(tensor, "probs")
    if noise := _action_noise(nodes, tensor):
        return Head(tensor, "action", noise)
    readers = {nodes.op(name) for name in _consumers(nodes, node_of(maker))}
    if readers & {*_READ_LOGITS, "Multinomial"}:
        return Head(tensor, "logits")
    if readers & {"ArgMax", "Max", "GatherNd"} or _is_masked_by_choice(nodes, node_of(maker)):
        return Head(tensor, "q_values")
    unscaled = _before_scaling(nodes, maker)
    between = {nodes.op(name) for name in nodes.upstream(maker, until=[node_of(unscaled)]) if nodes.sources[name]}
    is_clipped = "ClipByValue" in between or {"Minimum", "Maximum"} <= between
    return Head(tensor, "action" if is_actor or is_clipped or nodes.op(unscaled) in SQUASHES else "unknown")


def named_head(nodes: Nodes, heads: list[Head], tensor: str) -> Head:
    """The head that a user or a signature names. Naming a Gaussian's mean keeps the way to sample around it."""
    for head in heads:
        if head.noise and nodes.op(head.tensor) in SUMS and tensor in nodes.operands(head.tensor):
            return head_at(nodes, tensor) if head.noise in nodes.upstream(tensor) else head
    if branches := _branches(nodes, nodes.trace_back(tensor, _PASS_THROUGH)):
        return Head(tensor, "logits", branches=branches)
    return next((head for head in heads if head.tensor == tensor), head_at(nodes, tensor))


def names_of(nodes: Nodes, head: Head) -> list[str]:
    """What the author called an output, its copies and its last layer, without the scopes around them."""
    copies = nodes.downstream(node_of(head.tensor), through=lambda name: nodes.op(name) in _PASS_THROUGH)
    return [
        "/".join(name.split("/")[-2:])
        for name in [*copies, *map(nodes.layers.get, last_layers(nodes, head.tensor))]
        if name
    ]


def last_layers(nodes: Nodes, tensor: str) -> list[str]:
    """The layers that reach a tensor with no other layer between, the widest first."""
    found = nodes.upstream(tensor, until=nodes.layers).intersection(nodes.layers)
    return sorted(found, key=lambda layer: (-nodes.kernel_shape(layer)[-1], layer))


def is_mask(name: str) -> bool:
    """Whether a placeholder says which actions are allowed."""
    return bool(re.search(r"(action|legal|valid)s?_?mask", name, re.IGNORECASE))


def observed(nodes: Nodes, head: Head) -> list[str]:
    """The inputs that a head needs from outside."""
    return sorted(name for name in nodes.sources[node_of(head.tensor)] if name != head.noise and not is_mask(name))


def _with_parts_joined(nodes: Nodes, heads: list[Head]) -> list[Head]:
    """An action whose parts each have a layer of their own, such as steering and throttle, is their concatenation."""
    parts = {head.tensor for head in heads if head.kind == "action" and head.noise is None}
    for join in sorted({name for part in parts for name in _consumers(nodes, part) if nodes.op(name) in _CONCATS}):
        joined = {nodes.trace_back(name, _PASS_THROUGH) for name in nodes.inputs(join) if nodes.sources[name]}
        if len(joined) > 1 and joined <= parts and len(nodes.sources[join]) == 1:
            heads = [head for head in heads if head.tensor not in joined]
            heads += [Head(end, "action", _action_noise(nodes, end)) for end in _ends(nodes, join)]
    return heads


def _with_branches_joined(nodes: Nodes, heads: list[Head]) -> list[Head]:
    """Several choices that the graph joins, as Unity's branches are, make one action."""
    for join in [
        name for name, node in nodes.by_name.items() if node.op in (*_CONCATS, "Pack") and nodes.sources[name]
    ]:
        if branches := _branches(nodes, join):
            later, layers = nodes.downstream(join), set(last_layers(nodes, join))
            own = [head for head in heads if layers.issuperset(last_layers(nodes, head.tensor))]
            is_an_end = later.isdisjoint(nodes.layers) and not any(node_of(head.tensor) in later for head in own)
            if is_an_end and not any(head.branches for head in own):
                heads = [*(head for head in heads if head not in own), Head(join, "logits", branches=branches)]
    return heads


def _branches(nodes: Nodes, join: str) -> tuple[Head, ...]:
    """The scores behind each of a join's parts, if all are choices or distributions on one observation."""
    if nodes.op(join) not in (*_CONCATS, "Pack"):
        return ()
    branches = []
    for part in [operand for operand in nodes.operands(join) if nodes.sources[node_of(operand)]]:
        maker = nodes.trace_back(part, _PASS_THROUGH | {"StridedSlice"})
        before = {nodes.op(name) for name in nodes.upstream(maker, until=nodes.layers)}
        if nodes.op(maker) in (*_ACTION_SELECTORS, "Softmax"):
            branches.append(head_at(nodes, part))
        elif nodes.op(maker) == "LogSoftmax" or (
            nodes.op(maker) == "Log" and "Softmax" in before and "OneHot" not in before
        ):
            branches.append(Head(part, "logits"))
        else:
            return ()
    is_one_agent = len({tuple(observed(nodes, branch)) for branch in branches}) == 1
    return tuple(branches) if len({branch.tensor for branch in branches}) > 1 and is_one_agent else ()


def _consumers(nodes: Nodes, name: str) -> set[str]:
    same = nodes.downstream(name, through=lambda reader: nodes.op(reader) in _PASS_THROUGH)
    return {reader for alias in same for reader in nodes.consumers[alias]} - same


def _is_elementwise(nodes: Nodes, name: str, ops: set[str]) -> bool:
    """Whether a node is one of these ops, on one tensor of data and otherwise constants."""
    return nodes.op(name) in ops and len({source for source in nodes.inputs(name) if nodes.sources[source]}) == 1


def _before_scaling(nodes: Nodes, tensor: str) -> str:
    """The tensor before it was scaled, shifted or clipped."""
    while _is_elementwise(nodes, tensor, _PASS_THROUGH | _SCALINGS) and not _is_bias(nodes, tensor):
        tensor = next(source for source in nodes.operands(tensor) if nodes.sources[node_of(source)])
    return tensor


def _is_bias(nodes: Nodes, tensor: str) -> bool:
    return nodes.op(tensor) in SUMS and any(source in nodes.layers for source in nodes.inputs(tensor))


def _without_gumbel_noise(nodes: Nodes, tensor: str) -> str:
    if nodes.op(tensor) == "Sub" and nodes.op(noise := nodes.operands(tensor)[1]) == "Log":
        drawn = nodes.upstream(noise, until=nodes.layers)
        return nodes.operands(tensor)[0] if any(nodes.op(name) == "RandomUniform" for name in drawn) else tensor
    return tensor


def _action_noise(nodes: Nodes, tensor: str) -> str | None:
    after_layers = sorted(nodes.upstream(tensor, until=nodes.layers))
    fed = [name for name in after_layers if nodes.op(name) == "Placeholder" and _is_noise_input(nodes, name)]
    noises = fed + [name for name in after_layers if nodes.op(name) == "RandomStandardNormal"]
    return noises[0] if len(noises) == 1 else None


def _is_noise_input(nodes: Nodes, name: str) -> bool:
    """Whether a placeholder is named as noise, or is only ever multiplied by a learned standard deviation."""
    readers = nodes.consumers[name]
    factors = {nodes.op(factor) for reader in readers for factor in nodes.inputs(reader) if factor != name}
    is_times_std = {nodes.op(reader) for reader in readers} == {"Mul"} and factors <= {"Exp", "Sqrt", "Softplus"}
    return is_times_std or bool(_NOISE_NAME.search(name))


def _is_masked_by_choice(nodes: Nodes, name: str) -> bool:
    """Whether a loss picks one column, as in ``sum(q * one_hot(action))``."""
    products = [reader for reader in _consumers(nodes, name) if nodes.op(reader) == "Mul"]
    return any(
        nodes.op(nodes.trace_back(factor, _PASS_THROUGH)) == "OneHot"
        for mul in products
        for factor in nodes.inputs(mul)
    )


def _chosen_from(nodes: Nodes, layer: str) -> list[str]:
    """The first argmax or draw that depends on nothing but the layer's own input."""

    def is_own(name: str) -> bool:
        others = nodes.sources[name] - nodes.sources[layer]
        return (
            name not in nodes.layers
            and all(map(is_mask, others))
            and not _ACTION_SELECTORS & {*map(nodes.op, nodes.inputs(name))}
        )

    selectors = sorted(name for name in nodes.downstream(layer, through=is_own) if nodes.op(name) in _ACTION_SELECTORS)
    return [name for name in selectors if _is_over_actions(nodes, name)]


def _is_over_actions(nodes: Nodes, selector: str) -> bool:
    head = head_at(nodes, selector)
    drawn = {nodes.op(name) for name in nodes.upstream(head.tensor, until=nodes.layers)}
    return not drawn & {*NORMAL_NOISE, *_ACTION_SELECTORS, "RandomUniform"}


def _dueling_sum(nodes: Nodes, layer: str) -> str | None:
    """Where a layer's advantages have been joined with a state value."""

    def is_joined(name: str) -> bool:
        return nodes.op(name) in {*_PASS_THROUGH, *SUMS, "Sub"} and nodes.sources[name] == nodes.sources[layer]

    sums = []
    for name in sorted(nodes.downstream(layer, through=is_joined)):
        layers = last_layers(nodes, name)
        if nodes.op(name) not in _PASS_THROUGH and len(layers) == 2 and layers[0] == layer:
            sums += [name] * (nodes.kernel_shape(layers[1])[-1] == 1 < nodes.kernel_shape(layer)[-1])
    return max(sums, key=lambda name: len(nodes.upstream(name)), default=None)


def _ends(nodes: Nodes, start: str) -> list[str]:
    """Follow a layer through its bias, activation, noise and scaling, to where it is put to use."""
    ends, pending, seen = [], [start], {start}
    while pending:
        name = pending.pop()
        steps = [] if nodes.op(name) == "Softmax" else _steps(nodes, name)
        ends += [] if steps else [name]
        pending += [step for step in steps if step not in seen]
        seen.update(steps)
    return sorted(ends)


def _steps(nodes: Nodes, name: str) -> list[str]:
    readers = sorted(_consumers(nodes, name))
    has_noise = _action_noise(nodes, name) is not None
    if not has_noise and (noisy := [step for step in readers if nodes.op(step) in SUMS and _action_noise(nodes, step)]):
        return noisy[:1]
    if activations := [step for step in readers if nodes.op(step) in {*SQUASHES, *RECTIFIERS, "Softmax"}]:
        # Where observations are columns, only a softmax after the transpose is over the actions.
        return [max(activations, key=lambda step: nodes.op(nodes.operands(step)[0]) == "Transpose")]
    # A linear output that has several readers is already in use, and what they do with it belongs to a loss.
    if len(readers) > 1 and not has_noise and nodes.op(_before_scaling(nodes, name)) not in SQUASHES:
        return []
    scalings = [step for step in readers if _is_elementwise(nodes, step, _SCALINGS)]
    return [step for step in scalings if _is_bias(nodes, step) or not _is_side_branch(nodes, name, step)]


def _is_side_branch(nodes: Nodes, name: str, step: str) -> bool:
    """Whether a step only leads to a loss, or only adds an exploration offset to an action that a critic takes."""
    scaled = nodes.downstream(step, through=lambda later: _is_elementwise(nodes, later, _PASS_THROUGH | _SCALINGS))
    readers = {nodes.op(reader) for later in scaled for reader in nodes.consumers[later] if reader not in scaled}
    feeds_critic, step_feeds_critic = (not nodes.downstream(start).isdisjoint(nodes.layers) for start in (name, step))
    is_offset = nodes.op(step) in SUMS and not {*map(nodes.op, scaled)} & {"Mul", "Div", "RealDiv"}
    return (bool(readers) and readers <= _LOSS_TERMS) or (is_offset and feeds_critic and not step_feeds_critic)


def _gives_std(nodes: Nodes, layer: str) -> bool:
    """Whether a layer gives a standard deviation or its logarithm."""
    ops = {*_PASS_THROUGH, *_SCALINGS, *SQUASHES}
    scaled = nodes.downstream(layer, through=lambda name: _is_elementwise(nodes, name, ops))
    return any(nodes.op(reader) in ("Exp", "Softplus") for name in scaled for reader in nodes.consumers[name])


def _feeds_a_critic(nodes: Nodes, layer: str) -> bool:
    """Whether a layer narrows to an action, which then joins the observation on the way to a single number."""
    *_, rows, width = nodes.kernel_shape(layer)
    if width >= rows or _gives_std(nodes, layer):
        return False
    own = nodes.downstream(layer, through=lambda name: nodes.op(name) not in _CONCATS and name not in nodes.layers)
    if any(nodes.op(name) in RECTIFIERS for name in own):
        return False
    after = nodes.downstream(layer)
    if not any(nodes.kernel_shape(name)[-1] == 1 for name in after.intersection(nodes.layers) - {layer}):
        return False
    entries = {reader for name in own for reader in nodes.consumers[name]} - own
    # The action is either appended to the observation's features, or has a layer whose output is added to them.
    action_layers = [name for name in entries if name in nodes.layers and nodes.kernel_shape(name)[-1] > width]
    joins = nodes.downstream(*action_layers, through=lambda name: nodes.op(name) in {*SUMS, *_CONCATS, *RECTIFIERS})
    joins |= {name for name in entries if nodes.op(name) in _CONCATS}
    others = {source for name in joins for source in nodes.inputs(name)} - after
    shapes = {nodes.shape(source) for source in nodes.sources[layer]}
    return any(nodes.shape(source) in shapes for name in others for source in nodes.sources[name])
