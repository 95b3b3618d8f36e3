"""Follows a script's imports through its project and the old libraries, as Python would under ``tf1rl run``."""

import importlib.util
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from tf1rl.compat.checking import catalogue, supplied
from tf1rl.compat.checking.installing import TF1RL_FOLDER, declarations_of
from tf1rl.compat.checking.project import Project
from tf1rl.compat.checking.requirements import Declared, Requirements
from tf1rl.compat.checking.source import ENV_ID, Kind, Need, Use, defined_names, uses_in
from tf1rl.compat.importing import hosted_module, own_module
from tf1rl.compat.libraries import is_library_folder, is_old
from tf1rl.compat.names import DISCONTINUED, MODULES, OF_TENSORFLOW
from tf1rl.compat.python.names import REMOVED
from tf1rl.errors import Error
from tf1rl.system.files import shown

_ASKS_FOR_EXTRA = re.compile(r'pip install "\.\[(\w+)\]"')


@dataclass
class Findings:
    """Each finding has the first use that needs it most."""

    problems: dict[str, Use] = field(default_factory=dict)
    """By message."""
    absent: dict[str, Use] = field(default_factory=dict)
    """Top-level modules that are not installed."""
    extras: dict[str, Use] = field(default_factory=dict)
    folders: dict[Path, Use] = field(default_factory=dict)
    """Those of the project that have to go on ``PYTHONPATH``."""
    libraries: dict[str, Use] = field(default_factory=dict)
    """Top-level modules that are installed."""
    old_libraries: set[str] = field(default_factory=set)
    """Those of them whose source has been followed."""
    stand_ins: set[str] = field(default_factory=set)
    files: dict[Path, Need] = field(default_factory=dict)
    computes_imports: bool = False


@dataclass(frozen=True)
class _Package:
    """A top-level module whose source is followed."""

    folder: Path
    is_library: bool = False


