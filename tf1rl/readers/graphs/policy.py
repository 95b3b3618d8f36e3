"""From a stored graph and its variables to a policy that can be played."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.checkpoints.restoring import Arrays
from tf1rl.envs.spaces import Space, shape_of
from tf1rl.errors import Error, abridged
from tf1rl.ops.noise import fed_noise
from tf1rl.readers.building import choice_space, chosen
from tf1rl.readers.contents import Heads, Hints, NeedsHint, OldPolicy
from tf1rl.readers.graphs.choice import choose_policy, find_values
from tf1rl.readers.graphs.cut import cut
from tf1rl.readers.graphs.exported import exported_policy
from tf1rl.readers.graphs.feeding import Feeder, cut_feeder, fit_feeder, import_part
from tf1rl.readers.graphs.heads import Head, find_heads, last_layers, named_head, observed
from tf1rl.readers.graphs.layers import find_blueprint, layer_lines
from tf1rl.readers.graphs.loading import load_nodes
from tf1rl.readers.graphs.nodes import NORMAL_NOISE, RESHAPES, Nodes, damage_in, full_name, named_tensor
from tf1rl.readers.graphs.reading import read_as
from tf1rl.readers.memory import Memory


@dataclass(frozen=True)
class Signature:
    """The tensors that a file itself names. The user's hints take their place."""

    input: str | None = None
    output: str | None = None
    values: str | None = None
    critics: Mapping[str, str] = field(default_factory=dict)
    """Outputs that also need an action, which ``critic_input`` takes."""
    critic_input: str | None = None
    exported: Mapping[str, str] | None = None
    """In tf1rl's own export, whose action is taken as it is, the other outputs."""
    state: str | None = None


def find_policy(
    path: Path, graph_def: tf.GraphDef, variables: Arrays, hints: Hints, signature: Signature | None = None
) -> OldPolicy:
    hints.allow("input", "output", "state")
    signature = signature or Signature()
    hints = replace(hints, input=hints.input or signature.input, state=hints.state or signature.state)
    with damage_in(path):
        nodes, given_input, notes, refusals = load_nodes(graph_def, variables, hints)
        if signature.exported is not None and given_input and signature.output:
            _raise_refusals(nodes, signature.output, refusals)
            return exported_policy(nodes, given_input, signature.output, signature.exported, hints)
        heads = [head for head in find_heads(nodes) if given_input in (None, *observed(nodes, head))]
        if output := hints.output or signature.output:
            head = named_head(nodes, heads, named_tensor(nodes.by_name, output, "--output"))
        elif _is_unitys_real_action(nodes):
            head = replace(named_head(nodes, heads, "action"), kind="action")
        else:
            head = choose_policy(nodes, heads, hints)
        _raise_refusals(nodes, head.tensor, refusals)
        observation = _only_input(nodes, head, given_input)
        values = signature.values
        if values is None and (head.noise or head.kind in ("logits", "probs")):
            values = find_values(nodes, heads, observation)
        policy = _policy(nodes, head, observation, values, signature, hints)
        on_path = nodes.upstream(head.tensor)
        if hints.state not in (None, "reset") and not nodes.states_for(head.tensor):
            raise Error(f"--state does not apply, since {full_name(head.tensor)} depends on no recurrent state.")
        policy.notes += dict.fromkeys(note for name, note in notes.items() if name in on_path)
        if any(nodes.op(name) in NORMAL_NOISE for name in on_path - {head.noise}):
            policy.notes.append("the noise inside the network is set to zero")
        policy.notes.append("any scaling of observations outside the graph is not recorded; give it with --obs-scale")
        return policy


def _is_unitys_real_action(nodes: Nodes) -> bool:
    """Unity's ML-Agents names its output, and says in a constant what kind it is."""
    return {"action", "is_continuous_control"} <= nodes.by_name.keys() and bool(nodes.value("is_continuous_control"))


def _raise_refusals(nodes: Nodes, tensor: str, refusals: Mapping[str, Error]) -> None:
    for name in sorted(nodes.upstream(tensor).intersection(refusals)):
        raise refusals[name]


def _only_input(nodes: Nodes, head: Head, given: str | None) -> str:
    inputs, output = observed(nodes, head), full_name(head.tensor)
    if not inputs or given not in (None, *inputs):
        raise Error(f"{output} does not depend on {full_name(given) if given else 'any input'}.")
    if len(inputs) > 1:
        raise NeedsHint(
            f"{output} needs several inputs: {abridged(inputs)}. Only one can be fed: name a tensor that joins them "
            "with --input NAME, or another output with --output NAME. If one is a recurrent state, pair it with "
            "its next value, as in --state h=next_h."
        )
    if not nodes.is_fed(inputs[0]):
        entries = [nodes.layer_input(name) for name in nodes.layers if nodes.sources[name] == {*inputs}]
        entry = entries[0] if entries else inputs[0]
        raise NeedsHint(
            f"{output} reads from a {nodes.op(inputs[0])} op, which is never run. Name the tensor that holds the "
            f"observation with --input NAME, such as {full_name(entry)}.",
            *("--input", full_name(entry)),
        )
    return inputs[0]


