"""Copying a user's own modules from the driver to a Ray node, which has only tf1rl and its libraries installed."""

import os
import posixpath
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath

from tf1rl.errors import Error
from tf1rl.layout import GRAPH_FILE
from tf1rl.system.files import absolute, shown
from tf1rl.system.machine import in_units

_MOST_BYTES = 50_000_000
_INSTALLED_ON_NODES = ("tf1rl", "algos", "__main__", "__mp_main__", "sitecustomize", "usercustomize")


@dataclass(frozen=True)
class OwnCode:
    files: dict[PurePath, bytes]
    import_roots: list[PurePath]
    working_folder: PurePath

    @classmethod
    def collect(cls, other_files: Iterable[Path] = ()) -> "OwnCode":
        """The modules that are loaded but not installed. A package comes whole, with its data."""
        paths = {absolute(path) for path in other_files}
        roots: dict[Path, None] = {}
        for name, path in _own_modules():
            is_package = path.name == "__init__.py"
            roots[path.parents[min(name.count(".") + is_package, len(path.parents) - 1)]] = None
            paths |= set(_files_in(path.parent)) if is_package else {path}
        if (size := sum(path.stat().st_size for path in paths)) > _MOST_BYTES:
            raise Error(
                f"Your own code comes to {in_units(size)}, and at most {in_units(_MOST_BYTES)} go to Ray's workers. "
                f"Its largest file is {shown(max(paths, key=os.path.getsize))}. Install it on every node instead."
            )
        files = {PurePath(path): path.read_bytes() for path in paths}
        return cls(files, [*map(PurePath, roots)], PurePath(Path.cwd()))

    def install(self, scratch: Path) -> None:
        """Make imports and relative paths work as on the driver, by a copy in ``scratch`` unless the disk is shared."""
        is_shared = Path(self.working_folder).is_dir() and all(_has_content(*entry) for entry in self.files.items())

        def local(path: PurePath) -> Path:
            return Path(path) if is_shared else scratch.joinpath(*path.parts[1:])

        for path, content in () if is_shared else self.files.items():
            local(path).parent.mkdir(parents=True, exist_ok=True)
            local(path).write_bytes(content)
        local(self.working_folder).mkdir(parents=True, exist_ok=True)
        os.chdir(local(self.working_folder))
        # Ray has put some of the driver's folders on the path, and an edited file there must not win over the copy.
        driver_roots = {str(root) for root in self.import_roots}
        places = [str(local(Path(entry))) for entry in sys.path if entry in driver_roots]
        sys.path[:] = [*places, *sys.path, *(str(local(root)) for root in self.import_roots)]


def relative_reference(reference: str) -> str:
    """``file.py:name`` with a path relative to the working folder, which holds in a copy too."""
    source, colon, name = reference.rpartition(":")
    if not source.endswith(".py"):
        return reference
    try:
        relative = PurePath(os.path.relpath(absolute(source))).as_posix()  # a Windows driver may have Linux nodes
    except ValueError:
        raise Error(
            f"Ray's workers cannot be sent {source}, which is on another drive than the working folder."
        ) from None
    return reference if relative == posixpath.normpath(source) else f"{relative}{colon}{name}"


def _own_modules() -> Iterator[tuple[str, Path]]:
    libraries = [sysconfig.get_path(kind) for kind in ("stdlib", "platstdlib", "purelib", "platlib")]
    installed = tuple(
        os.path.realpath(folder) + os.sep
        for folder in (*libraries, *site.getsitepackages(), site.getusersitepackages())
    )
    for name, module in list(sys.modules.items()):
        # Not by getattr, which would load a lazy module.
        file = vars(module).get("__file__") if hasattr(module, "__dict__") else None
        if not isinstance(file, str) or file.startswith(installed) or name.partition(".")[0] in _INSTALLED_ON_NODES:
            continue
        if not os.path.realpath(file).startswith(installed) and os.path.isfile(file):
            yield name, Path(os.path.abspath(file))


def _files_in(package: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(package):
        if GRAPH_FILE in names:  # a run folder
            folders.clear()
            continue
        folders[:] = [name for name in folders if name != "__pycache__" and not name.startswith(".")]
        yield from (path for name in names if (path := Path(folder, name)).is_file() and not name.startswith("."))


def _has_content(path: PurePath, content: bytes) -> bool:
    try:
        return Path(path).read_bytes() == content
    except OSError:
        return False
