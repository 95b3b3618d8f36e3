"""``gym.make``: the script's own ids first, and then Gymnasium's, retired ones by their successors."""

import functools
import importlib
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from tf1rl.compat.gym.bundled import Bundled
from tf1rl.compat.gym.wrappers import TimeLimit
from tf1rl.envs.ids import current_id
from tf1rl.envs.making import EnvSource
from tf1rl.errors import Error

_ATARI_VARIANT = re.compile(r"(\w+?)(-ram)?(Deterministic|NoFrameskip)?-v([04])")
_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"


@dataclass
class EnvSpec:
    id: str
    entry_point: Any = None
    reward_threshold: float | None = None
    kwargs: Any = None
    nondeterministic: bool = False
    tags: Any = field(default_factory=dict)
    max_episode_steps: int | None = None
    timestep_limit: int | None = None
    trials: int = 100

    def __post_init__(self) -> None:
        self.timestep_limit = self.max_episode_steps = (
            self.max_episode_steps or self.timestep_limit or (self.tags or {}).get(_LIMIT_TAG)
        )
        self.tags = {**(self.tags or {}), _LIMIT_TAG: self.max_episode_steps}
        self._kwargs, self._env_name = self.kwargs or {}, self.id.rpartition("-v")[0]

    def make(self, **keywords: Any) -> Any:
        env = (self.entry_point if callable(self.entry_point) else load(self.entry_point))(**self._kwargs | keywords)
        env.unwrapped.spec = self
        return env


class EnvRegistry:
    def __init__(self) -> None:
        self.env_specs: dict[str, EnvSpec] = {}

    def register(self, id: str, **keywords: Any) -> None:
        if id in self.env_specs:
            raise gymnasium.error.Error(f"Cannot re-register id: {id}")
        self.env_specs[id] = EnvSpec(id, **keywords)

    def spec(self, id: str) -> EnvSpec:
        module, _, env_id = id.rpartition(":")
        if module:
            importlib.import_module(module)
        return self.env_specs.get(env_id) or _bundled_spec(env_id)

    def make(self, id: str, **keywords: Any) -> Any:
        found = self.spec(id)
        env = found.make(**keywords)
        return env if found.max_episode_steps is None else TimeLimit(env, found.max_episode_steps)

    def all(self) -> list[EnvSpec]:
        usable = [env_id for env_id in gymnasium.registry if "/" not in env_id and not env_id.startswith("GymV")]
        return [*self.env_specs.values(), *(EnvSpec(env_id, gymnasium.spec(env_id).entry_point) for env_id in usable)]


registry = EnvRegistry()
register, spec, make = registry.register, registry.spec, registry.make


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(importlib.import_module(module), attribute)


@functools.cache
def _bundled_spec(env_id: str) -> EnvSpec:
    keywords: dict[str, Any] = {}
    try:
        successor = _atari_variant(env_id, keywords) or env_id
        new = gymnasium.spec(str(EnvSource(successor).id))
    except Error as error:
        raise gymnasium.error.UnregisteredEnv(str(error).partition(" Name your own")[0]) from None
    limit = new.max_episode_steps
    if successor != env_id or str(new.entry_point).startswith("ale_py"):
        limit = (
            400_000 if "NoFrameskip" in env_id else 100_000 if env_id.endswith("4") or "Determ" in env_id else 10_000
        )
        keywords["max_num_frames_per_episode"] = None
    return EnvSpec(
        env_id, functools.partial(_make_bundled, new), new.reward_threshold, keywords, max_episode_steps=limit
    )


def _atari_variant(env_id: str, keywords: dict[str, Any]) -> str | None:
    """Each old id of a game is its NoFrameskip one, with other keywords."""
    if (match := _ATARI_VARIANT.fullmatch(env_id)) is None:
        return None
    game, ram, skipping, version = match.groups()
    if any(
        other.startswith(f"{game}-v") and not str(spec.entry_point).startswith("ale_py")
        for other, spec in gymnasium.registry.items()
    ):
        return None
    try:
        successor = current_id(f"{game}NoFrameskip-v4")
    except Error:
        return None
    skips = {None: (2, 5), "NoFrameskip": 1, "Deterministic": 3 if game == "SpaceInvaders" else 4}
    keywords.update(obs_type="ram" if ram else "rgb", frameskip=skips[skipping])
    keywords["repeat_action_probability"] = 0.25 if version == "0" else 0.0
    return successor


def _make_bundled(new: gymnasium.envs.registration.EnvSpec, **keywords: Any) -> Bundled:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that an old version is old
        return Bundled(gymnasium.make(new, disable_env_checker=True, **keywords).unwrapped)
