"""``tf1rl run --check``: the names that a script would miss, found by reading it. None of its code runs."""

import ast
import contextlib
import importlib.util
import io
import warnings
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from tf1rl.compat.importing import own_module
from tf1rl.compat.names import MODULES
from tf1rl.compat.notebook import code_cells
from tf1rl.compat.stand_ins import resolve
from tf1rl.errors import Error
from tf1rl.system.files import shown


class Checker:
    """Reads a script, and the modules under ``root`` that it imports."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self.files: list[Path] = []
        self.problems: dict[str, str] = {}
        """Each message, with the first place that has it."""

    def read(self, path: Path) -> None:
        if path in self.files:
            return
        self.files.append(path)
        sources: dict[str, Any] = code_cells(path) if path.suffix == ".ipynb" else {shown(path): path.read_bytes()}
        aliases: dict[str, str] = {}
        for name, source in sources.items():
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    nodes = [*ast.walk(ast.parse(source))]
            except (SyntaxError, ValueError) as error:
                message = f"This is not Python 3 ({getattr(error, 'msg', error)}). Convert Python 2 code with 2to3."
                self.problems[message] = f"{name}:{getattr(error, 'lineno', 1)}"
                continue
            imports: list[Any] = [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
            others: list[Any] = [node for node in nodes if isinstance(node, ast.Attribute | ast.Call)]
            for node in [*imports, *sorted(others, key=lambda node: node.lineno)]:
                found = self._import(node, path, aliases) if node in imports else _use(node, aliases)
                for message in found:
                    self.problems.setdefault(message, f"{name}:{node.lineno}")

    def _import(self, node: ast.Import | ast.ImportFrom, path: Path, aliases: dict[str, str]) -> Iterator[str]:
        for alias in node.names:
            is_from = isinstance(node, ast.ImportFrom)
            dotted = ".".join(filter(None, [getattr(node, "module", None), alias.name])).removesuffix(".*")
            top = dotted.partition(".")[0]
            if level := getattr(node, "level", 0):
                self.follow(dotted, path.parents[level - 1])
            elif own_module(top, [str(self._root)]) is not None:
                self.follow(dotted, self._root)
            elif top in MODULES:
                aliases[alias.asname or (alias.name if is_from else top)] = dotted if is_from or alias.asname else top
                yield from _missing(dotted)
            elif importlib.util.find_spec(top) is None:
                yield f"{top} is not installed, unless the script adds its folder to sys.path."

    def follow(self, dotted: str, folder: Path) -> None:
        """Read each package and module on the way to this name."""
        for name in dotted.split("."):
            if (spec := PathFinder.find_spec(name, [str(folder)])) is None:
                return
            if spec.origin is not None and spec.origin.endswith(".py"):
                self.read(Path(spec.origin))
            if spec.submodule_search_locations is None:
                return
            folder /= name


def _use(node: ast.Attribute | ast.Call, aliases: dict[str, str]) -> Iterator[str]:
    if isinstance(node, ast.Attribute):
        if isinstance(node.ctx, ast.Load) and (dotted := _dotted_name(node, aliases)):
            yield from _missing(dotted)
    elif _dotted_name(node.func, aliases) == "gym.make" and node.args and isinstance(node.args[0], ast.Constant):
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                resolve("gym").spec(node.args[0].value)
        except (Error, resolve("gym.error").Error) as error:
            yield f"{str(error).partition(' Name your own')[0]} That is fine if the script registers it."


def _dotted_name(node: ast.expr, aliases: dict[str, str]) -> str | None:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted_name(node.value, aliases)) and f"{owner}.{node.attr}"
    return aliases.get(node.id) if isinstance(node, ast.Name) else None


def _missing(dotted: str) -> Iterator[str]:
    """Follow the name as long as it leads through modules."""
    parts = dotted.split(".")
    try:
        for count in range(1, len(parts) + 1):
            if not isinstance(resolve(".".join(parts[:count])), ModuleType):
                return
    except ImportError as error:
        yield str(error)
