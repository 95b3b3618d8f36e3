"""``baselines.common.atari_wrappers``. Scripts pick and stack these themselves, so each is a wrapper of its own."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from tf1rl.compat.gym import core, registration, spaces, wrappers


class NoopResetEnv(core.Wrapper):
    def __init__(self, env: Any, noop_max: int = 30) -> None:
        super().__init__(env)
        self.noop_max, self.override_num_noops = noop_max, None

    def reset(self, **keywords: Any) -> Any:
        count = self.override_num_noops or self.unwrapped.np_random.randint(1, self.noop_max + 1)
        return _after(self.env, [0] * count, keywords)


class FireResetEnv(core.Wrapper):
    def reset(self, **keywords: Any) -> Any:
        return _after(self.env, [1, 2], keywords)


def _after(env: Any, actions: Sequence[int], keywords: dict[str, Any]) -> Any:
    """Reset, and then take these actions."""
    observation = env.reset(**keywords)
    for action in actions:
        observation, _, done, _ = env.step(action)
        observation = env.reset(**keywords) if done else observation
    return observation


class EpisodicLifeEnv(core.Wrapper):
    lives, was_real_done = 0, True

    def step(self, action: Any) -> Any:
        observation, reward, self.was_real_done, info = self.env.step(action)
        before, self.lives = self.lives, self.unwrapped.ale.lives()
        return observation, reward, self.was_real_done or 0 < self.lives < before, info

    def reset(self, **keywords: Any) -> Any:
        observation = self.env.reset(**keywords) if self.was_real_done else self.env.step(0)[0]
        self.lives = self.unwrapped.ale.lives()
        return observation


class MaxAndSkipEnv(core.Wrapper):
    def __init__(self, env: Any, skip: int = 4) -> None:
        super().__init__(env)
        self._skip = skip

    def step(self, action: Any) -> Any:
        steps = [self.env.step(action)]
        while len(steps) < self._skip and not steps[-1][2]:
            steps.append(self.env.step(action))
        frames, rewards, dones, infos = zip(*steps, strict=True)
        return np.max(frames[-2:], axis=0), sum(rewards), dones[-1], infos[-1]


class ClipRewardEnv(core.RewardWrapper):
    def reward(self, reward: Any) -> Any:
        return np.sign(reward)


class WarpFrame(core.ObservationWrapper):
    def __init__(self, env: Any, width: int = 84, height: int = 84, grayscale: bool = True) -> None:
        super().__init__(env)
        self._size, self._grayscale = (width, height), grayscale
        self.observation_space = spaces.Box(0, 255, (height, width, 1 if grayscale else 3), np.uint8)

    def observation(self, observation: Any) -> Any:
        import cv2

        frame = cv2.cvtColor(observation, cv2.COLOR_RGB2GRAY) if self._grayscale else observation
        return cv2.resize(frame, self._size, interpolation=cv2.INTER_AREA).reshape(self.observation_space.shape)


class LazyFrames:
    """A stack of frames that shares them with its neighbours, until it is used as an array."""

    def __init__(self, frames: Sequence[np.ndarray]) -> None:
        self._frames = frames

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.concatenate(self._frames, axis=-1, dtype=dtype)

    def __len__(self) -> int:
        return len(self._frames[0])

    def __getitem__(self, index: Any) -> Any:
        return np.asarray(self)[index]

    def count(self) -> int:
        return sum(frame.shape[-1] for frame in self._frames)

    def frame(self, i: int) -> np.ndarray:
        return self[..., i]


class FrameStack(core.Wrapper):
    def __init__(self, env: Any, k: int) -> None:
        super().__init__(env)
        *sides, channels = env.observation_space.shape
        self.k, self.frames = k, deque[np.ndarray](maxlen=k)
        self.observation_space = spaces.Box(0, 255, (*sides, channels * k), env.observation_space.dtype)

    def reset(self, **keywords: Any) -> LazyFrames:
        self.frames.extend([self.env.reset(**keywords)] * self.k)
        return LazyFrames(list(self.frames))

    def step(self, action: Any) -> Any:
        frame, *rest = self.env.step(action)
        self.frames.append(frame)
        return LazyFrames(list(self.frames)), *rest


class ScaledFloatFrame(core.ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(0, 1, env.observation_space.shape)

    def observation(self, observation: Any) -> Any:
        return np.asarray(observation).astype(np.float32) / 255


def make_atari(env_id: str, max_episode_steps: int | None = None) -> Any:
    if "NoFrameskip" not in env_id:
        raise ValueError(f"make_atari skips frames by itself, so it needs a NoFrameskip id, not {env_id}.")
    env = MaxAndSkipEnv(NoopResetEnv(registration.make(env_id)))
    return env if max_episode_steps is None else wrappers.TimeLimit(env, max_episode_steps)


def wrap_deepmind(
    env: Any, episode_life: bool = True, clip_rewards: bool = True, frame_stack: bool = False, scale: bool = False
) -> Any:
    fires = "FIRE" in env.unwrapped.get_action_meanings()
    stages = {
        EpisodicLifeEnv: episode_life,
        FireResetEnv: fires,
        WarpFrame: True,
        ScaledFloatFrame: scale,
        ClipRewardEnv: clip_rewards,
    }
    for wrapper, is_wanted in stages.items():
        env = wrapper(env) if is_wanted else env
    return FrameStack(env, 4) if frame_stack else env
