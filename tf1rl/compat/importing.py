"""The import hooks, which decide for each importer whether it gets a stand-in or the real module."""

import builtins
import functools
import importlib.machinery
import os
import site
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1rl.compat.names import DISCONTINUED, MODULES, OF_TENSORFLOW
from tf1rl.compat.stand_ins import StandIn, not_supplied, resolve, stand_in

_TOP_LEVEL_NAMES = {name for name in MODULES if "." not in name}
_TENSORFLOW_PACKAGES = ("tensorflow", "tensorboard", "keras", "tf_keras", "tf_slim", "tf2onnx", "jax")
_NOT_SCRIPTS = ("ipykernel", "IPython", "pytest")
_PACKAGE = Path(__file__).parents[1]

_real_import = builtins.__import__


@functools.cache
def enable() -> None:
    """From here on, ``import tensorflow``, ``gym`` and ``baselines`` give what they gave in 2019.

    Call it before those imports. It lasts for the process, and for the Python processes that it starts.
    """
    os.environ.update(environment())
    sys.meta_path.insert(0, _Finder())
    # A finder is asked once for each module, and only this hook learns who is importing.
    builtins.__import__ = _import


def environment() -> dict[str, str]:
    """The variables under which Python starts with ``enable()`` called."""
    startup = str(_PACKAGE / "compat" / "startup")
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry and entry != startup]
    return {
        "PYTHONPATH": os.pathsep.join([startup, *others]),
        "TF1RL_COMPAT_PREFIX": sys.prefix,
        "TF_USE_LEGACY_KERAS": "1",
    }


def own_module(name: str, folders: Sequence[str] | None = None) -> ModuleSpec | None:
    """The user's own top-level module or package of this name. A folder without Python files is none."""
    folders = [folder for folder in sys.path if not _is_installed(folder)] if folders is None else folders
    for folder in folders:
        spec = importlib.machinery.PathFinder.find_spec(name, [folder])
        if spec is not None and spec.origin is not None:
            return None if name == "algos" and Path(spec.origin).parents[1] == _PACKAGE.parent else spec
        if spec is not None and any((package := Path(folder, name)).rglob("*.py")):
            spec.submodule_search_locations = [str(package.absolute())]  # or it would look along sys.path again
            return spec
    return None


class _Finder:
    """Serves the discontinued packages. It also keeps tf1rl's ``algos`` from hiding a folder of that name."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if name in (*DISCONTINUED, "algos") and (own := own_module(name)) is not None:
            return own
        if name in DISCONTINUED or (top in DISCONTINUED and isinstance(sys.modules.get(top), StandIn)):
            return ModuleSpec(name, self, loader_state=resolve(name), is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        return spec.loader_state

    def exec_module(self, module: ModuleType) -> None:
        pass


def _import(
    name: str, globals: Mapping[str, Any] | None = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    top = name.partition(".")[0]
    if level or top not in _TOP_LEVEL_NAMES:
        return _real_import(name, globals, locals, fromlist, level)
    if top in DISCONTINUED:
        if not isinstance(_real_import(top), StandIn):
            return _real_import(name, globals, locals, fromlist)
    # C code imports through this hook too, with a list. It wants the real module.
    elif not globals or isinstance(fromlist, list) or not _gets_stand_in(top, globals):
        return _real_import(name, globals, locals, fromlist)
    module = resolve(name)
    for wanted in fromlist or ():
        if wanted != "*" and not hasattr(module, wanted):
            try:
                resolve(f"{name}.{wanted}")
            except ModuleNotFoundError:
                raise ImportError(not_supplied(f"{name}.{wanted}", dir(module)), name=name) from None
    return module if fromlist else stand_in(top)


def _gets_stand_in(top: str, importer: Mapping[str, Any]) -> bool:
    package, file = str(importer.get("__name__")).partition(".")[0], importer.get("__file__")
    if package in ("__main__", "__mp_main__"):
        return True
    if package == "tf1rl" or file is None:  # without a file, it is code that a library has generated
        return False
    if not _is_installed(file):
        return True
    if top in OF_TENSORFLOW:  # so that an old library works too
        return not package.startswith(_TENSORFLOW_PACKAGES)
    # An installed package that runs with -m is the script.
    main_package = getattr(sys.modules.get("__main__"), "__package__", None) or ""
    return package == main_package.partition(".")[0] and package not in _NOT_SCRIPTS


@functools.cache
def _is_installed(path: str) -> bool:
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(path).absolute().is_relative_to(root) for root in roots) or "site-packages" in Path(path).parts
