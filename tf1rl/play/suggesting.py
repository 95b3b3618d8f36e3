"""The flags with which a checkpoint plays. Each suggestion has been tried."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gymnasium.spaces import flatdim

from tf1rl.envs.ids import id_in_path
from tf1rl.envs.making import names_code
from tf1rl.errors import Error
from tf1rl.play.inference import Policy
from tf1rl.play.loading import load_old
from tf1rl.readers.contents import Contents, NeedsHint

# What old agents were mostly trained on, with the widths of a network's input and output there.
_USUAL_TASKS = {
    "CartPole-v1": (4, 2),
    "MountainCar-v0": (2, 3),
    "MountainCarContinuous-v0": (2, 1),
    "Acrobot-v1": (6, 3),
    "Pendulum-v1": (3, 1),
    "FrozenLake-v1": (16, 4),
    "LunarLander-v3": (8, 4),
    "LunarLanderContinuous-v3": (8, 2),
    "BipedalWalker-v3": (24, 4),
    "Hopper-v4": (11, 3),
    "HalfCheetah-v4": (17, 6),
}


def hints_that_play(
    path: Path, contents: Contents | None, policy: Policy | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    """Those given, with an answer to each open question. A run has no ``contents``, and ``policy`` is as loaded."""
    own = None if policy is None else policy.task.env
    if own and given["env"] is None and ":" in own:
        return {**given, "env": own}  # whose module is imported only once the user names it
    hints = dict(given)
    if contents is None or given["env"] is not None or (own and not names_code(own)):
        _require_playable(policy or _answered(path, contents, hints))
        return hints
    refusal = Error("it names no environment, and none of the usual ones fits. To play it, give yours with --env.")
    try:
        policy = policy or _answered(path, contents, hints)
    except Error as error:
        if "--env" not in str(error):
            raise
        refusal = error
    for env in dict.fromkeys([*filter(None, [id_in_path(path)]), *_tasks_for(policy)]):
        with contextlib.suppress(Error):
            tried = hints | {"env": env, "actions": given["actions"]}  # which the environment settles
            _require_playable(_answered(path, contents, tried))
            return tried
    raise refusal


def _tasks_for(policy: Policy | None) -> list[str]:
    """Those that could fit, first without a stack of frames. A Gaussian's layer is twice as wide as its action."""
    if policy is None:
        return list(_USUAL_TASKS)
    size, width = flatdim(policy.observation_space), flatdim(policy.action_space)
    found = [
        env for env, (ins, outs) in _USUAL_TASKS.items() if size % ins == 0 and width in (outs, outs + 1, 2 * outs)
    ]
    return sorted(found, key=lambda env: (_USUAL_TASKS[env][0] != size, _USUAL_TASKS[env][1] != width))


def _require_playable(policy: Policy) -> None:
    source = policy.env_source(None)
    source.close(policy.make_env(source))


def _answered(path: Path, contents: Contents | None, hints: dict[str, Any]) -> Policy:
    """The policy, once ``hints`` has been given the example that comes with each question."""
    assert contents is not None
    while True:
        try:
            return load_old(path, contents, **hints)[0]
        except NeedsHint as question:
            key = question.flags[0][2:].replace("-", "_") if question.flags else None
            if key is None or hints[key] is not None:
                raise
            hints[key] = question.flags[1]
