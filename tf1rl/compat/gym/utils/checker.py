"""``gym.utils.env_checker``. Gymnasium's would demand its own interface."""

import numbers
from typing import Any

import numpy as np

from tf1rl.compat.gym import core, spaces


def check_env(env: Any, warn: bool = True, skip_render_check: bool = True) -> None:
    """Raises an ``AssertionError``, as gym's did."""
    assert isinstance(env, core.Env), f"{env} does not inherit from gym.Env."
    for name in ("observation_space", "action_space"):
        assert isinstance(getattr(env, name), spaces.Space), f"The environment's {name} is not a gym.Space."
    first, outcome = env.reset(), env.step(env.action_space.sample())
    assert len(outcome) == 4, f"step() gave {len(outcome)} values, and not observation, reward, done and info."
    observation, reward, done, info = outcome
    for method, seen in (("reset", first), ("step", observation)):
        assert seen in env.observation_space, f"{method}() gave {seen!r}, which is not in {env.observation_space}."
    for value, kind in ((reward, numbers.Real), (done, bool | np.bool_), (info, dict)):
        assert isinstance(value, kind), f"step() gave {value!r} in the place of a {kind}."
    for mode in () if skip_render_check else env.metadata.get("render.modes", ()):
        env.render(mode=mode)
