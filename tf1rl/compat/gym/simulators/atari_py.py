"""``atari_py``."""

import os
from typing import Any

import numpy as np

from tf1rl.compat.gym.utils.extras import imported
from tf1rl.errors import nearest

_ale, _roms = imported("ale_py", "atari"), imported("ale_py.roms", "atari")
_ale.ALEInterface.setLoggerMode(_ale.LoggerMode.Error)

__version__ = "0.2.6"


def list_games() -> list[str]:
    return list(_roms.get_all_rom_ids())


def get_game_path(game_name: str) -> str:
    if game_name not in list_games():
        raise FileNotFoundError(f"ale-py has no game {game_name}.{nearest(game_name, list_games())}")
    return str(_roms.get_rom_path(game_name))


def get_games_dir() -> str:
    return os.path.dirname(get_game_path("pong"))


def _filled(buffer: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    if buffer is None:
        return values
    buffer[...] = values.reshape(buffer.shape)
    return buffer


def _text(value: Any) -> Any:
    return os.fsdecode(value) if isinstance(value, bytes | os.PathLike) else value


class ALEInterface:
    """It takes bytes for text, gives actions as integers, and fills buffers of any shape."""

    def __init__(self) -> None:
        self._ale = _ale.ALEInterface()
        self.lives, self.game_over = self._ale.lives, self._ale.game_over  # called for every frame

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        method = getattr(self._ale, name)
        return lambda *arguments, **keywords: method(*map(_text, arguments), **keywords)

    def act(self, action: Any) -> int:
        return self._ale.act(_ale.Action(int(action)))

    def setInt(self, key: Any, value: Any) -> None:
        self._ale.setInt(_text(key), int(value))

    def getLegalActionSet(self) -> np.ndarray:
        return np.array([action.value for action in self._ale.getLegalActionSet()], np.intc)

    def getMinimalActionSet(self) -> np.ndarray:
        return np.array([action.value for action in self._ale.getMinimalActionSet()], np.intc)

    def getScreenDims(self) -> tuple[int, int]:
        height, width = self._ale.getScreenDims()
        return width, height

    def getScreen(self, screen_data: np.ndarray | None = None) -> np.ndarray:
        return _filled(screen_data, self._ale.getScreen().ravel())

    def getScreenRGB(self, screen_data: np.ndarray | None = None) -> np.ndarray:
        """Blue, green, red and a spare byte, as atari_py gave. A buffer of three channels gets ALE's own RGB."""
        rgb = self._ale.getScreenRGB()
        if screen_data is not None and screen_data.size == rgb.size:
            return _filled(screen_data, rgb)
        return _filled(screen_data, np.pad(rgb[..., ::-1], ((0, 0), (0, 0), (0, 1))))

    def getScreenRGB2(self, screen_data: np.ndarray | None = None) -> np.ndarray:
        return _filled(screen_data, self._ale.getScreenRGB())

    def getScreenGrayscale(self, screen_data: np.ndarray | None = None) -> np.ndarray:
        return _filled(screen_data, self._ale.getScreenGrayscale()[..., None])

    def getRAM(self, ram: np.ndarray | None = None) -> np.ndarray:
        return _filled(ram, self._ale.getRAM())

    def saveState(self) -> None:
        vars(self).setdefault("_saved", []).append(self._ale.cloneState())

    def loadState(self) -> None:
        self._ale.restoreState(self._saved.pop())

    def cloneSystemState(self) -> Any:
        return self._ale.cloneState(include_rng=True)

    def restoreSystemState(self, state: Any) -> None:
        self._ale.restoreState(state)

    def deleteState(self, state: Any) -> None:
        """Python frees a state with its last reference."""

    def encodeStateLen(self, state: Any) -> int:
        return len(self.encodeState(state))

    def encodeState(self, state: Any, buf: np.ndarray | None = None) -> np.ndarray:
        return _filled(buf, np.frombuffer(state.serialize(), np.uint8).copy())

    def decodeState(self, serialized: np.ndarray) -> Any:
        return _ale.ALEState(np.asarray(serialized, np.uint8).tobytes())
