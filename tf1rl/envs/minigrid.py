"""MiniGrid, whose observations hold a mission text that no network here reads."""

import importlib.util
import os
from typing import Any

import gymnasium
from gymnasium import spaces

from tf1rl.errors import missing_extra


def register_tasks() -> None:
    if importlib.util.find_spec("minigrid") is None:
        raise missing_extra("MiniGrid", "minigrid")
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # a banner on standard output
    importlib.import_module("minigrid")


def is_minigrid(env: Any) -> bool:
    return any(cls.__name__ == "MiniGridEnv" for cls in type(getattr(env, "unwrapped", env)).__mro__)


def shows_mission(env: gymnasium.Env[Any, Any]) -> bool:
    space = env.observation_space
    return isinstance(space, spaces.Dict) and type(space.get("mission")).__name__.endswith("MissionSpace")


class WithoutMission(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Only the space shrinks. An entry that it does not name is never read, so a policy takes raw observations."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        assert isinstance(env.observation_space, spaces.Dict)
        entries: dict[str, Any] = dict(env.observation_space)
        mission = entries.pop("mission")
        self.observation_space = spaces.Dict(entries)
        self.mission_varies = mission.ordered_placeholders is not None or type(mission).__name__ != "MissionSpace"
