"""What one file imports and uses, and how sure it is to need each."""

import ast
import contextlib
import enum
import functools
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tf1rl.compat.checking.path_expressions import PathExpressions
from tf1rl.compat.notebook import code_cells
from tf1rl.system.files import shown

ENV_ID = re.compile(r"[\w-]+-v\d+")
_TESTS_THE_INSTALLATION = re.compile(r"(?i)version|hasattr|TYPE_CHECKING|\bPY[23]|platform|os\.name|find_spec")
_LOADERS = {"import_module", "__import__", "load_source", "SourceFileLoader", "spec_from_file_location"}
_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


class Need(enum.IntEnum):
    OPTIONAL = 0
    """The code has another way."""
    POSSIBLE = 1
    """Only some runs get there."""
    CERTAIN = 2


class Kind(enum.Enum):
    IMPORT = enum.auto()
    NAME = enum.auto()
    ENV_ID = enum.auto()
    """One that goes to ``gym.make``. Its text is empty if the id is computed."""
    DEFAULT_ID = enum.auto()
    """A flag's default value that looks like an id."""
    REGISTERED_ID = enum.auto()
    """Its text is empty if the id is computed."""
    FOLDER = enum.auto()
    """One that goes on ``sys.path``. Its text is empty if the folder is computed."""
    COMPUTED_IMPORT = enum.auto()
    BAD_SYNTAX = enum.auto()


@dataclass(frozen=True)
class Use:
    kind: Kind
    text: str
    """For an import, the module, with the leading dots of a relative one."""
    place: str
    need: Need = Need.CERTAIN
    member: str = ""
    """The name after ``from module import``. For a registered id, the module of its entry point."""
    is_in_function: bool = False
    fallback_for: tuple["Use", ...] = ()
    """In an ``except`` block: the imports of which one has to fail first."""


def parsed(source: str | bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about escapes in strings
        return ast.parse(source)


def uses_in(path: Path, is_main: bool) -> list[Use]:
    """In the order in which they would run, with those in functions last."""
    cells: dict[str, str] | dict[str, bytes]
    cells = code_cells(path) if path.suffix == ".ipynb" else {shown(path): path.read_bytes()}
    reader = _Reader(path, is_main)
    for name, source in cells.items():
        reader.read(name, source)
    return sorted(reader.uses, key=lambda use: use.is_in_function)


@functools.cache
def defined_names(path: Path) -> set[str] | None:
    """The names that a module may have, or ``None`` if it can have any."""
    try:
        nodes = [*ast.walk(parsed(path.read_bytes()))]
    except (SyntaxError, ValueError):
        return None
    names = {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    names |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)}
    names |= {node.id for node in nodes if isinstance(node, ast.Name)}
    return None if names & {"*", "__getattr__", "globals", "setattr", "exec"} else names


