"""How a policy's output becomes an action: as scores of choices, or as real numbers."""

import re
from dataclasses import replace

import numpy as np
from gymnasium import spaces

from tf1rl.envs.spaces import Space
from tf1rl.errors import Error
from tf1rl.readers.contents import Hints, NeedsHint
from tf1rl.readers.graphs.heads import Head, names_of
from tf1rl.readers.graphs.nodes import IDENTITIES, RESHAPES, Nodes, full_name

_SCORES_NAME = re.compile(r"(^|[/_])q|logit|value|score|prob|advantage", re.IGNORECASE)
_MEAN_NAME = re.compile(r"(^|[/_])(mu|mean|continuous)([/_]|$)", re.IGNORECASE)
_ACTION_NAME = re.compile(r"(^|/)actions?(/|$)", re.IGNORECASE)


def read_as(nodes: Nodes, head: Head, trial: np.ndarray, hints: Hints) -> tuple[Head, Space, list[str]]:
    """The head with its kind decided, its action space, and a note on whatever had to be assumed."""
    name, width = full_name(head.tensor), trial[0].size
    if not np.isfinite(trial).all():
        raise Error(f"{name} is not finite, so the saved weights have diverged or are damaged.")
    if not width or sum(size > 1 for size in trial.shape[1:]) > 1:
        shape = trial.shape[1:]
        message = f"{name} has the shape {shape}, which is not one row of actions. Name another with --output NAME."
        raise NeedsHint(message)
    last_op = nodes.op(nodes.trace_back(head.tensor, IDENTITIES | RESHAPES))
    if last_op == "Softmax" and not np.allclose(trial.reshape(len(trial), -1).sum(axis=1), 1, atol=1e-3):
        message = f"{name} is not one distribution over all actions. Name another output with --output NAME."
        raise NeedsHint(message)
    is_real = hints.is_continuous
    if width == 1 and last_op == "Sigmoid" and head.noise is None:
        if is_real is None:
            message = (
                f"{name} could be the chance of one of two choices, or a real number. Say with --actions or --env."
            )
            raise NeedsHint(message, "--actions", "discrete")
        if not is_real:
            note = f"{name} is assumed to be the probability of action 1, and not of action 0"
            return replace(head, kind="probs"), spaces.Discrete(2), [note]
    if head.kind == "unknown":
        is_action = width == 1 or (_is_named_as_real(nodes, head) if is_real is None else is_real)
        head = replace(head, kind="action" if is_action else "q_values")
    elif head.kind == "action" and is_real is False and head.noise is None and width > 1:
        return replace(head, kind="q_values"), spaces.Discrete(width), [f"{name} is read as a score for each choice"]
    if head.kind == "action":
        notes = ["the output is read as a real-valued action"] * (is_real is None)
        notes += [f"the noise {full_name(head.noise)} is zero for the deterministic action"] if head.noise else []
        notes.append("any scaling of actions outside the graph is not recorded, and none is applied")
        return head, spaces.Box(-np.inf, np.inf, (width,), np.float32), notes
    wanted = hints.action_space
    if isinstance(wanted, spaces.MultiDiscrete) and spaces.flatdim(wanted) == width and head.kind != "probs":
        return replace(head, kind="logits"), wanted, []
    note = "the output is read as a score for each choice, and the action is its argmax; --actions says otherwise"
    return head, spaces.Discrete(width), [note] * (is_real is None)


def _is_named_as_real(nodes: Nodes, head: Head) -> bool:
    """For a linear output that the graph does nothing with."""
    names = "/".join(names_of(nodes, head))
    if _SCORES_NAME.search(names):
        return False
    if _ACTION_NAME.search(names) and not _MEAN_NAME.search(names):
        raise NeedsHint(
            f"{full_name(head.tensor)} could be a real-valued action, or a score for each choice. "
            "Give --actions continuous or discrete, or --env.",
            *("--actions", "continuous"),
        )
    return bool(_MEAN_NAME.search(names))
