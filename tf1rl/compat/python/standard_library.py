"""What Python 3.7's standard library took and had, and today's does not."""

import base64
import builtins
import importlib
import inspect
import random
import sys
import time
from collections.abc import Callable, Set
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from tf1rl.compat.stand_ins import StandIn


class ArgSpec(NamedTuple):
    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def _getargspec(func: Callable[..., Any]) -> ArgSpec:
    """It refused annotations and keyword-only parameters, which today's libraries have where the old ones had none."""
    return ArgSpec(*inspect.getfullargspec(func)[:4])


def _import_module(name: str, package: str | None = None) -> Any:
    """What an ``import`` statement in the calling module would give."""
    if name.startswith("."):
        return importlib.import_module(name, package)
    return builtins.__import__(name, sys._getframe(1).f_globals, None, ("__name__",))  # noqa: SLF001


def _reload(module: ModuleType) -> ModuleType:
    """A stand-in has no source to run again."""
    return module if isinstance(module, StandIn) else importlib.reload(module)


def _gcd(a: Any, b: Any) -> Any:
    """Unlike ``math.gcd``, it takes floats and fractions, and its result has the sign of ``b``."""
    return _gcd(b, a % b) if b else a


def _whole(number: Any) -> Any:
    return int(number) if isinstance(number, float) and number.is_integer() else number


def _randint(a: Any, b: Any) -> int:
    return random.randint(_whole(a), _whole(b))


def _randrange(start: Any, stop: Any = None, step: Any = 1) -> int:
    return random.randrange(_whole(start), _whole(stop), _whole(step))


def _sample(population: Any, k: int, **keywords: Any) -> list[Any]:
    return random.sample(tuple(population) if isinstance(population, Set) else population, k, **keywords)


def _seed(a: Any = None, version: int = 2) -> None:
    """Any other value, such as a NumPy integer or a date, counted by its hash."""
    is_taken = a is None or isinstance(a, int | float | str | bytes | bytearray)
    random.seed(a if is_taken else hash(a) % 2**64, version)


old_base64 = SimpleNamespace(decodestring=base64.decodebytes, encodestring=base64.encodebytes)
old_fractions = SimpleNamespace(gcd=_gcd)
old_importlib = SimpleNamespace(import_module=_import_module, reload=_reload)
old_inspect = SimpleNamespace(ArgSpec=ArgSpec, getargspec=_getargspec)
old_random = SimpleNamespace(randint=_randint, randrange=_randrange, sample=_sample, seed=_seed)
old_time = SimpleNamespace(clock=time.process_time)
