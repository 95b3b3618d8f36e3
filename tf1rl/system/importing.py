"""Importing a user's own code, which they name as ``module:name`` or ``file.py:name``."""

import contextlib
import importlib
import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1rl.errors import Error, nearest
from tf1rl.system.files import absolute, require_readable, shown


def find(reference: str) -> Any:
    """The object that ``module:name`` or ``file.py:name`` names."""
    source, _, name = reference.rpartition(":")
    module = import_source(source)
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise Error(f"{source} has no {name}.{nearest(name, public)}")
    return getattr(module, name)


def import_source(source: str) -> ModuleType:
    """Import a module or a file. As under ``python``, the user's folder is searched too."""
    if source.endswith(".py"):
        return _import_file(absolute(source))
    if not all(part.isidentifier() for part in source.split(".")):
        raise Error(f"{source!r} is neither a module's name nor a .py file.")
    with contextlib.suppress(FileNotFoundError):  # it has been deleted, so the module is not there
        _search_also(os.getcwd())
    try:
        return importlib.import_module(source)
    except ModuleNotFoundError as error:
        raise Error(f"Cannot import {source}: {error}.") from None


def _import_file(path: Path) -> ModuleType:
    require_readable([path])
    if not path.is_file():
        raise Error(f"There is no file {shown(path)}.")
    name = path.stem
    # The file may share its name with a module that is already loaded.
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None and spec.loader is not None
        _search_also(str(path.parent))
        sys.modules[name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_also(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)
