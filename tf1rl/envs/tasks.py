"""Two small tasks of tf1rl's own: one that needs memory, and one that is played from pixels."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


def register_tasks() -> None:
    if "tf1rl/Catch-v0" not in gymnasium.registry:
        gymnasium.register("tf1rl/Catch-v0", f"{__name__}:Catch")
        gymnasium.register("tf1rl/CartPoleNoVelocity-v1", f"{__name__}:cartpole_no_velocity", max_episode_steps=500)


def cartpole_no_velocity(**keywords: Any) -> gymnasium.Env[Any, Any]:
    """CartPole that shows only the cart's position and the pole's angle."""
    env = gymnasium.make("CartPole-v1", **keywords).unwrapped
    assert isinstance(env.observation_space, spaces.Box)
    space = spaces.Box(env.observation_space.low[::2], env.observation_space.high[::2])
    return gymnasium.wrappers.TransformObservation(env, lambda observation: observation[::2], space)


class Catch(gymnasium.Env[np.ndarray, Any]):
    """A red ball falls, and a green paddle moves left, not at all, or right. A catch pays 1 and a miss -1.

    ``info["centers"]`` holds the (y, x) of the ball and of the paddle, in pixels.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012  (Gymnasium's declaration)
    CELLS, CELL_SIZE = 6, 3
    MARGIN = CELL_SIZE

    def __init__(self, render_mode: str | None = None) -> None:
        side = self.CELLS * self.CELL_SIZE + 2 * self.MARGIN
        self._shape, self.render_mode = (side, side, 3), render_mode
        self.observation_space, self.action_space = spaces.Box(0, 255, self._shape, np.uint8), spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, Any]:
        super().reset(seed=seed)
        self._row = 0
        self._ball, self._paddle = self.np_random.integers(self.CELLS, size=2).tolist()
        return self._observe()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        self._row += 1
        self._paddle = min(max(self._paddle + int(action) - 1, 0), self.CELLS - 1)
        has_landed = self._row == self.CELLS - 1
        frame, info = self._observe()
        reward = 0.0 if not has_landed else 1.0 if self._ball == self._paddle else -1.0
        return frame, reward, has_landed, False, info

    def render(self) -> Any:
        return self._observe()[0].repeat(10, axis=0).repeat(10, axis=1)

    def _observe(self) -> tuple[np.ndarray, dict[str, Any]]:
        frame = np.zeros(self._shape, np.uint8)
        corners = self.MARGIN + self.CELL_SIZE * np.array([[self._row, self._ball], [self.CELLS - 1, self._paddle]])
        for colour, (y, x) in enumerate(corners):
            frame[y : y + self.CELL_SIZE, x : x + self.CELL_SIZE, colour] = 255
        return frame, {"centers": corners + (self.CELL_SIZE - 1) / 2}
