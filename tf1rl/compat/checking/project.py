"""The folder that a script belongs to, and where in it a module lies."""

import functools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from tf1rl.compat.checking.requirements import FILE_NAME
from tf1rl.compat.importing import own_module

_DEEPEST = 5


class Project:
    def __init__(self, start: Path) -> None:
        """``start`` is the folder that Python puts first on ``sys.path``."""
        shared = {Path.home(), *Path.home().parents, Path(start.anchor)}
        above = [start, *(folder for folder in start.parents[:_DEEPEST] if folder not in shared)]
        importable = [folder for folder in above if not _is_package(folder)]
        roots = [folder for folder in above if (folder / ".git").exists()][:1]
        roots = roots or [folder for folder in importable if _declares(folder)][:1]
        roots += [folder for folder in above if folder == Path.cwd()]
        self.root = min(roots or importable[:1] or [start], key=lambda folder: len(folder.parts))
        self.folders = above[: above.index(self.root) + 1]
        """From the script's up to the root."""

    def usual_home(self, module: str) -> Path | None:
        """The folder that has this module where a project keeps its own packages or its submodules."""
        folders = [*reversed(self.folders), self.root / "src", *(path for path in self._subfolders if _declares(path))]
        folders = [folder for folder in folders if folder == self.root or not _is_package(folder)]
        return _first_with(module, folders)

    def any_home(self, module: str, importer: Path) -> Path | None:
        is_whole = (self.root / ".git").exists() or (self.root / "setup.py").exists()
        outside = [self.root.parent] if module == self.root.name or not is_whole else []
        return _first_with(module, [importer, *self._subfolders, *outside])

    @functools.cached_property
    def imported_anywhere(self) -> set[str]:
        """The top-level modules that its files import without a condition, apart from tests and docs."""
        folders = [path for path in self._subfolders if not re.fullmatch("tests?|docs?", path.name)]
        paths = [path for folder in folders for path in folder.glob("*.py") if not re.search("test|setup", path.stem)]
        texts = (path.read_text("latin-1") for path in paths if path.is_file())
        return {name for text in texts for name in re.findall(r"(?m)^(?:import|from) +(\w+)", text)}

    @functools.cached_property
    def _subfolders(self) -> list[Path]:
        return sorted(self._walk(), key=lambda folder: (len(folder.parts), folder))

    def _walk(self) -> Iterator[Path]:
        for folder, names, files in os.walk(self.root):
            is_environment = "pyvenv.cfg" in files or "conda-meta" in names
            if not is_environment:
                yield Path(folder)
            is_last = is_environment or len(Path(folder).parts) - len(self.root.parts) >= _DEEPEST
            names[:] = [] if is_last else [name for name in names if not re.match(r"\.|__|site-packages|build$", name)]


def _is_package(folder: Path) -> bool:
    return os.path.isfile(folder / "__init__.py")


def _declares(folder: Path) -> bool:
    return any(FILE_NAME.fullmatch(path.name) for path in folder.glob("*"))


def _first_with(module: str, folders: list[Path]) -> Path | None:
    """A submodule's folder is often named after the package inside it, so one with an ``__init__.py`` comes first."""
    found = [(spec.origin is None, folder) for folder in folders if (spec := own_module(module, [str(folder)]))]
    return min(found, key=lambda pair: pair[0])[1] if found else None
