"""Which code is old, and so gets the old TensorFlow, NumPy and standard library.

A user's own code is old. An installed library is old unless its metadata shows that it was written later: it cannot be
installed beside TensorFlow 1.15, or it names a Python that came years after.
"""

import functools
import re
import site
import sys
import sysconfig
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from tf1rl.compat.options import chosen
from tf1rl.errors import Error, nearest

# The newest that TensorFlow 1 could have beside it.
_LAST_OF_THE_ERA = {"python": Version("3.7.17"), "numpy": Version("1.21.6"), "tensorflow": Version("1.15.5")}
_LATER_PYTHON = re.compile(r"Programming Language :: Python :: 3\.(1[1-9]|[2-9]\d)")
# The stand-ins are made of these, and some of them declare nothing.
_ALWAYS_CURRENT = {"tf1rl", "tensorflow", "tensorboard", "tf_keras", "tf_slim", "tf2onnx", "six", "google"}
_TOOLS = {"coverage", "ipykernel", "IPython", "pip", "pytest"}


def is_old(module: str, file: str | None) -> bool:
    """Whether the module of this name, which comes from this file, is old code."""
    package, options = module.partition(".")[0], chosen()
    if package in ("__main__", "__mp_main__") or package in options.old:
        return True
    if file is None or package in options.current:  # without a file, it is code that a library has generated
        return False
    root = _import_root(module, file)
    if package in _ALWAYS_CURRENT and (package == "tf1rl" or is_library_folder(root)):
        return False
    return _is_old_package(package, root)


def script_packages(module: str) -> set[str]:
    """The package of ``-m module``, which is the script whatever its metadata says, unless it is a known tool."""
    return {module.partition(".")[0]} - {"", *_TOOLS, *_ALWAYS_CURRENT, *sys.stdlib_module_names}


def package_names(given: Iterable[str], folders: list[str]) -> set[str]:
    """As people write them: with commas between them, and as pip names them, such as keras-rl for ``rl``."""
    words = (given if isinstance(given, str) else ",".join(given)).replace(",", " ").split()
    if not words:
        return set()
    from importlib.metadata import packages_distributions  # slow, and most processes need none of it

    installed, names = packages_distributions(), set()
    for word in words:
        package, distribution = word.replace("-", "_").partition(".")[0], canonicalize_name(word)
        found = {
            name for name, owners in installed.items() if distribution in map(canonicalize_name, filter(None, owners))
        }
        if package in installed or (package.isidentifier() and PathFinder.find_spec(package, folders)):
            found.add(package)
        if not found:
            raise Error(
                f"There is no package {word} to treat as old or current.{nearest(package, installed)} "
                "If the script itself adds its folder to sys.path, put that on PYTHONPATH too."
            )
        names |= found
    return names


@functools.cache
def is_library_folder(folder: str) -> bool:
    """Whether a folder on ``sys.path`` is one that Python or pip has filled."""
    path = Path(folder).absolute()
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(map(path.is_relative_to, roots)) or "site-packages" in path.parts


def is_of_the_era(metadata: bytes) -> bool:
    """``importlib.metadata`` would not do here: it imports its parts as it goes, and this runs within imports."""
    facts = parse_email(metadata)[0]
    if any(map(_LATER_PYTHON.fullmatch, facts.get("classifiers", ()))):
        return False
    needs = [("python", facts.get("requires_python", ""))]
    needs += filter(None, map(_unconditional_need, facts.get("requires_dist", ())))
    return not any(_needs_later(wanted, _LAST_OF_THE_ERA[name]) for name, wanted in needs if name in _LAST_OF_THE_ERA)


def _import_root(module: str, file: str) -> str:
    path = Path(file)
    return str(path.parents[min(module.count(".") + (path.stem == "__init__"), len(path.parents) - 1)])


@functools.cache
def _is_old_package(package: str, root: str) -> bool:
    if package in sys.stdlib_module_names and is_library_folder(root):
        return False
    return all(is_of_the_era(path.read_bytes()) for path in _metadata_files(root).get(package, ()))


@functools.cache
def _metadata_files(root: str) -> dict[str, list[Path]]:
    """By each top-level name that their distribution installs. A project's own ``.egg-info`` makes it no library."""
    found: dict[str, list[Path]] = {}
    eggs = Path(root).glob("*.egg-info/PKG-INFO") if is_library_folder(root) else ()
    for path in (*Path(root).glob("*.dist-info/METADATA"), *eggs):
        listing = next(filter(Path.is_file, map(path.with_name, ("top_level.txt", "RECORD"))), None)
        for name in set(re.findall(rb"^\w+", listing.read_bytes(), re.MULTILINE)) if listing else ():
            found.setdefault(name.decode(), []).append(path)
    return found


def _unconditional_need(line: str) -> tuple[str, str] | None:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:  # which only old tools let through
        return None
    return None if requirement.marker else (requirement.name.lower(), str(requirement.specifier))


def _needs_later(wanted: str, version: Version) -> bool:
    """Whether a lower bound lies above this version. An upper bound below it only makes a library older."""
    try:
        bounds = [bound.version for bound in SpecifierSet(wanted) if bound.operator in (">=", ">", "~=", "==")]
    except InvalidSpecifier:
        return False
    return any(Version(bound.removesuffix(".*")) > version for bound in bounds)
