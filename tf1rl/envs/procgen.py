"""Procgen's games through EnvPool, whose own package no longer installs."""

import re
from typing import Any

import gymnasium
import numpy as np

from tf1rl.errors import Error, missing_extra

_GAMES = "bigfish|bossfight|caveflyer|chaser|climber|coinrun|dodgeball|fruitbot|heist|jumper|leaper|maze|miner|ninja"
_ID = re.compile(rf"(?:procgen-)?({_GAMES}|plunder|starpilot)(easy|hard|extreme|memory|exploration)?-v0", re.IGNORECASE)


def registered_id(env_id: str) -> str | None:
    """EnvPool's id for ``CoinrunEasy-v0`` or the original ``procgen-coinrun-v0``, now known to Gymnasium too."""
    match = _ID.fullmatch(env_id)
    if match is None or not (match[2] or env_id.startswith("procgen-")):
        return None
    task = f"{match[1].capitalize()}{(match[2] or 'hard').capitalize()}-v0"  # hard was the original's default
    if task not in gymnasium.registry:
        gymnasium.register(task, f"{__name__}:Procgen", kwargs={"task": task})
    return task


class Procgen(gymnasium.Env[np.ndarray, Any]):
    """One game. The keywords are EnvPool's, such as ``num_levels`` and ``start_level``."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 15}  # noqa: RUF012  (Gymnasium's declaration)

    def __init__(self, task: str, render_mode: str | None = None, **keywords: Any) -> None:
        self._task, self._keywords, self.render_mode = task, keywords, render_mode
        self._pool = self._new_pool(0)
        self.observation_space = gymnasium.spaces.Box(0, 255, (64, 64, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(self._pool.action_space.n)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, Any]:
        if seed is not None:  # a pool takes its seed only when it is made
            self._pool.close()
            self._pool = self._new_pool(seed % 2**31)
        self._frame = self._pool.reset()[0][0]
        return self._frame, {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        frames, rewards, terminated, truncated, _ = self._pool.step(np.array([action], np.int32))
        self._frame = frames[0]
        return self._frame, float(rewards[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._frame

    def close(self) -> None:
        self._pool.close()

    def _new_pool(self, seed: int) -> Any:
        try:
            import envpool

            if self._task not in envpool.list_all_envs():
                raise Error(f"Procgen has no {self._task}: that game lacks the mode. Each has Easy and Hard.")
            return envpool.make_gymnasium(self._task, num_envs=1, seed=seed, channel_first=False, **self._keywords)
        except ImportError as error:
            if error.name == "envpool":
                raise missing_extra("Procgen", "envpool") from None
            raise Error(f"Procgen needs Qt 5's runtime, which is libqt5gui5 on Debian and Ubuntu. ({error})") from None
