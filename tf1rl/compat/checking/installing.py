"""The command that installs what a project lacks, and changes nothing that is there."""

import importlib.util
import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

import tf1rl
from tf1rl.compat.checking import catalogue
from tf1rl.compat.checking.requirements import Declared

TF1RL_FOLDER = Path(tf1rl.__file__).parents[1]
_PIP = sys.executable, "-m", "pip", "install"


def declarations_of(module: str, declared: Sequence[Declared]) -> list[Declared]:
    """The requirements that may give this module, the most exact first."""
    if package := catalogue.BY_MODULE.get(module):
        matches = [each for each in declared if catalogue.BY_NAME.get(each.name) is package]
        matches += [each for each in declared if each.url and _stem(each.name) == _stem(module)]
    else:
        matches = [each for each in declared if each.name == canonicalize_name(module)]
        matches = matches or [each for each in declared if _stem(each.name) == _stem(module)]
    matches = [each for each in matches if not catalogue.SUPPLIED.fullmatch(each.name)]
    return sorted(matches, key=lambda each: (not each.is_on_pypi, not each.url, not _is_pin(each.specifier)))


def is_lacking(distribution: str) -> bool:
    return not catalogue.SUPPLIED.fullmatch(distribution) and _version_of(distribution) is None


def extras_argument(extras: Iterable[str]) -> str:
    folder, is_editable = _tf1rl_source()
    return shlex.join([*["-e"] * is_editable, f"{folder}[{','.join(sorted(extras))}]"])


