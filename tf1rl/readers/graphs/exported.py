"""The policy in a SavedModel with the signature that tf1rl exports. Its action is final, and needs no search."""

from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.envs.spaces import Space
from tf1rl.readers.building import real_numbers
from tf1rl.readers.contents import Heads, Hints, NeedsHint, OldPolicy
from tf1rl.readers.graphs.feeding import cut_feeder, fit_feeder, import_part
from tf1rl.readers.graphs.layers import layer_lines
from tf1rl.readers.graphs.nodes import IDENTITIES, Nodes
from tf1rl.readers.memory import Memory


def exported_policy(nodes: Nodes, observation: str, action: str, others: Mapping[str, str], hints: Hints) -> OldPolicy:
    unfitted = cut_feeder(nodes, observation, {"action": action, **others})
    feeder = fit_feeder(nodes, unfitted, hints.observation_space)[0]
    trial = feeder.trial()
    if feeder.fixed_batch == (1,):  # each row was a batch of its own
        trial = {key: value[:, 0] if value.shape[1:2] == (1,) else value for key, value in trial.items()}
    with tf.Graph().as_default():
        is_real = import_part(feeder.part, {}, {"action": action})["action"].dtype.is_floating
    action_space = (
        real_numbers(*trial["action"].shape[1:] or (1,)) if is_real else _choices(nodes, action, trial, hints)
    )

    def build(observations: tf.Tensor, memory: Memory) -> Heads:
        results = feeder.step(observations, memory, isinstance(action_space, spaces.Discrete))[0]
        outputs = {key: tf.reshape(value, [-1, *trial[key].shape[1:]]) for key, value in results.items()}
        chosen = outputs.pop("action")
        if not isinstance(action_space, spaces.Discrete):
            chosen = tf.reshape(chosen, [-1, trial["action"][0].size])
        return Heads(tf.cast(chosen, tf.float32 if isinstance(action_space, spaces.Box) else tf.int32), None, outputs)

    observation_space = spaces.Box(-np.inf, np.inf, feeder.row_shape, np.float32)
    return OldPolicy(observation_space, action_space, build, layer_lines(nodes, action))


def _choices(nodes: Nodes, action: str, trial: Mapping[str, np.ndarray], hints: Hints) -> Space:
    shape, wanted = trial["action"].shape[1:], hints.action_space
    scores = [trial[key] for key in ("q_values", "logits", "probs") if key in trial]
    if not shape and scores:
        return spaces.Discrete(scores[0].shape[-1])
    if wanted is not None and not isinstance(wanted, spaces.Box) and wanted.shape == shape:
        return wanted
    if not shape and nodes.op(choice := nodes.trace_back(action)) == "ArgMax":
        layer = nodes.inputs(nodes.trace_back(nodes.operands(choice)[0], {*IDENTITIES, "Softmax"}))[0]
        if layer in nodes.layers:
            return spaces.Discrete(nodes.kernel_shape(layer)[-1])
    raise NeedsHint("The export does not record how many choices it has. Give --env, or their counts with --actions.")
