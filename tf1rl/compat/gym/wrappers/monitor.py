"""``gym.wrappers.Monitor``, and reading what it wrote."""

import atexit
import json
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from tf1rl.compat.gym import core
from tf1rl.compat.gym.wrappers.video import VideoRecorder, capped_cubic_video_schedule, disable_videos
from tf1rl.system.files import write_whole

FILE_PREFIX = "openaigym"
MANIFEST_PREFIX = f"{FILE_PREFIX}.manifest"

_COLUMNS = "timestamps", "episode_lengths", "episode_rewards", "episode_types"


class StatsRecorder:
    def __init__(self, directory: Any, file_prefix: str, autoreset: Any = False, env_id: str | None = None) -> None:
        self.path, self.autoreset, self.env_id = os.path.join(directory, f"{file_prefix}.stats.json"), autoreset, env_id
        self.timestamps: list[float] = []
        self.episode_lengths: list[int] = []
        self.episode_rewards: list[float] = []
        self.episode_types: list[str] = []
        self.type, self.initial_reset_timestamp = "t", time.time()
        self.steps, self.total_steps, self.rewards = 0, 0, 0.0
        self.done: bool | None = None

    def before_step(self, action: Any) -> None:
        if self.done is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")

    def after_step(self, observation: Any, reward: Any, done: bool, info: Any) -> None:
        self.steps, self.total_steps, self.done = self.steps + 1, self.total_steps + 1, done
        self.rewards += float(np.sum(reward))
        if done:
            self.save_complete()
            if self.autoreset:
                self.after_reset(observation)

    def before_reset(self) -> None:
        self.done = False

    def after_reset(self, observation: Any) -> None:
        self.steps, self.rewards, self.done = 0, 0.0, False

    def save_complete(self) -> None:
        for column, value in zip(_COLUMNS, (time.time(), self.steps, self.rewards, self.type), strict=True):
            getattr(self, column).append(value)

    def flush(self) -> None:
        stats = {name: getattr(self, name) for name in (*_COLUMNS, "initial_reset_timestamp")}
        write_whole(Path(self.path), json.dumps(stats))

    close = flush


