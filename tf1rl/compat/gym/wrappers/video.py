"""``gym.wrappers.monitoring.video_recorder``, and the wrapper that only records."""

import importlib.util
import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from tf1rl.compat.gym import core
from tf1rl.compat.gym.utils.extras import imported
from tf1rl.compat.gym.window import CannotDraw
from tf1rl.errors import missing_extra, notify

_notified: set[str] = set()


def capped_cubic_video_schedule(episode_id: int) -> bool:
    return round(episode_id ** (1 / 3)) ** 3 == episode_id if episode_id < 1000 else episode_id % 1000 == 0


def disable_videos(episode_id: int) -> bool:
    return False


class ImageEncoder:
    def __init__(
        self, output_path: Any, frame_shape: Any, frames_per_sec: float, output_frames_per_sec: Any = None
    ) -> None:
        self.output_path, self.frame_shape, self.frames_per_sec = output_path, tuple(frame_shape), frames_per_sec
        resampling = ["-r", str(output_frames_per_sec)] if output_frames_per_sec else []
        self._writer = imported("imageio.v2", "video").get_writer(
            output_path, fps=frames_per_sec, macro_block_size=2, output_params=resampling
        )

    def capture_frame(self, frame: Any) -> None:
        if np.shape(frame) != self.frame_shape:
            raise gymnasium.error.Error(f"A frame has shape {np.shape(frame)}, but the video has {self.frame_shape}.")
        self._writer.append_data(np.ascontiguousarray(frame))

    def close(self) -> None:
        self._writer.close()


class TextEncoder:
    """Writes an asciicast of version 1."""

    def __init__(self, output_path: Any, frames_per_sec: float) -> None:
        self.output_path, self.frames_per_sec = output_path, frames_per_sec
        self.frames: list[str] = []

    def capture_frame(self, frame: Any) -> None:
        self.frames.append(frame if isinstance(frame, str) else frame.getvalue())

    def close(self) -> None:
        pause, screens = 1 / self.frames_per_sec, [frame.splitlines() for frame in self.frames]
        cast = {
            "version": 1,
            "width": max((len(line) for lines in screens for line in lines), default=0) + 2,
            "height": max(map(len, screens), default=0) + 1,
            "duration": pause * len(screens),
            "stdout": [[pause, "\x1b[2J\x1b[1;1H" + "\r\n".join(lines)] for lines in screens],
        }
        Path(self.output_path).write_text(json.dumps(cast))


class VideoRecorder:
    """Where nothing can be drawn or encoded, it says why, once, and the run goes on."""

    def __init__(
        self, env: Any, path: Any = None, metadata: Any = None, enabled: bool = True, base_path: Any = None
    ) -> None:
        if path is not None and base_path is not None:
            raise gymnasium.error.Error("Give a path or a base_path, but not both.")
        modes = env.metadata.get("render.modes", [])
        self.env, self.ansi_mode, self.broken, self.empty = env, "rgb_array" not in modes, False, True
        self.enabled = enabled and (not self.ansi_mode or "ansi" in modes)
        self.frames_per_sec = env.metadata.get("video.frames_per_second", 30)
        self.encoder: Any = None
        suffix = ".json" if self.ansi_mode else ".mp4"
        if path is None and base_path is None and self.enabled:
            base_path = os.path.join(tempfile.mkdtemp(), "video")
        self.path = f"{base_path}{suffix}" if path is None else str(path)
        self.metadata_path = f"{self.path.removesuffix(suffix)}.meta.json"
        self.metadata = {
            **(metadata or {}),
            "content_type": "video/vnd.openai.ansivid" if self.ansi_mode else "video/mp4",
        }
        if self.enabled and not self.path.endswith(suffix):
            raise gymnasium.error.Error(f"This environment's video needs a path that ends in {suffix}, not {path}.")
        if self.enabled and not (self.ansi_mode or all(map(importlib.util.find_spec, ("imageio", "imageio_ffmpeg")))):
            self._give_up(str(missing_extra("Recording video", "video")))

    @property
    def functional(self) -> bool:
        return self.enabled and not self.broken

    def capture_frame(self) -> None:
        if not self.functional:
            return
        try:
            frame = self.last_frame = self.env.render(mode="ansi" if self.ansi_mode else "rgb_array")
        except CannotDraw as error:
            self._give_up(str(error))
            return
        if frame is None:
            self._give_up(f"render() of {self.env} gave no frame.")
            return
        if self.encoder is None:
            rate = self.frames_per_sec
            self.encoder = (
                TextEncoder(self.path, rate) if self.ansi_mode else ImageEncoder(self.path, frame.shape, rate)
            )
        self.encoder.capture_frame(frame)
        self.empty = False

    def close(self) -> None:
        if self.encoder is not None:
            self.encoder.close()
            self.encoder, self.enabled = None, False
            self.write_metadata()

    def write_metadata(self) -> None:
        Path(self.metadata_path).write_text(json.dumps(self.metadata))

    def _give_up(self, reason: str) -> None:
        self.broken = True
        if reason not in _notified:
            _notified.add(reason)
            notify(f"{reason} No video is recorded.")


class RecordVideo(core.Wrapper):
    def __init__(
        self,
        env: Any,
        video_folder: Any,
        episode_trigger: Callable[[int], bool] | None = None,
        step_trigger: Callable[[int], bool] | None = None,
        video_length: int = 0,
        name_prefix: str = "rl-video",
    ) -> None:
        super().__init__(env)
        if episode_trigger and step_trigger:
            raise gymnasium.error.Error("Give an episode_trigger or a step_trigger, but not both.")
        self.episode_trigger, self.step_trigger = episode_trigger or capped_cubic_video_schedule, step_trigger
        self.video_folder, self.video_length, self.name_prefix = (
            os.path.abspath(video_folder),
            video_length,
            name_prefix,
        )
        os.makedirs(self.video_folder, exist_ok=True)
        self.step_id = self.episode_id = self.recorded_frames = 0
        self.recording = False

    def reset(self, **keywords: Any) -> Any:
        observation = self.env.reset(**keywords)
        self._record()
        return observation

    def step(self, action: Any) -> tuple[Any, Any, Any, dict[str, Any]]:
        observation, reward, done, info = self.env.step(action)
        self.step_id += 1
        if self.recording or self.step_trigger:
            self._record()
        has_ended = bool(np.ravel(done)[0])
        self.episode_id += has_ended
        if self.recorded_frames > self.video_length if self.video_length else has_ended:
            self.close_video_recorder()
        return observation, reward, done, info

    def close_video_recorder(self) -> None:
        if self.recording:
            self.video_recorder.close()
        self.recording, self.recorded_frames = False, 0

    def close(self) -> None:
        self.close_video_recorder()
        super().close()

    def _record(self) -> None:
        unit, count = ("step", self.step_id) if self.step_trigger else ("episode", self.episode_id)
        if not self.recording and (self.step_trigger or self.episode_trigger)(count):
            base_path = os.path.join(self.video_folder, f"{self.name_prefix}-{unit}-{count}")
            self.video_recorder: VideoRecorder = VideoRecorder(self.env, base_path=base_path)
            self.recording = True
        if self.recording:
            self.video_recorder.capture_frame()
            self.recorded_frames += 1