class Installation:
    """Packages go in with ``--no-deps``, since an old library asks for the old TensorFlow, NumPy and gym."""

    def __init__(self, declared: Sequence[Declared]) -> None:
        self._declared = declared
        self.packages: dict[str, str] = {}
        """For each distribution, the argument for pip."""
        self.extras: set[str] = set()
        self.notes: list[str] = []

    def add_module(self, module: str) -> bool:
        """Add the package that has this module. ``False`` if its name could only be guessed."""
        declared = next(iter(declarations_of(module, self._declared)), None)
        if (package := catalogue.BY_MODULE.get(module)) is None:
            if declared is None or not declared.is_on_pypi or _version_of(declared.name) is not None:
                return False
            package = catalogue.Package(declared.name, module, keeps_pin=True)
            if _is_pin(declared.specifier):
                self.notes.append(
                    f"{declared.place}: The pin of {declared.name} is kept. Drop it if it fails to build."
                )
        self._add(package, declared)
        return True

    def add_removed(self, requirement: str) -> None:
        """Add the package that brings back a part of the standard library."""
        wanted = Requirement(requirement.strip('"'))
        if is_lacking(wanted.name):
            self.packages[wanted.name] = str(wanted)
        else:  # another version of what is installed, which is for tf1rl's own requirements to choose
            self.extras.add("compat")

    def add_needs_of(self, modules: Iterable[str]) -> dict[str, str]:
        """Add what installed libraries require and lack, as after ``--no-deps``. Returns who requires each."""
        owners = metadata.packages_distributions()
        pending = [name for module in modules for name in owners.get(module, ())]
        seen, added = set(pending), dict[str, str]()
        for name in pending:
            for wanted in _required_by(name):
                if (need := canonicalize_name(wanted.name)) in seen or catalogue.SUPPLIED.fullmatch(need):
                    continue
                seen.add(need)
                if _version_of(need) is not None:
                    pending.append(need)
                elif self._add_need(need, wanted.specifier):
                    added[need] = name
        return added

    def note_other_versions(self, modules: Iterable[str]) -> None:
        """Where code depends on a library's version, and the installed one is not the project's."""
        for module in modules:
            package = catalogue.BY_MODULE.get(module)
            if package and package.keeps_pin and (version := _version_of(package.name)):
                for declared in declarations_of(module, self._declared)[:1]:
                    if not declared.specifier.contains(version, prereleases=True):
                        wanted = f"{package.name}{declared.specifier}"
                        self.notes.append(f"{declared.place}: It asks for {wanted}, and {version} is installed.")

    def command(self) -> str:
        """For a POSIX shell. Extras need their dependencies and old libraries must not get theirs, hence the ``&&``."""
        if self.extras and all(argument in catalogue.CURRENT for argument in self.packages.values()):
            # Beside the compat extra, their dependencies stay within the versions that old code needs.
            extras = self.extras | ({"compat"} if self.packages else set())
            return " ".join([shlex.join(_PIP), extras_argument(extras), *sorted(self.packages)])
        steps = [f"{shlex.join(_PIP)} {extras_argument(self.extras)}"] if self.extras else []
        if self.packages:
            # The setup.py of baselines looks for TensorFlow, which an isolated build would hide.
            options = ["--no-deps", *["--no-build-isolation"] * ("baselines" in self.packages)]
            steps.append(shlex.join([*_PIP, *options, *(self.packages[name] for name in sorted(self.packages))]))
        return " && ".join(steps)

    def _add(self, package: catalogue.Package, declared: Declared | None) -> None:
        if package.name in self.packages:
            return
        self.packages[package.name] = self._argument(package, declared)
        if package.name == "baselines" and importlib.util.find_spec("pkg_resources") is None:
            self.extras.add("compat")  # its setup.py imports that
        for need in package.needs.split():
            self._add_need(need, SpecifierSet())

    def _add_need(self, name: str, specifier: SpecifierSet) -> bool:
        package = catalogue.BY_NAME.get(name) or catalogue.Package(name, keeps_pin=True)
        # Two distributions may have one module, as OpenCV's do, and the second would overwrite the first.
        has_module = name in catalogue.BY_NAME and importlib.util.find_spec(package.module_names[0]) is not None
        if has_module or _version_of(package.name) is not None:
            return False
        declared = declarations_of(package.module_names[0], self._declared) if name in catalogue.BY_NAME else []
        self._add(package, declared[0] if declared else Declared(name, "", specifier))
        return True

    def _argument(self, package: catalogue.Package, declared: Declared | None) -> str:
        wanted = SpecifierSet() if declared is None else declared.specifier
        if declared is not None and declared.url is not None:
            return declared.url
        if package.url is not None:
            # Only baselines' early versions are on PyPI, and their interface is another.
            is_early = package.name == "baselines" and _is_pin(wanted) and not wanted.contains("0.1.6")
            return f"{package.name}{wanted}" if is_early else package.url
        if package.version is not None and (wanted.contains(package.version) or not package.keeps_pin):
            argument = f"{package.name}=={package.version}"
        else:
            argument = f"{package.name}{wanted if package.keeps_pin else ''}"
        is_dropped = _is_pin(wanted) and not package.keeps_pin and not wanted.contains(package.version or "0")
        if is_dropped and declared is not None and declared.place:
            self.notes.append(f"{declared.place}: {declared.name}{wanted} gives way to a version for today's Python.")
        return argument


def _stem(name: str) -> str:
    """What a distribution's name and its module's usually share: ``python-dotenv``, ``pyserial``, ``tqdm4``."""
    return re.sub(r"^(python|py)(?=...)|(?<=...)(python|py)?\d*$", "", re.sub(r"[\W_]", "", name.lower()))


def _is_pin(specifier: SpecifierSet) -> bool:
    return any(bound.operator in ("==", "===", "~=", "<", "<=") for bound in specifier)


def _version_of(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _required_by(distribution: str) -> Iterable[Requirement]:
    for line in metadata.requires(distribution) or ():
        try:
            wanted = Requirement(line)
        except InvalidRequirement:  # which only old tools let through
            continue
        if wanted.marker is None or wanted.marker.evaluate({"extra": ""}):
            yield wanted


def _tf1rl_source() -> tuple[str, bool]:
    """Where tf1rl was installed from, and whether in place. Its bare name would mean a stranger's package on PyPI."""
    if (TF1RL_FOLDER / "setup.py").is_file():
        return str(TF1RL_FOLDER), True
    origin = urlparse(json.loads(metadata.distribution("tf1rl").read_text("direct_url.json") or "{}").get("url", ""))
    path = url2pathname(origin.path)
    return path if origin.scheme == "file" and Path(path).exists() else "/path/to/tf1rl", False
