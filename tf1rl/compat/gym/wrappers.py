"""``gym.wrappers``."""

import atexit
import importlib.util
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from tf1rl.compat.gym import core, spaces
from tf1rl.errors import missing_extra, notify
from tf1rl.system.files import write_whole

_Step = tuple[Any, Any, Any, dict[str, Any]]


class TimeLimit(core.Wrapper):
    def __init__(self, env: Any, max_episode_steps: int | None = None) -> None:
        super().__init__(env)
        self._max_episode_steps = max_episode_steps or env.spec.max_episode_steps
        self._elapsed_steps: int | None = None

    def reset(self, **keywords: Any) -> Any:
        self._elapsed_steps = 0
        return self.env.reset(**keywords)

    def step(self, action: Any) -> _Step:
        if self._elapsed_steps is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        if self._elapsed_steps >= self._max_episode_steps:
            info["TimeLimit.truncated"], done = not done, True
        return observation, reward, done, info


class ClipAction(core.ActionWrapper):
    def action(self, action: Any) -> Any:
        return np.clip(action, self.action_space.low, self.action_space.high)


class FlattenObservation(core.ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = spaces.Box(-np.inf, np.inf, (spaces.flatdim(env.observation_space),))

    def observation(self, observation: Any) -> Any:
        return spaces.flatten(self.env.observation_space, observation)


def capped_cubic_video_schedule(episode_id: int) -> bool:
    return round(episode_id ** (1 / 3)) ** 3 == episode_id if episode_id < 1000 else episode_id % 1000 == 0


class Monitor(core.Wrapper):
    """Writes the episodes' returns and lengths, and records videos of some."""

    def __init__(
        self,
        env: Any,
        directory: Any,
        video_callable: Callable[[int], bool] | bool | None = None,
        force: bool = False,
        resume: bool = False,
        write_upon_reset: bool = False,
        uid: Any = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(env)
        self.directory, self.episode_id = Path(directory).absolute(), 0
        self.directory.mkdir(parents=True, exist_ok=True)
        earlier = list(self.directory.glob("openaigym.*"))
        if earlier and not (force or resume):
            raise gymnasium.error.Error(
                f"{directory} holds an earlier monitor's files. Pass force=True or resume=True."
            )
        for path in earlier if force else ():
            path.unlink()
        self._infix = f"{len(list(self.directory.glob('openaigym.episode_batch.*')))}.{uid or os.getpid()}"
        self._films = capped_cubic_video_schedule if video_callable is None else video_callable
        if self._films and not all(map(importlib.util.find_spec, ("imageio", "imageio_ffmpeg"))):
            notify(f"{missing_extra('Recording video', 'video')} Until then, Monitor writes only its statistics.")
            self._films = False
        self._video: Any = None
        self._rewards: list[float] = []
        self._stats: dict[str, Any] = {"timestamps": [], "episode_lengths": [], "episode_rewards": []}
        self._stats["initial_reset_timestamp"], self._written_at = time.time(), 0.0
        atexit.register(self._finish)  # few scripts close their environment

    def reset(self, **keywords: Any) -> Any:
        self._end_video()
        observation, self._rewards = self.env.reset(**keywords), []
        if callable(self._films) and self._films(self.episode_id) and "rgb_array" in self.metadata["render.modes"]:
            import imageio.v2 as imageio

            path = self.directory / f"openaigym.video.{self._infix}.video{self.episode_id:06}.mp4"
            rate = self.metadata.get("video.frames_per_second", 30)
            self._video = imageio.get_writer(path, fps=rate, macro_block_size=2)
        self.episode_id += 1
        self._record_frame()
        return observation

    def step(self, action: Any) -> _Step:
        observation, reward, done, info = self.env.step(action)
        self._rewards.append(float(reward))
        self._record_frame()
        if done:
            self._end_video()
            self._stats["timestamps"].append(time.time())
            self._stats["episode_lengths"].append(len(self._rewards))
            self._stats["episode_rewards"].append(sum(self._rewards))
            if time.monotonic() - self._written_at > 1:
                self._write()
        return observation, reward, done, info

    def close(self) -> None:
        atexit.unregister(self._finish)
        self._finish()
        super().close()

    def get_total_steps(self) -> int:
        return sum(self.get_episode_lengths())

    def get_episode_rewards(self) -> list[float]:
        return self._stats["episode_rewards"]

    def get_episode_lengths(self) -> list[int]:
        return self._stats["episode_lengths"]

    def _finish(self) -> None:
        self._end_video()
        if self.directory.is_dir():
            self._write()

    def _record_frame(self) -> None:
        if self._video is not None:
            self._video.append_data(self.env.render(mode="rgb_array"))

    def _end_video(self) -> None:
        if self._video is not None:
            self._video.close()
            self._video = None

    def _write(self) -> None:
        write_whole(self.directory / f"openaigym.episode_batch.{self._infix}.stats.json", json.dumps(self._stats))
        self._written_at = time.monotonic()