class Monitor(core.Wrapper):
    """Writes the episodes' returns and lengths, and records videos of some."""

    def __init__(
        self,
        env: Any,
        directory: Any,
        video_callable: Any = None,
        force: bool = False,
        resume: bool = False,
        write_upon_reset: bool = False,
        uid: Any = None,
        mode: str | None = None,
    ) -> None:
        super().__init__(env)
        self.directory, self.episode_id, self.enabled = os.path.abspath(directory), 0, True
        os.makedirs(self.directory, exist_ok=True)
        if force:
            clear_monitor_files(directory)
        elif not resume and detect_monitor_files(directory):
            raise gymnasium.error.Error(
                f"{directory} holds an earlier monitor's files. Pass force=True or resume=True."
            )
        self.file_prefix, self.write_upon_reset, self._written_at = FILE_PREFIX, write_upon_reset, 0.0
        self.file_infix = f"{len(list(Path(directory).glob('openaigym.episode_batch.*')))}.{uid or os.getpid()}"
        schedule = capped_cubic_video_schedule if video_callable is None else video_callable
        self.video_callable: Callable[[int], bool] = schedule if callable(schedule) else disable_videos
        self.video_recorder: Any = None
        self.videos: list[tuple[str, str]] = []
        self.stats_recorder = StatsRecorder(
            self.directory,
            f"{FILE_PREFIX}.episode_batch.{self.file_infix}",
            env.metadata.get("semantics.autoreset"),
            getattr(env.spec, "id", "(unknown)"),
        )
        self.set_monitor_mode(mode or "training")
        atexit.register(self._finish)  # few scripts close their environment

    def reset(self, **keywords: Any) -> Any:
        observation = self.env.reset(**keywords)
        self.stats_recorder.after_reset(observation)
        self.reset_video_recorder()
        self.episode_id += 1
        return observation

    def step(self, action: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        self.stats_recorder.before_step(action)
        observation, reward, done, info = self.env.step(action)
        self.stats_recorder.after_step(observation, reward, done, info)
        if self.video_recorder is not None:
            self.video_recorder.capture_frame()
        if done:
            self._close_video_recorder()
            if self.write_upon_reset or time.monotonic() - self._written_at > 1:
                self._flush()
        return observation, reward, done, info

    def close(self) -> None:
        atexit.unregister(self._finish)
        self._finish()
        super().close()

    def set_monitor_mode(self, mode: str) -> None:
        if mode not in ("training", "evaluation"):
            raise gymnasium.error.Error(f"A monitor's mode is training or evaluation, but got {mode!r}.")
        self.stats_recorder.type = mode[0]

    _set_mode = set_monitor_mode

    def reset_video_recorder(self) -> None:
        self._close_video_recorder()
        base_path = os.path.join(self.directory, f"{FILE_PREFIX}.video.{self.file_infix}.video{self.episode_id:06}")
        is_filmed = self.enabled and self.video_callable(self.episode_id)
        self.video_recorder = VideoRecorder(self.env, None, {"episode_id": self.episode_id}, is_filmed, base_path)
        self.video_recorder.capture_frame()

    def get_total_steps(self) -> int:
        return self.stats_recorder.total_steps

    def get_episode_rewards(self) -> list[float]:
        return self.stats_recorder.episode_rewards

    def get_episode_lengths(self) -> list[int]:
        return self.stats_recorder.episode_lengths

    def _finish(self) -> None:
        if os.path.isdir(self.directory):
            self._close_video_recorder()
            self._flush()

    def _close_video_recorder(self) -> None:
        if self.video_recorder is not None and self.video_recorder.encoder is not None:
            self.video_recorder.close()
            self.videos.append((self.video_recorder.path, self.video_recorder.metadata_path))

    def _flush(self, force: bool = True) -> None:
        self.stats_recorder.flush()
        manifest = {
            "stats": os.path.basename(self.stats_recorder.path),
            "videos": [list(map(os.path.basename, paths)) for paths in self.videos],
            "env_info": {"gym_version": core.__version__, "env_id": self.stats_recorder.env_id},
        }
        write_whole(Path(self.directory, f"{MANIFEST_PREFIX}.{self.file_infix}.manifest.json"), json.dumps(manifest))
        self._written_at = time.monotonic()


def detect_monitor_files(training_dir: Any) -> list[str]:
    return sorted(map(str, Path(training_dir).glob(f"{FILE_PREFIX}.*")))


def detect_training_manifests(training_dir: Any, files: list[str] | None = None) -> list[str]:
    names = sorted(os.listdir(training_dir)) if files is None else files
    return [os.path.join(training_dir, name) for name in names if name.startswith(f"{MANIFEST_PREFIX}.")]


def clear_monitor_files(training_dir: Any) -> None:
    for path in detect_monitor_files(training_dir):
        os.unlink(path)


def load_results(training_dir: Any) -> dict[str, Any] | None:
    """The episodes of all the monitors that wrote to a folder, in the order in which they ended."""
    if not (paths := detect_training_manifests(training_dir) if os.path.isdir(training_dir) else []):
        return None
    manifests = [json.loads(Path(path).read_text()) for path in paths]
    batches = [json.loads(Path(training_dir, manifest["stats"]).read_text()) for manifest in manifests]
    episodes = sorted(
        (*row, source)
        for source, batch in enumerate(batches)
        for row in zip(*(batch[column] for column in _COLUMNS), strict=False)  # gym noted a type before the episode
    )
    starts = [batch["initial_reset_timestamp"] for batch in batches if batch["timestamps"]]
    videos = [pair for manifest in manifests for pair in manifest["videos"]]
    return {
        **{column: [row[place] for row in episodes] for place, column in enumerate((*_COLUMNS, "data_sources"))},
        "manifests": paths,
        "env_info": manifests[0]["env_info"],
        "initial_reset_timestamps": starts,
        "initial_reset_timestamp": min(starts, default=0),
        "videos": [tuple(os.path.join(training_dir, name) for name in pair) for pair in videos],
    }
