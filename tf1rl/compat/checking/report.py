"""Checks a script, and puts what was found into words."""

import contextlib
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tf1rl.compat.checking import catalogue
from tf1rl.compat.checking.following import Findings, Follower
from tf1rl.compat.checking.installing import TF1RL_FOLDER, Installation, declarations_of, extras_argument, is_lacking
from tf1rl.compat.checking.requirements import Declared
from tf1rl.compat.checking.source import Need, Use
from tf1rl.compat.libraries import is_library_folder
from tf1rl.compat.python.names import REMOVED
from tf1rl.errors import Error, abridged
from tf1rl.system.files import absolute


@dataclass
class Report:
    file_count: int
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What may matter, but is no reason to expect a failure."""
    command: str = ""
    python_path: list[Path] = field(default_factory=list)
    """The folders to add to ``PYTHONPATH``."""

    def add(self, use: Use, message: str) -> None:
        if use.need is Need.CERTAIN:
            self.problems.append(f"{use.place}: {message}")
        elif use.need is Need.POSSIBLE:
            self.notes.append(f"{use.place}: Only if a run gets there: {message}")

    def __str__(self) -> str:
        parts = ["\n".join(self.problems), "\n  ".join(["Notes:", *self.notes]) if self.notes else ""]
        if self.command:
            parts.append(f"Install what it lacks, and then check again:\n  {self.command}")
        if self.python_path:
            folders = shlex.quote(os.pathsep.join(map(str, self.python_path)))
            rest = f'{os.pathsep}"$PYTHONPATH"' if os.environ.get("PYTHONPATH") else ""
            parts.append(f"Make its own packages importable:\n  export PYTHONPATH={folders}{rest}")
        return "\n\n".join(filter(None, parts))


def check(script: Path | str, arguments: Sequence[str] = ()) -> Report:
    """``script`` is a file, or the name of a module as after ``-m``."""
    start = script.parent if isinstance(script, Path) else Path.cwd()
    with _without_project_folders() as python_path:
        follower = Follower(start, python_path)
        if isinstance(script, Path):
            follower.follow_script(script)
        elif all(map(str.isidentifier, script.split("."))):
            follower.follow_module(script)
        else:
            raise Error(f"There is no module {script}.")
        follower.check_environments(arguments)
        report = _report(follower)
    if isinstance(script, str) and script.partition(".")[0] in follower.found.absent and not report.command:
        raise Error(f"There is no module {script}.")
    return report


@contextlib.contextmanager
def _without_project_folders() -> Iterator[list[Path]]:
    """Take the user's own folders off ``sys.path``, or a library that the check loads could import from them.

    It gives those of them that ``PYTHONPATH`` names.
    """

    def is_own(folder: Path) -> bool:
        return folder != TF1RL_FOLDER and not is_library_folder(str(folder)) and not any(folder.glob("*.dist-info"))

    named = [absolute(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    own, before = [*filter(is_own, [*named, Path.cwd()])], [*sys.path]
    sys.path[:] = [entry for entry in sys.path if absolute(entry) not in own]
    try:
        yield [folder for folder in named if folder in own]
    finally:
        sys.path[:] = before


def _report(follower: Follower) -> Report:
    found, requirements = follower.found, follower.requirements()
    report, installation = Report(len(found.files)), Installation(requirements.declared)
    for message, use in found.problems.items():
        report.add(use, message)
    for folder, use in _unless_optional(found.folders):
        report.add(use, f"{use.text} is in {folder}, which is not on sys.path.")
        report.python_path += [folder] * (use.need is Need.CERTAIN)
    for extra, use in _unless_optional(found.extras):
        report.add(use, f"This needs tf1rl's {extra} extra.")
        installation.extras |= {extra} if use.need is Need.CERTAIN else set()
    _add_absent(found, requirements.declared, report, installation)
    if found.computes_imports:
        for module in sorted(follower.declared_but_absent(requirements.declared) - found.absent.keys()):
            if installation.add_module(module):
                report.problems.append(f"{module} is not installed, and the project may load a file that imports it.")

    libraries = [module for module, _ in _unless_optional(found.libraries)]
    # An old library's imports have been followed, which tells more than its metadata.
    current = [module for module in libraries if module not in found.old_libraries]
    for need, library in installation.add_needs_of(current).items():
        report.problems.append(f"{need} is not installed, and {library} requires it.")
    installation.note_other_versions(libraries)
    report.notes += [*installation.notes, *_notes_on_stand_ins(found, requirements.declared), *requirements.unread]
    if "compat" in installation.extras:
        report.notes.append("The compat extra may lower the versions of NumPy and setuptools, as old code needs.")
    report.command = installation.command()
    return report


def _add_absent(found: Findings, declared: Sequence[Declared], report: Report, installation: Installation) -> None:
    for module, use in _unless_optional(found.absent):
        is_wanted = use.need is Need.CERTAIN or bool(declarations_of(module, declared))
        if module in catalogue.NOT_INSTALLABLE and not any(each.url for each in declarations_of(module, declared)):
            report.add(use, f"{module} {catalogue.NOT_INSTALLABLE[module]}.")
        elif module in REMOVED:
            report.add(use, f"{module} no longer comes with Python.")
            if is_wanted:
                installation.add_removed(REMOVED[module])
        elif is_wanted and installation.add_module(module):
            if module not in found.stand_ins or use.need < Need.CERTAIN:  # or the name that it lacks is listed
                report.problems.append(f"{use.place}: {module} is not installed.")
        elif module in catalogue.BY_MODULE:
            report.add(use, f"{module} is not installed. Its package is {catalogue.BY_MODULE[module].name}.")
        else:
            guess = next((each.name for each in declarations_of(module, declared)), module)
            report.add(
                use,
                f"{module} is not installed, and no requirement names a package on PyPI for it. {guess} is only a "
                "guess, so look it up before you install it." + _unexplained(declared),
            )


def _unexplained(declared: Sequence[Declared]) -> str:
    names = [each.name for each in declared if each.is_on_pypi and each.name not in catalogue.BY_NAME]
    names = [name for name in dict.fromkeys(names) if is_lacking(name)]
    return f" It may also come from one of the project's other requirements: {abridged(names)}." if names else ""


def _notes_on_stand_ins(found: Findings, declared: Sequence[Declared]) -> Iterator[str]:
    for each in declared:
        if each.url and each.name in found.stand_ins and each.name not in found.absent:
            yield f"{each.place}: It names its own source of {each.name}, and gets tf1rl's instead: {each.url}"
    if "mpi4py" in found.stand_ins and "mpi" not in found.extras:
        yield f"mpi4py works as one process. For several, have pip add tf1rl's extra: {extras_argument(['mpi'])}"


def _unless_optional(findings: dict[Any, Use]) -> list[tuple[Any, Use]]:
    return [(key, use) for key, use in findings.items() if use.need > Need.OPTIONAL]
