"""Module objects under the old names, which look each name up when it is first used."""

import functools
import importlib
import inspect
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from tf1rl.compat.names import ALIASES, DISCONTINUED, MODULES, OF_TENSORFLOW, REPLACEMENTS, UNSUPPLIED
from tf1rl.compat.tables import unsupplied
from tf1rl.errors import nearest


class StandIn(ModuleType):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.__path__ = []

    def __getattr__(self, name: str) -> Any:
        dotted = f"{self.__name__}.{name}"
        if name == "__all__":
            supplied = (name for source in self._sources() for name in _public_names(source))
            return sorted({*supplied, *UNSUPPLIED.get(self.__name__, ())})
        if dotted in MODULES or dotted in ALIASES:
            value = stand_in(dotted)
        else:
            if (owner := self._owner(name)) is not None:
                value = getattr(owner, name)
            elif name in UNSUPPLIED.get(self.__name__, ()):
                value = unsupplied(dotted, _replacement(dotted))
            else:
                raise AttributeError(not_supplied(dotted, dir(self)))
        vars(self)[name] = value
        return value

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting such as ``PIL.Image.MAX_IMAGE_PIXELS`` has to reach the module that reads it."""
        if not name.startswith("__") and not isinstance(value, ModuleType) and inspect.ismodule(self._owner(name)):
            setattr(self._owner(name), name, value)
        super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        parts = (dotted.rpartition(".") for dotted in (*MODULES, *ALIASES))
        return sorted({*self.__all__, *(name for parent, _, name in parts if parent == self.__name__)})

    def __reduce__(self) -> tuple[Any, ...]:
        return stand_in, (self.__name__,)

    def _owner(self, name: str) -> Any:
        return next((source for source in self._sources() if _offers(source, name)), None)

    def _sources(self) -> Iterator[Any]:
        if self.__name__.partition(".")[0] in (*OF_TENSORFLOW, "zhusuan"):
            importlib.import_module("tf1rl.compat.graph_mode")
        for source in MODULES[self.__name__]:
            module, _, name = source.partition(":")
            yield getattr(importlib.import_module(module), name) if name else _imported(module)


def stand_in(name: str) -> StandIn:
    return _cached_stand_in(ALIASES.get(name, name))


_cached_stand_in = functools.cache(StandIn)


def resolve(dotted: str) -> Any:
    """The module that an old script means by this name."""
    top, *rest = dotted.split(".")
    found: Any = stand_in(top)
    for place, name in enumerate(rest, 2):
        here = ".".join([top, *rest][:place])
        if not hasattr(found, name):  # a submodule of a real package, which that package does not import by itself
            inner = found.__name__ if not isinstance(found, StandIn) else here.rpartition(".")[0]
            if top in DISCONTINUED or here.startswith(("tensorflow.contrib", "scipy.misc", "keras")):
                raise ModuleNotFoundError(not_supplied(here, dir(found)), name=here)
            try:
                setattr(found, name, importlib.import_module(f"{inner}.{name}"))
            except ModuleNotFoundError:
                raise ModuleNotFoundError(not_supplied(here, dir(found)), name=here) from None
        found = getattr(found, name)
    return found


def not_supplied(dotted: str, siblings: list[str]) -> str:
    advice = _replacement(dotted)
    return unsupplied(dotted, advice).message + ("" if advice else nearest(dotted.rpartition(".")[2], siblings))


def _replacement(dotted: str) -> str | None:
    known = max((name for name in REPLACEMENTS if f"{dotted}.".startswith(f"{name}.")), key=len, default="")
    return REPLACEMENTS.get(known)


def _imported(dotted: str) -> Any:
    """A module, also one that is only an attribute of its parent."""
    parent, _, name = dotted.rpartition(".")
    try:
        return importlib.import_module(dotted)
    except ModuleNotFoundError as error:
        if error.name != dotted or not parent:
            raise
        return getattr(_imported(parent), name)


def _is_ours(source: Any) -> bool:
    return isinstance(source, ModuleType) and source.__name__.startswith("tf1rl.compat.")


def _offers(source: Any, name: str) -> bool:
    is_hidden = _is_ours(source) and name != "__version__" and name not in _public_names(source)
    return not is_hidden and hasattr(source, name)


def _public_names(source: Any) -> list[str]:
    """One of our own modules offers what compat defines, and not the other things that it imports."""
    names = [name for name in getattr(source, "__all__", None) or dir(source) if not name.startswith("_")]
    if hasattr(source, "__all__") or not isinstance(source, ModuleType):
        return names
    if not _is_ours(source):  # its own tf or np must not replace the script's, in an import of *
        modules = {name: value.__name__ for name, value in vars(source).items() if type(value) is ModuleType}
        package = source.__name__.partition(".")[0]
        return [name for name in names if name != "tf" and modules.get(name, package).partition(".")[0] == package]
    values = {name: getattr(source, name) for name in names if not inspect.ismodule(getattr(source, name))}
    return [
        name
        for name, value in values.items()
        if getattr(value, "__module__", "tf1rl.compat").startswith("tf1rl.compat")
    ]
