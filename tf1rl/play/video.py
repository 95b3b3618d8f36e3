"""Recording a video of an episode."""

import importlib.util
import os
from pathlib import Path
from typing import Any

import gymnasium

from tf1rl.checkpoints.saving import writing_in
from tf1rl.envs.atari import Preprocessed
from tf1rl.errors import Error, missing_extra
from tf1rl.play.evaluation import evaluate
from tf1rl.play.inference import Policy


def record_video(policy: Policy, path: Path, seed: int, deterministic: bool) -> None:
    if path.suffix.lower() not in (".mp4", ".gif"):
        raise Error(f"A video's name must end in .mp4 or .gif, but got {path.name}.")
    if not all(importlib.util.find_spec(name) for name in ("imageio", "imageio_ffmpeg", "pygame")):
        raise missing_extra("Recording a video", "video")
    import imageio.v2 as imageio

    os.environ.setdefault("SDL_VIDEODRIVER", "dummy")  # no window is needed, and SDL complains where none can open
    env = policy.make_env(policy.env_source(None), render_mode="rgb_array")
    rate = env.metadata.get("render_fps", 30) / (env.frame_skip if isinstance(env, Preprocessed) else 1)
    pace = (
        {"fps": rate, "macro_block_size": 2} if path.suffix.lower() == ".mp4" else {"duration": 1000 / rate, "loop": 0}
    )

    class Camera(gymnasium.ObservationWrapper[Any, Any, Any]):
        def observation(self, observation: Any) -> Any:
            frame: Any = self.env.render()
            writer.append_data(frame)
            return observation

    try:
        with writing_in(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
            with imageio.get_writer(path, **pace) as writer:
                evaluate(policy, Camera(env), 1, seed, deterministic)
    finally:
        env.close()
