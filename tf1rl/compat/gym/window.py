"""A window for ``render()``, where there is a display."""

import functools
import importlib.util
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from tf1rl.errors import notify

_FRAMES_PER_SECOND = 60  # gym's window waited for the screen


class CannotDraw(gymnasium.error.Error):
    """This machine lacks what drawing a frame needs."""


def prepare_pygame() -> None:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        os.environ.setdefault("SDL_VIDEODRIVER", "dummy")
    os.environ.setdefault("SDL_AUDIODRIVER", "dummy")


class Window:
    def __init__(self) -> None:
        self._clock: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Window, ()

    def show(self, draw: Callable[[], np.ndarray]) -> bool:
        """Without a display, the frame is not even drawn."""
        if sys.platform == "darwin" and threading.current_thread() is not threading.main_thread():
            return _notify_no_window("macOS lets only the main thread draw")
        if (pygame := _pygame()) is None:
            return False
        surface = pygame.surfarray.make_surface(draw().swapaxes(0, 1))
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != surface.get_size():
            screen = pygame.display.set_mode(surface.get_size())
        screen.blit(surface, (0, 0))
        pygame.event.pump()
        pygame.display.flip()
        self._clock = self._clock or pygame.time.Clock()
        self._clock.tick(_FRAMES_PER_SECOND)
        return True

    def close(self) -> None:
        if self._clock is not None:
            self._clock = None
            _pygame().display.quit()
            _pygame.cache_clear()


@functools.cache
def _pygame() -> Any:
    """pygame, if it can show a window."""
    if importlib.util.find_spec("pygame") is None:
        return _notify_no_window("pygame, of the compat extra, is missing") or None
    prepare_pygame()
    import pygame

    try:
        pygame.display.init()
        if pygame.display.get_driver() not in ("dummy", "offscreen"):
            return pygame
    except pygame.error:
        pass
    return _notify_no_window("there is no display") or None


@functools.cache
def _notify_no_window(reason: str) -> bool:
    notify(f"{reason}, so render() shows nothing.")
    return False