class Follower:
    def __init__(self, start: Path, python_path: Sequence[Path]) -> None:
        self.project, self.found = Project(start), Findings()
        self._folders = [start, *python_path]
        self._homes = [*self.project.folders]
        self._computes_folders = False
        self._failed: set[Use] = set()
        self._env_ids: list[Use] = []
        self._default_ids: list[Use] = []
        self._registered_ids: dict[str, dict[str, Path]] = {}
        """For each, the modules of its entry points, and the file that names each."""

    def requirements(self) -> Requirements:
        """Those of the project, and of each other project whose packages have been reached."""
        return Requirements(dict.fromkeys(self._homes))

    def declared_but_absent(self, declared: Sequence[Declared]) -> set[str]:
        """The modules that the project both requires and imports in some file, and that nothing supplies."""
        required = (top for top in self.project.imported_anywhere if declarations_of(top, declared))
        return {top for top in required if not (top in MODULES or _installed(top) or self.project.usual_home(top))}

    def follow_script(self, path: Path) -> None:
        self._read(path, Need.CERTAIN, is_library=False, is_main=True)

    def follow_module(self, dotted: str) -> None:
        use = Use(Kind.IMPORT, dotted, f"-m {dotted}")
        self._import(use, self._folders[0] / "__main__.py")
        top = dotted.partition(".")[0]
        if top not in self.found.absent and (package := self._package(top, use, self._folders[0])) is not None:
            for name in (f"{dotted}.__main__", dotted):
                if (path := package.folder.joinpath(*name.split(".")).with_suffix(".py")).is_file():
                    self.follow_script(path)
                    break

    def check_environments(self, arguments: Sequence[str]) -> None:
        """The ids that the code makes, and those among the script's arguments. Call it when all has been read."""
        if "gym" not in self.found.stand_ins:
            return
        named = filter(ENV_ID.fullmatch, (word.rpartition("=")[2] for word in arguments))
        given = [Use(Kind.DEFAULT_ID, env_id, "the arguments") for env_id in named] or self._default_ids
        for use in [*self._env_ids, *given]:
            if use.text and use.text in self._registered_ids:
                self._entry_points(use.text, use)
            elif use.text and ":" not in use.text:  # gym would import that
                self._environment(use)
        if self.found.computes_imports or (not given and any(not use.text for use in self._env_ids)):
            self._declared_simulators(Need.POSSIBLE if given else Need.CERTAIN)

    def _environment(self, use: Use) -> None:
        try:
            self._lacks_extra(supplied.module_of_environment(use.text), use)
        except Error as error:
            is_unsure = use.kind is Kind.DEFAULT_ID or "" in self._registered_ids or self.found.absent
            if is_unsure and not _ASKS_FOR_EXTRA.search(str(error)):
                self._entry_points("", use)
                use = replace(use, need=min(use.need, Need.POSSIBLE))
            self._report(f"{str(error).partition(' Name your own')[0]} That is fine if the script registers it.", use)

    def _entry_points(self, env_id: str, use: Use) -> None:
        """Making an environment imports its class. Among several that it may have, none is certain."""
        modules = self._registered_ids.get(env_id, {})
        need = use.need if len(modules) == 1 else min(use.need, Need.POSSIBLE)
        for module, path in [*modules.items()]:
            if module:
                self._import(Use(Kind.IMPORT, module, use.place, need), path)

    def _declared_simulators(self, need: Need) -> None:
        """Where the code does not show which simulators it uses, its requirements do."""
        for declared in self.requirements().declared:
            for name in (declared.name, *(f"{declared.name}[{extra}]" for extra in sorted(declared.extras))):
                if extra := catalogue.EXTRA_OF_REQUIREMENT.get(name):
                    self._lacks_extra(catalogue.EXTRA_MARKERS[extra], Use(Kind.IMPORT, name, declared.place, need))

    def _read(self, path: Path, need: Need, is_library: bool, is_main: bool = False) -> None:
        if not is_main and self.found.files.get(path, -1) >= need:
            return
        self.found.files[path] = need
        try:
            uses = uses_in(path, is_main)
        except OSError as error:
            self._report(f"It cannot be read: {error.strerror}.", Use(Kind.IMPORT, "", shown(path), need))
            return
        for use in uses:
            # Most of a library is never called, so only what stops its import counts.
            if is_library and use.is_in_function and use.kind is not Kind.REGISTERED_ID:
                continue
            if use.fallback_for and self._failed.isdisjoint(use.fallback_for):
                continue
            limit = Need.OPTIONAL if is_library and use.need < Need.CERTAIN else need
            if not self._check(replace(use, need=min(use.need, limit)), path, is_library):
                self._failed.add(use)

    def _check(self, use: Use, path: Path, is_library: bool) -> bool:
        """Whether it would succeed."""
        match use.kind:
            case Kind.IMPORT:
                return self._import(use, path, is_library)
            case Kind.NAME:
                return self._name(use, path, is_library)
            case Kind.ENV_ID:
                self._env_ids.append(use)
            case Kind.DEFAULT_ID:
                self._default_ids.append(use)
            case Kind.REGISTERED_ID:
                self._registered_ids.setdefault(use.text, {})[use.member] = path
            case Kind.FOLDER if use.text:
                self._folders.append(Path(use.text))
            case Kind.FOLDER:
                self._computes_folders = True
            case Kind.COMPUTED_IMPORT:
                self.found.computes_imports |= not is_library
            case Kind.BAD_SYNTAX:
                return self._report(f"This is not Python 3 ({use.text}). Convert Python 2 code with 2to3.", use)
        return True

    def _import(self, use: Use, importer: Path, is_library: bool = False) -> bool:
        module = use.text.lstrip(".")
        if level := len(use.text) - len(module):
            folder = importer.parents[min(level, len(importer.parents)) - 1]
            return self._descend(_Package(folder, is_library), module, use)
        top = module.partition(".")[0]
        if (package := self._package(top, use, importer.parent)) is not None:
            return self._descend(package, module, use)
        if top in self.found.stand_ins:
            # A name that raises when it is used does no harm to a library that only imports it.
            return self._supplied(f"{module}.{use.member}".rstrip("."), use, is_only_imported=is_library)
        return top not in self.found.absent

    def _name(self, use: Use, path: Path, is_library: bool) -> bool:
        top = use.text.partition(".")[0]
        if top in self.found.stand_ins:
            return self._supplied(use.text, use, is_only_imported=is_library)
        if top in self.found.old_libraries and (
            package := self._package(top, replace(use, need=Need.OPTIONAL), path.parent)
        ):
            return self._has(package.folder, use.text, use)
        return True

    def _package(self, top: str, use: Use, importer: Path) -> _Package | None:
        """Find a top-level module, and record it if it is a stand-in, a library, or absent."""
        if top in sys.builtin_module_names or top in ("__main__", *OF_TENSORFLOW):
            self.found.stand_ins |= {top} & MODULES.keys()
            return None
        installed = hosted_module(top) if top in DISCONTINUED else _installed(top)
        own = [(folder, spec) for folder in self._folders if (spec := own_module(top, [str(folder)]))]
        # A folder without __init__.py gives way to any module of its name.
        own.sort(key=lambda pair: pair[1].origin is None)
        if own and (own[0][1].origin is not None or installed is None or installed.origin is None):
            return self._own(own[0][0])
        if installed is not None:
            return self._library(top, installed, use)
        if top in sys.stdlib_module_names and top not in REMOVED:  # of another system, or left out of this build
            self._report(f"This Python lacks its module {top}.", use)
            return None
        home = None if top == "gym" else self.project.usual_home(top)
        if home is None and top not in MODULES and not self._is_known(top):
            home = self.project.any_home(top, importer)
        if home is not None:
            if not self._computes_folders:
                _record(self.found.folders, home, replace(use, text=top))
            return self._own(home)
        if top in DISCONTINUED:
            self.found.stand_ins.add(top)
        elif not self._lacks_extra(top, use):
            _record(self.found.absent, top, use)
        return None

    def _own(self, folder: Path) -> _Package:
        self._homes.append(folder)
        return _Package(folder)

    def _library(self, top: str, spec: ModuleSpec, use: Use) -> _Package | None:
        if top in MODULES and top not in DISCONTINUED:
            self.found.stand_ins.add(top)
        if top in sys.stdlib_module_names:
            return None
        _record(self.found.libraries, top, use)
        if top in self.found.stand_ins or spec.origin is None or not is_old(top, spec.origin):
            return None
        folder = Path(spec.origin).parents[spec.submodule_search_locations is not None]
        if folder in (*self.project.folders, self.project.root / "src"):  # the project itself, after pip install -e
            del self.found.libraries[top]
            return self._own(folder)
        self.found.old_libraries.add(top)
        return _Package(folder, is_library=True)

    def _is_known(self, top: str) -> bool:
        is_listed = top in catalogue.BY_MODULE or top in catalogue.NOT_INSTALLABLE or top in REMOVED
        return is_listed or bool(declarations_of(top, self.requirements().declared))

    def _descend(self, package: _Package, module: str, use: Use) -> bool:
        """Read each package and module on the way to an import."""
        folder, parts = package.folder, [*filter(None, module.split("."))]
        for depth, name in enumerate([*parts, *filter(None, [use.member])]):
            if (spec := PathFinder.find_spec(name, [str(folder)])) is None:
                if depth < len(parts) and not _changes_its_path(folder / "__init__.py"):
                    return self._report(f"There is no module {name} in {shown(folder)}.", use)
                break
            if spec.origin is not None and spec.origin.endswith(".py"):
                self._read(Path(spec.origin), use.need, package.is_library)
            if spec.submodule_search_locations is None:
                break
            folder /= name
        is_from_library = package.is_library and use.member and not use.text.startswith(".")
        return not is_from_library or self._has(package.folder, f"{module}.{use.member}", use)

    def _has(self, folder: Path, dotted: str, use: Use) -> bool:
        """Whether an installed old library defines this name."""
        parts = dotted.split(".")
        names: set[str] | None = set()
        is_package = True
        for depth, name in enumerate(parts):
            spec = PathFinder.find_spec(name, [str(folder)]) if is_package else None
            if name.startswith("__") or (names is None and spec is None) or name in (names or ()):
                break
            if spec is None:
                lacking = ".".join(parts[: depth + 1])
                return self._report(f"{lacking} is not in the installed {parts[0]}, so it needs another version.", use)
            names = defined_names(Path(spec.origin)) if str(spec.origin).endswith(".py") else None  # type: ignore[arg-type]
            folder, is_package = folder / name, spec.submodule_search_locations is not None
        return True

    def _supplied(self, dotted: str, use: Use, is_only_imported: bool) -> bool:
        if self._lacks_extra(dotted, use):
            return False
        if (lack := supplied.lack_of_name(dotted, is_only_imported)) is None:
            return True
        if (top := dotted.partition(".")[0]) in DISCONTINUED and top in catalogue.BY_MODULE:
            _record(self.found.absent, top, use)
            lack = f"{lack.partition(' In its place')[0]} It takes the real {top}."  # the report has the command
        return self._report(lack, use)

    def _lacks_extra(self, dotted: str, use: Use) -> bool:
        for module, extra in catalogue.EXTRA_OF_MODULE.items():
            if f"{dotted}.".startswith(f"{module}.") and _installed(catalogue.EXTRA_MARKERS[extra]) is None:
                _record(self.found.extras, extra, use)
                return True
        return False

    def _report(self, message: str, use: Use) -> bool:
        if extra := _ASKS_FOR_EXTRA.search(message):
            _record(self.found.extras, extra[1], use)
        else:
            _record(self.found.problems, message, use)
        return False


def _record(findings: dict[Any, Use], key: Any, use: Use) -> None:
    if key not in findings or findings[key].need < use.need:
        findings[key] = use


def _installed(top: str) -> ModuleSpec | None:
    """A clone of tf1rl also makes its ``algos`` and ``tests`` importable, which no old project means."""
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    places = [] if spec is None else [*(spec.submodule_search_locations or [str(spec.origin)])]
    is_beside_tf1rl = not is_library_folder(str(TF1RL_FOLDER)) and TF1RL_FOLDER in (
        Path(each).parent for each in places
    )
    return None if top == "algos" or (is_beside_tf1rl and top != "tf1rl") else spec


def _changes_its_path(initialiser: Path) -> bool:
    return initialiser.is_file() and bool(re.search(rb"__path__|sys\.modules|meta_path", initialiser.read_bytes()))
