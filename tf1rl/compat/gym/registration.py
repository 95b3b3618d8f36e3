"""``gym.make``: the script's own ids and gym's, and then Gymnasium's."""

import functools
import importlib
import importlib.util
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

import gymnasium

from tf1rl.compat.gym import old_ids
from tf1rl.compat.gym.bundled import Bundled
from tf1rl.compat.gym.wrappers.steps import TimeLimit
from tf1rl.compat.stand_ins import resolve
from tf1rl.envs.making import EnvSource
from tf1rl.errors import Error, nearest, notify

__all__ = ["EnvRegistry", "EnvSpec", "env_id_re", "load", "make", "register", "registry", "spec"]

env_id_re = re.compile(r"^(?:[\w:-]+\/)?([\w:.-]+)-v(\d+)$")

_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"


@dataclass(eq=False, repr=False)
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
    max_episode_seconds: float | None = None
    local_only: bool = False
    order_enforce: bool = True

    def __post_init__(self) -> None:
        self.max_episode_steps = self.max_episode_steps or self.timestep_limit or (self.tags or {}).get(_LIMIT_TAG)
        self.tags = {**(self.tags or {}), _LIMIT_TAG: self.max_episode_steps}
        self._kwargs, self._entry_point = self.kwargs or {}, self.entry_point
        self._env_name = self.id.rpartition("-v")[0].rpartition("/")[2]

    def __setattr__(self, name: str, value: Any) -> None:
        """Versions of gym had two names for each of these, and scripts assign to either."""
        twins = ("max_episode_steps", "timestep_limit"), ("entry_point", "_entry_point"), ("kwargs", "_kwargs")
        names = next((pair for pair in twins if name in pair and pair[1] in vars(self)), (name,))
        vars(self).update(dict.fromkeys(names, value))

    def __repr__(self) -> str:
        return f"EnvSpec({self.id})"

    def make(self, **keywords: Any) -> Any:
        if self.entry_point is None:
            raise gymnasium.error.Error(f"{self.id} is registered without an entry point.")
        env = (self.entry_point if callable(self.entry_point) else load(self.entry_point))(**self._kwargs | keywords)
        env.unwrapped.spec = self
        return env


class _GymnasiumSpec(EnvSpec):
    successor: gymnasium.envs.registration.EnvSpec

    def make(self, **keywords: Any) -> Any:
        env = _make_bundled(self.successor, **keywords)
        env.spec = self
        return env


class EnvRegistry:
    def __init__(self) -> None:
        self.env_specs: dict[str, EnvSpec] = {}

    def register(self, id: str, entry_point: Any = None, **keywords: Any) -> None:
        # A script may take an id that its own version of gym had left free.
        if id in self.env_specs and self.env_specs[id] is not _GYMS_OWN.get(id):
            raise gymnasium.error.Error(f"Cannot re-register id: {id}")
        self.env_specs[id] = EnvSpec(id, entry_point, **keywords)

    def spec(self, id: str) -> EnvSpec:
        module, _, env_id = id.rpartition(":")
        if module:
            importlib.import_module(module)
        return self.env_specs.get(env_id) or _later_spec(env_id)

    def make(self, id: str, **keywords: Any) -> Any:
        found = self.spec(id)
        if found is _GYMS_OWN.get(id):
            _notify_of_change(id)
        env, limits = found.make(**keywords), (found.max_episode_steps, found.max_episode_seconds)
        return env if limits == (None, None) else TimeLimit(env, *limits)

    def all(self) -> list[EnvSpec]:
        later = (
            _from_gymnasium(env_id, new)
            for env_id, new in gymnasium.registry.items()
            if env_id not in self.env_specs and "/" not in env_id and str(new.entry_point).startswith("gymnasium.")
        )
        return [*self.env_specs.values(), *later]


_GYMS_OWN = {env_id: EnvSpec(env_id, **keywords) for env_id, keywords in old_ids.specs()}

registry = EnvRegistry()
registry.env_specs.update(_GYMS_OWN)
register, spec, make = registry.register, registry.spec, registry.make


def own_specs() -> dict[str, EnvSpec]:
    """What the script has registered."""
    return {env_id: found for env_id, found in registry.env_specs.items() if found is not _GYMS_OWN.get(env_id)}


def load(name: str) -> Any:
    module, _, attribute = name.partition(":")
    return getattr(resolve(module) if module.startswith("gym.") else importlib.import_module(module), attribute)


@functools.cache
def _notify_of_change(env_id: str) -> None:
    if env_id in old_ids.CHANGED:
        notify(f"{env_id} is retired, and here {old_ids.CHANGED[env_id]}.")


@functools.cache
def _later_spec(env_id: str) -> EnvSpec:
    if importlib.util.find_spec("ale_py") is not None:
        for game in resolve("atari_py").list_games():
            if keywords := dict(old_ids.atari_specs(game)).get(env_id):
                return EnvSpec(env_id, **keywords)
    try:
        return _from_gymnasium(env_id, gymnasium.spec(str(EnvSource(env_id).id)))
    except Error:
        hint = nearest(env_id, (known.id for known in registry.all()))
        raise gymnasium.error.UnregisteredEnv(f"No registered env with id: {env_id}.{hint}") from None


def _from_gymnasium(env_id: str, new: gymnasium.envs.registration.EnvSpec) -> EnvSpec:
    found = _GymnasiumSpec(env_id, new.entry_point, new.reward_threshold, max_episode_steps=new.max_episode_steps)
    found.successor = new
    return found


def _make_bundled(new: gymnasium.envs.registration.EnvSpec, **keywords: Any) -> Bundled:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that an old version is old
        return Bundled(gymnasium.make(new, disable_env_checker=True, **keywords).unwrapped)
