"""The small things in ``gym.utils``."""

import atexit
import contextlib
import importlib
import itertools
import os
import tempfile
import warnings
import weakref
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, NoReturn

import gymnasium
import numpy as np

from tf1rl.compat.tables import unsupplied


class EzPickle:
    """Pickles as the arguments that made it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        vars(self).update(_ezpickle_args=args, _ezpickle_kwargs=kwargs)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in ("_ezpickle_args", "_ezpickle_kwargs")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        type(self).__init__(self, *state["_ezpickle_args"], **state["_ezpickle_kwargs"])


class Closer:
    """Closes at exit whatever is still registered."""

    def __init__(self, atexit_register: bool = True) -> None:
        self.closeables: Any = weakref.WeakValueDictionary()
        self._ids = itertools.count()
        if atexit_register:
            atexit.register(self.close)

    def generate_next_id(self) -> int:
        return next(self._ids)

    def register(self, closeable: Any) -> int:
        self.closeables[number := self.generate_next_id()] = closeable
        return number

    def unregister(self, id: int) -> None:
        self.closeables.pop(id, None)

    def close(self) -> None:
        for closeable in list(self.closeables.values()):
            closeable.close()


@contextlib.contextmanager
def atomic_write(filepath: Any, binary: bool = False, fsync: bool = False) -> Iterator[IO[Any]]:
    with tempfile.TemporaryDirectory(dir=Path(filepath).parent) as folder:
        with (draft := Path(folder, "draft")).open("wb" if binary else "w") as file:
            yield file
            if fsync:
                file.flush()
                os.fsync(file.fileno())
        draft.replace(filepath)


def json_encode_np(obj: Any) -> Any:
    return obj.tolist() if isinstance(obj, np.ndarray | np.generic) else obj


def reraise(prefix: str | None = None, suffix: str | None = None) -> NoReturn:
    """Inside an ``except``, raise that exception's kind with more words."""
    try:
        raise
    except Exception as error:
        raise type(error)("\n\n".join(filter(None, (prefix, str(error), suffix)))) from error


def colorize(string: str, color: str, bold: bool = False, highlight: bool = False) -> str:
    return gymnasium.utils.colorize(string, color, bold, highlight)


# Each is also the name of its module, as in ``from gym.utils.colorize import colorize``.
vars(colorize).update(colorize=colorize, color2num=importlib.import_module("gymnasium.utils.colorize").color2num)
vars(reraise).update(reraise=reraise)
vars(reraise).update(
    {
        name: unsupplied(f"gym.utils.reraise.{name}", "raise ... from")
        for name in ("ReraisedException", "full_class_name")
    }
)


def _undo_logger_setup() -> None:
    warnings.warn("There is nothing to undo: this gym does not configure logging.", stacklevel=2)


top_level = SimpleNamespace(reraise=reraise, undo_logger_setup=_undo_logger_setup)
