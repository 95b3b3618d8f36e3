"""The modules that scikit-learn has renamed. Version 0.22 put an underscore before most, such as ``manifold.t_sne``."""

import importlib
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_MOVED = {
    **{f"sklearn.{name}": "sklearn.model_selection" for name in ("cross_validation", "grid_search", "learning_curve")},
    **{f"sklearn.externals.{name}": name for name in ("joblib", "six")},
}


class RenamedModuleFinder:
    """It belongs last, so that it is asked only for what does not exist."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("sklearn."):
            return None
        private = "._".join(name.rsplit(".", 1))
        if name not in _MOVED and PathFinder.find_spec(private, path) is None:
            return None
        return ModuleSpec(name, self, loader_state=_MOVED.get(name, private))  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        module, renamed = ModuleType(spec.name), importlib.import_module(spec.loader_state)
        vars(module).update({name: value for name, value in vars(renamed).items() if not name.startswith("__")})
        return module

    def exec_module(self, module: ModuleType) -> None:
        """It has no code of its own."""
