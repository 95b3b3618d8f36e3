"""``gym.envs.atari``."""

from typing import Any

import gymnasium
import numpy as np

from tf1rl.compat.gym import core, spaces, window
from tf1rl.compat.gym.simulators import atari_py
from tf1rl.compat.gym.utils import seeding
from tf1rl.compat.gym.utils.helpers import EzPickle

_MOVES = "UP", "RIGHT", "LEFT", "DOWN", "UPRIGHT", "UPLEFT", "DOWNRIGHT", "DOWNLEFT"
ACTION_MEANING = dict(enumerate(["NOOP", "FIRE", *_MOVES, *(f"{move}FIRE" for move in _MOVES)]))

_KEYS = {"UP": "w", "DOWN": "s", "LEFT": "a", "RIGHT": "d", "FIRE": " "}


def to_ram(ale: Any) -> np.ndarray:
    return ale.getRAM()


class AtariEnv(core.Env, EzPickle):
    metadata = {"render.modes": ["human", "rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        game: str = "pong",
        mode: int | None = None,
        difficulty: int | None = None,
        obs_type: str = "ram",
        frameskip: Any = (2, 5),
        repeat_action_probability: float = 0.0,
        full_action_space: bool = False,
    ) -> None:
        EzPickle.__init__(
            self, game, mode, difficulty, obs_type, frameskip, repeat_action_probability, full_action_space
        )
        if obs_type not in ("ram", "image", "rgb", "grayscale"):
            raise gymnasium.error.Error(f"obs_type is ram, image or grayscale, but got {obs_type!r}.")
        self.game, self.game_mode, self.game_difficulty = game, mode, difficulty
        self.game_path, self._obs_type, self.frameskip = atari_py.get_game_path(game), obs_type, frameskip
        self.ale, self.viewer, self._window = atari_py.ALEInterface(), None, window.Window()
        self.ale.setFloat("repeat_action_probability", repeat_action_probability)
        AtariEnv.seed(self)
        self._action_set = self.ale.getLegalActionSet() if full_action_space else self.ale.getMinimalActionSet()
        self.action_space = spaces.Discrete(len(self._action_set))
        self.observation_space = spaces.Box(0, 255, AtariEnv._get_obs(self).shape, np.uint8)

    def seed(self, seed: int | None = None) -> list[int]:
        self.np_random, seed = seeding.np_random(seed)
        emulator_seed = seeding.hash_seed(seed + 1) % 2**31
        self.ale.setInt("random_seed", emulator_seed)
        self.ale.loadROM(self.game_path)  # only this applies the seed
        if self.game_mode is not None:
            self.ale.setMode(self.game_mode)
        if self.game_difficulty is not None:
            self.ale.setDifficulty(self.game_difficulty)
        return [seed, emulator_seed]

    def reset(self) -> Any:
        self.ale.reset_game()
        return self._get_obs()

    def step(self, a: Any) -> tuple[Any, float, bool, dict[str, Any]]:
        action = self._action_set[int(np.asarray(a).item())]
        frames = self.frameskip if isinstance(self.frameskip, int) else self.np_random.randint(*self.frameskip)
        reward = float(sum(self.ale.act(action) for _ in range(frames)))
        return self._get_obs(), reward, self.ale.game_over(), {"ale.lives": self.ale.lives()}

    def render(self, mode: str = "human", close: bool = False) -> Any:
        if close:
            return self._window.close()
        return self._window.show(self._get_image) if mode == "human" else self._get_image()

    def close(self) -> None:
        self._window.close()

    def get_action_meanings(self) -> list[str]:
        return [ACTION_MEANING[action] for action in self._action_set]

    def get_keys_to_action(self) -> dict[tuple[int, ...], int]:
        return {
            tuple(sorted(ord(key) for word, key in _KEYS.items() if word in meaning)): action
            for action, meaning in enumerate(self.get_action_meanings())
        }

    def clone_state(self) -> np.ndarray:
        return self.ale.encodeState(self.ale.cloneState())

    def clone_full_state(self) -> np.ndarray:
        return self.ale.encodeState(self.ale.cloneSystemState())

    def restore_state(self, state: np.ndarray) -> None:
        self.ale.restoreState(self.ale.decodeState(state))

    restore_full_state = restore_state

    @property
    def _frameskip(self) -> Any:
        return self.frameskip

    @property
    def _n_actions(self) -> int:
        return len(self._action_set)

    def _get_image(self) -> np.ndarray:
        return self.ale.getScreenRGB2()

    def _get_ram(self) -> np.ndarray:
        return self.ale.getRAM()

    def _get_obs(self) -> np.ndarray:
        if self._obs_type == "grayscale":
            return self.ale.getScreenGrayscale()[..., 0]
        return self._get_ram() if self._obs_type == "ram" else self._get_image()
