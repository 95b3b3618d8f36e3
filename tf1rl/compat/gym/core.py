"""The classes that users' own environments and wrappers subclass."""

from typing import Any

import gymnasium

__version__ = VERSION = "0.15.7"

_Step = tuple[Any, Any, Any, dict[str, Any]]


class Env:
    """``reset`` gives an observation, and ``step`` four values. Before gym 0.9.6, their names began with ``_``."""

    metadata: Any = {"render.modes": []}  # noqa: RUF012  (a subclass replaces it)
    reward_range: Any = (-float("inf"), float("inf"))
    spec: Any = None
    action_space: Any = None
    observation_space: Any = None

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if cls.__module__.startswith("tf1rl.compat.gym."):  # an older subclass calls super()._step
            for name in {"step", "reset", "render", "close", "seed"} & set(vars(cls)):
                setattr(cls, f"_{name}", vars(cls)[name])
            return
        if "step" in vars(cls):
            return
        for name in ("step", "reset", "render", "close", "seed", "observation", "reward", "action"):
            # A class that builds on a newer method of the user's own means a private helper by such a name.
            inherited = getattr(cls, name, None)
            is_replaceable = (
                getattr(inherited, "__module__", "").startswith("tf1rl.")
                or getattr(inherited, "__name__", "") == f"_{name}"
            )
            if is_replaceable and callable(vars(cls).get(f"_{name}")):
                setattr(cls, name, vars(cls)[f"_{name}"])

    def step(self, action: Any) -> _Step:
        raise NotImplementedError(f"{type(self).__name__} has no step.")

    def reset(self) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no reset.")

    def render(self, mode: str = "human") -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no render.")

    def close(self) -> None:
        pass

    def seed(self, seed: int | None = None) -> Any:
        pass

    _seed, _close = seed, close

    @property
    def unwrapped(self) -> Any:
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{' instance' if self.spec is None else f'<{self.spec.id}>'}>"

    def __enter__(self) -> "Env":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class GoalEnv(Env):
    def reset(self) -> Any:
        keys = "observation", "achieved_goal", "desired_goal"
        if not all(key in getattr(self.observation_space, "spaces", ()) for key in keys):
            raise gymnasium.error.Error(f"A GoalEnv observes a Dict with the keys {', '.join(keys)}.")

    def compute_reward(self, achieved_goal: Any, desired_goal: Any, info: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no compute_reward.")


class Wrapper(Env):
    def __init__(self, env: Any) -> None:
        self.env = env
        self.action_space, self.observation_space = env.action_space, env.observation_space
        self.reward_range, self.metadata = env.reward_range, env.metadata

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "env":
            raise AttributeError(
                f"{type(self).__name__} has no attribute {name}, and a wrapper passes no private one on."
            )
        return getattr(self.env, name)

    @property
    def spec(self) -> Any:
        return vars(self).get("_spec") or self.env.spec

    @spec.setter
    def spec(self, spec: Any) -> None:
        self._spec = spec

    @property
    def unwrapped(self) -> Any:
        return self.env.unwrapped

    @classmethod
    def class_name(cls) -> str:
        return cls.__name__

    def step(self, action: Any) -> _Step:
        return self.env.step(action)

    def reset(self, **keywords: Any) -> Any:
        return self.env.reset(**keywords)

    def render(self, mode: str = "human", **keywords: Any) -> Any:
        return self.env.render(mode, **keywords)

    def close(self) -> None:
        self.env.close()

    def seed(self, seed: int | None = None) -> Any:
        return self.env.seed(seed)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}{self.env}>"


class ObservationWrapper(Wrapper):
    def observation(self, observation: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no observation method.")

    def reset(self, **keywords: Any) -> Any:
        return self.observation(self.env.reset(**keywords))

    def step(self, action: Any) -> _Step:
        observation, reward, done, info = self.env.step(action)
        return self.observation(observation), reward, done, info


class RewardWrapper(Wrapper):
    def reward(self, reward: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no reward method.")

    def step(self, action: Any) -> _Step:
        observation, reward, done, info = self.env.step(action)
        return observation, self.reward(reward), done, info


class ActionWrapper(Wrapper):
    def action(self, action: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} has no action method.")

    def step(self, action: Any) -> _Step:
        return self.env.step(self.action(action))