class _Reader(ast.NodeVisitor):
    def __init__(self, path: Path, is_main: bool) -> None:
        self.uses: list[Use] = []
        self._is_main, self._paths = is_main, PathExpressions(path)
        self._aliases: dict[str, str] = {}
        self._import_need = self._name_need = Need.CERTAIN
        self._is_in_function = False
        self._fallback_for: tuple[Use, ...] = ()

    def read(self, name: str, source: str | bytes) -> None:
        self._source_name = name
        try:
            tree = parsed(source)
        except (SyntaxError, ValueError) as error:
            place = f"{name}:{getattr(error, 'lineno', 1)}"
            self.uses.append(Use(Kind.BAD_SYNTAX, str(getattr(error, "msg", error)), place))
            return
        for node in tree.body:  # a function may use what is imported below it
            self._aliases |= _aliases_from(node)
        self.visit(tree)

    def visit_Import(self, node: ast.Import) -> None:
        self._aliases |= _aliases_from(node)
        for alias in node.names:
            self._add(Kind.IMPORT, alias.name, node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        self._aliases |= _aliases_from(node)
        for alias in node.names:
            self._add(Kind.IMPORT, "." * node.level + (node.module or ""), node, alias.name.strip("*"))

    def visit_Attribute(self, node: ast.Attribute) -> None:
        if isinstance(node.ctx, ast.Load) and (dotted := self._dotted(node)):
            self._add(Kind.NAME, dotted, node)
        else:
            self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> None:
        """Without recursion, since a long sum is a deep tree."""
        operands = [node.right]
        while isinstance(node.left, ast.BinOp):
            operands.append((node := node.left).right)
        self._visit_all([node.left, *reversed(operands)])

    def visit_Call(self, node: ast.Call) -> None:
        called = self._dotted(node.func) or getattr(node.func, "id", "")
        given = [*node.args, *(keyword.value for keyword in node.keywords if keyword.arg in ("id", "name"))]
        first = _text(given[0]) if given else ""
        if called == "gym.make":
            self._add(Kind.ENV_ID, first, node)
        elif getattr(node.func, "attr", "") in ("add_argument", "DEFINE_string"):
            defaults = [*node.args[1:2], *(keyword.value for keyword in node.keywords if keyword.arg == "default")]
            for env_id in filter(ENV_ID.fullmatch, map(_text, defaults)):
                self._add(Kind.DEFAULT_ID, env_id, node)
        elif called.startswith("gym.") and called.endswith(".register"):
            entry_points = (_text(keyword.value) for keyword in node.keywords if keyword.arg == "entry_point")
            module = next(entry_points, "").partition(":")[0]
            self._add(Kind.REGISTERED_ID, first, node, module)
            if module:
                with self._at_most(Need.POSSIBLE):
                    self._add(Kind.IMPORT, module, node)
        elif re.fullmatch(r"(os\.)?sys\.path\.(append|extend|insert)|site\.addsitedir", called) and node.args:
            self._add_folders(node.args[-1])
        elif (loader := called.rpartition(".")[2]) in _LOADERS:
            is_plain = "import" in loader and first[:1].isalpha()
            self._add(Kind.IMPORT if is_plain else Kind.COMPUTED_IMPORT, first, node)
        self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> None:
        self.generic_visit(node)
        for target in node.targets:
            if isinstance(target, ast.Name):
                self._paths.assign(target.id, node.value)
                if dotted := self._dotted(node.value):  # slim = tf.contrib.slim
                    self._aliases[target.id] = dotted
                elif not self._fallback_for:
                    self._aliases.pop(target.id, None)
            elif self._dotted(target.value if isinstance(target, ast.Subscript) else target) == "sys.path":
                self._add_folders(node.value)

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        if self._dotted(node.target) == "sys.path":
            self._add_folders(node.value)
        self.generic_visit(node)

    def visit_FunctionDef(self, node: _Function) -> None:
        self._visit_all([node.args, *getattr(node, "decorator_list", ())])
        outside = self._aliases, self._is_in_function
        inner = [*ast.walk(node)]
        shadowed = {each.arg for each in inner if isinstance(each, ast.arg)}
        shadowed |= {each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store)}
        self._aliases = {name: dotted for name, dotted in self._aliases.items() if name not in shadowed}
        self._is_in_function = True
        with self._at_most(Need.CERTAIN if self._is_main else Need.POSSIBLE):
            self._visit_all(node.body if isinstance(node.body, list) else [node.body])
        self._aliases, self._is_in_function = outside

    visit_AsyncFunctionDef = visit_Lambda = visit_FunctionDef

    def visit_If(self, node: ast.If | ast.IfExp) -> None:
        self.visit(node.test)
        body, others = (part if isinstance(part, list) else [part] for part in (node.body, node.orelse))
        test = ast.unparse(node.test)
        if test in ("__name__ == '__main__'", "'__main__' == __name__"):
            self._visit_all(body if self._is_main else others)
            return
        limits = (Need.OPTIONAL, Need.OPTIONAL) if _TESTS_THE_INSTALLATION.search(test) else (Need.POSSIBLE,)
        with self._at_most(*limits):
            self._visit_all([*body, *others])

    visit_IfExp = visit_If

    def visit_Try(self, node: ast.Try) -> None:
        caught = {name for handler in node.handlers if not _gives_up(handler) for name in _caught_by(handler)}
        catches_all = bool(caught & {"Exception", "BaseException"})
        # A catch-all around a whole program is no sign that it can do without a name.
        guards_names = "AttributeError" in caught or (catches_all and len(node.body) <= 2)
        guards_imports = catches_all or bool(caught & {"ImportError", "ModuleNotFoundError"})
        start = len(self.uses)
        with self._at_most(*(Need.OPTIONAL if guards else Need.CERTAIN for guards in (guards_imports, guards_names))):
            self._visit_all(node.body)
        tried = tuple(use for use in self.uses[start:] if use.kind in (Kind.IMPORT, Kind.NAME))
        with self._at_most(Need.OPTIONAL if guards_imports else Need.CERTAIN):
            self._visit_all(node.orelse)
        outside, self._fallback_for = self._fallback_for, tried
        with self._at_most(Need.CERTAIN if tried else Need.POSSIBLE):
            self._visit_all(node.handlers)
        self._fallback_for = outside
        self._visit_all(node.finalbody)

    def visit_With(self, node: ast.With) -> None:
        is_guard = any(re.search(r"suppress\(.*(Import|ModuleNotFound)Error", ast.unparse(item)) for item in node.items)
        with self._at_most(Need.OPTIONAL if is_guard else Need.CERTAIN):
            self.generic_visit(node)

    @contextlib.contextmanager
    def _at_most(self, imports: Need, names: Need = Need.CERTAIN) -> Iterator[None]:
        outside = self._import_need, self._name_need
        self._import_need, self._name_need = min(imports, outside[0]), min(names, outside[1])
        yield
        self._import_need, self._name_need = outside

    def _visit_all(self, nodes: Iterable[ast.AST]) -> None:
        for node in nodes:
            self.visit(node)

    def _add(self, kind: Kind, text: str, node: ast.stmt | ast.expr, member: str = "") -> None:
        need, place = (
            self._import_need if kind is Kind.IMPORT else self._name_need,
            f"{self._source_name}:{node.lineno}",
        )
        self.uses.append(Use(kind, text, place, need, member, self._is_in_function, self._fallback_for))

    def _add_folders(self, node: ast.expr) -> None:
        folders = self._paths.folders(node)
        for folder in [""] if folders is None else map(str, folders):
            self._add(Kind.FOLDER, folder, node)

    def _dotted(self, node: ast.expr) -> str | None:
        if isinstance(node, ast.Attribute):
            return (owner := self._dotted(node.value)) and f"{owner}.{node.attr}"
        return self._aliases.get(node.id) if isinstance(node, ast.Name) else None


def _aliases_from(node: ast.stmt) -> dict[str, str]:
    """For each name that a statement imports, what it stands for."""
    if isinstance(node, ast.ImportFrom):
        module = "." * node.level + (node.module or "")
        return {alias.asname or alias.name: f"{module}.{alias.name}" for alias in node.names}
    if not isinstance(node, ast.Import):
        return {}
    tops = ((alias, alias.name.partition(".")[0]) for alias in node.names)
    return {alias.asname or top: alias.name if alias.asname else top for alias, top in tops}


def _text(node: ast.expr) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def _caught_by(handler: ast.ExceptHandler) -> list[str]:
    return ["BaseException"] if handler.type is None else re.findall(r"\w+", ast.unparse(handler.type))


def _gives_up(handler: ast.ExceptHandler) -> bool:
    return any(re.match(r"raise\b|(sys\.)?(exit|quit)\(", ast.unparse(statement)) for statement in handler.body)
