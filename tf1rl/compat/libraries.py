"""Which code is old, and so gets the old TensorFlow, NumPy and standard library.

A user's own code is old. An installed library is old unless its metadata shows that it was written later: it cannot be
installed beside TensorFlow 1.15, or it names a Python that came years after.
"""

import functools
import re
import site
import sys
import sysconfig
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from tf1rl.compat.options import chosen

# The newest that TensorFlow 1 could have beside it.
_LAST_OF_THE_ERA = {"python": Version("3.7.17"), "numpy": Version("1.21.6"), "tensorflow": Version("1.15.5")}
_LATER_PYTHON = re.compile(r"Programming Language :: Python :: 3\.(1[1-9]|[2-9]\d)")
# The stand-ins are made of these, and some of them declare nothing.
_ALWAYS_CURRENT = {"tf1rl", "tensorflow", "tensorboard", "tf_keras", "tf_slim", "tf2onnx", "six", "google"}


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


@functools.cache
def is_library_folder(folder: str) -> bool:
    """Whether a folder on ``sys.path`` is one that Python or pip has filled."""
    path = Path(folder).absolute()
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(map(path.is_relative_to, roots)) or "site-packages" in path.parts


def is_of_the_era(distribution: metadata.Distribution) -> bool:
    facts = distribution.metadata
    if any(_LATER_PYTHON.fullmatch(classifier) for classifier in facts.get_all("Classifier", [])):
        return False
    needs = [("python", wanted) for wanted in facts.get_all("Requires-Python", [])]
    needs += filter(None, map(_unconditional_need, distribution.requires or ()))
    return not any(_needs_later(wanted, _LAST_OF_THE_ERA[name]) for name, wanted in needs if name in _LAST_OF_THE_ERA)


def _import_root(module: str, file: str) -> str:
    path = Path(file)
    return str(path.parents[min(module.count(".") + (path.stem == "__init__"), len(path.parents) - 1)])


@functools.cache
def _is_old_package(package: str, root: str) -> bool:
    # Reading metadata imports the standard library, so that has to be settled first.
    if package in sys.stdlib_module_names and is_library_folder(root):
        return False
    return all(map(is_of_the_era, _distributions_in(root).get(package, ())))


@functools.cache
def _distributions_in(root: str) -> dict[str, list[metadata.Distribution]]:
    """By each top-level name that they install. A project's own ``.egg-info`` does not make it a library."""
    found: dict[str, list[metadata.Distribution]] = {}
    for folder in (
        *Path(root).glob("*.dist-info"),
        *(Path(root).glob("*.egg-info") if is_library_folder(root) else ()),
    ):
        distribution = metadata.PathDistribution(folder)
        listing = distribution.read_text("top_level.txt") or distribution.read_text("RECORD") or ""
        for name in set(re.findall(r"^\w+", listing, re.MULTILINE)):
            found.setdefault(name, []).append(distribution)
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
