"""Serves our ``mujoco_py`` in place of a copy within another package, such as ``rand_param_envs.mujoco_py``."""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1rl.compat.stand_ins import StandIn, resolve


class MujocoCopyFinder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        package, found, rest = f"{name}.".partition(".mujoco_py.")
        if not found:
            return None
        is_ours = isinstance(sys.modules.get(f"{package}.mujoco_py"), StandIn) if rest else _cannot_load(path or ())
        if not is_ours:
            return None
        module = resolve(f"mujoco_py.{rest}".rstrip("."))
        return ModuleSpec(name, self, loader_state=module, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        return spec.loader_state

    def exec_module(self, module: ModuleType) -> None:
        dir(module)  # loads its sources, or asks for the extra


def _cannot_load(folders: Sequence[str]) -> bool:
    """Whether it is a copy of the bindings to MuJoCo 1.31, on a machine that lacks that version."""
    binaries = Path(os.environ.get("MUJOCO_PY_MJPRO_PATH", "~/.mujoco/mjpro131")).expanduser()
    return any(Path(folder, "mujoco_py", "mjlib.py").is_file() for folder in folders) and not binaries.is_dir()
