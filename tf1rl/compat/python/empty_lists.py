"""``array == []``, with which old code asked whether a value was still the empty list that it began as.

NumPy answered, and now raises. Its types cannot be changed, so the comparison is replaced as old code is compiled.
"""

import ast
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType
from typing import Any

from tf1rl.compat.libraries import is_old

_THIS_MODULE = f"__import__('sys').modules[{__name__!r}]"  # which adds no name to the code's own
RUN_SCRIPT = "-c", f"{_THIS_MODULE}.run_script()"
"""Python's arguments before a script that has such a comparison."""


def compares_with_empty_list(path: Path) -> bool:
    return re.search(rb"[=!]=\s*\[\s*\]", path.read_bytes()) is not None


def compare(value: Any, for_equality: bool) -> Any:
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(value, numpy.ndarray | numpy.generic):
        return value == [] if for_equality else value != []
    # Where the shapes broadcast, the answer was an empty array, which counted as false.
    return not for_equality and value.shape[-1:] not in ((), (0,), (1,))


def compiled(source: str | bytes, filename: str) -> CodeType:
    tree = _Comparisons().visit(ast.parse(source, filename))
    return compile(tree, filename, "exec", dont_inherit=True)


def run_script() -> None:
    del sys.argv[0]
    path, main = Path(sys.argv[0]).absolute(), vars(sys.modules["__main__"])
    sys.path[0], main["__file__"] = str(path.resolve().parent), str(path)
    exec(compiled(path.read_bytes(), str(path)), main)


class EmptyListFinder:
    """It belongs just before ``PathFinder``, whose answer it passes on."""

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target)
        if spec is None or type(loader := spec.loader) is not SourceFileLoader:
            return spec
        if is_old(name, loader.path) and compares_with_empty_list(Path(loader.path)):
            spec.loader = _Loader(name, loader.path)
        return spec


class _Loader(SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """Past ``__pycache__``, which plain Python shares."""
        return compiled(self.get_data(self.path), self.path)


class _Comparisons(ast.NodeTransformer):
    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.Compare(ops=[ast.Eq() | ast.NotEq() as operator], comparators=[ast.List(elts=[])]):
                call: Any = ast.parse(f"{_THIS_MODULE}.compare({isinstance(operator, ast.Eq)})", mode="eval").body
                for part in ast.walk(call):
                    ast.copy_location(part, node)
                call.args.insert(0, node.left)
                return call
        return node
