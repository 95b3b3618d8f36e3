"""The policy in a SavedModel that tf1rl exported. Its action is final, so nothing has to be searched for."""

from collections.abc import Mapping

import numpy as np
import tensorflow.compat.v1 as tf
from gymnasium import spaces

from tf1rl.envs.spaces import Space
from tf1rl.readers.contents import Heads, Hints, NeedsHint, OldPolicy
from tf1rl.readers.graphs.cut import cut
from tf1rl.readers.graphs.feeding import Feeder, fit_feeder
from tf1rl.readers.graphs.layers import layer_lines
from tf1rl.readers.graphs.nodes import Nodes


def exported_policy(nodes: Nodes, observation: str, action: str, others: Mapping[str, str], hints: Hints) -> OldPolicy:
    tensors = {"action": action, **others}
    unfitted = Feeder(cut(nodes, [*tensors.values()], [observation]), observation, tensors, ())
    feeder = fit_feeder(nodes, unfitted, hints.observation_space)[0]
    trial = feeder.trial()
    action_space = _action_space(trial, hints.action_space)

    def build(observations: tf.Tensor) -> Heads:
        outputs = {key: tf.reshape(value, [-1, *trial[key].shape[1:]]) for key, value in feeder(observations).items()}
        chosen = outputs.pop("action")
        if not isinstance(action_space, spaces.Discrete):
            chosen = tf.reshape(chosen, [-1, trial["action"][0].size])
        return Heads(tf.cast(chosen, tf.float32 if isinstance(action_space, spaces.Box) else tf.int32), None, outputs)

    observation_space = spaces.Box(-np.inf, np.inf, feeder.row_shape, np.float32)
    return OldPolicy(observation_space, action_space, build, layer_lines(nodes, action))


def _action_space(trial: Mapping[str, np.ndarray], wanted: Space | None) -> Space:
    action = trial["action"]
    if action.dtype.kind == "f":
        return spaces.Box(-np.inf, np.inf, action.shape[1:], np.float32)
    scores = [trial[key] for key in ("q_values", "logits", "probs") if key in trial]
    if action.ndim == 1 and scores:
        return spaces.Discrete(scores[0].shape[-1])
    if wanted is None or isinstance(wanted, spaces.Box) or wanted.shape != action.shape[1:]:
        raise NeedsHint("The export does not record how many choices it has. Name its task with --env.", "--env", "ID")
    return wanted
