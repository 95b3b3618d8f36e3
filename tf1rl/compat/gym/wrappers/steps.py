"""The wrappers of actions, rewards and episodes. Gymnasium's own accept only its five-value environments."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers.utils import RunningMeanStd

from tf1rl.compat.gym import core, spaces

_Step = tuple[Any, Any, Any, dict[str, Any]]


class TimeLimit(core.Wrapper):
    def __init__(self, env: Any, max_episode_steps: int | None = None, max_episode_seconds: Any = None) -> None:
        super().__init__(env)
        self._max_episode_steps: Any = max_episode_steps or getattr(env.spec, "max_episode_steps", None)
        self._max_episode_seconds = max_episode_seconds
        self._elapsed_steps: int | None = None

    _max_episode_seconds: Any = None

    def reset(self, **keywords: Any) -> Any:
        self._elapsed_steps, self._episode_started_at = 0, time.time()
        return self.env.reset(**keywords)

    def step(self, action: Any) -> _Step:
        if self._elapsed_steps is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._past_limit():
            info["TimeLimit.truncated"], done = not done, True
        return observation, reward, done, info

    def _past_limit(self) -> bool:
        steps, seconds = self._max_episode_steps, self._max_episode_seconds
        return (steps is not None and self._elapsed_steps >= steps) or (
            seconds is not None and time.time() - self._episode_started_at >= seconds
        )


class OrderEnforcing(core.Wrapper):
    _has_reset = False

    def reset(self, **keywords: Any) -> Any:
        self._has_reset = True
        return self.env.reset(**keywords)

    def step(self, action: Any) -> _Step:
        if not self._has_reset:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        return self.env.step(action)


class _Skipping(core.Wrapper):
    def __init__(self, env: Any, repeat_count: int) -> None:
        super().__init__(env)
        self.repeat_count, self.stepcount = repeat_count, 0

    def reset(self, **keywords: Any) -> Any:
        self.stepcount = 0
        return self.env.reset(**keywords)

    def step(self, action: Any) -> _Step:
        total = 0
        for _ in range(self.repeat_count + 1):
            observation, reward, done, info = self.env.step(action)
            total, self.stepcount = total + reward, self.stepcount + 1
            if done:
                break
        return observation, total, done, {**info, "skip.stepcount": self.stepcount}


def SkipWrapper(repeat_count: int) -> Callable[[Any], core.Wrapper]:
    return lambda env: _Skipping(env, repeat_count)


class ClipAction(core.ActionWrapper):
    def action(self, action: Any) -> Any:
        return np.clip(action, self.action_space.low, self.action_space.high)


class RescaleAction(core.ActionWrapper):
    def __init__(self, env: Any, a: Any = None, b: Any = None, *, min_action: Any = None, max_action: Any = None):
        super().__init__(env)
        a, b = min_action if a is None else a, max_action if b is None else b
        # gym asserted these, and so callers catch AssertionError.
        assert isinstance(env.action_space, spaces.Box), f"RescaleAction needs a Box, but got {env.action_space}."
        assert np.all(np.less_equal(a, b)), f"The lower bound {a} exceeds the upper bound {b}."
        self.action_space = spaces.Box(a, b, env.action_space.shape, env.action_space.dtype)
        self.a = self.min_action = self.action_space.low
        self.b = self.max_action = self.action_space.high

    def action(self, action: Any) -> Any:
        assert np.all((self.a <= action) & (action <= self.b)), f"{action} is not between {self.a} and {self.b}."
        inner, fraction = self.env.action_space, (action - self.a) / (self.b - self.a)
        return np.clip(inner.low + fraction * (inner.high - inner.low), inner.low, inner.high)


class TransformReward(core.RewardWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def reward(self, reward: Any) -> Any:
        return self.f(reward)


class ClipReward(core.RewardWrapper):
    def __init__(self, env: Any, min_r: float, max_r: float) -> None:
        super().__init__(env)
        self.min_r, self.max_r = min_r, max_r

    def reward(self, reward: Any) -> Any:
        return np.clip(reward, self.min_r, self.max_r)


class SignReward(core.RewardWrapper):
    def reward(self, reward: Any) -> Any:
        return np.sign(reward)


class NormalizeReward(core.Wrapper):
    def __init__(self, env: Any, gamma: float = 0.99, epsilon: float = 1e-8) -> None:
        super().__init__(env)
        self.gamma, self.epsilon, self.return_rms = gamma, epsilon, RunningMeanStd(shape=())
        self.returns = np.zeros(getattr(env, "num_envs", 1))

    def step(self, action: Any) -> _Step:
        observation, reward, done, info = self.env.step(action)
        self.returns = self.gamma * self.returns + reward
        self.return_rms.update(self.returns)
        self.returns[np.atleast_1d(done)] = 0
        return observation, reward / np.sqrt(self.return_rms.var + self.epsilon), done, info


class RecordEpisodeStatistics(core.Wrapper):
    def __init__(self, env: Any, deque_size: int = 100) -> None:
        super().__init__(env)
        self.t0, self.episode_count = time.time(), 0
        self.return_queue: deque[float] = deque(maxlen=deque_size)
        self.length_queue: deque[int] = deque(maxlen=deque_size)
        self.episode_returns = np.zeros(getattr(env, "num_envs", 1))
        self.episode_lengths = np.zeros(len(self.episode_returns), int)

    @property
    def episode_return(self) -> float:
        return float(self.episode_returns[0])

    @property
    def episode_length(self) -> int:
        return int(self.episode_lengths[0])

    def reset(self, **keywords: Any) -> Any:
        self.episode_returns[:] = self.episode_lengths[:] = 0
        return self.env.reset(**keywords)

    def step(self, action: Any) -> _Step:
        observation, reward, done, info = self.env.step(action)
        self.episode_returns += np.ravel(reward)
        self.episode_lengths += 1
        for index in np.flatnonzero(done):
            total, length = float(self.episode_returns[index]), int(self.episode_lengths[index])
            own_info = info if isinstance(info, dict) else info[index]
            own_info["episode"] = {"r": total, "l": length, "t": round(time.time() - self.t0, 6)}
            self.return_queue.append(total)
            self.length_queue.append(length)
            self.episode_returns[index] = self.episode_lengths[index] = 0
            self.episode_count += 1
        return observation, reward, done, info
