"""``gym.logger``."""

import warnings
from typing import Any

from tf1rl.compat.stand_ins import stand_in

DEBUG, INFO, WARN, ERROR, DISABLED = 10, 20, 30, 40, 50
MIN_LEVEL = WARN

_seen: Any = stand_in("gym.logger")  # scripts read and assign the level there


def set_level(level: int) -> None:
    _seen.MIN_LEVEL = level


def debug(msg: str, *args: Any) -> None:
    if _seen.MIN_LEVEL <= DEBUG:
        print("DEBUG:", _text(msg, args))


def info(msg: str, *args: Any) -> None:
    if _seen.MIN_LEVEL <= INFO:
        print("INFO:", _text(msg, args))


def warn(msg: str, *args: Any) -> None:
    if _seen.MIN_LEVEL <= WARN:
        warnings.warn(f"WARN: {_text(msg, args)}", stacklevel=2)


def error(msg: str, *args: Any) -> None:
    if _seen.MIN_LEVEL <= ERROR:
        print("ERROR:", _text(msg, args))


def _text(message: str, values: tuple[Any, ...]) -> str:
    return message % values if values else message


setLevel, warning = set_level, warn