def _policy(
    nodes: Nodes, head: Head, observation: str, values: str | None, signature: Signature, hints: Hints
) -> OldPolicy:
    tensors = {"head": head.tensor} | ({"values": values} if values else {})
    if head.branches:
        tensors |= {f"branch {place}": branch.tensor for place, branch in enumerate(head.branches)}
        tensors["head"] = head.branches[0].tensor
    elif nodes.op(softmax := nodes.trace_back(head.tensor)) == "Softmax":
        tensors["logits"] = nodes.operands(softmax)[0]
    noise_width = _noise_width(nodes, head)
    unfitted = replace(cut_feeder(nodes, observation, tensors, head.noise), noise_width=noise_width)
    feeder, trial = fit_feeder(nodes, unfitted, hints.observation_space)
    if sizes := {key: trial[key][0].size for key in tensors if key.startswith("branch")}:
        action_space, reading = choice_space([*sizes.values()]), [f"the action is {len(sizes)} choices"]
    else:
        head, action_space, reading = read_as(nodes, head, trial["head"], hints)
    width = trial["head"][0].size
    critics = None
    if signature.critics and signature.critic_input and head.kind == "action":
        critics = cut(nodes, [*signature.critics.values()], [observation, signature.critic_input])

    def build(observations: tf.Tensor, memory: Memory) -> Heads:
        results, states = feeder.step(observations, memory, isinstance(action_space, spaces.Discrete))
        results = {key: tf.cast(value, tf.float32) for key, value in results.items()}
        output = tf.reshape(results["head"], [-1, width])
        outputs = {"values": tf.reshape(results["values"], [-1])} if values else {}
        if head.branches:
            scores = [tf.reshape(results[key], [-1, size]) for key, size in sizes.items()]
            pairs = zip(scores, head.branches, strict=True)
            logits = [tf.log(x + 1e-30) if branch.kind == "probs" else x for x, branch in pairs]
            return chosen(tf.concat(logits, axis=1), action_space, outputs)
        if head.kind != "action":
            return _choices(head, output, results.get("logits"), action_space, outputs)
        if critics is not None:
            feeds = {
                observation: tf.reshape(observations, [-1, *feeder.row_shape]),
                f"{signature.critic_input}": output,
            }
            outputs |= {key: tf.reshape(q, [-1]) for key, q in import_part(critics, feeds, signature.critics).items()}
        if head.noise is None:
            return Heads(output, None, outputs | {"mean": output})
        sampler = replace(feeder, outputs={"head": head.tensor})
        sample = sampler(observations, states, fed_noise([None, noise_width]))["head"]
        return Heads(output, tf.reshape(tf.cast(sample, tf.float32), [-1, width]), outputs | {"mean": output})

    with tf.Graph().as_default():  # so that whatever is wrong with the file is raised here, and not by the caller
        build(tf.placeholder(tf.float32, [None, *feeder.row_shape]), Memory())
    notes = [f"the policy goes from {full_name(observation)} to {full_name(head.tensor)}", *reading]
    if feeder.is_guess:
        notes.append(f"the graph does not record the size of its images; {feeder.row_shape} fits, and is assumed")
    if (trial["head"] == trial["head"][0]).all() and nodes.by_name[observation].attr["dtype"].type == tf.float32:
        notes.append("the output was the same for every observation tried")
    blueprint = find_blueprint(
        nodes, head, observation, values, _log_std(feeder, trial["head"]) if head.noise else None
    )
    observation_space = _observation_space(feeder, hints.observation_space)
    lines = layer_lines(nodes, head.tensor)
    return OldPolicy(observation_space, action_space, build, lines, notes, blueprint, is_size_assumed=feeder.is_guess)


def _choices(
    head: Head, scores: tf.Tensor, logits: tf.Tensor | None, space: Space, outputs: dict[str, tf.Tensor]
) -> Heads:
    if scores.shape[1] == 1 and head.kind == "probs":
        scores = tf.concat([1 - scores, scores], axis=1)
    if head.kind == "q_values":
        return Heads(tf.argmax(scores, axis=1, output_type=tf.int32), None, outputs | {"q_values": scores})
    if isinstance(space, spaces.MultiDiscrete):
        return chosen(scores, space, outputs)
    if head.kind == "logits":
        logits, probs = scores, tf.nn.softmax(scores)
    else:
        logits, probs = tf.log(scores + 1e-30) if logits is None else tf.reshape(logits, [-1, scores.shape[1]]), scores
    return chosen(logits, space, outputs | {"probs": probs})


def _noise_width(nodes: Nodes, head: Head) -> int:
    """The width of the mean. A layer that gives the mean and the deviation side by side is twice as wide."""
    if head.noise is None:
        return 0
    if nodes.is_fed(head.noise) and (shape := nodes.shape(head.noise)) and shape[-1] > 0:
        return shape[-1]
    ops = {nodes.op(name) for name in nodes.upstream(head.tensor, until=nodes.layers) if nodes.sources[name]} - RESHAPES
    is_halved = bool(ops & {"Split", "StridedSlice", "Slice"}) and not ops & {"Concat", "ConcatV2"}
    return nodes.kernel_shape(last_layers(nodes, head.tensor)[0])[-1] // (2 if is_halved else 1)


def _log_std(feeder: Feeder, means: np.ndarray) -> np.ndarray | None:
    """What one unit of noise adds to the action, if that is the same for every observation."""
    std = feeder.trial(len(means), noise=1.0)["head"].reshape(len(means), -1) - means.reshape(len(means), -1)
    is_constant = (std > 0).all() and np.allclose(std, std[0], rtol=1e-3)
    return np.log(std.mean(axis=0), dtype=np.float32) if is_constant else None


def _observation_space(feeder: Feeder, wanted: Space | None) -> Space:
    shape = tuple(size for size in feeder.row_shape if size != 1)
    if not shape and wanted is not None and shape_of(wanted) == () and isinstance(wanted, spaces.Discrete):
        return wanted
    return spaces.Box(-np.inf, np.inf, feeder.row_shape if feeder.is_guess else shape or (1,), np.float32)
