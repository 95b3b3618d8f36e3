"""The form of the tables in which each family of old modules lists its names."""

from typing import Any, NoReturn

Modules = dict[str, tuple[str, ...]]
"""For each old module, its sources. A name comes from the first that has it: a module, or ``module:object``."""


def each(package: str, modules: str, *sources: str) -> Modules:
    return {f"{package}.{module}": sources for module in modules.split()}


class NotSupplied(NotImplementedError, AttributeError):
    """Also an ``AttributeError``, so that ``hasattr`` and ``inspect`` can look at an unsupplied name."""


class Unsupplied(type):
    """The type of a name that imports and can be subclassed, but raises when it is used."""

    message: str

    def __call__(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(cls.message)

    def __getattr__(cls, name: str) -> NoReturn:
        raise NotSupplied(cls.message)


def unsupplied(dotted: str, advice: str | None) -> Any:
    module, _, name = dotted.rpartition(".")
    message = f"{dotted} is not supplied by tf1rl.compat." + (f" In its place, use {advice}." if advice else "")
    return Unsupplied(name, (), {"message": message, "__module__": module, "__doc__": message})
