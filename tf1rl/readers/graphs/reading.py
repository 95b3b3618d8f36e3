"""How a policy's output becomes an action: as scores of choices, or as real numbers."""

from dataclasses import replace

import numpy as np
from gymnasium import spaces

from tf1rl.envs.spaces import Space, summary
from tf1rl.errors import Error
from tf1rl.readers.contents import NeedsHint
from tf1rl.readers.graphs.heads import Head
from tf1rl.readers.graphs.nodes import IDENTITIES, RESHAPES, Nodes, full_name


def read_as(nodes: Nodes, head: Head, trial: np.ndarray, wanted: Space | None) -> tuple[Head, Space, list[str]]:
    """The head with its kind decided, its action space, and a note on whatever had to be assumed."""
    name, width = full_name(head.tensor), trial[0].size
    if not np.isfinite(trial).all():
        raise Error(f"{name} is not finite, so the saved weights have diverged or are damaged.")
    if not width or sum(size > 1 for size in trial.shape[1:]) > 1:
        shape = trial.shape[1:]
        message = f"{name} has the shape {shape}, which is not one row of actions. Name another with --output NAME."
        raise NeedsHint(message, "--output", "NAME")
    last_op = nodes.op(nodes.trace_back(head.tensor, IDENTITIES | RESHAPES))
    if last_op == "Softmax" and not np.allclose(trial.reshape(len(trial), -1).sum(axis=1), 1, atol=1e-3):
        message = f"{name} is not one distribution over all actions. Name another output with --output NAME."
        raise NeedsHint(message, "--output", "NAME")
    is_discrete = isinstance(wanted, spaces.Discrete)
    if width == 1 and last_op == "Sigmoid" and head.noise is None:
        if wanted is None:
            message = f"{name} could be the chance of one of two choices, or a real number. Name the task with --env."
            raise NeedsHint(message, "--env", "ID")
        if is_discrete:
            note = f"{name} is assumed to be the probability of action 1, and not of action 0"
            return replace(head, kind="probs"), spaces.Discrete(2), [note]
    if head.kind == "unknown":
        is_real = width == 1 or isinstance(wanted, spaces.Box)
        head = replace(head, kind="action" if is_real else "q_values")
    elif head.kind == "action" and is_discrete and head.noise is None and width > 1:
        note = f"{name} is read as a score for each choice of {summary(wanted or spaces.Discrete(width))}"
        return replace(head, kind="q_values"), spaces.Discrete(width), [note]
    if head.kind == "action":
        notes = ["the output is read as a real-valued action"] * (wanted is None)
        notes += [f"the noise {full_name(head.noise)} is zero for the deterministic action"] if head.noise else []
        notes.append("any scaling of actions outside the graph is not recorded, and none is applied")
        return head, spaces.Box(-np.inf, np.inf, (width,), np.float32), notes
    notes = ["the output is read as a score for each choice, and the action is its argmax"] * (wanted is None)
    return head, spaces.Discrete(width), notes
