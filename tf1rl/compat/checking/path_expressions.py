"""The folders that a file adds to ``sys.path``, worked out from the expressions that name them."""

import ast
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("abspath", "absolute"), os.path.abspath),
    **dict.fromkeys(("realpath", "resolve"), os.path.realpath),
    **dict.fromkeys(("join", "joinpath", "Path", "str", "fspath", "as_posix"), os.path.join),
    **dict.fromkeys(("getcwd", "cwd"), os.getcwd),
    **{name: getattr(os.path, name) for name in ("dirname", "expanduser", "normpath", "split")},
}


class PathExpressions:
    """Knows ``os.path``, ``pathlib``, and the variables that the file has assigned so far."""

    def __init__(self, file: Path) -> None:
        self._file = str(file)
        self._variables: dict[str, Any] = {"__file__": self._file}

    def assign(self, name: str, node: ast.expr) -> None:
        try:
            self._variables[name] = self._value(node)
        except (LookupError, TypeError, ValueError):
            self._variables.pop(name, None)

    def folders(self, node: ast.expr) -> list[Path] | None:
        """``None`` if only running the file would tell."""
        try:
            value = self._value(node)
            return [Path(os.path.abspath(folder)) for folder in (value if isinstance(value, list) else [value])]
        except (LookupError, TypeError, ValueError):
            return None

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._variables[name]
            case ast.List(parts) | ast.Tuple(parts):
                return [*map(self._value, parts)]
            case ast.JoinedStr(parts):
                return "".join(map(self._value, parts))
            case ast.FormattedValue(inner):
                return self._value(inner)
            case ast.BinOp(left, ast.Add(), right):
                return self._value(left) + self._value(right)
            case ast.BinOp(left, ast.Div(), right):
                return os.path.join(self._value(left), self._value(right))
            case ast.Attribute(ast.Name("sys"), "path"):
                return []
            case ast.Attribute(_, "pardir" | "curdir" | "sep" as name):
                return getattr(os, name)
            case ast.Attribute(owner, "parent"):
                return str(Path(self._value(owner)).parent)
            case ast.Attribute(owner, "parents"):
                return [*map(str, Path(self._value(owner)).parents)]
            case ast.Subscript(owner, ast.Constant(index)):
                return self._value(owner)[index]
            case ast.Call(ast.Attribute(_, "getfile" | "getsourcefile")):  # of the current frame
                return self._file
            case ast.Call(ast.Name(name), arguments):
                return _FUNCTIONS[name](*map(self._value, arguments))
            case ast.Call(ast.Attribute(owner, name), arguments):
                is_method = name in ("absolute", "resolve", "joinpath", "as_posix")
                return _FUNCTIONS[name](*map(self._value, [owner] * is_method + arguments))
        raise ValueError
