"""The import hooks, which decide for each importer whether it gets a stand-in or the real module."""

import builtins
import functools
import importlib.machinery
import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1rl.compat import mpi, options
from tf1rl.compat.gym.names import SIMULATORS
from tf1rl.compat.gym.simulators.copies import MujocoCopyFinder
from tf1rl.compat.libraries import is_library_folder, is_old, package_names, script_packages
from tf1rl.compat.names import DISCONTINUED, MODULES, OF_TENSORFLOW
from tf1rl.compat.python.empty_lists import EmptyListFinder
from tf1rl.compat.python.names import REMOVED
from tf1rl.compat.python.old_locals import keep_old_locals
from tf1rl.compat.python.old_sklearn import RenamedModuleFinder
from tf1rl.compat.stand_ins import StandIn, not_supplied, resolve, stand_in
from tf1rl.compat.tf1.old_protos import OldProtoFinder
from tf1rl.errors import Error

_TOP_LEVEL_NAMES = {name for name in MODULES if "." not in name} | REMOVED.keys()
_PACKAGE = Path(__file__).parents[1]

_real_import = builtins.__import__


def enable(*, old: Iterable[str] = (), current: Iterable[str] = (), plain_session: bool = False) -> None:
    """From here on, old code's imports of ``tensorflow``, ``gym``, ``numpy`` and the rest give what they gave in 2019.

    Call it before those imports. It lasts for the process, and for the Python processes that it starts. ``old`` and
    ``current`` name packages that count as such, whatever their metadata says. ``plain_session`` leaves
    ``Session.run`` as TensorFlow has it.
    """
    os.environ.update(environment(old, current, plain_session))
    options.chosen.cache_clear()
    options.chosen()
    _install_hooks()


def environment(
    old: Iterable[str] = (),
    current: Iterable[str] = (),
    plain_session: bool = False,
    module: str = "",
    script: Path | None = None,
) -> dict[str, str]:
    """The variables under which Python starts with ``enable()`` called. What has been chosen so far still holds."""
    folders = [str(script.parent if script else Path.cwd()), *sys.path]
    old, current, earlier = package_names(old, folders), package_names(current, folders), options.chosen()
    if both := old & current:
        raise Error(f"{min(both)} cannot be both old and current.")
    wanted = options.Options(
        sorted({*earlier.old, *old, *script_packages(module).difference(earlier.current)} - current),
        sorted({*earlier.current, *current} - old),
        plain_session or earlier.plain_session,
    )
    startup, programs = str(_PACKAGE / "compat" / "startup"), sysconfig.get_path("scripts")
    return {
        "PYTHONPATH": os.pathsep.join([startup, *_entries("PYTHONPATH", startup)]),
        # Scripts start mpirun by name, and the mpi extra puts it there, also where no environment is activated.
        "PATH": os.pathsep.join([programs, *_entries("PATH", programs)]),
        "TF1RL_COMPAT_PREFIX": sys.prefix,
        "TF_USE_LEGACY_KERAS": "1",
        options.VARIABLE: str(wanted),
    }


def own_module(name: str, folders: Sequence[str] | None = None) -> ModuleSpec | None:
    """The user's own top-level module or package of this name. A folder without Python files is none."""
    folders = [folder for folder in sys.path if not is_library_folder(folder)] if folders is None else folders
    for folder in folders:
        spec = importlib.machinery.PathFinder.find_spec(name, [folder])
        if spec is not None and spec.origin is not None:
            return None if name == "algos" and Path(spec.origin).parents[1] == _PACKAGE.parent else spec
        if spec is not None and any((package := Path(folder, name)).rglob("*.py")):
            spec.submodule_search_locations = [str(package.absolute())]  # or it would look along sys.path again
            return spec
    return None


def hosted_module(name: str) -> ModuleSpec | None:
    """The user's own or the installed package that takes the place of our stand-in of this name, if there is one."""
    if (own := own_module(name)) is not None and name not in OF_TENSORFLOW:
        return own
    # No release of gym works with today's NumPy and simulators, and none of TensorFlow 1 with today's Python.
    if name in ("gym", "tensorflow") or (name == "mpi4py" and not mpi.is_installed()):
        return None
    # The copies of six within old libraries add finders that have only find_module.
    finders = (finder for finder in sys.meta_path if hasattr(finder, "find_spec") and not isinstance(finder, _Finder))
    spec = next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)
    if spec is None or spec.origin is None or (name in OF_TENSORFLOW and not is_old(name, spec.origin)):
        return None
    return spec


class _Finder:
    """Serves the discontinued packages. It also keeps tf1rl's ``algos`` from hiding a folder of that name."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        top = name.partition(".")[0]
        if name == "algos":
            return own_module(name)
        if name in DISCONTINUED and (hosted := hosted_module(name)) is not None:
            return hosted
        if name in DISCONTINUED or (top in DISCONTINUED and isinstance(sys.modules.get(top), StandIn)):
            return ModuleSpec(name, self, loader_state=resolve(name), is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> Any:
        return spec.loader_state

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in SIMULATORS:
            dir(module)  # loads its sources


@functools.cache
def _install_hooks() -> None:
    sys.meta_path[:0] = _Finder(), OldProtoFinder(), MujocoCopyFinder()
    sys.meta_path.insert(sys.meta_path.index(importlib.machinery.PathFinder), EmptyListFinder())
    sys.meta_path.append(RenamedModuleFinder())
    # A finder is asked once for each module, and only this hook learns who is importing.
    builtins.__import__ = _import
    keep_old_locals()


def _import(
    name: str, globals: Mapping[str, Any] | None = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    top = name.partition(".")[0]
    if level or top not in _TOP_LEVEL_NAMES:
        return _real_import(name, globals, locals, fromlist, level)
    if top in REMOVED:
        return _import_removed(name, fromlist)
    # C code imports through this hook too, with an empty list. It wants the real module.
    is_from_c = bool(globals) and fromlist == []
    if not _gets_stand_in(top, {} if is_from_c else globals or sys._getframe(1).f_globals):  # noqa: SLF001
        return _real_import(name, globals, locals, fromlist)
    module = resolve(name)
    if top in DISCONTINUED:  # pickle imports a class's module, and then looks for it there
        sys.modules.setdefault(name, module)
    for wanted in fromlist or ():
        if wanted != "*" and not hasattr(module, wanted):
            try:
                resolve(f"{name}.{wanted}")
            except ModuleNotFoundError:
                raise ImportError(not_supplied(f"{name}.{wanted}", dir(module)), name=name) from None
    return module if fromlist else stand_in(top)


def _gets_stand_in(top: str, importer: Mapping[str, Any]) -> bool:
    if top in DISCONTINUED:
        return isinstance(_real_import(top), StandIn)
    if not is_old(str(importer.get("__name__")), importer.get("__file__")):
        return False
    if top in OF_TENSORFLOW:  # which loads only when a name of it is used
        return not _is_hosted(top)
    # One that is not installed fails here, as it should, and a user's own module of that name stays theirs.
    file = getattr(_real_import(top), "__file__", None)
    return not is_old(top, file)


@functools.cache
def _is_hosted(name: str) -> bool:
    return hosted_module(name) is not None


def _import_removed(name: str, fromlist: Any) -> Any:
    try:
        return _real_import(name, None, None, fromlist)
    except ModuleNotFoundError as error:
        if error.name in REMOVED:
            error.msg += f". It came with Python until recently. Get it back with: pip install {REMOVED[error.name]}"
        raise


def _entries(variable: str, without: str) -> list[str]:
    return [entry for entry in os.environ.get(variable, "").split(os.pathsep) if entry and entry != without]
