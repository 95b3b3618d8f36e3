"""Importing what an extra installs."""

import importlib
from typing import Any

import gymnasium

from tf1rl.errors import missing_extra


class MissingExtra(gymnasium.error.DependencyNotInstalled, ImportError):
    """Scripts guard optional simulators by catching either parent."""


def imported(module: str, extra: str) -> Any:
    try:
        return importlib.import_module(module)
    except (ModuleNotFoundError, gymnasium.error.DependencyNotInstalled) as error:
        raise MissingExtra(str(missing_extra(f"Importing {module}", extra))) from error
